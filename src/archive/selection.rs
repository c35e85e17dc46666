//! Deciding which entries of an archive are selected.

use std::collections::{HashMap, HashSet};

use unicode_normalization::UnicodeNormalization;

use super::entry::{Entry, EntryKind, components};
use crate::failure::{ArchiveError as Error, ArchiveResult as Result};

/// The memory limit for the paths in `Selection::substitute_names` is a base amount plus an amount
/// for each link. A hostile index with huge names thus costs little more than the links that it
/// would have us create.
const SUBSTITUTE_NAMES_BASE_LIMIT: usize = 8 << 20;
const SUBSTITUTE_NAMES_LIMIT_PER_LINK: usize = 2 << 10;

/// Whether the ancestor directories of the selected paths are reported too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Parents {
    Wanted,
    Unwanted,
}

/// Takes a path and whether it is a directory, and returns whether the path is excluded.
type Exclusion<'a> = &'a (dyn Fn(&[u8], bool) -> bool + Sync);

pub(crate) struct Selection<'a> {
    /// The selected paths, and whether each has been found. If there are none, every entry is
    /// selected.
    paths: HashMap<Vec<u8>, bool>,
    max_path_len: usize,
    parents: HashSet<Vec<u8>>,
    exclusion: Option<Exclusion<'a>>,
    /// A tar stores a file's contents under the file's first name only. If that name is not
    /// selected but a hard link to it is, the contents are restored under the link's name. This map
    /// leads from the first name to the link's name.
    substitute_names: HashMap<Vec<u8>, Vec<u8>>,
    substitute_names_len: usize,
}

/// A path with one `/` between its names, and no `.` among them.
pub(crate) fn normalize_path(path: &[u8]) -> Vec<u8> {
    components(path).collect::<Vec<_>>().join(&b'/')
}

/// The form in which paths are compared. macOS and other systems compose accents differently.
fn comparable(path: &[u8]) -> Vec<u8> {
    let path = normalize_path(path);
    match str::from_utf8(&path) {
        Ok(text) if !text.is_ascii() => text.nfc().collect::<String>().into_bytes(),
        _ => path,
    }
}

impl<'a> Selection<'a> {
    pub(crate) fn new(paths: &[&[u8]], exclusion: Option<Exclusion<'a>>, wanted: Parents) -> Self {
        let paths: HashMap<_, _> = paths.iter().map(|path| (comparable(path), false)).collect();
        let max_path_len = paths.keys().map(Vec::len).max().unwrap_or(0);
        let mut parents = HashSet::new();
        if wanted == Parents::Wanted {
            for path in paths.keys() {
                // The empty path is the top directory.
                parents.insert(Vec::new());
                for slash in memchr::memchr_iter(b'/', path) {
                    parents.insert(path[..slash].to_vec());
                }
            }
        }
        Self {
            paths,
            max_path_len,
            parents,
            exclusion,
            substitute_names: HashMap::new(),
            substitute_names_len: 0,
        }
    }

    /// Whether no path was asked for, so that all of the archive is to be read.
    pub(crate) fn is_whole(&self) -> bool {
        self.paths.is_empty()
    }

    pub(crate) fn selects_everything(&self) -> bool {
        self.paths.is_empty() && self.exclusion.is_none()
    }

    /// Whether `path` itself was asked for, and not only a directory above it.
    pub(crate) fn is_named(&self, path: &[u8]) -> bool {
        self.paths.contains_key(&comparable(path))
    }

    /// Whether the selected `path` has been found in the archive.
    pub(crate) fn was_found(&self, path: &[u8]) -> bool {
        self.paths.get(&comparable(path)) == Some(&true)
    }

    /// The selected paths that equal `path` or are ancestors of it.
    fn selected_prefixes<'p>(&self, path: &'p [u8]) -> Vec<&'p [u8]> {
        let component_ends = memchr::memchr_iter(b'/', path).chain([path.len()]);
        let mut prefixes = Vec::new();
        for len in std::iter::once(0).chain(component_ends) {
            if len > self.max_path_len {
                break;
            }
            if self.paths.contains_key(&path[..len]) {
                prefixes.push(&path[..len]);
            }
        }
        prefixes
    }

    pub(crate) fn is_selected(&self, path: &[u8], is_directory: bool) -> bool {
        (self.paths.is_empty() || !self.selected_prefixes(&comparable(path)).is_empty())
            && !self.exclusion.is_some_and(|excludes| excludes(path, is_directory))
    }

    /// Notes whether `entry` is a selected hard link whose target is not selected. If the archive
    /// has an index, every entry is passed here before any data is read.
    pub(super) fn plan_hard_link(&mut self, entry: &Entry) -> Result<()> {
        if entry.kind != EntryKind::HardLink || self.selects_everything() {
            return Ok(());
        }
        let target = normalize_path(&entry.link);
        if self.is_selected(&normalize_path(&entry.path), false)
            && !self.is_selected(&target, false)
            && !self.substitute_names.contains_key(&target)
        {
            self.substitute_names_len += target.len() + entry.path.len();
            self.substitute_names.insert(target, entry.path.clone());
        }
        let limit = SUBSTITUTE_NAMES_BASE_LIMIT
            + SUBSTITUTE_NAMES_LIMIT_PER_LINK * self.substitute_names.len();
        if self.substitute_names_len > limit {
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

    /// Whether `entry` is selected, either under its own name or under that of a hard link to it.
    /// Also marks the selected paths that match `entry` as found.
    pub(crate) fn admits(&mut self, entry: &Entry) -> bool {
        if self.selects_everything() {
            return true;
        }
        let path = normalize_path(&entry.path);
        for prefix in self.selected_prefixes(&comparable(&path)) {
            self.paths.insert(prefix.into(), true);
        }
        // A link whose name has been given to its target's contents is not needed a second time.
        let is_restored_as_file = self.substitute_for_target(entry) == Some(&entry.path);
        let is_selected = self.is_selected(&path, entry.kind == EntryKind::Directory);
        (is_selected && !is_restored_as_file) || self.substitute_names.contains_key(&path)
    }

    /// Replaces the entry's path or link target if the file is restored under a hard link's name.
    pub(super) fn with_substitute_names(&self, mut entry: Entry) -> Entry {
        if !self.substitute_names.is_empty() {
            entry.link = self.substitute_for_target(&entry).cloned().unwrap_or(entry.link);
            entry.path = self
                .substitute_names
                .get(&normalize_path(&entry.path))
                .cloned()
                .unwrap_or(entry.path);
        }
        entry
    }

    fn substitute_for_target(&self, entry: &Entry) -> Option<&Vec<u8>> {
        if entry.kind != EntryKind::HardLink {
            return None;
        }
        self.substitute_names.get(&normalize_path(&entry.link))
    }
}
