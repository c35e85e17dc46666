//! Detecting whether the file system treats two different names in an archive as the same name.
//!
//! No system call answers this, and FUSE gives each spelling its own inode number. So the names
//! that a directory held before the run are counted by their case-folded form. Each new spelling
//! that finds an existing file uses up one of those names. If none is left, the existing file must
//! be an earlier entry of the archive.

use std::collections::HashMap;
use std::ffi::OsStr;

use crate::disk::fold;

/// A hash that identifies a path, and takes the same memory however long the path is.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct PathKey([u8; 16]);

impl PathKey {
    /// The key of the path with these components.
    pub(super) fn of(names: &[&OsStr]) -> Self {
        names.iter().fold(Self::default(), |key, name| key.join(name))
    }

    pub(super) fn join(self, name: &OsStr) -> Self {
        let hash = blake3::hash(&[&self.0, name.as_encoded_bytes()].concat());
        Self(*hash.as_bytes().first_chunk().expect("a hash is longer"))
    }

    /// Like [`Self::join`], but gives the same key for every spelling of `name`. FAT ignores
    /// trailing dots and spaces, so those are dropped too.
    pub(super) fn join_folded(self, name: &OsStr) -> Self {
        self.join(fold(name).trim_end_matches(['.', ' ']).as_ref())
    }
}

#[derive(Default)]
struct Spelling {
    /// How many names from before this run have not been matched by an entry yet.
    unmatched: u32,
    is_in_archive: bool,
}

/// The state of each case-folded path.
#[derive(Default)]
pub(super) struct Spellings(HashMap<PathKey, Spelling>);

impl Spellings {
    pub(super) fn note_existing(&mut self, folded: PathKey) {
        self.0.entry(folded).or_default().unmatched += 1;
    }

    /// Whether an earlier entry with a different spelling occupies this path. `exists` says whether
    /// anything is at the path. Call this only once for each exact path.
    pub(super) fn is_taken_by_other_spelling(&mut self, folded: PathKey, exists: bool) -> bool {
        let spelling = self.0.entry(folded).or_default();
        let is_taken = exists && spelling.is_in_archive && spelling.unmatched == 0;
        spelling.is_in_archive = true;
        if exists {
            spelling.unmatched = spelling.unmatched.saturating_sub(1);
        }
        is_taken
    }
}
