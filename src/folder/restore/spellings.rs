//! Telling whether the file system takes two names of an archive for the same.
//!
//! No call says so, and FUSE gives each spelling its own inode number. So the names that a directory
//! held are counted, by their folded form. Each new spelling that finds something in its place uses
//! up one of those. If none is left, what it has found is an earlier entry of the archive.

use std::collections::HashMap;
use std::ffi::OsStr;

use crate::disk::fold;

/// Stands for a path. It takes the same memory however long that is.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Key([u8; 16]);

impl Key {
    pub(super) fn join(self, name: &OsStr) -> Self {
        let hash = blake3::hash(&[&self.0, name.as_encoded_bytes()].concat());
        Self(*hash.as_bytes().first_chunk().expect("a hash is longer"))
    }

    /// The same for all spellings of `name`. FAT also drops dots and spaces from a name's end.
    pub(super) fn join_folded(self, name: &OsStr) -> Self {
        self.join(fold(name).trim_end_matches(['.', ' ']).as_ref())
    }
}

#[derive(Default)]
struct Spelling {
    /// How many names from before this run no entry has met yet.
    unmet: u32,
    is_in_archive: bool,
}

/// By folded path.
#[derive(Default)]
pub(super) struct Spellings(HashMap<Key, Spelling>);

impl Spellings {
    pub(super) fn note_existing(&mut self, folded: Key) {
        self.0.entry(folded).or_default().unmet += 1;
    }

    /// To be asked once for each exact path. `exists` says whether something is in its place.
    pub(super) fn is_taken_by_twin(&mut self, folded: Key, exists: bool) -> bool {
        let spelling = self.0.entry(folded).or_default();
        let is_taken = exists && spelling.is_in_archive && spelling.unmet == 0;
        spelling.is_in_archive = true;
        spelling.unmet = spelling.unmet.saturating_sub(exists.into());
        is_taken
    }
}
