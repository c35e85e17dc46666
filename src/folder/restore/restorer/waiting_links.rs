//! Hard links that are deferred until their targets have been committed.

use std::collections::HashSet;

use crate::archive::Entry;
use crate::folder::restore::spellings::PathKey;

/// Each waiting link keeps its whole entry in memory.
const MAX_WAITING_LINKS: usize = 1024;

/// Hard links to files that have not been committed yet. Committing each such file at once would
/// cost a wait for the disk for every link.
#[derive(Default)]
pub(super) struct WaitingLinks {
    entries: Vec<Entry>,
    /// The paths of the links and of their targets. A later entry with one of these paths must wait
    /// until the links have been created.
    names: HashSet<PathKey>,
}

impl WaitingLinks {
    pub(super) fn involves(&self, key: PathKey) -> bool {
        self.names.contains(&key)
    }

    pub(super) fn is_full(&self) -> bool {
        self.entries.len() == MAX_WAITING_LINKS
    }

    pub(super) fn push(&mut self, entry: Entry, link: PathKey, target: PathKey) {
        self.names.extend([target, link]);
        self.entries.push(entry);
    }

    pub(super) fn take(&mut self) -> Vec<Entry> {
        self.names.clear();
        std::mem::take(&mut self.entries)
    }
}
