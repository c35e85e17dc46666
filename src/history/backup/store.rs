//! The store that a backup packs into. It records every entry, and decides which files must be read.

use std::mem;

use super::changes::TimeChange;
use super::contents::{ContentStore, Reading};
use super::listing::WaitingItem;
use super::mounts::{ExpectedMounts, is_mount_point};
use super::parent::ParentSnapshot;
use super::settings::BackupSettings;
use super::times::{
    change_time, inode, is_same_file, lacks_change_time, may_be_mapped, new_record,
};
use crate::archive::{Entry, EntryKind};
use crate::failure::{Failure, HistoryError, Result};
use crate::folder::{Added, Attempt, SourceEntry, SourceFile, Store};
use crate::history::events::HistorySink;
use crate::history::own_files::OwnFiles;
use crate::history::path_set::PathSet;
use crate::history::snapshot::{FileRecord, Gap, Item, ItemKind, MAX_ATTRIBUTES};
use crate::name::Name;
use crate::os::FileMetadata;

/// A tar allows no more than this, and a snapshot's line must hold twice as many hex digits.
const MAX_ATTRIBUTES_LEN: usize = 8 << 20;

pub(super) struct HistoryStore<'s, 'a> {
    pub contents: &'s mut ContentStore<'a>,
    pub parent: Option<&'a ParentSnapshot>,
    pub settings: &'a BackupSettings,
    pub sink: &'a dyn HistorySink,
    pub own_files: &'s OwnFiles,
    pub mounts: ExpectedMounts,
}

impl HistoryStore<'_, '_> {
    /// Records the mount points that an error has hidden from the walk.
    pub(super) fn finish(mut self) -> Result<()> {
        let unreadable = PathSet::new(self.contents.listing.unreadable.iter().map(|path| &**path));
        for path in mem::take(&mut self.mounts).hidden_by(&unreadable) {
            self.add_gap(&path, Gap { was_mount_point: true, ..Gap::default() })?;
        }
        Ok(())
    }

    fn add_gap(&mut self, path: &[u8], gap: Gap) -> Result<()> {
        self.contents.record(Item::unreadable(path, gap).into())
    }

    fn is_known(&self, item: &Item) -> bool {
        self.parent
            .and_then(|parent| parent.at_path(&item.path))
            .is_some_and(|old| old.restores_as(item))
    }

    /// Whether the file that `node` describes still has the contents that `old` was read with.
    fn is_unchanged(&self, old: &Item, record: &FileRecord, node: &FileMetadata) -> bool {
        let changed = change_time(&node.stat);
        !record.needs_recheck
            && (self.settings.trusts_times || !lacks_change_time(node.modified, changed))
            && is_same_file(record, node.modified, changed, inode(&node.stat))
            && old.size == node.stat.len
            && old.modified == node.modified
            // FAT has no change time to show a new mode.
            && old.mode == node.mode
            && !self.was_read_early_by_legacy(old, record)
    }

    /// Version 0.3 did not ask for a second reading of a file that had just been written through `mmap`.
    fn was_read_early_by_legacy(&self, old: &Item, record: &FileRecord) -> bool {
        let legacy = self.parent.filter(|parent| parent.header.is_legacy).and(old.whole());
        legacy.is_some_and(|whole| {
            let stored_at = self.contents.catalog.read().parts[whole.part as usize].id.run.time;
            stored_at
                .try_into()
                .is_ok_and(|stored_at| may_be_mapped(old.modified, record.changed, stored_at))
        })
    }
}

fn exceeds_limits(entry: &Entry) -> bool {
    let attributes_len: usize =
        entry.attributes.iter().map(|(name, value)| name.len() + value.len()).sum();
    entry.has_overlong_name()
        || entry.attributes.len() > MAX_ATTRIBUTES
        || attributes_len > MAX_ATTRIBUTES_LEN
}

impl Store for HistoryStore<'_, '_> {
    const HANDLES_CHANGING_FILES: bool = true;

    fn add_unchanged(&mut self, entry: &Entry, node: &FileMetadata) -> Result<bool> {
        let Some(old) = self.parent.and_then(|parent| parent.at_path(&entry.path)) else {
            return Ok(false);
        };
        let can_skip = !self.settings.is_full
            && old.file().is_some_and(|record| {
                self.is_unchanged(old, record, node)
                    && self.contents.catalog.read().can_reuse(&record.contents)
            });
        if can_skip {
            self.contents
                .record(Item { owner: entry.owner.clone().into(), ..old.clone() }.into())?;
        }
        Ok(can_skip)
    }

    fn add_file(
        &mut self,
        entry: &Entry,
        source: &mut SourceFile<'_>,
        source_entry: &SourceEntry,
        attempt: Attempt,
    ) -> Result<Added> {
        if exceeds_limits(entry) {
            return Ok(Added::TooLarge);
        }
        let mut record = new_record(&source.node);
        let mut reading = self.contents.read(&entry.path, source)?;
        let modification = source.modification();
        let is_torn = !self.contents.is_consistent(&mut reading, source, modification)?;
        if is_torn && attempt == Attempt::First {
            self.contents.wait_for_pieces(&mut reading)?;
            return Ok(Added::Changed);
        }
        if source.failure.is_some() {
            let mut gap = WaitingItem::from(Item::unreadable(&entry.path, Gap::default()));
            if let Reading::Pieces(count) = reading {
                gap.piece_count = count;
            }
            self.contents.record(gap)?;
            return Ok(Added::Unreadable);
        }

        let is_stored_now = !matches!(reading, Reading::Known(_));
        let mut piece_count = 0;
        match reading {
            Reading::Known(contents) => record.contents = contents,
            Reading::Pieces(count) => piece_count = count,
            Reading::Whole(file) => {
                match self.contents.store(entry, file, source_entry.found.is_replacement)? {
                    Some(contents) => record.contents = contents,
                    None => return Ok(Added::TooLarge),
                }
            }
            Reading::Unstored => record.contents = self.contents.note_unstored(&entry.path),
        }
        record.needs_recheck |= modification.is_some();
        let item = Item::new(entry, ItemKind::File(record));
        let is_known = !is_stored_now && self.is_known(&item);
        self.contents.record(WaitingItem { piece_count, ..item.into() })?;
        if is_torn {
            self.add_gap(&entry.path, Gap { is_torn: true, ..Gap::default() })?;
            return Ok(Added::Torn);
        }
        Ok(if is_known { Added::Known } else { Added::Yes })
    }

    fn add_other(&mut self, entry: &Entry, source_entry: &SourceEntry) -> Result<Added> {
        if exceeds_limits(entry) {
            return Ok(Added::TooLarge);
        }
        let found = &source_entry.found;
        let kind = match entry.kind {
            EntryKind::Symlink => ItemKind::Symlink(entry.link[..].into()),
            EntryKind::HardLink => ItemKind::HardLink(entry.link[..].into()),
            _ => ItemKind::Directory { is_mount_point: is_mount_point(found) },
        };
        let item = Item::new(entry, kind);
        let is_directory = item.is_directory();
        let is_mounted = item.kind == ItemKind::Directory { is_mount_point: true };
        let is_known = self.is_known(&item);
        let holds_own_files = is_directory && self.own_files.changes_with_each_run(found);
        let time_change = if holds_own_files { TimeChange::IsIgnored } else { TimeChange::Counts };
        self.contents.record(WaitingItem { time_change, ..item.into() })?;
        if is_directory
            && self
                .parent
                .is_some_and(|parent| self.mounts.is_missing(source_entry, is_mounted, parent))
        {
            self.sink.fail(&Failure::new(&Name::of(&found.path), HistoryError::NotMounted));
            self.add_gap(&entry.path, Gap { was_mount_point: true, ..Gap::default() })?;
        }
        Ok(if is_known { Added::Known } else { Added::Yes })
    }

    fn add_unreadable(&mut self, stored: &[u8]) -> Result<()> {
        self.add_gap(stored, Gap::default())
    }
}
