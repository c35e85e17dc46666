//! Finding each input's output, on threads that run ahead of the one that decides. For a mirror with
//! little to do, this is most of the work.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::listing::Entry;
use super::naming::Naming;
use super::wanted::{Inspection, Wanted};
use crate::disk::Target;
use crate::failure::Result;
use crate::threads::Workers;

/// Headers that are not cached are read by this many threads, so that the disk has several to fetch.
const WAITING_THREADS: usize = 8;
/// While entries come faster than this, nothing waits for a disk, and one job for each CPU is under
/// way. More would only queue for the allocator, which has a single lock in the static build.
const LONGEST_WITHOUT_WAITING: Duration = Duration::from_micros(40);
const ENTRIES_IN_JOB: usize = 128;
const JOBS_AHEAD_FOR_EACH_THREAD: usize = 2;

pub(super) struct Lookout {
    pub naming: Naming,
    /// The one output of all the inputs, if they are joined.
    pub joined: Option<Target>,
    /// Set if the existing outputs are to be inspected.
    pub wanted: Option<Wanted>,
}

/// An input's output, and what it has shown.
pub(super) type Sighting = Result<(Target, Option<Inspection>)>;

struct Job {
    lookout: Arc<Lookout>,
    entries: Vec<Entry>,
    sightings: Vec<Sighting>,
}

impl Lookout {
    /// Calls `decide` for each entry in order, until it fails.
    pub(super) fn for_each(
        self,
        entries: Vec<Entry>,
        mut decide: impl FnMut(Entry, Sighting) -> Result<()>,
    ) -> Result<()> {
        let (mut helpers, mut cpus) = (0, 0);
        if let Some(wanted) = &self.wanted
            && let threads @ 2.. = wanted.threads.or(WAITING_THREADS)
            && entries.len() > ENTRIES_IN_JOB
        {
            (helpers, cpus) = (threads, wanted.threads.for_cpus().min(threads));
        }
        let (lookout, mut workers) = (Arc::new(self), Workers::new(helpers, look));
        let (mut to_do, mut expected_by) = (entries.into_iter(), Instant::now());
        while to_do.len() > 0 {
            let entries = to_do.by_ref().take(ENTRIES_IN_JOB).collect();
            workers.give(Job { lookout: lookout.clone(), entries, sightings: Vec::new() });
            expected_by += LONGEST_WITHOUT_WAITING * ENTRIES_IN_JOB as u32;
            let ahead = if to_do.len() == 0 {
                0
            } else if Instant::now() > expected_by {
                JOBS_AHEAD_FOR_EACH_THREAD * helpers
            } else {
                cpus
            };
            while let Some(job) = workers.take_beyond(ahead).expect("each keeps its own failure") {
                for (entry, sighting) in job.entries.into_iter().zip(job.sightings) {
                    decide(entry, sighting)?;
                }
            }
        }
        Ok(())
    }
}

fn look((): &mut (), Job { lookout, entries, sightings }: &mut Job) -> io::Result<()> {
    sightings.reserve_exact(entries.len());
    for entry in entries.iter() {
        let target = lookout.joined.clone().map_or_else(|| lookout.naming.derive(entry), Ok);
        sightings.push(target.map(|target| (target, None)));
    }
    if let Some(wanted) = &lookout.wanted {
        let (mut pairs, mut results) = (Vec::new(), Vec::new());
        for (entry, sighting) in entries.iter().zip(sightings) {
            if let Ok((target, inspection)) = sighting {
                pairs.push((entry, &*target));
                results.push(inspection);
            }
        }
        for (result, inspection) in results.into_iter().zip(wanted.inspect(&pairs)) {
            *result = inspection;
        }
    }
    Ok(())
}
