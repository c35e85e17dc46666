//! Finished files that wait for each other, so that they share one wait for the disk.

use std::mem;

use super::change::Change;
use super::group::{Committer, Group};
use crate::disk::NoObserver;
use crate::failure::Result;
use crate::threads::Workers;

/// Each change waits with a `T`, by which the caller recognises its result.
pub(crate) struct CommitQueue<T> {
    changes: Vec<Change>,
    /// The labels of the groups that are under way come first.
    labels: Vec<T>,
    bytes: u64,
    max_files: usize,
    max_bytes: u64,
    /// The groups that are waiting for the disk while the next is gathered.
    syncing: Workers<(), Group>,
}

impl<T> CommitQueue<T> {
    /// With a helper, which waits for the disk, twice `max_files` may be open.
    pub(crate) fn new(max_files: usize, max_bytes: u64, has_helper: bool) -> Self {
        let syncing = Workers::new(has_helper.into(), |(), group: &mut Group| {
            group.give_names(&NoObserver);
            Ok(())
        });
        Self { changes: Vec::new(), labels: Vec::new(), bytes: 0, max_files, max_bytes, syncing }
    }

    pub(crate) fn push(&mut self, label: T, change: Change) {
        self.bytes = self.bytes.saturating_add(change.len());
        self.changes.push(change);
        self.labels.push(label);
    }

    pub(crate) fn is_full(&self) -> bool {
        self.changes.len() >= self.max_files || self.bytes >= self.max_bytes
    }

    /// Commits all that is waiting, and returns what became of each change.
    pub(crate) fn commit(&mut self, committer: &Committer<'_>) -> Vec<(T, Result<()>)> {
        self.commit_all_but(0, committer)
    }

    /// Like [`Self::commit`], but the files that have come since the last call may still be in flight.
    pub(crate) fn advance(&mut self, committer: &Committer<'_>) -> Vec<(T, Result<()>)> {
        self.commit_all_but(self.syncing.threads(), committer)
    }

    fn commit_all_but(
        &mut self,
        in_flight: usize,
        committer: &Committer<'_>,
    ) -> Vec<(T, Result<()>)> {
        self.bytes = 0;
        let changes = mem::take(&mut self.changes);
        let mut results = Vec::new();
        if self.syncing.threads() == 0 {
            results = committer.commit(changes);
        } else if !changes.is_empty() {
            self.syncing.give(committer.group(changes));
        }
        while let Some(group) =
            self.syncing.take_beyond(in_flight).expect("each change keeps its own failure")
        {
            results.extend(committer.conclude(group));
        }
        self.labels.drain(..results.len()).zip(results).collect()
    }
}
