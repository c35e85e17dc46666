//! The index: a record for each entry, in the tar's order, cut into compressed blocks.
//!
//! It is read as a stream, so its size costs no memory.

use std::io::{self, SeekFrom};

use super::entry::{Entry, EntryKind};
use super::framing::{Frame, HEAD_LEN, MARKER_LEN, TRAILER_LEN, skippable_len};
use super::plaintext::Buffered;
use crate::failure::{ArchiveError as Error, ArchiveResult as Result};
use crate::os::{Owner, Time};

/// The most that a block holds. It may take twice that to store.
const BLOCK_LEN: usize = 1 << 20;
/// The record that says in which zstd frame the entries after it start.
const FRAME_RECORD: u8 = b'F';

/// An entry, and where to find it.
pub(super) struct Record {
    pub entry: Entry,
    pub tar_offset: u64,
    /// The offset of its frame's marker.
    pub frame: u64,
}

pub(super) fn frame_record(marker_offset: u64) -> Vec<u8> {
    [&[FRAME_RECORD][..], &marker_offset.to_be_bytes()].concat()
}

pub(super) fn entry_record(entry: &Entry, tar_offset: u64) -> Vec<u8> {
    let mut record = vec![entry.kind as u8];
    record.extend(tar_offset.to_be_bytes());
    record.extend(entry.size.to_be_bytes());
    record.extend(entry.modified.seconds.to_be_bytes());
    for number in [entry.modified.nanoseconds, entry.mode, entry.owner.uid, entry.owner.gid] {
        record.extend(number.to_be_bytes());
    }
    for name in entry.names() {
        record.extend((name.len() as u16).to_be_bytes());
        record.extend(name);
    }
    record
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

/// Takes what follows a record's kind. `None` if `bytes` end first.
fn take_entry(kind: EntryKind, bytes: &mut &[u8]) -> Option<(Entry, u64)> {
    let (tar_offset, size) = (u64::from_be_bytes(take(bytes)?), u64::from_be_bytes(take(bytes)?));
    let seconds = i64::from_be_bytes(take(bytes)?);
    let mut number = || take(bytes).map(u32::from_be_bytes);
    let (nanoseconds, mode, uid, gid) = (number()?, number()?, number()?, number()?);
    let mut name = || {
        let len = u16::from_be_bytes(take(bytes)?);
        bytes.split_off(..usize::from(len)).map(Vec::from)
    };
    let (path, link, owner) = (name()?, name()?, Owner { uid, gid, user: name()?, group: name()? });
    let (modified, attributes) = (Time { seconds, nanoseconds }, Vec::new());
    Some((Entry { path, kind, link, size, mode, modified, owner, attributes }, tar_offset))
}

/// The blocks so far. They are kept compressed, so an entry costs a few dozen bytes.
#[derive(Default)]
pub(super) struct IndexWriter {
    blocks: Vec<Vec<u8>>,
    unpacked: Vec<u8>,
}

impl IndexWriter {
    pub(super) fn add(&mut self, records: &[u8]) -> io::Result<()> {
        self.unpacked.extend_from_slice(records);
        while self.unpacked.len() > BLOCK_LEN {
            self.close_block(BLOCK_LEN)?;
        }
        Ok(())
    }

    fn close_block(&mut self, len: usize) -> io::Result<()> {
        let mut block = zstd::bulk::compress(self.unpacked.drain(..len).as_slice(), 0)?;
        block.shrink_to_fit();
        self.blocks.push(block);
        Ok(())
    }

    pub(super) fn finish(mut self) -> io::Result<Vec<Vec<u8>>> {
        self.close_block(self.unpacked.len()).map(|()| self.blocks)
    }
}

/// Takes the block that `input` stands at, whose zstd frame has `len` bytes.
pub(super) fn take_block(input: &mut Buffered<'_>, len: usize) -> Result<Vec<u8>> {
    if len > 2 * BLOCK_LEN {
        return Err(Error::Limit("an index block of over 2 MiB"));
    }
    let stored = input.peek(HEAD_LEN + len)?.get(HEAD_LEN..HEAD_LEN + len).ok_or(Error::Index)?;
    let mut block = vec![0; BLOCK_LEN];
    let filled = zstd::bulk::decompress_to_buffer(stored, &mut block).or(Err(Error::Index))?;
    block.truncate(filled);
    input.consume(HEAD_LEN + len);
    Ok(block)
}

#[derive(Clone)]
pub(super) struct Index {
    next_block: u64,
    /// The trailer's offset.
    end: u64,
    bytes: Vec<u8>,
    taken: usize,
    frame: Option<u64>,
    last_tar_offset: Option<u64>,
}

impl Index {
    /// Looks for a trailer at the end, and leaves `input` anywhere.
    pub(super) fn find(input: &mut Buffered<'_>) -> Result<Option<Self>> {
        let Some(end) = input.seek(SeekFrom::End(0))?.checked_sub(TRAILER_LEN as u64) else {
            return Ok(None);
        };
        input.seek(SeekFrom::Start(end))?;
        let Some(Frame::Trailer { index_offset }) = Frame::parse(input.peek(TRAILER_LEN)?, end)
        else {
            return Ok(None);
        };

        Ok(Some(Self {
            next_block: index_offset,
            end,
            bytes: Vec::new(),
            taken: 0,
            frame: None,
            last_tar_offset: None,
        }))
    }

    /// Reads the next record, and leaves `input` where it was.
    pub(super) fn next(&mut self, input: &mut Buffered<'_>) -> Result<Option<Record>> {
        use EntryKind::{Directory, File, HardLink, Symlink};
        loop {
            let mut rest = &self.bytes[self.taken..];
            match take(&mut rest) {
                Some([FRAME_RECORD]) => {
                    if let Some(frame) = take(&mut rest).map(u64::from_be_bytes) {
                        rising(&mut self.frame, frame)?;
                        self.taken = self.bytes.len() - rest.len();
                        continue;
                    }
                }
                Some([flag]) => {
                    let kind = [File, HardLink, Symlink, Directory]
                        .into_iter()
                        .find(|kind| *kind as u8 == flag);
                    if let Some((entry, tar_offset)) =
                        take_entry(kind.ok_or(Error::Index)?, &mut rest)
                    {
                        rising(&mut self.last_tar_offset, tar_offset)?;
                        self.taken = self.bytes.len() - rest.len();
                        let frame = self
                            .frame
                            .filter(|offset| *offset < self.end && !entry.has_overlong_name());
                        return Ok(Some(Record {
                            entry,
                            tar_offset,
                            frame: frame.ok_or(Error::Index)?,
                        }));
                    }
                }
                None if self.next_block == self.end => return Ok(None),
                None => {}
            }
            self.read_block(input)?;
        }
    }

    fn read_block(&mut self, input: &mut Buffered<'_>) -> Result<()> {
        let here = input.position();
        input.seek(SeekFrom::Start(self.next_block.min(self.end)))?;
        let head = input.peek(MARKER_LEN)?;
        match (Frame::parse(head, self.next_block), skippable_len(head)) {
            (Some(Frame::IndexBlock(len)), _) => {
                self.bytes.drain(..std::mem::take(&mut self.taken));
                self.bytes.extend(take_block(input, len)?);
                self.next_block = input.position();
            }
            // A skippable frame of another kind is passed over here too.
            (None, Some(len)) if self.next_block.saturating_add(len) <= self.end => {
                self.next_block += len
            }
            _ => return Err(Error::Index),
        }
        Ok(input.seek(SeekFrom::Start(here)).map(drop)?)
    }
}

/// Offsets must rise, so that following them never reads a part of the archive twice.
fn rising(last: &mut Option<u64>, next: u64) -> Result<()> {
    if last.replace(next) < Some(next) { Ok(()) } else { Err(Error::Index) }
}
