//! Running the jobs: small files side by side, and each large one on all threads.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Instant;

use super::listing::Entry;
use super::tally::{Done, Tally};
use crate::cli::args::Threads;
use crate::cli::files::{Durability, Sealed};
use crate::cli::os::Kind;
use crate::cli::report::{About, Failure, Problem, Progress, Work};
use crate::format::{Header, Strictness};

const SMALL_LEN: u64 = 4 << 20;
/// Syncs that wait together share a journal commit, whatever the number of CPUs.
const WORKERS_WHEN_SYNCED: usize = 32;
/// Each holds a batch of frames and a few descriptors.
const MOST_WORKERS: usize = 64;
const FILES_WORTH_A_WORKER: usize = 4;

pub(crate) struct Job<'a, T> {
    pub entry: Entry,
    pub target: T,
    /// An input that cannot be opened twice, if its header was read early.
    opened: Option<Box<Sealed<'a>>>,
}

impl<'a, T> Job<'a, T> {
    pub(crate) fn new(entry: Entry, target: T) -> Self {
        Self { entry, target, opened: None }
    }

    pub(crate) fn open_sealed(
        &mut self,
        strictness: Strictness,
        progress: &'a Progress,
    ) -> Result<Sealed<'a>, Failure> {
        match self.opened.take() {
            Some(opened) => Ok(*opened),
            None => Sealed::open(&self.entry.place, strictness, progress),
        }
    }

    /// Opens every file ahead of a prompt, and drops the jobs that fail.
    pub(crate) fn check_readable(jobs: &mut Vec<Self>, tally: &Tally<'_>) {
        jobs.retain(|Self { entry, .. }| {
            let open = || entry.place.open().map(drop).map_err(Problem::Open);
            !entry.is_regular_file() || tally.passes(open().about(&entry.place.name()))
        });
    }

    /// Reads every header ahead of a prompt, and drops the jobs that fail. Returns one header for
    /// each passphrase salt.
    pub(crate) fn check_headers(
        jobs: &mut Vec<Self>,
        strictness: Strictness,
        schedule: Schedule,
        tally: &Tally<'a>,
    ) -> Vec<Header> {
        let (mut salts, mut headers) = (HashSet::new(), Vec::new());
        let mut check = |job: &mut Self| {
            let sealed = job.open_sealed(strictness, &tally.context.console.progress)?;
            if sealed.header.stretch().is_some_and(|stretch| salts.insert(stretch)) {
                headers.push(sealed.header.clone());
            }
            job.opened = (!job.entry.is_regular_file()).then(|| Box::new(sealed));
            Ok(())
        };
        let mut has_stopped = false;
        jobs.retain_mut(|job| {
            let passes = !has_stopped && tally.passes(check(job));
            has_stopped = !passes && schedule == Schedule::Joined;
            passes
        });
        headers
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Schedule {
    /// The outputs are joined, so they keep their order and a failure stops the rest.
    Joined,
    Independent(Durability),
}

/// `work` is told how many threads it may use. `most_read` bounds what it reads of each input.
pub(crate) fn run<'a, T: Send>(
    jobs: Vec<Job<'a, T>>,
    (schedule, threads): (Schedule, Threads),
    most_read: u64,
    tally: &Tally<'_>,
    work: impl Fn(Job<'a, T>, Threads) -> Result<Done, Failure> + Sync,
) {
    let len =
        |job: &Job<'_, T>| (job.entry.stat.kind == Kind::Regular).then_some(job.entry.stat.len);
    let total: Option<u64> = jobs.iter().map(|job| Some(len(job)?.min(most_read))).sum();
    tally.context.console.progress.start(total.map_or(Work::UnknownBytes, Work::Bytes));

    let run_one = |job: Job<'a, T>, threads| {
        let (name, started) = (job.entry.place.name(), Instant::now());
        let result = work(job, threads);
        tally.record(&name, &result, started.elapsed());
        result.is_ok()
    };
    // Removing or replacing one name of a file changes the ctime under its other names.
    let (small, large): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|Job { entry, .. }| {
        schedule != Schedule::Joined
            && entry.is_regular_file()
            && (entry.stat.len < SMALL_LEN && entry.stat.links == 1)
    });
    let workers = match (small.len() / FILES_WORTH_A_WORKER, schedule) {
        (0 | 1, _) => 1,
        (most, Schedule::Independent(Durability::Synced)) => {
            threads.chosen().unwrap_or(WORKERS_WHEN_SYNCED).min(most)
        }
        (most, _) => threads.for_cpus().min(most),
    };
    let queue = Mutex::new(small.into_iter());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = || std::iter::from_fn(next).for_each(|job| _ = run_one(job, Threads::ONE));
    thread::scope(|scope| {
        for _ in 1..workers.min(MOST_WORKERS) {
            // Without threads, the work is only slower.
            let _ = thread::Builder::new().spawn_scoped(scope, drain);
        }
        drain();
    });
    for job in large {
        if !run_one(job, threads) && schedule == Schedule::Joined {
            break;
        }
    }
}
