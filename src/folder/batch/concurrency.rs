//! How many of a batch's files are worked on at once.

use crate::os::{self, Threads};

/// Syncs that wait together share a journal commit, whatever the number of CPUs.
const WORKERS_THAT_SYNC: usize = 32;
/// More workers would have shorter groups, because the descriptors are limited.
const WORKERS_WITH_GROUPS: usize = 8;
const WANTED_DESCRIPTORS: usize = 4400;
const MAX_WORKERS: usize = 64;
const FILES_WORTH_A_WORKER: usize = 4;
/// An input, an output, their directories, and the directories that are locked or synced.
const DESCRIPTORS_FOR_A_WORKER: usize = 7;
/// A finished file keeps its directory open too, and neighbouring files share that.
const DESCRIPTORS_FOR_A_WAITING_FILE: usize = 2;
/// Syncing a file system waits for other programs' writes too, which a small batch should not.
const FILES_WORTH_GROUPING: usize = 64;
const MAX_GROUP_LEN: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Schedule {
    /// The outputs are joined, so they keep their order and a failure stops the rest.
    Joined,
    /// No job waits for the disk.
    Unsynced,
    /// Each output is synced by itself.
    SyncEach,
    /// The outputs' file system can sync a whole group at once.
    SyncGroups,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Concurrency {
    pub workers: usize,
    /// How many finished files are committed together. Each holds a descriptor until then.
    pub group_len: usize,
}

impl Concurrency {
    pub(super) const ONE: Self = Self { workers: 1, group_len: 1 };

    pub(super) fn widest(files: usize, schedule: Schedule, threads: Threads) -> Self {
        if files < 2 * FILES_WORTH_A_WORKER {
            return Self::ONE;
        }
        let are_grouped = schedule == Schedule::SyncGroups && files >= FILES_WORTH_GROUPING;
        let wanted = match schedule {
            Schedule::Joined | Schedule::Unsynced => threads.for_cpus(),
            _ if are_grouped => threads.or(WORKERS_WITH_GROUPS),
            _ => threads.or(WORKERS_THAT_SYNC),
        };
        if are_grouped {
            os::raise_descriptor_limit(WANTED_DESCRIPTORS);
        }
        let spare = os::spare_descriptors();
        let most = (files / FILES_WORTH_A_WORKER).min(spare / DESCRIPTORS_FOR_A_WORKER / 2);
        let workers = wanted.min(most).clamp(1, MAX_WORKERS);
        let room = (spare / workers).saturating_sub(DESCRIPTORS_FOR_A_WORKER)
            / DESCRIPTORS_FOR_A_WAITING_FILE;
        Self { workers, group_len: if are_grouped { room.clamp(1, MAX_GROUP_LEN) } else { 1 } }
    }

    /// The most descriptors that are open at this concurrency.
    pub(super) fn descriptors(self) -> usize {
        self.workers * (DESCRIPTORS_FOR_A_WORKER + DESCRIPTORS_FOR_A_WAITING_FILE * self.group_len)
    }

    pub(super) fn halved(self) -> Self {
        Self { workers: self.workers.div_ceil(2), group_len: self.group_len.div_ceil(2) }
    }
}
