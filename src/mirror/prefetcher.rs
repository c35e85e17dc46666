//! Inspecting each input's output, on threads that run ahead of the one that decides. For a mirror
//! with little to do, this is most of the work.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::output_spec::{Inspection, OutputSpec};
use crate::disk::{DirectoryCache, Target};
use crate::failure::Result;
use crate::folder::{InputFile, Naming};
use crate::threads::Workers;

/// Headers that are not cached are read by this many threads, so that the disk has several to fetch.
const THREADS_FOR_DISK: usize = 8;
/// While each output takes less than this, no thread waits for a disk, and one job for each CPU is
/// in flight. More would only queue for the allocator, which has a single lock in the static build.
const MAX_CACHED_LOOKUP_TIME: Duration = Duration::from_micros(40);
const INPUTS_IN_JOB: usize = 128;
const JOBS_AHEAD_FOR_EACH_THREAD: usize = 2;

pub(super) struct Prefetcher {
    pub naming: Naming,
    /// The outputs are compared with this, or are not read if there is none.
    pub wanted: Option<OutputSpec>,
}

pub(super) struct OutputStatus {
    pub target: Result<Target>,
    /// The inspection is `None` if there is no output with a sound header.
    pub inspection: Option<Inspection>,
}

struct PrefetchJob {
    prefetcher: Arc<Prefetcher>,
    inputs: Vec<InputFile>,
    statuses: Vec<OutputStatus>,
}

impl Prefetcher {
    /// Calls `decide` for each input in order, until it fails.
    pub(super) fn for_each(
        self,
        inputs: Vec<InputFile>,
        mut decide: impl FnMut(InputFile, OutputStatus) -> Result<()>,
    ) -> Result<()> {
        let mut helpers = 0;
        let mut cpus = 0;
        if let Some(wanted) = &self.wanted
            && let threads @ 2.. = wanted.threads.or(THREADS_FOR_DISK)
            && inputs.len() > INPUTS_IN_JOB
        {
            helpers = threads;
            cpus = wanted.threads.for_cpus().min(threads);
        }
        let prefetcher = Arc::new(self);
        let mut workers = Workers::new(helpers, prefetch);
        let mut remaining = inputs.into_iter();
        let mut expected_by = Instant::now();
        while remaining.len() > 0 {
            let inputs = remaining.by_ref().take(INPUTS_IN_JOB).collect();
            workers.give(PrefetchJob {
                prefetcher: prefetcher.clone(),
                inputs,
                statuses: Vec::new(),
            });
            expected_by += MAX_CACHED_LOOKUP_TIME * INPUTS_IN_JOB as u32;
            let in_flight = if remaining.len() == 0 {
                0
            } else if Instant::now() > expected_by {
                JOBS_AHEAD_FOR_EACH_THREAD * helpers
            } else {
                cpus
            };
            while let Some(job) = workers.take_beyond(in_flight).expect("`prefetch` never fails") {
                for (input, status) in job.inputs.into_iter().zip(job.statuses) {
                    decide(input, status)?;
                }
            }
        }
        Ok(())
    }
}

fn prefetch((): &mut (), job: &mut PrefetchJob) -> io::Result<()> {
    let PrefetchJob { prefetcher, inputs, statuses } = job;
    let mut cache = DirectoryCache::default();
    statuses.reserve_exact(inputs.len());
    for input in inputs.iter() {
        statuses.push(OutputStatus {
            target: prefetcher.naming.target_of(input, &mut cache),
            inspection: None,
        });
    }
    let Some(wanted) = &prefetcher.wanted else { return Ok(()) };
    let mut pairs = Vec::new();
    let mut results = Vec::new();
    for (input, status) in inputs.iter().zip(statuses) {
        if let Ok(target) = &status.target {
            pairs.push((input, target));
            results.push(&mut status.inspection);
        }
    }
    for (result, inspection) in results.into_iter().zip(wanted.inspect(&pairs)) {
        *result = inspection;
    }
    Ok(())
}
