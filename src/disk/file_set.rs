//! Recognising a file under any of its names.

use std::collections::HashSet;
use std::path::Path;

use super::case_folding::fold;
use super::location::CanonicalPath;
use crate::os::{self, FileId, FileKind, Stat};

/// Files that are recognised under any of their names.
#[derive(Clone, Default)]
pub(crate) struct FileSet {
    ids: HashSet<FileId>,
    locations: HashSet<CanonicalPath>,
    /// The last name of each location, folded.
    names: HashSet<String>,
}

impl FileSet {
    pub(crate) fn with_capacity(len: usize) -> Self {
        Self { ids: HashSet::with_capacity(len), locations: HashSet::new(), names: HashSet::new() }
    }

    pub(crate) fn insert(&mut self, location: CanonicalPath, stat: &Stat) {
        // Writing to a terminal or socket does not disturb reading it.
        if stat.id.is_some() || matches!(stat.kind, FileKind::Regular | FileKind::Directory) {
            self.ids.extend(stat.id);
            if location != CanonicalPath::default() {
                self.names.insert(fold(location.path().file_name().unwrap_or_default()));
                self.locations.insert(location);
            }
        }
    }

    /// Adds the file that `path` leads to, if there is one.
    pub(crate) fn insert_path(&mut self, path: &Path) {
        if let Ok(stat) = os::stat(path) {
            self.insert(CanonicalPath::following_links(path), &stat);
        }
    }

    /// Whether the file may be one of the set. A guard that refuses to write over a file asks this.
    pub(crate) fn may_contain(&self, location: &CanonicalPath, stat: &Stat) -> bool {
        self.locations.contains(location)
            || self.has_id_of(stat) && has_own_id(location.path(), stat)
    }

    /// Like [`Self::may_contain`], but works out the location only if the file could match.
    pub(crate) fn may_contain_path(&self, path: &Path, stat: &Stat) -> bool {
        self.could_match(path, stat) && self.may_contain(&CanonicalPath::of(path), stat)
    }

    /// Whether the file is certainly one of the set, as it must be before a walk leaves it out.
    ///
    /// Equal numbers are no proof, since network and FUSE file systems repeat them. They count only
    /// where they are known to be unique and the file has one name, so that a bind mount is seen through.
    pub(crate) fn certainly_contains(&self, path: &Path, stat: &Stat) -> bool {
        if !self.could_match(path, stat) {
            return false;
        }
        let has_one_name = stat.kind == FileKind::Directory || stat.links == 1;
        self.locations.contains(&CanonicalPath::of(path))
            || self.has_id_of(stat) && has_one_name && os::has_stable_inode_numbers(path)
    }

    fn could_match(&self, path: &Path, stat: &Stat) -> bool {
        self.has_id_of(stat)
            || !self.names.is_empty()
                && self.names.contains(&fold(path.file_name().unwrap_or_default()))
    }

    fn has_id_of(&self, stat: &Stat) -> bool {
        stat.id.is_some_and(|id| self.ids.contains(&id))
    }
}

/// Some drives give every file the same number. A file there has the number of its own directory.
fn has_own_id(path: &Path, stat: &Stat) -> bool {
    !path.parent().is_some_and(|parent| os::stat(parent).is_ok_and(|parent| parent.id == stat.id))
}
