//! Members that fill one zstd frame each. Any thread can compress such a member, and a reader that
//! knows its offset needs no index.

use std::io::{self, Cursor, SeekFrom};
use std::ops::Range;

use zstd::bulk::{Compressor, Decompressor};

use super::entry::Entry;
use super::framing::{Frame, MARKER_LEN};
use super::plaintext::Plaintext;
use super::tar_reader::BLOCK_LEN;
use super::tar_writer::{frame_member, headers, member_tar_len};
use crate::failure::{ArchiveError as Error, ArchiveResult as Result};

/// The limit keeps a hostile marker from deciding how much memory a reader takes.
pub(super) fn max_frame_len(tar_len: u64) -> u64 {
    tar_len.saturating_mul(2)
}

#[derive(Default)]
pub(crate) struct MemberEncoder {
    compressor: Option<Compressor<'static>>,
    tar: Vec<u8>,
}

impl MemberEncoder {
    /// Appends the member's zstd frame to `output`. `name` must fit a plain ustar header, and
    /// `level` must be the same in every call.
    pub(crate) fn encode(
        &mut self,
        name: &[u8],
        data: &[u8],
        level: i32,
        output: &mut Vec<u8>,
    ) -> io::Result<()> {
        let compressor = match &mut self.compressor {
            Some(compressor) => compressor,
            none => none.insert(Compressor::new(level)?),
        };
        let entry: Entry = frame_member(name, data.len());
        let whole_file: Range<u64> = 0..entry.size;
        self.tar.clear();
        self.tar.extend(headers(&entry, &[whole_file]).expect("the member has no attributes"));
        self.tar.extend_from_slice(data);
        self.tar.resize(member_tar_len(data.len()), 0);
        output.try_reserve(zstd::zstd_safe::compress_bound(self.tar.len()))?;
        compressor.compress_to_buffer(&self.tar, &mut at_end_of(output)).map(drop)
    }
}

#[derive(Default)]
pub(crate) struct MemberDecoder {
    decompressor: Decompressor<'static>,
    compressed: Vec<u8>,
}

impl MemberDecoder {
    /// Reads the member of `len` bytes whose marker is at `offset`, and appends it to `output` with
    /// its header. Returns where its data lies there. The caller must check the data by its hash.
    pub(crate) fn decode(
        &mut self,
        plaintext: &mut dyn Plaintext,
        offset: u64,
        len: usize,
        output: &mut Vec<u8>,
    ) -> Result<Range<usize>> {
        let tar_len = member_tar_len(len);
        plaintext.seek(SeekFrom::Start(offset))?;
        let mut marker = [0; MARKER_LEN];
        read_exactly(plaintext, &mut marker)?;
        let frame_len = match Frame::parse(&marker, offset) {
            Some(Frame::Marker(marker)) if marker.len <= max_frame_len(tar_len as u64) => {
                marker.len as usize
            }
            _ => return Err(Error::Disagreement),
        };
        self.compressed.resize(self.compressed.len().max(frame_len), 0);
        let frame = &mut self.compressed[..frame_len];
        read_exactly(plaintext, frame)?;

        let start = output.len();
        output.reserve(tar_len);
        match self.decompressor.decompress_to_buffer(frame, &mut at_end_of(output)) {
            Ok(found_len) if found_len == tar_len => Ok(start + BLOCK_LEN..start + BLOCK_LEN + len),
            failed => {
                output.truncate(start);
                Err(failed
                    .map_or_else(|error| Error::Zstd(error.to_string()), |_| Error::Disagreement))
            }
        }
    }
}

fn at_end_of(bytes: &mut Vec<u8>) -> Cursor<&mut Vec<u8>> {
    let end = bytes.len() as u64;
    let mut cursor = Cursor::new(bytes);
    cursor.set_position(end);
    cursor
}

fn read_exactly(plaintext: &mut dyn Plaintext, mut buffer: &mut [u8]) -> Result<()> {
    while !buffer.is_empty() {
        match plaintext.read(buffer)? {
            0 => return Err(Error::Cut),
            len => buffer = &mut buffer[len..],
        }
    }
    Ok(())
}
