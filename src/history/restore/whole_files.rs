//! Restoring the files that are stored whole, so that each part is read only once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use super::part_log::PartLog;
use super::requested::RequestedFile;
use crate::archive::{ContentHasher, Entry, EntryKind, Event, EventHandler, Stopped};
use crate::history::snapshot::{Digest, Item, PartNumber, Series};

/// Contents that several files need are kept in memory up to this size. Larger ones are read again.
const MAX_CACHED_LEN: u64 = 16 << 20;

fn name_in_part<'s>(file: &RequestedFile<'s>) -> &'s [u8] {
    file.origin.member_name()
}

/// Restores `files`, which all lie in `part`, and reports those that are lost.
pub(super) fn restore_from_part(
    log: &mut PartLog<'_>,
    part: PartNumber,
    files: &mut [RequestedFile<'_>],
    visit: EventHandler<'_>,
) -> Result<(), Stopped> {
    files.sort_by_key(name_in_part);
    let mut names: Vec<&[u8]> = files.iter().map(name_in_part).collect();
    names.dedup();
    while !names.is_empty() {
        let series = &log.snapshot.series;
        let mut pass = PartPass { series, files, current: None, names_to_reread: Vec::new() };
        log.read_part(part, &names, &mut |event| pass.handle(event, visit))?;
        names = pass.names_to_reread;
    }
    for file in files.iter().filter(|file| !file.is_restored) {
        log.blame(part);
        file.report_lost(visit)?;
    }
    Ok(())
}

/// Reads the contents of some small files into memory, by their digests. Lost ones are left out.
pub(super) fn load<'s>(
    log: &mut PartLog<'_>,
    items: impl Iterator<Item = &'s Item>,
) -> Result<HashMap<Digest, Vec<u8>>, Stopped> {
    let mut sizes_by_part: BTreeMap<PartNumber, HashMap<&[u8], u64>> = BTreeMap::new();
    let mut wanted = HashSet::new();
    for item in items {
        if let Some(whole) = item.whole() {
            wanted.insert(whole.digest);
            sizes_by_part.entry(whole.part).or_default().insert(item.member_name(), item.size);
        }
    }
    let mut loaded = HashMap::new();
    let series = &log.snapshot.series;
    for (part, sizes) in sizes_by_part {
        let names: Vec<&[u8]> = sizes.keys().copied().collect();
        let mut current: Option<Vec<u8>> = None;
        log.read_part(part, &names, &mut |event| {
            match (event, &mut current) {
                (Event::Start(entry), _) => {
                    let size = sizes.get(&entry.path[..]).filter(|size| **size == entry.size);
                    current = size.map(|size| vec![0; *size as usize]);
                }
                (Event::Data(offset, data), Some(bytes)) => {
                    bytes[offset as usize..][..data.len()].copy_from_slice(data)
                }
                (Event::End, Some(bytes)) => {
                    let digest = series.digest_of_bytes(bytes);
                    if wanted.contains(&digest) {
                        loaded.insert(digest, std::mem::take(bytes));
                    }
                    current = None;
                }
                _ => {}
            }
            Ok(())
        })?;
    }
    Ok(loaded)
}

/// One reading of a part.
struct PartPass<'p, 's> {
    series: &'p Series,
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

    /// A file whose digest differs gets no `End` event, so the restorer never gives it its final
    /// name.
    fn end(
        &mut self,
        CurrentContents { files, hasher, cached }: CurrentContents,
        visit: EventHandler<'_>,
    ) -> Result<(), Stopped> {
        let size = self.files[files.start].origin.size;
        let digest = self.series.digest(&hasher.finish(size));
        for index in files.clone() {
            let file = &mut self.files[index];
            if file.origin.size != size
                || file.origin.whole().is_none_or(|whole| whole.digest != digest)
            {
                break;
            }
            if index > files.start {
                let Some(runs) = &cached else {
                    self.names_to_reread.push(name_in_part(file));
                    break;
                };
                visit(Event::Start(file.entry()))?;
                for (offset, bytes) in runs {
                    visit(Event::Data(*offset, bytes))?;
                }
            }
            file.end(visit)?;
        }
        Ok(())
    }
}
