//! The files that a backup leaves out of its sources without a word.

use std::path::Path;

use super::directory::is_snapshot_or_part;
use super::snapshot::PartId;
use super::state::default_directory;
use crate::disk::{CanonicalPath, FileSet, is_temporary, parent_of};
use crate::folder::WalkEntry;
use crate::os::FileKind;

/// A history's own files and the states, in case a source holds them.
pub(crate) struct OwnFiles {
    history: FileSet,
    /// The directory of the default states, and the state that the run was given.
    states: FileSet,
    /// The directories whose times change because a backup runs.
    changing_directories: FileSet,
}

impl OwnFiles {
    pub(crate) fn new(history: &Path, state: Option<&Path>) -> Self {
        let mut own = Self {
            history: FileSet::default(),
            states: FileSet::default(),
            changing_directories: FileSet::default(),
        };
        own.history.insert_path(history);
        own.changing_directories.insert_path(history);
        if let Some(directory) = default_directory() {
            own.states.insert_path(&directory);
        }
        if let Some(state) = state {
            own.states.insert_path(state);
            own.changing_directories
                .insert_path(parent_of(CanonicalPath::following_links(state).path()));
        }
        own
    }

    /// Whether a backup leaves `entry` out. A socket is left out too, because it holds no data and
    /// its program makes a new one. A source that the user has named is never left out.
    pub(crate) fn is_ignored(&self, entry: &WalkEntry) -> bool {
        entry.depth > 0
            && (entry.node.is_socket
                || self.states.certainly_contains(&entry.path, &entry.node.stat)
                || self.is_file_of_history(entry))
    }

    fn is_file_of_history(&self, entry: &WalkEntry) -> bool {
        let name = entry.name.as_os_str();
        let is_marker = || name.to_str().and_then(PartId::of_marker).is_some();
        entry.node.stat.kind == FileKind::Regular
            && (is_snapshot_or_part(name) || is_marker() || is_temporary(name))
            && entry
                .parent
                .stat()
                .is_ok_and(|stat| self.history.certainly_contains(parent_of(&entry.path), &stat))
    }

    pub(crate) fn is_history(&self, entry: &WalkEntry) -> bool {
        self.history.certainly_contains(&entry.path, &entry.node.stat)
    }

    /// Whether a new time on this directory is no reason to write a snapshot.
    pub(super) fn changes_with_each_run(&self, entry: &WalkEntry) -> bool {
        self.changing_directories.may_contain_path(&entry.path, &entry.node.stat)
    }
}
