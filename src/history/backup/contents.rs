//! Reading a file's contents, and storing those that the history lacks.

use std::collections::VecDeque;
use std::ops::Range;

use super::catalog::{DataAge, Lookup, SharedCatalog};
use super::listing::{Listing, WaitingItem};
use super::parent::ParentSnapshot;
use super::part_writer::PartWriter;
use super::pipeline::PiecePipeline;
use super::settings::ReadFn;
use crate::archive::Entry;
use crate::failure::Result;
use crate::folder::SourceFile;
use crate::history::matching::has_contents;
use crate::history::snapshot::{
    Contents, Digest, FileRecord, Item, ItemKind, MAX_PIECE_LEN, PieceList, Series, WholeFile,
};
use crate::os::{Modification, Time};

/// This many items may wait for the pieces of a file before them.
const MAX_WAITING_ITEMS: usize = 4096;
/// A dry run compares a large file with at most this many of the same size.
const MAX_COMPARISONS: usize = 4;

/// Where the contents that the history lacks go.
pub(super) enum Destination<'a> {
    Parts(Box<PartWriter<'a>>, Box<PiecePipeline>),
    /// A dry run only collects the files' paths.
    DryRun(Vec<Vec<u8>>),
}

/// The result of reading a file once.
pub(super) enum Reading {
    /// The history has these contents.
    Known(Contents),
    /// A small file is in memory, and has not been stored yet.
    Whole(SmallFile),
    /// This many pieces and holes are on their way through the pipeline.
    Pieces(usize),
    /// A dry run would store some of the file.
    Unstored,
}

pub(super) struct SmallFile {
    digest: Digest,
    extents: Vec<Range<u64>>,
    age: DataAge,
}

pub(super) struct ContentStore<'a> {
    pub series: &'a Series,
    pub parent: Option<&'a ParentSnapshot>,
    pub catalog: SharedCatalog,
    pub listing: Listing<'a>,
    pub destination: Destination<'a>,
    /// The bytes of the small file that was read last.
    pub buffer: Vec<u8>,
}

impl ContentStore<'_> {
    /// Adds an item to the snapshot.
    pub(super) fn record(&mut self, item: WaitingItem) -> Result<()> {
        if self.listing.push(item) > MAX_WAITING_ITEMS { self.flush() } else { self.write_ready() }
    }

    /// Waits for all the pieces so far, and writes the items that have waited for them.
    pub(super) fn flush(&mut self) -> Result<()> {
        if let Destination::Parts(parts, pipeline) = &mut self.destination {
            pipeline.drain(parts)?;
        }
        self.write_ready()
    }

    fn write_ready(&mut self) -> Result<()> {
        match &mut self.destination {
            Destination::Parts(_, pipeline) => {
                Ok(self.listing.write_ready(&mut pipeline.finished)?)
            }
            Destination::DryRun(_) => Ok(self.listing.write_ready(&mut VecDeque::new())?),
        }
    }

    pub(super) fn read(&mut self, path: &[u8], source: &mut SourceFile<'_>) -> Result<Reading> {
        if source.len == 0 || source.failure.is_some() {
            return Ok(Reading::Known(Contents::Empty));
        } else if source.len <= MAX_PIECE_LEN as u64 {
            return Ok(self.read_small(path, source));
        } else if let Some(contents) = self.find_large(path, source) {
            return Ok(Reading::Known(contents));
        }
        let Destination::Parts(parts, pipeline) = &mut self.destination else {
            return Ok(Reading::Unstored);
        };
        let mut count = 0;
        let mut position = 0;
        let end_of_file = source.len..source.len;
        for extent in source.extents().into_iter().chain([end_of_file]) {
            if source.failure.is_some() {
                break;
            }
            if extent.start > position {
                pipeline.add_hole(extent.start - position);
                count += 1;
            }
            position = extent.start;
            let mut read = |buffer: &mut [u8]| {
                let len = (extent.end - position).min(buffer.len() as u64) as usize;
                source.read(&mut buffer[..len], position);
                position += len as u64;
                Ok(if source.failure.is_some() { 0 } else { len })
            };
            count += pipeline.add_data(&mut read, parts)?;
        }
        Ok(Reading::Pieces(count))
    }

    /// Stores a stream as the file of `entry`, and returns its length. A dry run reads nothing.
    pub(super) fn add_stream(&mut self, mut entry: Entry, read: ReadFn<'_>) -> Result<Option<u64>> {
        let Destination::Parts(parts, pipeline) = &mut self.destination else {
            self.note_unstored(&entry.path);
            return Ok(None);
        };
        let mut read_and_count =
            |buffer: &mut [u8]| read(buffer).inspect(|len| entry.size += *len as u64);
        let piece_count = pipeline.add_data(&mut read_and_count, parts)?;
        let record = FileRecord {
            contents: Contents::Empty,
            inode: 0,
            changed: Time::default(),
            needs_recheck: true,
        };
        self.record(WaitingItem {
            piece_count,
            ..Item::new(&entry, ItemKind::File(record)).into()
        })?;
        Ok(Some(entry.size))
    }

    fn read_small(&mut self, path: &[u8], source: &mut SourceFile<'_>) -> Reading {
        let extents = source.extents();
        self.buffer.clear();
        self.buffer.resize(source.len as usize, 0);
        for extent in &extents {
            source.read(&mut self.buffer[extent.start as usize..extent.end as usize], extent.start);
        }
        let digest = self.series.digest_of_bytes(&self.buffer);
        match self.find_whole(path, digest) {
            Lookup::Found(whole) => Reading::Known(Contents::Whole(whole)),
            Lookup::Missing(age) => Reading::Whole(SmallFile { digest, extents, age }),
        }
    }

    fn find_whole(&self, path: &[u8], digest: Digest) -> Lookup<WholeFile> {
        // The file's own earlier copy comes first, because a member with the file's name costs the
        // snapshot nothing.
        let own_copy = self.parent.and_then(|parent| parent.at_path(path));
        let other_copies = self.parent.into_iter().flat_map(|parent| parent.with_digest(digest));
        self.catalog.read().find_file(&digest, path, own_copy.into_iter().chain(other_copies))
    }

    /// Finds a large file's contents without cutting it. Version 0.3 stored such files whole, and a
    /// dry run has no pipeline.
    fn find_large(&self, path: &[u8], source: &mut SourceFile<'_>) -> Option<Contents> {
        let parent = self.parent?;
        let is_reusable = |item: &&Item| {
            item.contents().is_some_and(|contents| self.catalog.read().can_reuse(contents))
        };
        let size = source.len;
        let mut whole_files =
            parent.large_files_of_size(size).take_while(|item| item.whole().is_some());
        if whole_files.any(|item| is_reusable(&item))
            && let Lookup::Found(whole) = self.find_whole(path, self.series.digest(&source.hash()))
        {
            return Some(Contents::Whole(whole));
        }
        let Destination::DryRun(_) = self.destination else { return None };
        let candidates = parent.at_path(path).into_iter().chain(parent.large_files_of_size(size));
        let cut_files = candidates.filter(|item| item.size == size && item.piece_list().is_some());
        let mut contents =
            cut_files.filter(is_reusable).take(MAX_COMPARISONS).filter_map(Item::contents);
        contents
            .find(|contents| {
                has_contents(source, contents, size, &self.catalog.read().pieces, self.series)
            })
            .cloned()
    }

    /// Whether `reading` is the file as it was at one moment. A file that has grown may have been
    /// rewritten too, as a database is, so the bytes that were read are compared with it once more.
    pub(super) fn is_consistent(
        &mut self,
        reading: &mut Reading,
        source: &mut SourceFile<'_>,
        modification: Option<Modification>,
    ) -> Result<bool> {
        match modification {
            Some(Modification::Rewritten) => return Ok(false),
            Some(_) if source.failure.is_none() => self.wait_for_pieces(reading)?,
            _ => return Ok(true),
        }
        Ok(match reading {
            Reading::Known(contents) => {
                has_contents(source, contents, source.len, &self.catalog.read().pieces, self.series)
            }
            Reading::Whole(file) => self.series.digest(&source.hash()) == file.digest,
            Reading::Pieces(_) | Reading::Unstored => true,
        })
    }

    /// If the pieces of `reading` are on their way, waits for them and takes them out of the pipeline.
    pub(super) fn wait_for_pieces(&mut self, reading: &mut Reading) -> Result<()> {
        let Reading::Pieces(_) = reading else { return Ok(()) };
        // The earlier items take their own pieces, so that only this file's remain.
        self.flush()?;
        if let Destination::Parts(_, pipeline) = &mut self.destination {
            let list =
                PieceList::new(pipeline.finished.drain(..).collect(), &self.catalog.read().pieces);
            *reading = Reading::Known(Contents::Pieces(list));
        }
        Ok(())
    }

    /// Stores the small file that was read last. Returns `None` if its entry is too large for a part.
    /// `is_replacement` says that the run has stored another file under the same name.
    pub(super) fn store(
        &mut self,
        entry: &Entry,
        file: SmallFile,
        is_replacement: bool,
    ) -> Result<Option<Contents>> {
        let Destination::Parts(parts, _) = &mut self.destination else {
            return Ok(Some(self.note_unstored(&entry.path)));
        };
        // A part must not have one name twice.
        if is_replacement {
            parts.finish_parts_of_files()?;
        }
        let whole = parts.add_file(entry, file.digest, &self.buffer, &file.extents, file.age)?;
        Ok(whole.map(Contents::Whole))
    }

    /// Notes a file that a dry run would store. Its snapshot is never written, so any contents will do.
    pub(super) fn note_unstored(&mut self, path: &[u8]) -> Contents {
        if let Destination::DryRun(paths) = &mut self.destination {
            paths.push(path.into());
        }
        Contents::Empty
    }
}
