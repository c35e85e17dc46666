//! Running the jobs: small files side by side, and each large one on all threads.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use super::Batch;
use super::job::Job;
use super::tally::{Done, Report};
use super::width::{Schedule, Width};
use crate::cipher::{Backend, BackendKind};
use crate::cli::args::Threads;
use crate::cli::context::Context;
use crate::cli::report::Work;
use crate::disk::Change;
use crate::failure::{Failure, Result};
use crate::mutex::lock;
use crate::os::{self, Kind, Stat};

const SMALL_LEN: u64 = 4 << 20;
/// A group's files take space beside those that they will replace.
const MOST_BYTES_IN_GROUP: u64 = 16 << 20;

type Worker<'w, 'a, T> = dyn Fn(&mut Job<'a, T>, Threads) -> Result<Done> + Sync + 'w;

type Queue<'a, T> = VecDeque<Job<'a, T>>;

impl Batch<'_> {
    /// Starts the progress bar, unless it has been started. `most_read` is the most that will be read of each input.
    pub(crate) fn expect_work<T>(&self, jobs: &[Job<'_, T>], most_read: u64) {
        let len = |stat: Stat| (stat.kind == Kind::Regular).then_some(stat.len.min(most_read));
        let total: Option<u64> = jobs.iter().map(|job| len(job.entry.stat)).sum();
        let Context { console, backend, .. } = self.tally.context;
        if backend.kind() == BackendKind::Portable {
            console.progress.remark.get_or_init(|| match Backend::best().kind() {
                BackendKind::Portable => "this is slow because the CPU has no AES instructions, and the portable back end stands in",
                _ => "this is slow because the portable back end was chosen, which uses no AES instructions",
            });
        }
        console.progress.start(total.map_or(Work::UnknownBytes, Work::Bytes));
    }

    /// `work` is told how many threads it may use. It is called again for a job that ran short of
    /// descriptors, memory or space beside others.
    pub(crate) fn run<'a, T: Send>(
        &self,
        mut jobs: Vec<Job<'a, T>>,
        threads: Threads,
        work: &Worker<'_, 'a, T>,
    ) {
        self.expect_work(&jobs, u64::MAX);
        // Files with hard links go one at a time, like large ones. Removing or replacing one name
        // changes the ctime under the others, which would look like a change during the read.
        let is_large = |Job { entry, .. }: &mut Job<'a, T>| {
            self.schedule == Schedule::Joined
                || !entry.is_regular_file()
                || entry.stat.len >= SMALL_LEN
                || entry.stat.links > 1
        };
        let large = jobs.extract_if(.., is_large).collect();
        let mut small = Queue::from(jobs);
        let mut width = Width::widest(small.len(), self.schedule, threads);
        os::make_room_for_descriptors(width.descriptors());
        while !small.is_empty() {
            small = self.run_round(small, width, Threads::ONE, work);
            width = width.halved();
        }
        self.run_round(large, Width::ONE, threads, work);
    }

    /// Returns the jobs that are left if the round had to stop.
    fn run_round<'a, T: Send>(
        &self,
        jobs: Queue<'a, T>,
        width: Width,
        threads: Threads,
        work: &Worker<'_, 'a, T>,
    ) -> Queue<'a, T> {
        let round = Round { batch: self, width, queue: jobs.into(), is_stopped: false.into() };
        let drain = || round.drain(threads, work);
        thread::scope(|scope| {
            for _ in 1..width.workers {
                // Without threads, the work is only slower.
                let _ = thread::Builder::new().spawn_scoped(scope, drain);
            }
            drain();
        });
        round.queue.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Jobs that run at one width, until they are done or something runs short.
struct Round<'r, 'a, T> {
    batch: &'r Batch<'r>,
    width: Width,
    queue: Mutex<Queue<'a, T>>,
    is_stopped: AtomicBool,
}

struct Written<'a, T> {
    job: Job<'a, T>,
    report: Report,
    started: Instant,
}

impl<'a, T> Round<'_, 'a, T> {
    /// Each worker commits its own groups, so that one writes while another waits for the disk.
    fn drain(&self, threads: Threads, work: &Worker<'_, 'a, T>) {
        let (tally, mut group, mut bytes) = (&self.batch.tally, Vec::new(), 0);
        while !self.is_stopped.load(Ordering::Relaxed) {
            let Some(mut job) = lock(&self.queue).pop_front() else { break };
            let started = Instant::now();
            match work(&mut job, threads) {
                Err(failure) => self.fail(job, &failure),
                Ok(Done::Skipped(reason)) => tally.skip(&job.entry.place.name(), reason),
                Ok(Done::Processed(report, None)) => self.record(&job, &report, started.elapsed()),
                Ok(Done::Processed(report, Some(change))) => {
                    bytes += change.len();
                    group.push((Written { job, report, started }, *change));
                }
            }
            if group.len() >= self.width.group_len || bytes >= MOST_BYTES_IN_GROUP {
                self.commit(mem::take(&mut group));
                bytes = 0;
            }
        }
        self.commit(group);
    }

    fn commit(&self, group: Vec<(Written<'a, T>, Change)>) {
        let (written, changes): (Vec<_>, _) = group.into_iter().unzip();
        let results = self.batch.committer.commit(changes);
        for (Written { job, report, started }, result) in written.into_iter().zip(results) {
            match result {
                Ok(()) => self.record(&job, &report, started.elapsed()),
                Err(failure) => self.fail(job, &failure),
            }
        }
    }

    fn record(&self, job: &Job<'a, T>, report: &Report, took: Duration) {
        self.batch.tally.record(&job.entry.place.name(), report, took);
    }

    fn fail(&self, job: Job<'a, T>, failure: &Failure) {
        let gets_another_try = failure.is_shortage() && self.width != Width::ONE;
        if gets_another_try || self.batch.schedule == Schedule::Joined {
            self.is_stopped.store(true, Ordering::Relaxed);
        }
        if gets_another_try {
            lock(&self.queue).push_front(job)
        } else {
            self.batch.tally.fail(failure)
        }
    }
}
