//! Running the jobs: small files side by side, and each large one on all threads.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use super::job::Job;
use super::tally::{Done, Report, Tally};
use super::width::Width;
use crate::cli::args::Threads;
use crate::cli::commit::{Change, Committer};
use crate::cli::os::{self, Kind};
use crate::cli::report::{Failure, Work};

const SMALL_LEN: u64 = 4 << 20;
/// A group's files take space beside those that they will replace.
const MOST_BYTES_IN_GROUP: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Schedule {
    /// The outputs are joined, so they keep their order and a failure stops the rest.
    Joined,
    /// No job waits for the disk.
    Unsynced,
    /// Each output is synced by itself.
    SyncEach,
    /// The outputs' file system can sync a whole group at once.
    SyncGroups,
}

pub(crate) struct Runner<'r> {
    pub schedule: Schedule,
    pub threads: Threads,
    /// The most that is read of each input, for the progress bar.
    pub most_read: u64,
    pub committer: &'r Committer<'r>,
    pub tally: &'r Tally<'r>,
}

type Worker<'w, 'a, T> = dyn Fn(&mut Job<'a, T>, Threads) -> Result<Done, Failure> + Sync + 'w;

impl Runner<'_> {
    /// `work` is told how many threads it may use. It is called again for a job that ran short of
    /// descriptors, memory or space beside others.
    pub(crate) fn run<'a, T: Send>(&self, jobs: Vec<Job<'a, T>>, work: &Worker<'_, 'a, T>) {
        let len =
            |job: &Job<'_, T>| (job.entry.stat.kind == Kind::Regular).then_some(job.entry.stat.len);
        let total: Option<u64> = jobs.iter().map(|job| Some(len(job)?.min(self.most_read))).sum();
        self.tally.context.console.progress.start(total.map_or(Work::UnknownBytes, Work::Bytes));

        // Removing or replacing one name of a file changes the ctime under its other names.
        let (mut small, large): (VecDeque<_>, _) =
            jobs.into_iter().partition(|Job { entry, .. }| {
                self.schedule != Schedule::Joined
                    && entry.is_regular_file()
                    && (entry.stat.len < SMALL_LEN && entry.stat.links == 1)
            });
        let mut width = Width::widest(small.len(), self.schedule, self.threads);
        os::make_room_for_descriptors(width.descriptors());
        while !small.is_empty() {
            small = self.run_round(small, width, Threads::ONE, work);
            width = width.halved();
        }
        self.run_round(large, Width::ONE, self.threads, work);
    }

    /// Returns the jobs that are left if the round had to stop.
    fn run_round<'a, T: Send>(
        &self,
        jobs: VecDeque<Job<'a, T>>,
        width: Width,
        threads_for_each: Threads,
        work: &Worker<'_, 'a, T>,
    ) -> VecDeque<Job<'a, T>> {
        let round = Round { runner: self, width, queue: jobs.into(), is_stopped: false.into() };
        let drain = || round.drain(threads_for_each, work);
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
    runner: &'r Runner<'r>,
    width: Width,
    queue: Mutex<VecDeque<Job<'a, T>>>,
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
        let (tally, mut group, mut bytes) = (self.runner.tally, Vec::new(), 0);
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
        let results = self.runner.committer.commit(changes);
        for (Written { job, report, started }, result) in written.into_iter().zip(results) {
            match result {
                Ok(()) => self.record(&job, &report, started.elapsed()),
                Err(failure) => self.fail(job, &failure),
            }
        }
    }

    fn record(&self, job: &Job<'a, T>, report: &Report, took: Duration) {
        self.runner.tally.record(&job.entry.place.name(), report, took);
    }

    fn fail(&self, job: Job<'a, T>, failure: &Failure) {
        let gets_another_try = failure.problem.is_shortage() && self.width != Width::ONE;
        if gets_another_try || self.runner.schedule == Schedule::Joined {
            self.is_stopped.store(true, Ordering::Relaxed);
        }
        if gets_another_try {
            lock(&self.queue).push_front(job)
        } else {
            self.runner.tally.fail(failure)
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
