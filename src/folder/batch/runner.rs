//! Spreading jobs over threads: small files side by side, and each large file on all threads.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use super::concurrency::{Concurrency, Schedule};
use super::job::Job;
use crate::failure::Failure;
use crate::folder::events::Sink;
use crate::mutex::lock;
use crate::os::{self, Threads};
use crate::threads::with_helpers;

const MIN_LARGE_LEN: u64 = 4 << 20;

/// Runs on each worker thread, and takes jobs from the queue until the queue gives no more.
type WorkerFn<'w, 'a, T> = dyn Fn(&JobQueue<'_, 'a, T>) + Sync + 'w;

pub(super) struct Runner<'r> {
    pub schedule: Schedule,
    /// Whether the jobs remove or replace their inputs.
    pub changes_inputs: bool,
    pub threads: Threads,
    pub sink: &'r dyn Sink,
}

impl Runner<'_> {
    /// If a job runs short of descriptors, memory or space, the rest go on with half as many workers.
    pub(super) fn run<'a, T: Send>(&self, mut jobs: Vec<Job<'a, T>>, worker: &WorkerFn<'_, 'a, T>) {
        let large: VecDeque<Job<'a, T>> =
            jobs.extract_if(.., |job| self.must_run_alone(job)).collect();
        let mut small = VecDeque::from(jobs);
        let mut concurrency = Concurrency::widest(small.len(), self.schedule, self.threads);
        os::grow_descriptor_table(concurrency.descriptors());
        while !small.is_empty() {
            small = self.run_round(small, concurrency, 1, worker);
            concurrency = concurrency.halved();
        }
        if !large.is_empty() {
            self.run_round(large, Concurrency::ONE, self.threads.for_cpus(), worker);
        }
    }

    fn must_run_alone<T>(&self, job: &Job<'_, T>) -> bool {
        // Removing or replacing one name of a file changes the ctime under its other names, which
        // another job would take for a change during its read.
        let disturbs_other_jobs = self.changes_inputs && job.input.stat.links > 1;
        self.schedule == Schedule::Joined
            || !job.input.is_regular_file()
            || job.input.stat.len >= MIN_LARGE_LEN
            || disturbs_other_jobs
    }

    /// Returns the jobs that are left if the round had to stop.
    fn run_round<'a, T: Send>(
        &self,
        jobs: VecDeque<Job<'a, T>>,
        concurrency: Concurrency,
        threads_per_job: usize,
        worker: &WorkerFn<'_, 'a, T>,
    ) -> VecDeque<Job<'a, T>> {
        let queue = JobQueue {
            jobs: Mutex::new(jobs),
            is_stopped: AtomicBool::new(false),
            runner: self,
            concurrency,
            threads_per_job,
        };
        with_helpers(concurrency.workers - 1, || worker(&queue), || worker(&queue));
        queue.jobs.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The jobs that the workers of one round share.
pub(super) struct JobQueue<'r, 'a, T> {
    jobs: Mutex<VecDeque<Job<'a, T>>>,
    is_stopped: AtomicBool,
    runner: &'r Runner<'r>,
    pub concurrency: Concurrency,
    pub threads_per_job: usize,
}

impl<'a, T> JobQueue<'_, 'a, T> {
    pub(super) fn next(&self) -> Option<Job<'a, T>> {
        if self.is_stopped.load(Ordering::Relaxed) {
            return None;
        }
        lock(&self.jobs).pop_front()
    }

    /// Reports the failure, unless the job may still succeed in a round with fewer workers.
    pub(super) fn fail(&self, job: Job<'a, T>, failure: &Failure) {
        let gets_another_try = failure.is_shortage() && self.concurrency != Concurrency::ONE;
        if gets_another_try || self.runner.schedule == Schedule::Joined {
            self.is_stopped.store(true, Ordering::Relaxed);
        }
        if gets_another_try {
            lock(&self.jobs).push_front(job);
        } else {
            self.runner.sink.fail(failure);
        }
    }
}
