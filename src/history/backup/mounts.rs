//! Noticing that a file system which was mounted inside a source is absent.

use std::collections::BTreeMap;

use super::parent::ParentSnapshot;
use crate::folder::{SourceEntry, SourceScanner, WalkEntry};
use crate::history::path_set::PathSet;
use crate::history::snapshot::ItemKind;

/// The parent's mount points with files, until the walk meets them.
#[derive(Default)]
pub(super) struct ExpectedMounts(BTreeMap<Box<[u8]>, LastSeen>);

#[derive(Clone, Copy)]
enum LastSeen {
    Mounted,
    Missing,
}

impl ExpectedMounts {
    pub(super) fn of(parent: &ParentSnapshot) -> Self {
        let mut expected = Self::default();
        for item in &parent.items {
            let last_seen = match &item.kind {
                ItemKind::Directory { is_mount_point: true }
                    if parent.may_have_files_in(&item.path) =>
                {
                    LastSeen::Mounted
                }
                ItemKind::Unreadable(gap) if gap.was_mount_point => LastSeen::Missing,
                _ => continue,
            };
            expected.0.insert(item.path.clone(), last_seen);
        }
        expected
    }

    /// Whether `directory` lacks the file system that it used to have. A program may write into a bare
    /// mount point, so one that was already missing need not be empty.
    pub(super) fn is_missing(
        &mut self,
        directory: &SourceEntry,
        scanner: &SourceScanner<'_>,
    ) -> bool {
        let found = &directory.found;
        match self.0.remove(&directory.stored[..]) {
            None => false,
            Some(_) if is_mount_point(found) => false,
            Some(LastSeen::Mounted) => scanner.is_empty_directory(&found.path, &found.node.stat),
            Some(LastSeen::Missing) => true,
        }
    }

    /// The mount points that the walk could not reach. The new snapshot must remember them, because a
    /// disk that fails one night is often absent the next.
    pub(super) fn hidden_by(self, unreadable: &PathSet) -> impl Iterator<Item = Box<[u8]>> {
        self.0.into_keys().filter(|path| unreadable.covers_path(path))
    }
}

/// Whether a directory below a source is on another file system than the directory that holds it.
pub(super) fn is_mount_point(directory: &WalkEntry) -> bool {
    directory.depth > 0
        && directory.parent.stat().is_ok_and(|above| above.device() != directory.node.stat.device())
}
