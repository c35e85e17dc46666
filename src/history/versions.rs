//! Comparing what two snapshots have at the same path.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::snapshot::{Digest, Item, ItemKind, Series, Snapshot};
use crate::os::Time;

/// What a snapshot has at one path. A hard link has the version of its target.
#[derive(Clone)]
pub(crate) struct Version {
    pub is_directory: bool,
    pub size: u64,
    pub modified: Time,
    /// A hash of the kind, mode, owner and attributes.
    details: u64,
    /// A hash of a symbolic link's target.
    target: u64,
    contents: Option<ContentsId>,
}

/// Digests can be compared only within one series, and between contents in the same form.
#[derive(Clone)]
struct ContentsId {
    series: Series,
    is_in_pieces: bool,
    digest: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Added,
    Changed,
    Removed,
}

impl Version {
    fn of(item: &Item, series: &Series) -> Self {
        let hashing = BuildHasherDefault::<DefaultHasher>::default();
        Self {
            is_directory: item.is_directory(),
            size: item.size,
            modified: item.modified,
            details: hashing.hash_one(item.details()),
            target: hashing.hash_one(item.target()),
            contents: item.contents().map(|contents| ContentsId {
                series: series.clone(),
                is_in_pieces: contents.is_in_pieces(),
                digest: contents.digest(),
            }),
        }
    }

    /// Whether the two have the same contents, size and time. A directory's time changes with the
    /// files in it, so it does not count.
    pub(super) fn has_same_contents(&self, other: &Self) -> bool {
        if self.is_directory || other.is_directory {
            return self.is_directory == other.is_directory;
        }
        let has_other_digest =
            self.contents.as_ref().zip(other.contents.as_ref()).is_some_and(|(own, theirs)| {
                own.digest != theirs.digest
                    && own.is_in_pieces == theirs.is_in_pieces
                    && own.series == theirs.series
            });
        !has_other_digest
            && self.size == other.size
            && self.modified == other.modified
            && self.target == other.target
    }

    fn restores_as(&self, other: &Self) -> bool {
        self.details == other.details && self.has_same_contents(other)
    }
}

/// The versions of some of a snapshot's paths. The paths that could not be read have none.
#[derive(Default)]
pub(crate) struct Versions(pub BTreeMap<Box<[u8]>, Version>);

impl Versions {
    /// Takes the paths that pass `filter`. `snapshot` must have the targets of their hard links.
    pub(crate) fn of(snapshot: Snapshot, filter: &mut dyn FnMut(&[u8], bool) -> bool) -> Self {
        let mut linked: HashMap<Box<[u8]>, Option<Version>> = HashMap::new();
        for item in &snapshot.items {
            if let ItemKind::HardLink(target) = &item.kind {
                linked.insert(target.clone(), None);
            }
        }
        let mut versions = Vec::new();
        for item in snapshot.items.into_iter().filter(|item| item.gap().is_none()) {
            let of_target = match &item.kind {
                ItemKind::HardLink(target) => linked.get(target).cloned().flatten(),
                _ => None,
            };
            let version = of_target.unwrap_or_else(|| Version::of(&item, &snapshot.series));
            if let Some(slot) = linked.get_mut(&item.path) {
                *slot = Some(version.clone());
            }
            if filter(&item.path, version.is_directory) {
                versions.push((item.path, version));
            }
        }
        Self(versions.into_iter().collect())
    }

    /// Each path that differs from `older`, in order, with its newest version.
    pub(crate) fn changes_since<'a>(
        &'a self,
        older: &'a Self,
    ) -> Vec<(&'a [u8], Change, &'a Version)> {
        let mut changes: Vec<(&[u8], Change, &Version)> = Vec::new();
        let mut old_entries = older.0.iter().peekable();
        for (path, version) in &self.0 {
            while let Some((old_path, old)) = old_entries.next_if(|(old_path, _)| *old_path < path)
            {
                changes.push((old_path, Change::Removed, old));
            }
            match old_entries.next_if(|(old_path, _)| *old_path == path) {
                None => changes.push((path, Change::Added, version)),
                Some((_, old)) if !old.restores_as(version) => {
                    changes.push((path, Change::Changed, version))
                }
                Some(_) => {}
            }
        }
        changes.extend(old_entries.map(|(path, old)| (&**path, Change::Removed, old)));
        changes
    }

    /// How these paths as a whole differ from `older`, if they do.
    pub(crate) fn change_since(&self, older: &Self) -> Option<Change> {
        match (older.0.is_empty(), self.0.is_empty()) {
            (true, true) => None,
            (true, false) => Some(Change::Added),
            (false, true) => Some(Change::Removed),
            (false, false) => (!self.changes_since(older).is_empty()).then_some(Change::Changed),
        }
    }
}
