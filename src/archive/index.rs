//! The index: a record for each entry, in the tar's order, cut into compressed blocks.
//!
//! The index is read as a stream, so a large index takes no more memory than a small one.

use std::io::{self, SeekFrom};

use super::entry::{Entry, EntryKind};
use super::framing::{Frame, HEADER_LEN, MARKER_LEN, TRAILER_LEN, skippable_len};
use super::plaintext::PlaintextBuffer;
use crate::failure::{ArchiveError as Error, ArchiveResult as Result};
use crate::os::{Owner, Time};

/// The maximum length of a block before compression. A compressed block may be up to twice as long.
const BLOCK_LEN: usize = 1 << 20;
/// The type byte of a frame record, which names the zstd frame in which the following entries
/// start.
const FRAME_RECORD: u8 = b'F';

/// An entry, and where to find it.
pub(super) struct Record {
    pub entry: Entry,
    pub tar_offset: u64,
    /// The offset of the marker of the frame in which the entry starts.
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

/// Parses the fields after a record's type byte into an entry and its tar offset. Returns `None` if
/// `bytes` end too early.
fn take_entry(kind: EntryKind, bytes: &mut &[u8]) -> Option<(Entry, u64)> {
    let tar_offset = u64::from_be_bytes(take(bytes)?);
    let size = u64::from_be_bytes(take(bytes)?);
    let seconds = i64::from_be_bytes(take(bytes)?);
    let mut number = || take(bytes).map(u32::from_be_bytes);
    let nanoseconds = number()?;
    let mode = number()?;
    let uid = number()?;
    let gid = number()?;
    let mut name = || {
        let len = u16::from_be_bytes(take(bytes)?);
        bytes.split_off(..usize::from(len)).map(Vec::from)
    };
    let path = name()?;
    let link = name()?;
    let owner = Owner { uid, gid, user: name()?, group: name()? };
    let modified = Time { seconds, nanoseconds };
    let attributes = Vec::new();
    Some((Entry { path, kind, link, size, mode, modified, owner, attributes }, tar_offset))
}

/// The index that is being built. Full blocks are kept compressed, so an entry costs a few dozen
/// bytes.
#[derive(Default)]
pub(super) struct IndexWriter {
    blocks: Vec<Vec<u8>>,
    uncompressed: Vec<u8>,
}

impl IndexWriter {
    pub(super) fn add(&mut self, records: &[u8]) -> io::Result<()> {
        self.uncompressed.extend_from_slice(records);
        while self.uncompressed.len() > BLOCK_LEN {
            self.close_block(BLOCK_LEN)?;
        }
        Ok(())
    }

    fn close_block(&mut self, len: usize) -> io::Result<()> {
        let mut block = zstd::bulk::compress(self.uncompressed.drain(..len).as_slice(), 0)?;
        block.shrink_to_fit();
        self.blocks.push(block);
        Ok(())
    }

    pub(super) fn finish(mut self) -> io::Result<Vec<Vec<u8>>> {
        self.close_block(self.uncompressed.len())?;
        Ok(self.blocks)
    }
}

/// Reads and decompresses the block at the position of `input`. The block's zstd frame has `len`
/// bytes.
pub(super) fn read_index_block(input: &mut PlaintextBuffer<'_>, len: usize) -> Result<Vec<u8>> {
    if len > 2 * BLOCK_LEN {
        return Err(Error::Limit("an index block of over 2 MiB"));
    }
    let stored =
        input.peek(HEADER_LEN + len)?.get(HEADER_LEN..HEADER_LEN + len).ok_or(Error::Index)?;
    let mut block = vec![0; BLOCK_LEN];
    let filled = zstd::bulk::decompress_to_buffer(stored, &mut block).or(Err(Error::Index))?;
    block.truncate(filled);
    input.consume(HEADER_LEN + len);
    Ok(block)
}

#[derive(Clone)]
pub(super) struct Index {
    next_block: u64,
    /// The trailer's offset.
    end: u64,
    bytes: Vec<u8>,
    consumed: usize,
    frame: Option<u64>,
    last_tar_offset: Option<u64>,
}

impl Index {
    /// Looks for a trailer at the end of `input`. The position of `input` is unspecified
    /// afterwards.
    pub(super) fn find(input: &mut PlaintextBuffer<'_>) -> Result<Option<Self>> {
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
            consumed: 0,
            frame: None,
            last_tar_offset: None,
        }))
    }

    /// Reads the next record, and leaves `input` where it was.
    pub(super) fn next(&mut self, input: &mut PlaintextBuffer<'_>) -> Result<Option<Record>> {
        loop {
            let mut rest = &self.bytes[self.consumed..];
            match take(&mut rest) {
                Some([FRAME_RECORD]) => {
                    if let Some(frame) = take(&mut rest).map(u64::from_be_bytes) {
                        advance_offset(&mut self.frame, frame)?;
                        self.consumed = self.bytes.len() - rest.len();
                        continue;
                    }
                }
                Some([flag]) => {
                    if let Some((entry, tar_offset)) = take_entry(entry_kind(flag)?, &mut rest) {
                        advance_offset(&mut self.last_tar_offset, tar_offset)?;
                        self.consumed = self.bytes.len() - rest.len();
                        let frame = self.frame.ok_or(Error::Index)?;
                        if frame >= self.end || entry.has_overlong_name() {
                            return Err(Error::Index);
                        }
                        return Ok(Some(Record { entry, tar_offset, frame }));
                    }
                }
                None if self.next_block == self.end => return Ok(None),
                None => {}
            }
            // The next record starts or continues in the next block.
            self.read_block(input)?;
        }
    }

    fn read_block(&mut self, input: &mut PlaintextBuffer<'_>) -> Result<()> {
        let original_position = input.position();
        input.seek(SeekFrom::Start(self.next_block.min(self.end)))?;
        let head = input.peek(MARKER_LEN)?;
        match (Frame::parse(head, self.next_block), skippable_len(head)) {
            (Some(Frame::IndexBlock(len)), _) => {
                self.bytes.drain(..std::mem::take(&mut self.consumed));
                self.bytes.extend(read_index_block(input, len)?);
                self.next_block = input.position();
            }
            // A skippable frame of another kind is passed over here too.
            (None, Some(len)) if self.next_block.saturating_add(len) <= self.end => {
                self.next_block += len
            }
            _ => return Err(Error::Index),
        }
        input.seek(SeekFrom::Start(original_position))?;
        Ok(())
    }
}

/// Stores `next` in `last`. Offsets must increase, so that following them never reads a part of the
/// archive twice.
fn advance_offset(last: &mut Option<u64>, next: u64) -> Result<()> {
    match last.replace(next) {
        Some(previous) if previous >= next => Err(Error::Index),
        _ => Ok(()),
    }
}

/// The kind of entry that a record's type byte stands for. An index cannot hold special files.
fn entry_kind(flag: u8) -> Result<EntryKind> {
    use EntryKind::{Directory, File, HardLink, Symlink};
    let kinds = [File, HardLink, Symlink, Directory];
    kinds.into_iter().find(|kind| *kind as u8 == flag).ok_or(Error::Index)
}
