//! The store that a backup packs into, which writes only the contents that the history lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::directory::History;
use super::parent::{ParentSnapshot, is_file_or_link};
use super::part_writer::{OpenPart, PartWriter};
use super::state::State;
use crate::archive::{ContentHasher, Entry, Hash};
use crate::failure::{About, Failure, HistoryError, Result};
use crate::folder::{Added, SourceEntry, SourceFile, Store};
use crate::history::snapshot::{Contents, Item, Part, PartId, SnapshotHeader, SnapshotWriter};
use crate::name::Name;
use crate::os::{self, FileId, FileMetadata, Stat, Time};

/// This run's own contents are remembered up to this number, so that a copy is not stored again.
const MAX_REMEMBERED: usize = 250_000;
/// Remembering anything smaller would cost more than it saves.
const MIN_REMEMBERED_LEN: u64 = 1024;

/// A part, and a name in it.
type Address = (Arc<PartId>, Box<[u8]>);

/// How the tree differs from the parent, in files and links.
#[derive(Clone, Copy, Default)]
pub(crate) struct Changes {
    pub new: usize,
    pub changed: usize,
    pub gone: usize,
}

pub(crate) struct HistoryStore<'a> {
    history: &'a History,
    head: &'a SnapshotHeader,
    parent: Option<&'a ParentSnapshot>,
    /// A dry run writes no parts.
    part_writer: Option<&'a PartWriter<'a>>,
    /// The directory of the state, whose time changes with every snapshot.
    state_directory: Option<FileId>,
    snapshot: SnapshotWriter,
    items: usize,
    open_part: Option<OpenPart>,
    written_parts: Vec<Part>,
    needed_parts: BTreeSet<PartId>,
    remembered: BTreeMap<(u64, Hash), Address>,
    /// Whether every item so far is as the parent has it.
    is_same_as_parent: bool,
    pub changes: Changes,
    /// The files whose contents a dry run would have stored.
    pub unstored: Vec<Vec<u8>>,
}

impl<'a> HistoryStore<'a> {
    pub(crate) fn new(
        history: &'a History,
        head: &'a SnapshotHeader,
        parent: Option<&'a ParentSnapshot>,
        part_writer: Option<&'a PartWriter<'a>>,
        state_directory: Option<FileId>,
    ) -> Result<Self> {
        let old_items = parent.iter().flat_map(|parent| &parent.snapshot.items);
        Ok(Self {
            history,
            head,
            parent,
            part_writer,
            state_directory,
            snapshot: SnapshotWriter::new(head)?,
            items: 0,
            open_part: None,
            written_parts: Vec::new(),
            needed_parts: BTreeSet::new(),
            remembered: BTreeMap::new(),
            is_same_as_parent: parent.is_some_and(|parent| {
                parent.can_skip_snapshot && parent.snapshot.head.sources == head.sources
            }),
            changes: Changes {
                gone: old_items.filter(|item| is_file_or_link(item)).count(),
                ..Changes::default()
            },
            unstored: Vec::new(),
        })
    }

    /// Whether a new snapshot would only repeat the newest.
    pub(crate) fn repeats_parent(&self) -> bool {
        self.is_same_as_parent
            && self.parent.is_some_and(|parent| parent.snapshot.items.len() == self.items)
    }

    /// Commits the last part and then the snapshot. Returns the state for the next run, and how
    /// many bytes the history has grown by.
    pub(crate) fn commit(mut self, part_writer: &PartWriter<'_>) -> Result<(State, u64)> {
        self.end_part()?;
        let mut parts = Vec::new();
        let mut checksums = BTreeMap::new();
        for id in &self.needed_parts {
            let old = self.parent.and_then(|parent| parent.usable.get(id));
            let new = self.written_parts.iter().find(|part| part.id == *id);
            let part = old.map(|(part, _)| part).or(new).expect("items name only these two kinds");
            // A `prune` on another machine, or a sync tool, may have been at work meanwhile.
            let checksum = self.history.check_part(part).ok().map(|info| info.checksum());
            let Some(checksum) = checksum.filter(|now| old.is_none_or(|(_, before)| before == now))
            else {
                return Err(Failure::new(
                    &Name::of(&self.history.part_path(id)),
                    HistoryError::PartLostMeanwhile,
                ));
            };
            parts.push(*part);
            checksums.insert(id.to_string(), checksum);
        }
        let path = self.history.snapshot_path(&self.head.id);
        let plaintext = self.snapshot.finish(&parts).about(&Name::of(&path))?;
        part_writer.write_snapshot(&path, &plaintext)?;
        checksums.insert(self.head.id.snapshot_name(), State::hash_of(&path)?);

        let written = self.written_parts.iter().map(|part| self.history.part_path(&part.id));
        let added_len =
            written.chain([path]).filter_map(|path| Some(os::stat(&path).ok()?.len)).sum();
        Ok((State { checksums, plaintext }, added_len))
    }

    fn end_part(&mut self) -> Result<()> {
        if let (Some(part), Some(part_writer)) = (self.open_part.take(), self.part_writer) {
            self.written_parts.push(part_writer.finish_part(part)?);
        }
        Ok(())
    }

    /// Finds stored contents that have this size, and this hash if one is given.
    fn find(&self, path: &[u8], size: u64, hash: Option<&Hash>) -> Option<Address> {
        if let Some(parent) = self.parent {
            // The file's own earlier copy comes first, so that an unchanged tree gives the same items.
            let own = parent
                .at_path(path)
                .filter(|old| hash.is_some() && old.hash() == hash && parent.has_contents_of(old));
            if let Some((part, member)) =
                own.or_else(|| parent.with_contents(size, hash)).and_then(Item::stored_at)
            {
                return Some((Arc::clone(part), member.into()));
            }
        }
        let range = (size, *hash.unwrap_or(&[0; 32]))..=(size, *hash.unwrap_or(&[0xff; 32]));
        self.remembered.range(range).next().map(|(_, address)| address.clone())
    }

    /// Puts a file into a part. Returns `None` if its entry is too large for one.
    fn store(
        &mut self,
        entry: &Entry,
        source: &mut SourceFile<'_>,
        is_replacement: bool,
    ) -> Result<Option<(Hash, Address)>> {
        // A part must not have one name twice.
        if is_replacement || self.open_part.as_ref().is_some_and(OpenPart::is_full) {
            self.end_part()?;
        }
        let id = PartId { run: self.head.id, number: self.written_parts.len() as u32 + 1 };
        let Some(part_writer) = self.part_writer else {
            self.unstored.push(entry.path.clone());
            return Ok(Some((Hash::default(), (id.into(), entry.path[..].into()))));
        };
        let part = match &mut self.open_part {
            Some(part) => part,
            none => none.insert(part_writer.start_part(id, self.history.part_path(&id))?),
        };
        let Some(hash) = part.add(entry, source)? else { return Ok(None) };
        let address: Address = (Arc::clone(&part.id), entry.path[..].into());
        if entry.size >= MIN_REMEMBERED_LEN && self.remembered.len() < MAX_REMEMBERED {
            self.remembered.insert((entry.size, hash), address.clone());
        }
        Ok(Some((hash, address)))
    }

    /// Adds an item to the snapshot. If `ignores_mtime`, a change to only the item's modification
    /// time does not call for a new snapshot.
    fn record(&mut self, item: &Item, ignores_mtime: bool) -> Result<Added> {
        let at_same_index = self.parent.and_then(|parent| parent.snapshot.items.get(self.items));
        let is_repeat = at_same_index.is_some_and(|old| is_repeated(old, item, ignores_mtime));
        self.is_same_as_parent &= is_repeat;
        self.items += 1;
        let old = if is_repeat {
            at_same_index
        } else {
            self.parent.and_then(|parent| parent.at_path(&item.path))
        };
        let is_unchanged =
            is_repeat || old.is_some_and(|old| old.as_restored() == item.as_restored());
        if is_file_or_link(item) && old.is_some_and(is_file_or_link) {
            self.changes.gone = self.changes.gone.saturating_sub(1);
            self.changes.changed += usize::from(!is_unchanged);
        } else if is_file_or_link(item) {
            self.changes.new += 1;
        }
        if let Some((part, _)) = item.stored_at() {
            self.needed_parts.insert(**part);
        }
        self.snapshot.add(item).about(&self.history.name())?;
        let is_stored_now = item.stored_at().is_some_and(|(part, _)| part.run == self.head.id);
        Ok(if is_unchanged && !is_stored_now { Added::Known } else { Added::Yes })
    }
}

impl Store for HistoryStore<'_> {
    fn add_unchanged(&mut self, entry: &Entry, node: &FileMetadata) -> Result<bool> {
        let Some(parent) = self.parent else { return Ok(false) };
        let Some(old @ Item { contents: Some(contents), .. }) = parent.at_path(&entry.path) else {
            return Ok(false);
        };
        let is_unchanged = !contents.needs_recheck
            && (contents.inode, contents.changed) == (inode(&node.stat), change_time(&node.stat))
            && (old.size, old.modified) == (node.stat.len, node.modified)
            // FAT has no change time to show a new mode.
            && old.mode == entry.mode
            && parent.has_contents_of(old);
        if is_unchanged {
            self.record(&Item { owner: entry.owner.clone().into(), ..old.clone() }, false)?;
        }
        Ok(is_unchanged)
    }

    fn add_file(
        &mut self,
        entry: &Entry,
        source: &mut SourceFile<'_>,
        source_entry: &SourceEntry,
    ) -> Result<Added> {
        if entry.has_overlong_name() {
            return Ok(Added::TooLarge);
        }
        let stat = source.node.stat;
        let mut found = None;
        let is_recent = is_too_recent(&stat);
        // Hashing first means reading a new file twice, so a file is hashed first only if some
        // stored contents have the same size.
        if entry.size > 0 && self.find(&entry.path, entry.size, None).is_some() {
            let hash = source.hash();
            found = self.find(&entry.path, entry.size, Some(&hash)).map(|address| (hash, address));
        }
        if entry.size > 0 && found.is_none() && source.failure.is_none() {
            found = self.store(entry, source, source_entry.found.is_replacement)?;
            if found.is_none() {
                return Ok(Added::TooLarge);
            }
        }
        if source.failure.is_some() {
            return Ok(Added::Unreadable);
        }

        let (hash, address) = found.unzip();
        let (part, member) = address.unzip();
        let contents = Contents {
            hash: hash.unwrap_or_else(|| ContentHasher::default().finish(0)),
            part,
            member: member.filter(|member| **member != *entry.path),
            inode: inode(&stat),
            changed: change_time(&stat),
            needs_recheck: is_recent || source.modification().is_some(),
        };
        self.record(&Item::new(entry, Some(contents)), false)
    }

    fn add_other(&mut self, entry: &Entry, node: &FileMetadata) -> Result<Added> {
        if entry.has_overlong_name() {
            return Ok(Added::TooLarge);
        }
        let holds_state = node.stat.id.is_some() && node.stat.id == self.state_directory;
        self.record(&Item::new(entry, None), holds_state)
    }

    fn add_unreadable(&mut self, stored: &[u8]) -> Result<()> {
        self.record(&Item::unreadable(stored), false).map(drop)
    }
}

/// Whether `new` is the same as `old`, so that it gives no reason to write a snapshot.
fn is_repeated(old: &Item, new: &Item, ignores_mtime: bool) -> bool {
    if ignores_mtime {
        return *old == Item { modified: old.modified, ..new.clone() };
    }
    let identity = |item: &Item| item.contents.as_ref().map(|file| (file.inode, file.changed));
    old.as_restored() == new.as_restored()
        && old.stored_at() == new.stored_at()
        && identity(old) == identity(new)
}

fn inode(stat: &Stat) -> u64 {
    stat.id.map_or(0, |FileId(_, inode)| inode)
}

fn change_time(stat: &Stat) -> Time {
    Time { seconds: stat.changed.0, nanoseconds: stat.changed.1.clamp(0, 999_999_999) as u32 }
}

/// Whether an edit from now on might fall in the same tick of the clock, and so leave no trace.
fn is_too_recent(stat: &Stat) -> bool {
    // A round time comes from a file system whose clock may tick only every 2 seconds.
    let is_coarse = stat.changed.1 % 10_000_000 == 0;
    let tick = Duration::from_millis(if is_coarse { 3000 } else { 100 });
    let times = [stat.modified, os::system_time(change_time(stat))];
    times.into_iter().flatten().any(|time| os::time_between(time, SystemTime::now()) < tick)
}
