//! The bytes of the tar, whether it is plain, in zstd, or in our own frames.

use std::io::{self, SeekFrom};
use std::ops::Range;

use zstd::stream::raw::{DParameter, Decoder, Operation};

use super::framing::{Frame, MARKER_LEN, Marker, find_marker, skippable_len};
use super::index::read_index_block;
use super::plaintext::PlaintextBuffer;
use crate::failure::{ArchiveError as Error, ArchiveResult as Result};

const ZSTD_MAGIC: [u8; 4] = 0xfd2f_b528_u32.to_le_bytes();
/// `zstd --long` writes a window of 128 MiB, which is also the most that `zstd -d` accepts by
/// default.
const MAX_WINDOW_LOG: u32 = 27;
const OUTPUT_LEN: usize = 128 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Start,
    Plain,
    BetweenFrames,
    InFrame,
}

pub(super) struct TarStream<'a> {
    pub input: PlaintextBuffer<'a>,
    state: State,
    decoder: Decoder<'static>,
    /// Decompressed bytes. The `ready` range always comes from a single frame.
    output: Vec<u8>,
    ready: Range<usize>,
    /// The tar offset of the next byte.
    pub offset: u64,
    /// The latest marker.
    pub marker: Option<Marker>,
    /// The offset of the first index block that has gone by, and a hash of all their contents.
    pub index: Option<(u64, blake3::Hasher)>,
}

impl<'a> TarStream<'a> {
    pub(super) fn new(input: PlaintextBuffer<'a>) -> Result<Self> {
        let mut decoder = Decoder::new().map_err(zstd_error)?;
        decoder.set_parameter(DParameter::WindowLogMax(MAX_WINDOW_LOG)).map_err(zstd_error)?;
        let state = State::Start;
        let output = vec![0; OUTPUT_LEN];
        Ok(Self {
            input,
            state,
            decoder,
            output,
            ready: 0..0,
            offset: 0,
            marker: None,
            index: None,
        })
    }

    /// Returns the next bytes without consuming them. The result is empty only at the authenticated
    /// end of the plaintext.
    pub(super) fn fill(&mut self) -> Result<&[u8]> {
        while self.ready.is_empty() {
            match self.state {
                State::Start => {
                    let start = self.input.peek(MARKER_LEN)?;
                    let is_zstd = start.starts_with(&ZSTD_MAGIC) || skippable_len(start).is_some();
                    self.state = if is_zstd { State::BetweenFrames } else { State::Plain };
                }
                State::Plain => return Ok(self.input.peek(1)?),
                State::BetweenFrames if self.input.peek(1)?.is_empty() => break,
                State::BetweenFrames => self.start_frame()?,
                State::InFrame => self.decompress()?,
            }
        }
        Ok(&self.output[self.ready.clone()])
    }

    pub(super) fn consume(&mut self, len: usize) {
        self.offset = self.offset.saturating_add(len as u64);
        if self.state == State::Plain { self.input.consume(len) } else { self.ready.start += len }
    }

    /// Hands the next `len` bytes to `on_bytes`, piece by piece.
    pub(super) fn take(
        &mut self,
        mut len: u64,
        mut on_bytes: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        while len > 0 {
            let bytes = self.fill()?;
            if bytes.is_empty() {
                return Err(Error::Cut);
            }
            let taken = len.min(bytes.len() as u64) as usize;
            on_bytes(&bytes[..taken])?;
            self.consume(taken);
            len -= taken as u64;
        }
        Ok(())
    }

    pub(super) fn skip_to(&mut self, offset: u64) -> Result<()> {
        self.take(offset.checked_sub(self.offset).ok_or(Error::Disagreement)?, |_| Ok(()))
    }

    /// Whether all of the frame after `marker` has been consumed, and had the length that it states.
    pub(super) fn is_at_end_of(&mut self, marker: Marker) -> Result<bool> {
        while self.state == State::InFrame && self.ready.is_empty() {
            self.decompress()?;
        }
        Ok(self.ready.is_empty() && self.input.position() == frame_end(marker))
    }

    fn start_frame(&mut self) -> Result<()> {
        let position = self.input.position();
        let start = self.input.peek(MARKER_LEN)?;
        let Some(len) = skippable_len(start) else {
            self.state = State::InFrame;
            return self.decoder.reinit().map_err(zstd_error);
        };
        match Frame::parse(start, position) {
            Some(Frame::Marker(marker)) if marker.tar_offset == self.offset => {
                self.marker = Some(marker)
            }
            Some(Frame::Trailer { index_offset })
                if self.index.as_ref().is_some_and(|(first, _)| *first == index_offset) => {}
            Some(Frame::IndexBlock(len)) => {
                let block = read_index_block(&mut self.input, len)?;
                let (_, hasher) =
                    self.index.get_or_insert_with(|| (position, blake3::Hasher::new()));
                hasher.update(&block);
            }
            Some(_) => return Err(Error::Disagreement),
            None => {}
        }
        if self.input.skip_to(position + len)? { Ok(()) } else { Err(Error::Cut) }
    }

    fn decompress(&mut self) -> Result<()> {
        let input = self.input.peek(1)?;
        let status = self.decoder.run_on_buffers(input, &mut self.output).map_err(zstd_error)?;
        if status.remaining == 0 {
            self.state = State::BetweenFrames;
        } else if input.is_empty() && status.bytes_written == 0 {
            return Err(Error::Cut);
        }
        self.input.consume(status.bytes_read);
        self.ready = 0..status.bytes_written;
        Ok(())
    }

    /// Goes to the frame whose marker is at `position`.
    pub(super) fn seek_to_frame(&mut self, position: u64) -> Result<()> {
        self.input.seek(SeekFrom::Start(position))?;
        match Frame::parse(self.input.peek(MARKER_LEN)?, position) {
            Some(Frame::Marker(marker)) => self.resume_at(marker),
            _ => return Err(Error::Disagreement),
        }
        Ok(())
    }

    fn resume_at(&mut self, marker: Marker) {
        self.state = State::BetweenFrames;
        self.ready = 0..0;
        self.offset = marker.tar_offset;
        self.marker = Some(marker);
    }

    /// After damage, moves to the next entry that can be found, and returns false if there is none.
    /// `next_entry` is the tar offset of the next entry, if the previous entry's header was read.
    pub(super) fn recover(&mut self, next_entry: Option<u64>) -> Result<bool> {
        while self.input.pass_damage() {
            let next_entry = next_entry.filter(|offset| *offset >= self.input.position());
            let found = match (self.state, next_entry) {
                (State::Plain, None) => Ok(false),
                (State::Plain, Some(offset)) => {
                    self.offset = offset;
                    self.input.skip_to(offset).map_err(Error::from)
                }
                _ => self.find_frame_with_entry(),
            };
            if !found.as_ref().is_err_and(Error::is_lost_plaintext) {
                return found;
            }
        }
        Ok(false)
    }

    fn find_frame_with_entry(&mut self) -> Result<bool> {
        loop {
            // A packed file could have been crafted to look like a marker. So if a frame's length
            // is known, the search starts after that frame.
            self.input.skip_to(self.marker.map_or(0, frame_end))?;
            let position = self.input.position();
            let bytes = self.input.peek(MARKER_LEN)?;
            let found = find_marker(bytes, position);
            let len = bytes.len();
            match found {
                None if len < MARKER_LEN => return Ok(false),
                None => self.input.consume(len + 1 - MARKER_LEN),
                Some(marker) => {
                    self.input.skip_to(marker.offset)?;
                    self.resume_at(marker);
                    if let Some(first_entry) = marker.first_entry {
                        return self.skip_to(first_entry).map(|()| true);
                    }
                }
            }
        }
    }
}

fn frame_end(marker: Marker) -> u64 {
    (marker.offset + MARKER_LEN as u64).saturating_add(marker.len)
}

fn zstd_error(error: io::Error) -> Error {
    match error.to_string() {
        message if message.contains("too much memory") => {
            Error::Limit("a zstd window of over 128 MiB")
        }
        message => Error::Zstd(message),
    }
}
