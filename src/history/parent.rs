//! The snapshot that a backup builds on, indexed by path and by contents.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use super::directory::{FileInfo, History};
use super::events::{HistoryEvent, HistorySink};
use super::snapshot::{Item, ItemKind, Part, PartId, Snapshot, weight_of};
use crate::archive::{Hash, components};
use crate::failure::{About, DiskError, Failure, HistoryError, Result};
use crate::file::Layer;
use crate::folder::{SourceRoot, SourceScanner, is_clutter};
use crate::format::Header;
use crate::name::Name;
use crate::os::{self, FileKind};

/// The conditions that a part must meet before a new snapshot may reuse it.
pub(crate) struct Requirements<'a> {
    pub layer: Layer,
    /// The checksum of each file's header, by the file's name, if a state has recorded them.
    pub checksums: Option<&'a BTreeMap<String, String>>,
    /// Says whether the secrets at hand fit a header, as far as that can be told.
    pub opens: &'a dyn Fn(&Header) -> bool,
}

pub(crate) struct ParentSnapshot {
    pub snapshot: Snapshot,
    /// This is false for a full backup, which uses its parent only to count what has changed.
    pub(super) is_relied_on: bool,
    /// Whether an unchanged tree needs no new snapshot, because this one is the newest and has
    /// enough parity.
    pub(super) can_skip_snapshot: bool,
    /// The parts that need not be stored again, each with its header's checksum.
    pub(super) usable: BTreeMap<PartId, (Part, String)>,
    /// The numbers of the items that were read, sorted by path.
    by_path: Vec<u32>,
    /// The numbers of the items in usable parts, sorted by size and hash.
    by_contents: OnceCell<Vec<u32>>,
}

impl ParentSnapshot {
    /// Indexes `snapshot`. None of its parts is reused until [`Self::rely_on_parts`] has checked
    /// them.
    pub(crate) fn new(snapshot: Snapshot) -> Self {
        let item = |number: &u32| &snapshot.items[*number as usize];
        let mut by_path: Vec<u32> = (0..snapshot.items.len() as u32).collect();
        by_path.retain(|number| item(number).kind != ItemKind::Unreadable);
        by_path.sort_by_key(|number| &item(number).path);
        Self {
            snapshot,
            is_relied_on: false,
            can_skip_snapshot: false,
            usable: BTreeMap::new(),
            by_path,
            by_contents: OnceCell::new(),
        }
    }

    pub(crate) fn is_newest_in(&self, history: &History) -> bool {
        history.snapshots.last() == Some(&self.snapshot.head.id)
    }

    /// Refuses a run whose snapshot would lack a whole source, as happens when a disk is not
    /// mounted.
    pub(crate) fn check_sources(
        &self,
        roots: &[SourceRoot],
        scanner: &SourceScanner<'_>,
    ) -> Result<()> {
        let mut roots_by_path = HashMap::new();
        for root in roots {
            let absolute =
                root.absolute().map_err(DiskError::Open).about(&Name::of(&root.given))?;
            roots_by_path.insert(absolute.into_os_string().into_encoded_bytes(), root);
        }
        // An unreadable item may have held files, so it and every folder above it count as
        // non-empty.
        let mut unreadable: HashSet<&[u8]> = HashSet::new();
        for item in self.snapshot.items.iter().filter(|item| item.kind == ItemKind::Unreadable) {
            unreadable.extend(memchr::memchr_iter(b'/', &item.path).map(|len| &item.path[..len]));
            unreadable.extend([&*item.path, b"."]);
        }
        for source in &self.snapshot.head.sources {
            let Some(root) = roots_by_path.get(&source.absolute) else {
                return Err(Failure::new(
                    &Name::stored(&source.absolute),
                    HistoryError::SourceNotGiven,
                ));
            };
            let old = self.at_path(&source.stored);
            let is_lost = match root.node.stat.kind {
                FileKind::Regular | FileKind::Symlink => self.has_files_in(&source.stored),
                _ if !scanner.has_nothing(root) => false,
                _ => {
                    old.is_some_and(is_file_or_link)
                        || self.has_files_in(&source.stored)
                        || unreadable.contains(&*source.stored)
                }
            };
            if is_lost {
                return Err(Failure::new(&Name::of(&root.given), HistoryError::SourceEmpty));
            }
        }
        Ok(())
    }

    /// Whether anything but folders and clutter lies below the directory `top`.
    fn has_files_in(&self, top: &[u8]) -> bool {
        let prefix = if top == b"." { Vec::new() } else { [top, b"/"].concat() };
        let first = self.by_path.partition_point(|number| *self.item(*number).path < *prefix);
        for number in &self.by_path[first..] {
            let item = self.item(*number);
            let Some(below) = item.path.strip_prefix(&prefix[..]) else { break };
            if is_file_or_link(item)
                && !components(below).any(|name| os::file_name(name).is_some_and(is_clutter))
            {
                return true;
            }
        }
        false
    }

    /// Finds the parts that can be relied on, and tells of those that are lost.
    pub(crate) fn rely_on_parts(
        &mut self,
        history: &History,
        requirements: &Requirements<'_>,
        sink: &dyn HistorySink,
    ) {
        self.is_relied_on = true;
        let own = History::read_info(&history.snapshot_path(&self.snapshot.head.id));
        self.can_skip_snapshot = self.is_newest_in(history)
            && own.is_ok_and(|own| percent(own.layer) >= percent(requirements.layer));
        let used = self.used_weights();
        let mut has_reported_parity = false;
        for part in &self.snapshot.parts {
            let path = history.part_path(&part.id);
            match history
                .check_part(part)
                .and_then(|info| requirements.check(info, &path, &part.id))
            {
                Err(failure) => sink.on_history(&Name::of(&path), HistoryEvent::PartLost(failure)),
                Ok(info) if percent(info.layer) < percent(requirements.layer) => {
                    if !has_reported_parity {
                        has_reported_parity = true;
                        sink.on_history(&Name::of(&path), HistoryEvent::LacksParity);
                    }
                }
                // Less than half of this part is still needed. The needed files are stored again,
                // so that `prune` can free the part.
                Ok(_) if used[&part.id] < part.weight.div_ceil(2) => {}
                Ok(info) => _ = self.usable.insert(part.id, (*part, info.checksum())),
            }
        }
    }

    /// How much of each part the snapshot needs. Files with the same contents count once.
    fn used_weights(&self) -> HashMap<PartId, u64> {
        let mut stored: Vec<&Item> =
            self.snapshot.items.iter().filter(|item| item.stored_at().is_some()).collect();
        stored.sort_unstable_by_key(|item| item.hash());
        stored.dedup_by_key(|item| (*item).stored_at());
        let mut used = HashMap::new();
        for item in stored {
            if let Some((part, _)) = item.stored_at() {
                let sum: &mut u64 = used.entry(**part).or_default();
                *sum = sum.saturating_add(weight_of(item.size));
            }
        }
        used
    }

    fn item(&self, number: u32) -> &Item {
        &self.snapshot.items[number as usize]
    }

    pub(super) fn at_path(&self, path: &[u8]) -> Option<&Item> {
        let after = self.by_path.partition_point(|number| *self.item(*number).path <= *path);
        Some(self.item(*self.by_path[..after].last()?)).filter(|item| *item.path == *path)
    }

    /// Whether the item's contents need not be stored again.
    pub(super) fn has_contents_of(&self, item: &Item) -> bool {
        self.is_relied_on && item.stored_at().is_none_or(|(part, _)| self.usable.contains_key(part))
    }

    /// Finds an item in a usable part that has this size, and this hash if one is given.
    pub(super) fn with_contents(&self, size: u64, hash: Option<&Hash>) -> Option<&Item> {
        let key = |number: &u32| (self.item(*number).size, self.item(*number).hash());
        let sorted = self.by_contents.get_or_init(|| {
            let mut numbers = self.by_path.clone();
            numbers.retain(|number| {
                self.item(*number).size > 0 && self.has_contents_of(self.item(*number))
            });
            numbers.sort_unstable_by_key(key);
            numbers
        });
        let first =
            self.item(*sorted.get(sorted.partition_point(|number| key(number) < (size, hash)))?);
        (first.size == size && (hash.is_none() || first.hash() == hash)).then_some(first)
    }
}

impl Requirements<'_> {
    fn check(&self, info: FileInfo, path: &Path, id: &PartId) -> Result<FileInfo> {
        let is_as_recorded =
            self.checksums.is_none_or(|known| known.get(&id.to_string()) == Some(&info.checksum()));
        if is_as_recorded && (self.opens)(&info.header) {
            Ok(info)
        } else {
            Err(Failure::new(&Name::of(path), HistoryError::PartUnlike))
        }
    }
}

pub(super) fn is_file_or_link(item: &Item) -> bool {
    !matches!(item.kind, ItemKind::Directory | ItemKind::Unreadable)
}

fn percent(layer: Layer) -> u8 {
    if let Layer::Parity(percent) = layer { percent.get() } else { 0 }
}
