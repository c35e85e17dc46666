//! Finished files that wait for each other, so that they share one wait for the disk.

use std::mem;

use super::change::Change;
use super::group::Committer;
use crate::failure::Result;

/// Each change waits with a `T`, by which the caller knows it again.
pub(crate) struct Queue<T> {
    changes: Vec<Change>,
    labels: Vec<T>,
    bytes: u64,
    most_files: usize,
    most_bytes: u64,
}

impl<T> Queue<T> {
    pub(crate) fn new(most_files: usize, most_bytes: u64) -> Self {
        Self { changes: Vec::new(), labels: Vec::new(), bytes: 0, most_files, most_bytes }
    }

    pub(crate) fn push(&mut self, label: T, change: Change) {
        self.bytes = self.bytes.saturating_add(change.len());
        self.changes.push(change);
        self.labels.push(label);
    }

    pub(crate) fn is_full(&self) -> bool {
        self.changes.len() >= self.most_files || self.bytes >= self.most_bytes
    }

    /// Commits all that is waiting, and returns what became of each change.
    pub(crate) fn commit(&mut self, committer: &Committer<'_>) -> Vec<(T, Result<()>)> {
        self.bytes = 0;
        let results = committer.commit(mem::take(&mut self.changes));
        self.labels.drain(..).zip(results).collect()
    }
}
