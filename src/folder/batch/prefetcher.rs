//! Finding each input's output, on threads that run ahead of the one that decides. For a mirror with
//! little to do, this is most of the work.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::listing::InputFile;
use super::naming::Naming;
use super::wanted::{Inspection, OutputSpec};
use crate::disk::Target;
use crate::failure::Result;
use crate::threads::Workers;

/// Headers that are not cached are read by this many threads, so that the disk has several to fetch.
const WAITING_THREADS: usize = 8;
/// While entries come faster than this, nothing waits for a disk, and one job for each CPU is under
/// way. More would only queue for the allocator, which has a single lock in the static build.
const MAX_CACHED_LOOKUP_TIME: Duration = Duration::from_micros(40);
const ENTRIES_IN_JOB: usize = 128;
const JOBS_AHEAD_FOR_EACH_THREAD: usize = 2;

pub(super) struct Prefetcher {
    pub naming: Naming,
    /// The one output of all the inputs, if they are joined.
    pub joined: Option<Target>,
    /// Set if the existing outputs are to be inspected.
    pub wanted: Option<OutputSpec>,
}

/// An input's output, and what it has shown.
pub(super) type OutputStatus = Result<(Target, Option<Inspection>)>;

struct Job {
    prefetcher: Arc<Prefetcher>,
    entries: Vec<InputFile>,
    statuses: Vec<OutputStatus>,
}

impl Prefetcher {
    /// Calls `decide` for each entry in order, until it fails.
    pub(super) fn for_each(
        self,
        entries: Vec<InputFile>,
        mut decide: impl FnMut(InputFile, OutputStatus) -> Result<()>,
    ) -> Result<()> {
        let (mut helpers, mut cpus) = (0, 0);
        if let Some(wanted) = &self.wanted
            && let threads @ 2.. = wanted.threads.or(WAITING_THREADS)
            && entries.len() > ENTRIES_IN_JOB
        {
            (helpers, cpus) = (threads, wanted.threads.for_cpus().min(threads));
        }
        let (prefetcher, mut workers) = (Arc::new(self), Workers::new(helpers, look));
        let (mut to_do, mut expected_by) = (entries.into_iter(), Instant::now());
        while to_do.len() > 0 {
            let entries = to_do.by_ref().take(ENTRIES_IN_JOB).collect();
            workers.give(Job { prefetcher: prefetcher.clone(), entries, statuses: Vec::new() });
            expected_by += MAX_CACHED_LOOKUP_TIME * ENTRIES_IN_JOB as u32;
            let ahead = if to_do.len() == 0 {
                0
            } else if Instant::now() > expected_by {
                JOBS_AHEAD_FOR_EACH_THREAD * helpers
            } else {
                cpus
            };
            while let Some(job) = workers.take_beyond(ahead).expect("each keeps its own failure") {
                for (input, status) in job.entries.into_iter().zip(job.statuses) {
                    decide(input, status)?;
                }
            }
        }
        Ok(())
    }
}

fn look((): &mut (), Job { prefetcher, entries, statuses }: &mut Job) -> io::Result<()> {
    statuses.reserve_exact(entries.len());
    for input in entries.iter() {
        let target = prefetcher.joined.clone().map_or_else(|| prefetcher.naming.derive(input), Ok);
        statuses.push(target.map(|target| (target, None)));
    }
    if let Some(wanted) = &prefetcher.wanted {
        let (mut pairs, mut results) = (Vec::new(), Vec::new());
        for (input, status) in entries.iter().zip(statuses) {
            if let Ok((target, inspection)) = status {
                pairs.push((input, &*target));
                results.push(inspection);
            }
        }
        for (result, inspection) in results.into_iter().zip(wanted.inspect(&pairs)) {
            *result = inspection;
        }
    }
    Ok(())
}
