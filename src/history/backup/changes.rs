//! How a new snapshot differs from its parent.

use std::collections::HashSet;

use super::parent::ParentSnapshot;
use super::times::is_same_file;
use crate::history::snapshot::{Contents, Digest, Item, ItemKind};

/// Losing fewer files than this is never a mass change, however small the tree is.
const MIN_MASS_CHANGE: usize = 20;

/// How the tree differs from the parent, in files and links.
#[derive(Clone, Copy, Default)]
pub(crate) struct Changes {
    pub new: usize,
    pub changed: usize,
    pub gone: usize,
}

/// Whether a new modification time alone calls for a new snapshot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TimeChange {
    Counts,
    IsIgnored,
}

/// The number of the parent's files whose contents a new snapshot lacks, and of all its files.
pub(super) struct MassChange {
    pub lost: usize,
    pub total: usize,
}

pub(super) struct ChangeTracker<'a> {
    parent: Option<&'a ParentSnapshot>,
    item_count: usize,
    /// Whether every item so far is as the parent has it, and in the same place.
    repeats_so_far: bool,
    pub changes: Changes,
    /// For each of the parent's items, whether its path still has the same contents.
    has_survived: Vec<bool>,
    /// The contents of the other files, some of which may be the parent's under new names.
    other_contents: Vec<Digest>,
}

impl<'a> ChangeTracker<'a> {
    pub(super) fn new(parent: Option<&'a ParentSnapshot>) -> Self {
        let old_items: &[Item] = parent.map_or(&[], |parent| &parent.items);
        Self {
            parent,
            item_count: 0,
            repeats_so_far: true,
            changes: Changes {
                gone: old_items.iter().filter(|item| item.is_file_or_link()).count(),
                ..Changes::default()
            },
            has_survived: vec![false; old_items.len()],
            other_contents: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, item: &Item, time_change: TimeChange) {
        let position = self.item_count;
        self.item_count += 1;
        let Some(parent) = self.parent else {
            self.changes.new += usize::from(item.is_file_or_link());
            return;
        };
        let is_repeat =
            parent.items.get(position).is_some_and(|old| is_repeated(old, item, time_change));
        self.repeats_so_far &= is_repeat;
        if !item.is_file_or_link() {
            return;
        }
        let index = if is_repeat { Some(position) } else { parent.index_of(&item.path) };
        let mut has_survived = false;
        match index.filter(|index| parent.items[*index].is_file_or_link()) {
            Some(index) => {
                let old = &parent.items[index];
                self.changes.gone = self.changes.gone.saturating_sub(1);
                self.changes.changed += usize::from(!is_repeat && !old.restores_as(item));
                has_survived = old.has_same_contents(item);
                self.has_survived[index] |= has_survived;
            }
            None => self.changes.new += 1,
        }
        if !has_survived {
            self.other_contents.extend(item.contents().map(Contents::digest));
        }
    }

    /// Whether the items so far are exactly the parent's.
    pub(super) fn repeats_parent(&self) -> bool {
        self.repeats_so_far
            && self.parent.is_some_and(|parent| parent.items.len() == self.item_count)
    }

    /// Says whether more than half of the parent's files are gone or have other contents. Another
    /// host's files were never this one's, so they do not count.
    pub(super) fn mass_change(&self) -> Option<MassChange> {
        let parent = self.parent.filter(|parent| parent.is_own_host)?;
        let files = || {
            let items = parent.items.iter().zip(&self.has_survived);
            items
                .filter_map(|(item, has_survived)| Some((item.contents()?.digest(), *has_survived)))
        };
        let total = files().count();
        let is_mass = |lost: usize| lost >= MIN_MASS_CHANGE && lost > total / 2;
        if !is_mass(files().filter(|(_, has_survived)| !has_survived).count()) {
            return None;
        }
        let mut present: HashSet<Digest> = self.other_contents.iter().copied().collect();
        present.extend(files().filter(|(_, has_survived)| *has_survived).map(|(digest, _)| digest));
        let lost = files().filter(|(digest, _)| !present.contains(digest)).count();
        is_mass(lost).then_some(MassChange { lost, total })
    }
}

/// Whether `new` is the same as `old`, so that it gives no reason to write a snapshot.
fn is_repeated(old: &Item, new: &Item, time_change: TimeChange) -> bool {
    let has_same_kind = match (&old.kind, &new.kind) {
        // A snapshot is due once a file has settled, so that it is not read again every night.
        (ItemKind::File(was), ItemKind::File(now)) => {
            is_same_file(was, new.modified, now.changed, now.inode)
                && (now.needs_recheck || !was.needs_recheck)
                && old.has_same_contents(new)
        }
        (ItemKind::Unreadable(was), ItemKind::Unreadable(now)) => {
            was.was_mount_point == now.was_mount_point && was.is_torn == now.is_torn
        }
        (was, now) => was == now,
    };
    has_same_kind
        && old.path == new.path
        && old.details() == new.details()
        && (old.modified == new.modified || time_change == TimeChange::IsIgnored)
}
