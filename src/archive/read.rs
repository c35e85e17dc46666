//! Reading an archive: by its index if it has one and the input can seek, or else as a stream.

use std::io::SeekFrom;

use super::decompress::TarStream;
use super::entry::{Entry, EntryKind};
use super::index::{Index, Record, entry_record, frame_record};
use super::member_frame::max_frame_len;
use super::plaintext::{Plaintext, PlaintextBuffer};
use super::selection::Selection;
use super::tar_reader::{BLOCK_LEN, Member, read_member};
use crate::failure::{ArchiveError as Error, ArchiveResult as Result, Stopped};
use crate::os::Stat;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ReadMode {
    /// Only a `Start` event is sent for each entry.
    List,
    Unpack,
    /// Unpack, and go on past damage to the encrypted file.
    Salvage,
}

pub(crate) enum Event<'a> {
    Start(Entry),
    /// The entry that has just ended fills a zstd frame of its own, so it can be fetched by the offset
    /// of that frame's marker alone. Only reading as a stream sends this event.
    OwnFrame(u64),
    /// The file that exists in this entry's place has the right contents, so none are sent. The file
    /// was as the `Stat` shows. Only a history sends this event.
    Unchanged(Entry, Box<Stat>),
    /// Part of the file's contents, at this offset. Any range that is never sent is a hole.
    Data(u64, &'a [u8]),
    /// All of the entry's data has been sent.
    End,
    /// Salvage has found damage. If an entry has started, it will get no `End`.
    Damage(Error),
    /// This entry was lost to the damage that was reported last.
    Lost(Entry),
    /// The damage that was reported last may also have destroyed entries whose names are unknown.
    UnknownEntriesLost,
    /// A directory that was not selected, but is an ancestor of a selected path.
    Parent(Entry),
    TarWarning(TarWarning),
}

/// A problem that deserves a warning, but does not lose any selected entry.
pub(crate) enum TarWarning {
    /// Data follows the end of the tar, as when two tars were concatenated.
    TrailingData,
    /// The plaintext ends between two entries, without the blocks that end a tar.
    MissingEndBlocks,
    NoEntries,
    /// The entry of this parent lies in a damaged frame.
    DamagedParent(Vec<u8>),
}

pub(crate) type EventHandler<'a> = &'a mut dyn FnMut(Event<'_>) -> Result<(), Stopped>;

pub(crate) fn read(
    plaintext: &mut dyn Plaintext,
    selection: &mut Selection<'_>,
    read_mode: ReadMode,
    visit: EventHandler<'_>,
) -> Result<()> {
    let stream = TarStream::new(PlaintextBuffer::new(plaintext))?;
    let mut reader = Reader { stream, selection, read_mode, visit, last_damage: None };
    match reader.find_index()? {
        Some(index) => reader.read_by_index(index),
        None => reader.read_as_stream(),
    }
}

struct Reader<'a, 's, 'v> {
    stream: TarStream<'a>,
    selection: &'a mut Selection<'s>,
    read_mode: ReadMode,
    visit: EventHandler<'v>,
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
                if self.read_mode != ReadMode::List {
                    self.selection.plan_hard_link(&entry)?;
                }
            }
            Ok(Some(index))
        };
        let index: Result<_> = check();
        input.seek(SeekFrom::Start(0))?;
        // If the index is damaged, the archive is read as a stream. Every entry before the damage
        // can then be read, and the damage is reported when the stream reaches it.
        if index.as_ref().is_err_and(Error::is_lost_plaintext) { Ok(None) } else { index }
    }

    fn read_by_index(&mut self, mut index: Index) -> Result<()> {
        // True while the stream should be at the next entry, so that no seek is needed.
        let mut is_at_next_entry = true;
        let mut damaged_frame = None;
        let reads_all = self.read_mode != ReadMode::List && self.selection.is_whole();
        while let Some(record) = index.next(&mut self.stream.input)? {
            let is_wanted = self.selection.admits(&record.entry);
            if !is_wanted && self.selection.is_parent(&record.entry) {
                is_at_next_entry = self.fetch_parent(record, is_at_next_entry)?;
            } else if !is_wanted && !reads_all {
                is_at_next_entry = false;
            } else if self.read_mode == ReadMode::List {
                (self.visit)(Event::Start(record.entry))?;
            } else {
                if damaged_frame == Some(record.frame) {
                    is_at_next_entry = false;
                } else {
                    let fetched = self.fetch(&record, is_at_next_entry);
                    is_at_next_entry = true;
                    if let Err(error) =
                        fetched.and_then(|member| self.emit_entry(member, is_wanted))
                    {
                        self.report_damage(error)?;
                        is_at_next_entry = false;
                        damaged_frame = Some(record.frame);
                        self.stream.marker = None;
                    }
                }
                if is_wanted && !is_at_next_entry {
                    (self.visit)(Event::Lost(self.selection.with_substitute_names(record.entry)))?;
                }
            }
        }
        if !reads_all || !is_at_next_entry {
            return Ok(());
        }
        let ending = match read_member(&mut self.stream) {
            // The tar has an entry that the index does not list.
            Ok(Some(_)) => Err(Error::Disagreement),
            Ok(None) => self.read_to_end(),
            Err(error) => Err(error),
        };
        ending.or_else(|error| self.report_damage(error))
    }

    /// Reads the entry of a parent directory, and returns whether the stream is then at the next
    /// entry. The selected entries may lie in other frames, so damage here is only a warning.
    fn fetch_parent(&mut self, record: Record, is_at_next_entry: bool) -> Result<bool> {
        match self
            .fetch(&record, is_at_next_entry)
            .and_then(|member| self.emit_entry(member, false))
        {
            Err(error) if error.is_lost_plaintext() => {
                self.stream.marker = None;
                (self.visit)(Event::TarWarning(TarWarning::DamagedParent(record.entry.path)))?;
                Ok(false)
            }
            fetched => fetched.map(|()| true),
        }
    }

    /// Moves to the entry of `record`, and checks that the tar's header agrees with the record.
    fn fetch(&mut self, record: &Record, is_at_next_entry: bool) -> Result<Member> {
        let is_in_frame = |stream: &TarStream<'_>| {
            stream.marker.is_some_and(|marker| marker.offset == record.frame)
        };
        if record.tar_offset < self.stream.offset {
            return Err(Error::Disagreement);
        } else if !is_at_next_entry {
            if !is_in_frame(&self.stream) {
                self.stream.seek_to_frame(record.frame)?;
            }
            self.stream.skip_to(record.tar_offset)?;
        }
        self.stream.fill()?;
        if self.stream.offset != record.tar_offset || !is_in_frame(&self.stream) {
            return Err(Error::Disagreement);
        }
        let member = read_member(&mut self.stream)?.ok_or(Error::Disagreement)?;
        if entry_record(&member.entry, 0) != entry_record(&record.entry, 0) {
            return Err(Error::Disagreement);
        }
        Ok(member)
    }

    /// Sends the events for one entry, and leaves the stream at the next entry.
    fn emit_entry(
        &mut self,
        Member { entry, extents, end }: Member,
        is_wanted: bool,
    ) -> Result<()> {
        if is_wanted {
            (self.visit)(Event::Start(self.selection.with_substitute_names(entry)))?;
        } else if self.selection.is_parent(&entry) {
            (self.visit)(Event::Parent(entry))?;
        }
        if !is_wanted || self.read_mode == ReadMode::List {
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

    fn read_as_stream(&mut self) -> Result<()> {
        let mut state = StreamState::default();
        while let Err(error) = self.read_entries(&mut state) {
            self.report_damage(error)?;
            if let Some(entry) = state.current_entry.take() {
                (self.visit)(Event::Lost(entry))?;
            }
            let next_entry = state.next_entry.take();
            let can_continue = !state.has_ended && self.stream.recover(next_entry)?;
            if !state.has_ended && (!can_continue || next_entry != Some(self.stream.offset)) {
                (self.visit)(Event::UnknownEntriesLost)?;
            }
            if !can_continue {
                return Ok(());
            }
        }
        // In a stream, the index comes after the entries and so cannot be checked first. The index
        // must still agree with the entries.
        if let Some((_, index_hash)) = &self.stream.index
            && self.last_damage.is_none()
            && (state.has_special || index_hash.finalize() != state.records.finalize())
        {
            return Err(Error::Disagreement);
        }
        Ok(())
    }

    fn read_entries(&mut self, state: &mut StreamState) -> Result<()> {
        loop {
            let is_at_end = self.stream.fill()?.is_empty();
            let offset = self.stream.offset;
            let frame = self.stream.marker.map(|marker| marker.offset);
            // Our own archives always have the end-of-tar blocks, so only an archive without our
            // markers may lack them.
            if is_at_end && offset > 0 && frame.is_none() {
                state.has_ended = true;
                return Ok((self.visit)(Event::TarWarning(TarWarning::MissingEndBlocks))?);
            }
            let own_marker = self.stream.marker.filter(|marker| marker.tar_offset == offset);
            let Some(member) = read_member(&mut self.stream)? else { break };
            if let Some(frame) = frame {
                if state.frame.replace(frame) != Some(frame) {
                    state.records.update(&frame_record(frame));
                }
                state.records.update(&entry_record(&member.entry, offset));
            }
            state.has_special |= member.entry.kind == EntryKind::Special;
            let is_wanted = self.selection.admits(&member.entry);
            let may_be_lost = is_wanted && self.read_mode == ReadMode::Salvage;
            state.current_entry = may_be_lost.then(|| member.entry.clone());
            state.next_entry = Some(member.end);
            let overhead = (member.end - offset).checked_sub(member.entry.size);
            let has_one_header = overhead.is_some_and(|len| len < 2 * BLOCK_LEN as u64);
            self.emit_entry(member, is_wanted)?;
            state.current_entry = None;
            state.next_entry = None;
            if let Some(marker) = own_marker.filter(|_| has_one_header)
                && self.stream.is_at_end_of(marker)?
                && marker.len <= max_frame_len(self.stream.offset - offset)
            {
                (self.visit)(Event::OwnFrame(marker.offset))?;
            }
        }
        state.has_ended = true;
        self.read_to_end()
    }

    /// Reads whatever follows the end of the tar, because only the encrypted file's last frame
    /// proves that nothing was cut off.
    fn read_to_end(&mut self) -> Result<()> {
        let is_empty = self.stream.offset == BLOCK_LEN as u64;
        let mut has_trailing_data = false;
        while let bytes @ [_, ..] = self.stream.fill()? {
            has_trailing_data |= bytes.iter().any(|byte| *byte != 0);
            let len = bytes.len();
            self.stream.consume(len);
            // Disk images and much else start with a block of zeros, as an empty tar does.
            if is_empty && has_trailing_data {
                return Err(Error::NotAnArchive);
            }
        }
        if has_trailing_data {
            (self.visit)(Event::TarWarning(TarWarning::TrailingData))?;
        } else if is_empty {
            (self.visit)(Event::TarWarning(TarWarning::NoEntries))?;
        }
        Ok(())
    }

    /// Reports `error` as damage if salvage can continue past it. Otherwise returns the error.
    fn report_damage(&mut self, error: Error) -> Result<()> {
        if self.read_mode != ReadMode::Salvage || !error.is_lost_plaintext() {
            return Err(error);
        }
        // Two entries can run into the same damage.
        let message = Some(error.to_string());
        if message != self.last_damage {
            self.last_damage = message;
            (self.visit)(Event::Damage(error))?;
        }
        Ok(())
    }
}

/// The state of reading an archive as a stream.
#[derive(Default)]
struct StreamState {
    /// A hash of the index records that the entries so far should have.
    records: blake3::Hasher,
    frame: Option<u64>,
    /// The entry that is being read, if salvage would have to report its loss.
    current_entry: Option<Entry>,
    /// The tar offset of the entry after the one that is being read.
    next_entry: Option<u64>,
    has_ended: bool,
    /// Whether there was an entry of a type that no index can have.
    has_special: bool,
}
