//! Replaying a snapshot's tree as archive events, so that each part is read only once.
//!
//! Folders and other entries that need no part come first, and then the files.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use super::events::HistoryEvent;
use super::parts::{PartCondition, PartReader};
use super::snapshot::{Item, ItemKind, PartId, Snapshot};
use crate::archive::{
    ContentHasher, Entry, EntryKind, Event, EventHandler, ReadMode, Selection, Stopped, components,
};
use crate::failure::HistoryError;

/// Contents that several files need are kept in memory up to this size. Larger ones are read again.
const MAX_CACHED_LEN: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    OfParts,
    /// Files that are printed must come as they are listed, even if a part is then read again.
    OfSnapshot,
}

/// The problems that kept a restore from being complete.
#[derive(Default)]
pub(crate) struct RestoreProblems<'s> {
    /// The wanted items that could not be read when the snapshot was made.
    pub unreadable: Vec<&'s Item>,
    pub has_damage: bool,
}

/// A file or symbolic link, with the names under which it is wanted.
struct RequestedFile<'s> {
    origin: &'s Item,
    first_name: &'s [u8],
    other_names: Vec<&'s Item>,
    /// The number of the source that the file belongs to.
    source: u32,
    is_restored: bool,
}

impl RequestedFile<'_> {
    fn entry(&self) -> Entry {
        Entry { path: self.first_name.into(), ..self.origin.entry() }
    }

    fn links(&self) -> impl Iterator<Item = Entry> {
        self.other_names.iter().map(|name| Entry { link: self.first_name.into(), ..name.entry() })
    }

    fn end(&mut self, visit: EventHandler<'_>) -> Result<(), Stopped> {
        self.is_restored = true;
        visit(Event::End)?;
        for link in self.links() {
            visit(Event::Start(link))?;
            visit(Event::End)?;
        }
        Ok(())
    }
}

pub(crate) fn restore<'s>(
    snapshot: &'s Snapshot,
    reader: &PartReader<'_>,
    selection: &mut Selection<'_>,
    read_mode: ReadMode,
    order: Order,
    visit: EventHandler<'_>,
) -> Result<RestoreProblems<'s>, Stopped> {
    let mut problems = RestoreProblems::default();
    let mut wanted = select_files(snapshot, selection, read_mode, &mut problems.unreadable, visit)?;
    let part_of = |file: &RequestedFile<'_>| file.origin.stored_at().map(|(part, _)| **part);
    match order {
        Order::OfParts => wanted.sort_by_key(part_of),
        Order::OfSnapshot => wanted.sort_by_key(|file| part_of(file).is_some()),
    }
    let are_read_together = |one: &RequestedFile<'_>, next: &RequestedFile<'_>| {
        // A part holds each source's files in the walk's order.
        let are_in_order = || {
            one.source == next.source
                && components(name_in_part(one)).lt(components(name_in_part(next)))
        };
        part_of(one) == part_of(next) && (order == Order::OfParts || are_in_order())
    };
    for files in wanted.chunk_by_mut(are_read_together) {
        files.sort_by_key(name_in_part);
        if let Some(part) = part_of(&files[0]) {
            problems.has_damage |=
                restore_from_part(reader, &part, files, visit)? == PartCondition::Damaged;
            continue;
        }
        for file in files {
            visit(Event::Start(file.entry()))?;
            file.end(visit)?;
        }
    }
    Ok(problems)
}

/// Passes the selected folders to `visit`, or all selected entries for a listing. Returns the files
/// that remain to be restored.
fn select_files<'s>(
    snapshot: &'s Snapshot,
    selection: &mut Selection<'_>,
    read_mode: ReadMode,
    unreadable: &mut Vec<&'s Item>,
    visit: EventHandler<'_>,
) -> Result<Vec<RequestedFile<'s>>, Stopped> {
    let items = &snapshot.items;
    let (origins, is_replaced) = resolve_links(items);
    let source_paths: HashSet<&[u8]> =
        snapshot.head.sources.iter().map(|source| &source.stored[..]).collect();
    let mut source = 0;
    let mut wanted = Vec::<RequestedFile<'s>>::new();
    let mut by_origin = Vec::<Option<u32>>::new();
    by_origin.resize(items.len(), None);
    for (index, item) in items.iter().enumerate().filter(|(index, _)| !is_replaced[*index]) {
        source += u32::from(source_paths.contains(&*item.path));
        let mut entry = item.entry();
        if item.kind == ItemKind::Unreadable
            && origins.get(&index).is_some_and(|same| items[*same].kind == ItemKind::Directory)
        {
            // A pattern that excludes only directories excludes this too.
            entry.kind = EntryKind::Directory;
        }
        if !selection.admits(&entry) {
            if item.kind == ItemKind::Directory && selection.is_parent(&entry) {
                visit(Event::Parent(entry))?;
            }
        } else if item.kind == ItemKind::Unreadable {
            unreadable.push(item);
        } else if read_mode == ReadMode::List {
            visit(Event::Start(entry))?;
        } else if item.kind == ItemKind::Directory {
            visit(Event::Start(entry))?;
            visit(Event::End)?;
        } else {
            let origin = origins.get(&index).copied().unwrap_or(index);
            if let Some(known) = by_origin[origin] {
                wanted[known as usize].other_names.push(item);
            } else {
                by_origin[origin] = Some(wanted.len() as u32);
                wanted.push(RequestedFile {
                    origin: &items[origin],
                    first_name: &item.path,
                    other_names: Vec::new(),
                    source,
                    is_restored: false,
                });
            }
        }
    }
    Ok(wanted)
}

/// Returns a map and a list. The map leads from each hard link to the index of its target, and from
/// each unreadable item to the earlier item with the same path. The list says for each item whether
/// a later item replaces it.
fn resolve_links(items: &[Item]) -> (BTreeMap<usize, usize>, Vec<bool>) {
    let mut origins = BTreeMap::new();
    let mut is_replaced = vec![false; items.len()];
    let mut latest: HashMap<&[u8], usize> = HashMap::with_capacity(items.len());
    for (index, item) in items.iter().enumerate() {
        if item.kind == ItemKind::Unreadable {
            origins.extend(latest.get(&*item.path).map(|same| (index, *same)));
            continue;
        }
        if item.kind == ItemKind::HardLink
            && let Some(target) = latest.get(&*item.link)
        {
            origins.insert(index, *origins.get(target).unwrap_or(target));
        }
        if let Some(earlier) = latest.insert(&item.path, index) {
            is_replaced[earlier] = true;
        }
    }
    (origins, is_replaced)
}

fn name_in_part<'s>(file: &RequestedFile<'s>) -> &'s [u8] {
    file.origin.stored_at().map_or(&[], |(_, name)| name)
}

/// Restores `files`, which are sorted by their names in `part`, and reports those that are lost.
fn restore_from_part(
    reader: &PartReader<'_>,
    part: &PartId,
    files: &mut [RequestedFile<'_>],
    visit: EventHandler<'_>,
) -> Result<PartCondition, Stopped> {
    let mut names: Vec<&[u8]> = files.iter().map(name_in_part).collect();
    names.dedup();
    let mut condition = PartCondition::Sound;
    while !names.is_empty() {
        let mut pass = PartPass { files, current: None, names_to_reread: Vec::new() };
        let found = reader.read(part, &names, &mut |event| pass.handle(event, visit))?;
        names = pass.names_to_reread;
        if condition != PartCondition::Damaged && found != PartCondition::Sound {
            condition = found;
        }
    }
    if let PartCondition::Repaired(health) = condition {
        reader.sink.on_history(&reader.name(part), HistoryEvent::Repaired(health));
    }
    for file in files.iter().filter(|file| !file.is_restored) {
        if !matches!(condition, PartCondition::Damaged | PartCondition::Unavailable) {
            condition = reader.report(part, HistoryError::PartUnlike);
        }
        for entry in [file.entry()].into_iter().chain(file.links()) {
            visit(Event::Lost(entry))?;
        }
    }
    Ok(condition)
}

/// One reading of a part.
struct PartPass<'p, 's> {
    files: &'p mut [RequestedFile<'s>],
    current: Option<CurrentContents>,
    /// The names of contents that more files need, but that were too large to cache. Another pass
    /// reads them again.
    names_to_reread: Vec<&'s [u8]>,
}

/// The contents that are being read.
struct CurrentContents {
    /// The files that have these contents. The first file receives the bytes as they are read.
    files: Range<usize>,
    hasher: ContentHasher,
    /// A copy for the other files, if there are any and the contents are small.
    cached: Option<Vec<(u64, Vec<u8>)>>,
}

impl PartPass<'_, '_> {
    fn handle(&mut self, event: Event<'_>, visit: EventHandler<'_>) -> Result<(), Stopped> {
        match event {
            Event::Start(entry) => self.start(&entry, visit),
            Event::Data(offset, bytes) => {
                let Some(current) = &mut self.current else { return Ok(()) };
                current.hasher.add(offset, bytes);
                if let Some(cached) = &mut current.cached {
                    cached.push((offset, bytes.into()));
                }
                visit(Event::Data(offset, bytes))
            }
            Event::End => self.current.take().map_or(Ok(()), |current| self.end(current, visit)),
            _ => Ok(()),
        }
    }

    fn start(&mut self, entry: &Entry, visit: EventHandler<'_>) -> Result<(), Stopped> {
        self.current = None;
        let name = &entry.path[..];
        let first = self.files.partition_point(|file| {
            name_in_part(file) < name || name_in_part(file) == name && file.is_restored
        });
        let files = first..self.files.partition_point(|file| name_in_part(file) <= name);
        if files.is_empty()
            || entry.kind != EntryKind::File
            || entry.size != self.files[first].origin.size
        {
            return Ok(());
        }
        let cached = (files.len() > 1 && entry.size <= MAX_CACHED_LEN).then(Vec::new);
        self.current = Some(CurrentContents { files, hasher: ContentHasher::default(), cached });
        visit(Event::Start(self.files[first].entry()))
    }

    /// A file whose hash differs gets no `End` event, so the restorer never gives it its final
    /// name.
    fn end(
        &mut self,
        CurrentContents { files, hasher, cached }: CurrentContents,
        visit: EventHandler<'_>,
    ) -> Result<(), Stopped> {
        let size = self.files[files.start].origin.size;
        let hash = hasher.finish(size);
        for index in files.clone() {
            let file = &mut self.files[index];
            if (file.origin.size, file.origin.hash()) != (size, Some(&hash)) {
                break;
            }
            if index > files.start {
                let Some(pieces) = &cached else {
                    self.names_to_reread.push(name_in_part(file));
                    break;
                };
                visit(Event::Start(file.entry()))?;
                for (offset, bytes) in pieces {
                    visit(Event::Data(*offset, bytes))?;
                }
            }
            file.end(visit)?;
        }
        Ok(())
    }
}
