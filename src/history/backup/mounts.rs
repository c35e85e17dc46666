//! Noticing that a file system which was mounted inside a source is absent.

use std::collections::BTreeMap;

use super::parent::ParentSnapshot;
use crate::folder::{SourceEntry, WalkEntry};
use crate::history::path_set::PathSet;
use crate::history::snapshot::ItemKind;
use crate::os;

/// This many of a mount's files are looked for, to tell whether they have been moved off their disk.
const MAX_FILES_TRIED: usize = 100;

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

    /// Whether `directory` lacks the file system that it used to have.
    /// Programs write into a bare mount point, so it need not be empty. But if it has most of the old files, they
    /// have only been moved off their disk.
    pub(super) fn is_missing(
        &mut self,
        directory: &SourceEntry,
        is_mount_point: bool,
        parent: &ParentSnapshot,
    ) -> bool {
        match self.0.remove(&directory.stored[..]).filter(|_| !is_mount_point) {
            None => false,
            Some(LastSeen::Missing) => true,
            Some(LastSeen::Mounted) => {
                let exists = |below: &[u8]| {
                    os::path_from_bytes(below).is_some_and(|below| {
                        os::kind_at(&directory.found.path.join(below)).is_some()
                    })
                };
                let old_files: Vec<&[u8]> =
                    parent.files_in(&directory.stored).take(MAX_FILES_TRIED).collect();
                old_files.iter().filter(|below| exists(below)).count() <= old_files.len() / 2
            }
        }
    }

    /// The mount points that the walk could not reach. The new snapshot must remember them, because a
    /// disk that fails one night is often absent the next.
    pub(super) fn hidden_by(self, unreadable: &PathSet) -> impl Iterator<Item = Box<[u8]>> {
        self.0.into_keys().filter(|path| unreadable.covers_path(path))
    }
}

pub(super) fn is_mount_point(entry: &WalkEntry) -> bool {
    let above = match &entry.directory {
        Some(open) if open.file().is_ok_and(|file| os::is_mount_root(&file)) => return true,
        Some(open) if entry.depth == 0 => open.metadata("..".as_ref()).map(|node| node.stat),
        None if entry.depth == 0 => return false,
        _ => entry.parent.stat(),
    };
    above.is_ok_and(|above| above.device() != entry.node.stat.device())
}
