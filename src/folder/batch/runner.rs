//! Spreading jobs over threads: small files side by side, and each large file on all threads.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use super::concurrency::{Concurrency, Schedule};
use super::job::Job;
use crate::disk::DirectoryCache;
use crate::failure::Failure;
use crate::folder::events::Sink;
use crate::mutex::lock;
use crate::os::{self, Threads};
use crate::threads::with_helpers;

const MAX_JOBS_TAKEN: usize = 64;
const MIN_LARGE_LEN: u64 = 4 << 20;

/// Runs on each worker thread, and takes jobs from the queue until the queue gives no more.
type WorkerFn<'w, 'a, T> = dyn Fn(&mut JobQueue<'_, 'a, T>) + Sync + 'w;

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
        let round = Round { jobs: Mutex::new(jobs), is_stopped: AtomicBool::new(false) };
        let work = || {
            let mut queue = JobQueue {
                round: &round,
                runner: self,
                concurrency,
                threads_per_job,
                taken: VecDeque::new(),
                input_directories: DirectoryCache::default(),
            };
            worker(&mut queue);
            lock(&round.jobs).append(&mut queue.taken);
        };
        with_helpers(concurrency.workers - 1, work, work);
        round.jobs.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The jobs that the workers of one round share.
struct Round<'a, T> {
    jobs: Mutex<VecDeque<Job<'a, T>>>,
    is_stopped: AtomicBool,
}

/// One worker's view of a round's jobs.
pub(super) struct JobQueue<'r, 'a, T> {
    round: &'r Round<'a, T>,
    runner: &'r Runner<'r>,
    pub concurrency: Concurrency,
    pub threads_per_job: usize,
    /// A worker takes several neighbouring jobs at once, so that it stays in one directory.
    taken: VecDeque<Job<'a, T>>,
    input_directories: DirectoryCache,
}

impl<'a, T> JobQueue<'_, 'a, T> {
    pub(super) fn next(&mut self) -> Option<Job<'a, T>> {
        if self.round.is_stopped.load(Ordering::Relaxed) {
            return None;
        }
        if self.taken.is_empty() {
            let mut jobs = lock(&self.round.jobs);
            // Workers take fewer jobs towards the end, so that they finish together.
            let count = jobs.len().div_ceil(8 * self.concurrency.workers).min(MAX_JOBS_TAKEN);
            self.taken.extend(jobs.drain(..count));
        }
        let mut job = self.taken.pop_front()?;
        if let Some(path) = job.input.source.walked_path().filter(|_| self.may_hold_directories()) {
            job.input_directory = self.input_directories.parent_of(path).cloned();
        }
        Some(job)
    }

    /// A lone worker may be what is left after a shortage of descriptors, so it holds none to spare.
    /// Removing or replacing an input relies on checks by path, so then no handle is used either.
    pub(super) fn may_hold_directories(&self) -> bool {
        self.concurrency != Concurrency::ONE && !self.runner.changes_inputs
    }

    /// Reports the failure, unless the job may still succeed in a round with fewer workers.
    pub(super) fn fail(&self, mut job: Job<'a, T>, failure: &Failure) {
        let gets_another_try = failure.is_shortage() && self.concurrency != Concurrency::ONE;
        if gets_another_try || self.runner.schedule == Schedule::Joined {
            self.round.is_stopped.store(true, Ordering::Relaxed);
        }
        if gets_another_try {
            job.close_directories();
            lock(&self.round.jobs).push_front(job);
        } else {
            self.runner.sink.fail(failure);
        }
    }
}
