//! The engine, for a caller that pulls plaintext.

use std::io::{self, IoSliceMut, Seek, SeekFrom};

use super::buffer::{Form, FrameBuffer, frames_in_buffer};
use super::feed::Feed;
use super::outlet::Release;
use super::transform::{OnDamage, Transform};
use crate::error::{Damage, Error, ErrorKind, Result};
use crate::format::{Payload, Strictness};
use crate::source::Source;

/// Two frames can be interleaved, and more would make each seek read more than it needs.
const FRAMES_AHEAD: usize = 2;

pub(crate) struct FrameReader<S> {
    frames: Counted<S>,
    payload: Payload,
    feed: Feed,
    buffer: FrameBuffer,
    /// The plaintext offset of the next byte to hand out.
    pub position: u64,
    ready: Release,
    /// Why nothing follows `ready`. It is repeated, so that a failure never looks like the end.
    failure: Option<Error>,
}

impl<S: Source> FrameReader<S> {
    pub(crate) fn new(source: S, payload: Payload, strictness: Strictness) -> Result<Self> {
        let layout = payload.layout;
        // Salvage takes one frame at a time, so that a bad one takes no good one with it.
        let ahead = if strictness == Strictness::Salvage { 1 } else { FRAMES_AHEAD };
        let buffer =
            FrameBuffer::new(layout, layout, ahead.min(frames_in_buffer(layout.chunk_len())))?;
        let (frames, feed) = (Counted { source, offset: 0 }, Feed::new(Form::Frames, 0..u64::MAX));
        Ok(Self {
            frames,
            payload,
            feed,
            buffer,
            position: 0,
            ready: Release::plaintext(0..0),
            failure: None,
        })
    }

    pub(crate) fn read(&mut self, mut room: &mut [u8]) -> Result<usize> {
        if !room.is_empty() {
            self.make_ready()?;
        }
        let len = room.len().min(self.ready.len());
        self.ready.write_to(&self.buffer, &mut room)?;
        self.position += len as u64;
        Ok(len)
    }

    /// After a read has failed at a damaged frame, moves on to the next. False if there is none.
    pub(crate) fn pass_damage(&mut self) -> bool {
        let Some(Error::Damaged(Damage::Frames { frames, bytes })) = &self.failure else {
            return false;
        };
        let is_next = self.feed.next_frame() == Some(frames.end() + 1);
        if is_next {
            (self.position, self.failure) = (self.position.max(bytes.end() + 1), None);
        }
        is_next
    }

    pub(crate) fn source(&self) -> &S {
        &self.frames.source
    }

    /// Leaves nothing ready only at the authentic end.
    fn make_ready(&mut self) -> Result<()> {
        while self.ready.len() == 0 {
            match self.failure.take() {
                Some(error) => return Err(self.remember(error)),
                None if self.feed.next_frame().is_none() => break,
                None => self.failure = self.open_next_frames().err(),
            }
        }
        Ok(())
    }

    fn open_next_frames(&mut self) -> Result<()> {
        let (payload, window) = (&self.payload, self.position..u64::MAX);
        self.feed.fill(&mut self.buffer, &mut self.frames)?;
        let verdict = Transform::Decrypt { payload, window, on_damage: OnDamage::Stop }
            .apply(&mut self.buffer)?;
        self.ready = verdict.release;
        verdict.damage.into_iter().next().map_or(Ok(()), |damage| Err(damage.into()))
    }

    /// An error such as `WouldBlock` is not repeated as it is, or the caller would try for ever.
    fn remember(&mut self, error: Error) -> Error {
        self.failure = Some(match error.kind() {
            ErrorKind::Damaged => error.clone(),
            _ => Error::read(io::Error::other("an earlier read failed")),
        });
        error
    }
}

impl<S: Source + Seek> FrameReader<S> {
    pub(crate) fn can_seek(&mut self) -> bool {
        self.frames.source.stream_position().is_ok()
    }

    pub(crate) fn seek(&mut self, target: SeekFrom) -> Result<u64> {
        // A source that cannot seek says so here, and can still be read afterwards.
        let here = self.frames.source.stream_position().map_err(Error::read)?;
        let start = here.saturating_sub(self.frames.offset);
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.authentic_len(start)?.checked_add_signed(offset),
        };
        let out_of_range =
            || io::Error::new(io::ErrorKind::InvalidInput, "the position is out of range");
        let position = position.ok_or_else(|| Error::read(out_of_range()))?;
        match position.checked_sub(self.position) {
            Some(ahead) if ahead < self.ready.len() as u64 => {
                self.ready.skip(ahead as usize);
                self.position = position;
            }
            _ => self.go_to(position, start)?,
        }
        Ok(position)
    }

    fn authentic_len(&mut self, start: u64) -> Result<u64> {
        let position = self.position;
        let at_end = self.go_to(u64::MAX, start).and_then(|()| self.make_ready());
        let before = self.buffer.first * self.payload.layout.chunk_len() as u64;
        let len = before + self.buffer.chunks_len(self.buffer.frames()) as u64;
        self.go_to(position, start).and(at_end).map(|()| len)
    }

    /// `start` is the source's offset of frame 0. A position past the end goes to the last frame,
    /// which must vouch for that.
    fn go_to(&mut self, position: u64, start: u64) -> Result<()> {
        let (layout, Counted { source, offset }) = (self.payload.layout, &mut self.frames);
        let (chunk_len, frame_len) = (layout.chunk_len() as u64, layout.frame_len() as u64);
        (self.position, self.ready, self.failure) = (position, Release::plaintext(0..0), None);
        let mut seek = || -> io::Result<u64> {
            *offset = source.seek(SeekFrom::End(0))?.saturating_sub(start);
            let frame = (position / chunk_len).min(*offset / frame_len);
            *offset = source.seek(SeekFrom::Start(start + frame * frame_len))? - start;
            Ok(frame)
        };
        let frame = seek().map_err(|error| self.remember(Error::read(error)))?;
        self.feed = Feed::new(Form::Frames, frame..u64::MAX);
        Ok(())
    }
}

/// A source that knows how far it is from frame 0, wherever in its file that lies.
struct Counted<S> {
    source: S,
    offset: u64,
}

impl<S: Source> Source for Counted<S> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize> {
        self.source.read(buffers).inspect(|len| self.offset += *len as u64)
    }
}
