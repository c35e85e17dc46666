//! Which entries are wanted.

use std::collections::{HashMap, HashSet};

use unicode_normalization::UnicodeNormalization;

use super::entry::{Entry, EntryKind, components};
use crate::failure::{ArchiveError as Error, ArchiveResult as Result};

/// The names of stand-ins may take this much, and then so much more for each. A hostile index of
/// huge names thus costs little more than the links that it would have us make.
const ROOM_FOR_STAND_INS: usize = 8 << 20;
const ROOM_FOR_EACH: usize = 2 << 10;

/// Whether the directories above the paths asked for are handed on too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Parents {
    Wanted,
    Unwanted,
}

/// Whether a path, which is or is not a directory's, is left out.
type Exclusion<'a> = &'a dyn Fn(&[u8], bool) -> bool;

pub(crate) struct Selection<'a> {
    /// The files and folders asked for, and whether each has been met. With none, all is wanted.
    paths: HashMap<Vec<u8>, bool>,
    longest: usize,
    parents: HashSet<Vec<u8>>,
    exclusion: Option<Exclusion<'a>>,
    /// tar stores a file's contents under its first name only. If that is not wanted and another of
    /// its hard links is, this gives the link's name for it.
    stand_ins: HashMap<Vec<u8>, Vec<u8>>,
    stand_ins_len: usize,
}

/// A path with one `/` between its names, and no `.` among them.
pub(crate) fn normal(path: &[u8]) -> Vec<u8> {
    components(path).collect::<Vec<_>>().join(&b'/')
}

/// The form in which paths are compared. macOS and other systems compose accents differently.
fn comparable(path: &[u8]) -> Vec<u8> {
    let path = normal(path);
    match str::from_utf8(&path) {
        Ok(text) if !text.is_ascii() => text.nfc().collect::<String>().into_bytes(),
        _ => path,
    }
}

impl<'a> Selection<'a> {
    pub(crate) fn new(paths: &[&[u8]], exclusion: Option<Exclusion<'a>>, wanted: Parents) -> Self {
        let paths: HashMap<_, _> = paths.iter().map(|path| (comparable(path), false)).collect();
        let longest = paths.keys().map(Vec::len).max().unwrap_or(0);
        let mut parents = HashSet::new();
        for path in paths.keys().filter(|_| wanted == Parents::Wanted) {
            parents
                .extend(memchr::memchr_iter(b'/', path).chain([0]).map(|len| path[..len].to_vec()));
        }
        Self { paths, longest, parents, exclusion, stand_ins: HashMap::new(), stand_ins_len: 0 }
    }

    /// Whether no path was asked for, so that all of the archive is to be read.
    pub(crate) fn is_whole(&self) -> bool {
        self.paths.is_empty()
    }

    fn is_everything(&self) -> bool {
        self.paths.is_empty() && self.exclusion.is_none()
    }

    /// Whether `path`, which was asked for, has been met.
    pub(crate) fn has_met(&self, path: &[u8]) -> bool {
        self.paths.get(&comparable(path)) == Some(&true)
    }

    /// The paths asked for that are `path` or hold it.
    fn holders<'p>(&self, path: &'p [u8]) -> Vec<&'p [u8]> {
        let ends = memchr::memchr_iter(b'/', path).chain([path.len()]);
        let starts = [0].into_iter().chain(ends).take_while(|len| *len <= self.longest);
        starts.map(|len| &path[..len]).filter(|start| self.paths.contains_key(*start)).collect()
    }

    fn wants(&self, path: &[u8], is_directory: bool) -> bool {
        (self.paths.is_empty() || !self.holders(&comparable(path)).is_empty())
            && !self.exclusion.is_some_and(|excludes| excludes(path, is_directory))
    }

    /// To be shown each entry beforehand, if there is an index.
    pub(super) fn planned_path(&mut self, entry: &Entry) -> Result<()> {
        if entry.kind != EntryKind::HardLink || self.is_everything() {
            return Ok(());
        }
        let target = normal(&entry.link);
        if self.wants(&normal(&entry.path), false)
            && !self.wants(&target, false)
            && !self.stand_ins.contains_key(&target)
        {
            self.stand_ins_len += target.len() + entry.path.len();
            self.stand_ins.insert(target, entry.path.clone());
        }
        if self.stand_ins_len > ROOM_FOR_STAND_INS + ROOM_FOR_EACH * self.stand_ins.len() {
            return Err(Error::Limit(
                "thousands of hard links, with names of over 1 KiB, to files that were not asked for",
            ));
        }
        Ok(())
    }

    /// Whether `entry` is a directory above a path that was asked for.
    pub(crate) fn is_parent(&self, entry: &Entry) -> bool {
        entry.kind == EntryKind::Directory
            && !self.parents.is_empty()
            && self.parents.contains(&comparable(&entry.path))
    }

    /// Whether `entry` is wanted, be it under another name.
    pub(crate) fn admits(&mut self, entry: &Entry) -> bool {
        if self.is_everything() {
            return true;
        }
        let path = normal(&entry.path);
        for holder in self.holders(&comparable(&path)) {
            self.paths.insert(holder.into(), true);
        }
        let has_stood_in = self.stand_in_for_link(entry) == Some(&entry.path);
        self.wants(&path, entry.kind == EntryKind::Directory) && !has_stood_in
            || self.stand_ins.contains_key(&path)
    }

    /// The entry with the names under which it is wanted.
    pub(super) fn renamed(&self, mut entry: Entry) -> Entry {
        if !self.stand_ins.is_empty() {
            entry.link = self.stand_in_for_link(&entry).cloned().unwrap_or(entry.link);
            entry.path = self.stand_ins.get(&normal(&entry.path)).cloned().unwrap_or(entry.path);
        }
        entry
    }

    fn stand_in_for_link(&self, entry: &Entry) -> Option<&Vec<u8>> {
        (entry.kind == EntryKind::HardLink).then(|| self.stand_ins.get(&normal(&entry.link)))?
    }
}
