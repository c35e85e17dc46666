//! Running a plan: small files side by side, and each large one on all threads.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::concurrency::{Concurrency, Schedule};
use super::outputs::Outputs;
use super::plan::{Job, Plan};
use crate::disk::{Change, CommitQueue, ContentKind};
use crate::failure::{Failure, Result};
use crate::folder::{BatchEvent, SkipReason};
use crate::mutex::lock;
use crate::name::Name;
use crate::os::{self, Threads};
use crate::threads::with_helpers;

const SMALL_LEN: u64 = 4 << 20;
/// A group's files take space beside those that they will replace.
const MAX_BYTES_IN_GROUP: u64 = 16 << 20;

/// A job that has not failed so far.
pub(crate) enum JobOutcome<R> {
    /// What there is to say of the job, and the file that is still to be committed, if it made one.
    Processed(R, Option<Box<Change>>),
    Skipped(SkipReason),
}

/// Does one job, on the number of threads that it is given. It is called again for a job that ran
/// short of descriptors, memory or space beside others.
pub(crate) type Worker<'w, 'a, T, R> =
    dyn Fn(&mut Job<'a, T>, &Outputs<'a>, usize) -> Result<JobOutcome<R>> + Sync + 'w;

/// Is told of each job that has succeeded, once its output has been committed, and how long it took.
type OnSuccess<'w, R> = dyn Fn(&Name, R, Duration) + Sync + 'w;

impl<'a, T: Send> Plan<'a, T> {
    pub(crate) fn run<R>(
        self,
        threads: Threads,
        work: &Worker<'_, 'a, T, R>,
        on_success: &OnSuccess<'_, R>,
    ) {
        let Self { mut jobs, outputs, schedule } = self;
        // Removing or replacing one name of a file changes the ctime under its others, which would
        // look like a change during the read. So then hard links go one at a time, like large files.
        let changes_inputs =
            outputs.mode.removes_inputs() || outputs.policy.content == ContentKind::Replacement;
        let runs_alone = |Job { input, .. }: &mut Job<'a, T>| {
            schedule == Schedule::Joined
                || !input.is_regular_file()
                || input.stat.len >= SMALL_LEN
                || input.stat.links > 1 && changes_inputs
        };
        let alone = jobs.extract_if(.., runs_alone).collect();
        let mut small = VecDeque::from(jobs);
        let round = |jobs: VecDeque<Job<'a, T>>, concurrency: Concurrency, threads: usize| Round {
            jobs: Mutex::new(jobs),
            is_stopped: AtomicBool::new(false),
            outputs: &outputs,
            schedule,
            concurrency,
            threads,
            work,
            on_success,
        };
        let mut concurrency = Concurrency::widest(small.len(), schedule, threads);
        os::make_room_for_descriptors(concurrency.descriptors());
        while !small.is_empty() {
            small = round(small, concurrency, 1).run();
            concurrency = concurrency.halved();
        }
        if !VecDeque::is_empty(&alone) {
            round(alone, Concurrency::ONE, threads.for_cpus()).run();
        }
        outputs.finish();
    }
}

/// Jobs that run at one width, until they are done or something runs short.
struct Round<'r, 'a, T, R> {
    jobs: Mutex<VecDeque<Job<'a, T>>>,
    is_stopped: AtomicBool,
    outputs: &'r Outputs<'a>,
    schedule: Schedule,
    concurrency: Concurrency,
    /// How many threads each job may use.
    threads: usize,
    work: &'r Worker<'r, 'a, T, R>,
    on_success: &'r OnSuccess<'r, R>,
}

/// A job whose output waits to be committed.
struct Written<'a, T, R> {
    job: Job<'a, T>,
    report: R,
    started: Instant,
}

impl<'a, T: Send, R> Round<'_, 'a, T, R> {
    /// Returns the jobs that are left if the round had to stop.
    fn run(self) -> VecDeque<Job<'a, T>> {
        with_helpers(self.concurrency.workers - 1, || self.drain(), || self.drain());
        self.jobs.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Each worker commits its own groups, so that one writes while another waits for the disk.
    fn drain(&self) {
        let mut queue = CommitQueue::new(self.concurrency.group_len, MAX_BYTES_IN_GROUP, false);
        while !self.is_stopped.load(Ordering::Relaxed) {
            let Some(mut job) = lock(&self.jobs).pop_front() else { break };
            let started = Instant::now();
            match (self.work)(&mut job, self.outputs, self.threads) {
                Err(failure) => self.fail(job, &failure),
                Ok(JobOutcome::Skipped(reason)) => {
                    self.outputs
                        .sink
                        .on_batch(&job.input.source.name(), BatchEvent::Skipped(reason));
                }
                Ok(JobOutcome::Processed(report, None)) => {
                    self.succeed(Written { job, report, started })
                }
                Ok(JobOutcome::Processed(report, Some(change))) => {
                    queue.push(Written { job, report, started }, *change);
                }
            }
            if queue.is_full() {
                self.commit(&mut queue);
            }
        }
        self.commit(&mut queue);
    }

    fn commit(&self, queue: &mut CommitQueue<Written<'a, T, R>>) {
        for (written, result) in queue.commit(&self.outputs.committer) {
            match result {
                Ok(()) => self.succeed(written),
                Err(failure) => self.fail(written.job, &failure),
            }
        }
    }

    fn succeed(&self, Written { job, report, started }: Written<'a, T, R>) {
        (self.on_success)(&job.input.source.name(), report, started.elapsed());
    }

    fn fail(&self, job: Job<'a, T>, failure: &Failure) {
        let gets_another_try = failure.is_shortage() && self.concurrency != Concurrency::ONE;
        if gets_another_try || self.schedule == Schedule::Joined {
            self.is_stopped.store(true, Ordering::Relaxed);
        }
        if gets_another_try {
            lock(&self.jobs).push_front(job);
        } else {
            self.outputs.sink.fail(failure);
        }
    }
}
