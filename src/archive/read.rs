//! Going through an archive: by its index if it has one and can seek, or else as a stream.

use std::io::SeekFrom;

use super::decompress::TarStream;
use super::entry::{Entry, EntryKind};
use super::index::{Index, Record, entry_record, frame_record};
use super::plaintext::{Buffered, Plaintext};
use super::selection::Selection;
use super::tar_reader::{BLOCK_LEN, Member, read_member};
use crate::failure::{ArchiveError as Error, ArchiveResult as Result, Stopped};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Each entry gives only its `Start`.
    List,
    Unpack,
    /// Unpack, and go on past damage to the encrypted file.
    Salvage,
}

pub(crate) enum Event<'a> {
    Start(Entry),
    /// Part of the file, at this offset. What is never given is a hole.
    Data(u64, &'a [u8]),
    /// The entry is whole.
    End,
    /// Salvage has met damage. An entry that has started will not end.
    Damage(Error),
    /// This entry was lost to the damage reported before it.
    Lost(Entry),
    /// That damage may also have cost entries whose names are lost with them.
    LostUnknown,
    /// A directory that was not asked for, and is above something that was.
    Parent(Entry),
    TarWarning(TarWarning),
}

/// Something that is worth a warning, and costs no entry that was asked for.
pub(crate) enum TarWarning {
    /// There is more after the tar's end, as when two were joined.
    Trailing,
    /// The plaintext ends between two entries, without the blocks that end a tar.
    NoEnd,
    NoEntries,
    /// The entry of this parent lies in a damaged frame.
    DamagedParent(Vec<u8>),
}

pub(crate) type Visit<'a> = &'a mut dyn FnMut(Event<'_>) -> Result<(), Stopped>;

pub(crate) fn read(
    plaintext: &mut dyn Plaintext,
    selection: &mut Selection<'_>,
    purpose: Purpose,
    visit: Visit<'_>,
) -> Result<()> {
    let stream = TarStream::new(Buffered::new(plaintext))?;
    let mut reader = Reader { stream, selection, purpose, visit, last_damage: None };
    match reader.find_index()? {
        Some(index) => reader.follow(index),
        None => reader.read_through(),
    }
}

struct Reader<'a, 's, 'v> {
    stream: TarStream<'a>,
    selection: &'a mut Selection<'s>,
    purpose: Purpose,
    visit: Visit<'v>,
    last_damage: Option<String>,
}

impl Reader<'_, '_, '_> {
    /// Returns the index only if all of it can be read.
    fn find_index(&mut self) -> Result<Option<Index>> {
        let input = &mut self.stream.input;
        if !input.can_seek() {
            return Ok(None);
        }
        let mut check = || {
            let Some(index) = Index::find(input)? else { return Ok(None) };
            let mut records = index.clone();
            while let Some(Record { entry, .. }) = records.next(input)? {
                if self.purpose != Purpose::List {
                    self.selection.planned_path(&entry)?;
                }
            }
            Ok(Some(index))
        };
        let index: Result<_> = check();
        input.seek(SeekFrom::Start(0))?;
        // The stream will come to that damage in its turn, and all before it can be had.
        if index.as_ref().is_err_and(Error::is_lost_plaintext) { Ok(None) } else { index }
    }

    fn follow(&mut self, mut index: Index) -> Result<()> {
        // Whether the stream must stand at the next entry, and the frame in which damage was met.
        let (mut is_in_step, mut spoiled) = (true, None);
        let reads_all = self.purpose != Purpose::List && self.selection.is_whole();
        while let Some(record) = index.next(&mut self.stream.input)? {
            let is_wanted = self.selection.admits(&record.entry);
            if !is_wanted && self.selection.is_parent(&record.entry) {
                is_in_step = self.fetch_parent(record, is_in_step)?;
            } else if !is_wanted && !reads_all {
                is_in_step = false;
            } else if self.purpose == Purpose::List {
                (self.visit)(Event::Start(record.entry))?;
            } else {
                if spoiled == Some(record.frame) {
                    is_in_step = false;
                } else {
                    let fetched = self.fetch(&record, is_in_step);
                    is_in_step = true;
                    if let Err(error) = fetched.and_then(|member| self.hand_on(member, is_wanted)) {
                        self.note_damage(error)?;
                        (is_in_step, spoiled, self.stream.marker) =
                            (false, Some(record.frame), None);
                    }
                }
                if is_wanted && !is_in_step {
                    (self.visit)(Event::Lost(self.selection.renamed(record.entry)))?;
                }
            }
        }
        if !reads_all || !is_in_step {
            return Ok(());
        }
        let ending = read_member(&mut self.stream).and_then(|unlisted| match unlisted {
            Some(_) => Err(Error::Disagreement),
            None => self.read_to_end(),
        });
        ending.or_else(|error| self.note_damage(error))
    }

    /// Returns whether the stream now stands at the next entry. What was asked for may lie elsewhere,
    /// so damage here does not stop the reading.
    fn fetch_parent(&mut self, record: Record, is_in_step: bool) -> Result<bool> {
        match self.fetch(&record, is_in_step).and_then(|member| self.hand_on(member, false)) {
            Err(error) if error.is_lost_plaintext() => {
                self.stream.marker = None;
                (self.visit)(Event::TarWarning(TarWarning::DamagedParent(record.entry.path)))?;
                Ok(false)
            }
            fetched => fetched.map(|()| true),
        }
    }

    /// Goes to the entry of `record`, and checks that the tar says the same of it.
    fn fetch(&mut self, record: &Record, is_in_step: bool) -> Result<Member> {
        let is_in_frame = |stream: &TarStream<'_>| {
            stream.marker.is_some_and(|marker| marker.offset == record.frame)
        };
        if record.tar_offset < self.stream.offset {
            return Err(Error::Disagreement);
        } else if !is_in_step {
            if !is_in_frame(&self.stream) {
                self.stream.jump(record.frame)?;
            }
            self.stream.skip_to(record.tar_offset)?;
        }
        self.stream.fill()?;
        if self.stream.offset != record.tar_offset || !is_in_frame(&self.stream) {
            return Err(Error::Disagreement);
        }
        let agrees =
            |member: &Member| entry_record(&member.entry, 0) == entry_record(&record.entry, 0);
        read_member(&mut self.stream)?.filter(agrees).ok_or(Error::Disagreement)
    }

    fn hand_on(&mut self, Member { entry, extents, end }: Member, is_wanted: bool) -> Result<()> {
        if is_wanted {
            (self.visit)(Event::Start(self.selection.renamed(entry)))?;
        } else if self.selection.is_parent(&entry) {
            (self.visit)(Event::Parent(entry))?;
        }
        if !is_wanted || self.purpose == Purpose::List {
            return self.stream.skip_to(end);
        }
        for extent in extents {
            let mut offset = extent.start;
            self.stream.take(extent.end - extent.start, |bytes| {
                (self.visit)(Event::Data(offset, bytes))?;
                offset += bytes.len() as u64;
                Ok(())
            })?;
        }
        self.stream.skip_to(end)?;
        Ok((self.visit)(Event::End)?)
    }

    fn read_through(&mut self) -> Result<()> {
        let mut traversal = Traversal::default();
        while let Err(error) = self.read_entries(&mut traversal) {
            self.note_damage(error)?;
            if let Some(entry) = traversal.at_risk.take() {
                (self.visit)(Event::Lost(entry))?;
            }
            let next_entry = traversal.next_entry.take();
            let goes_on = !traversal.has_ended && self.stream.recover(next_entry)?;
            if !traversal.has_ended && (!goes_on || next_entry != Some(self.stream.offset)) {
                (self.visit)(Event::LostUnknown)?;
            }
            if !goes_on {
                return Ok(());
            }
        }
        // An index that comes last cannot be checked before the entries, but must still agree.
        match &self.stream.index {
            Some((_, hash))
                if self.last_damage.is_none()
                    && (traversal.has_special
                        || hash.finalize() != traversal.records.finalize()) =>
            {
                Err(Error::Disagreement)
            }
            _ => Ok(()),
        }
    }

    fn read_entries(&mut self, traversal: &mut Traversal) -> Result<()> {
        loop {
            let is_at_end = self.stream.fill()?.is_empty();
            let (offset, frame) =
                (self.stream.offset, self.stream.marker.map(|marker| marker.offset));
            // Our own archives always have their end, so only another writer's may lack it.
            if is_at_end && offset > 0 && frame.is_none() {
                traversal.has_ended = true;
                return Ok((self.visit)(Event::TarWarning(TarWarning::NoEnd))?);
            }
            let Some(member) = read_member(&mut self.stream)? else { break };
            if let Some(frame) = frame {
                if traversal.frame.replace(frame) != Some(frame) {
                    traversal.records.update(&frame_record(frame));
                }
                traversal.records.update(&entry_record(&member.entry, offset));
            }
            traversal.has_special |= member.entry.kind == EntryKind::Special;
            let is_wanted = self.selection.admits(&member.entry);
            let may_be_lost = is_wanted && self.purpose == Purpose::Salvage;
            traversal.at_risk = may_be_lost.then(|| member.entry.clone());
            traversal.next_entry = Some(member.end);
            self.hand_on(member, is_wanted)?;
            (traversal.at_risk, traversal.next_entry) = (None, None);
        }
        traversal.has_ended = true;
        self.read_to_end()
    }

    /// Only the encrypted file's last frame shows that nothing was cut off.
    fn read_to_end(&mut self) -> Result<()> {
        let (is_empty, mut has_more) = (self.stream.offset == BLOCK_LEN as u64, false);
        while let bytes @ [_, ..] = self.stream.fill()? {
            has_more |= bytes.iter().any(|byte| *byte != 0);
            let len = bytes.len();
            self.stream.consume(len);
            // Disk images and much else start with a block of zeros, as an empty tar does.
            if is_empty && has_more {
                return Err(Error::NotAnArchive);
            }
        }
        if has_more || is_empty {
            (self.visit)(Event::TarWarning(if has_more {
                TarWarning::Trailing
            } else {
                TarWarning::NoEntries
            }))?;
        }
        Ok(())
    }

    /// Gives the error back, unless salvage can go past it.
    fn note_damage(&mut self, error: Error) -> Result<()> {
        if self.purpose != Purpose::Salvage || !error.is_lost_plaintext() {
            return Err(error);
        }
        // Two entries can run into the same damage.
        if self.last_damage.replace(error.to_string()) != self.last_damage {
            (self.visit)(Event::Damage(error))?;
        }
        Ok(())
    }
}

/// How far the reading of a stream has come.
#[derive(Default)]
struct Traversal {
    /// A hash of what the index must say.
    records: blake3::Hasher,
    frame: Option<u64>,
    /// The entry that is being read, if salvage would have to report its loss.
    at_risk: Option<Entry>,
    /// The tar offset of the entry after the one that is being read.
    next_entry: Option<u64>,
    has_ended: bool,
    /// Whether there was an entry of a type that no index can have.
    has_special: bool,
}
