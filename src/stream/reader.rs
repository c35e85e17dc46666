//! The engine, for a caller that pulls plaintext.

use std::io::{self, IoSliceMut, Seek, SeekFrom};
use std::ops::Range;

use super::buffer::{Form, FrameBuffer, frames_in_buffer};
use super::input::FrameInput;
use super::output::{OnDamage, PendingOutput};
use super::transform::{Transform, WHOLE};
use crate::error::{Damage, Error, ErrorKind, Result};
use crate::format::{Payload, Strictness};
use crate::source::{self, Source};

/// The cipher can interleave two frames. Reading further ahead would make each seek read more than
/// it needs.
const FRAMES_AHEAD: usize = 2;

pub(crate) struct FrameReader<S> {
    frames: CountingSource<S>,
    payload: Payload,
    strictness: Strictness,
    input: FrameInput,
    buffer: FrameBuffer,
    /// The plaintext offset of the next byte to hand out.
    pub position: u64,
    /// The plaintext that the buffer holds. The input continues from the end of this range.
    verified: Range<u64>,
    /// The error that follows `verified`. Every later read repeats the error, so that a failure
    /// never looks like the end of the file.
    failure: Option<Error>,
    /// The plaintext's length, once the last frame has authenticated it.
    authentic_len: Option<u64>,
    /// How many bytes salvage has found after the last frame.
    pub appended_len: Option<u64>,
}

impl<S: Source> FrameReader<S> {
    pub(crate) fn new(source: S, payload: Payload, strictness: Strictness) -> Result<Self> {
        let layout = payload.layout;
        // Salvage takes one frame at a time, so that no intact frame is lost along with a damaged
        // one.
        let ahead = if strictness == Strictness::Salvage { 1 } else { FRAMES_AHEAD };
        let buffer =
            FrameBuffer::new(layout, layout, ahead.min(frames_in_buffer(layout.chunk_len())))?;
        Ok(Self {
            frames: CountingSource { source, offset: 0 },
            payload,
            strictness,
            input: FrameInput::new(Form::Frames, 0..u64::MAX),
            buffer,
            position: 0,
            verified: 0..0,
            failure: None,
            authentic_len: None,
            appended_len: None,
        })
    }

    pub(crate) fn read(&mut self, mut room: &mut [u8]) -> Result<usize> {
        if !room.is_empty() {
            self.make_ready()?;
        }
        if !self.verified.contains(&self.position) {
            return Ok(0);
        }
        let Range { start, end } = self.verified;
        let ready = (self.position - start) as usize..(end - start) as usize;
        let len = room.len().min(ready.len());
        PendingOutput::plaintext(ready).write_to(&self.buffer, &mut room)?;
        self.position += len as u64;
        Ok(len)
    }

    /// After a read has failed at a damaged frame, moves on to the next frame. Returns false if
    /// there is none.
    pub(crate) fn pass_damage(&mut self) -> bool {
        let Some(Error::Damaged(Damage::Frames { frames, bytes })) = &self.failure else {
            return false;
        };
        let is_next = self.input.next_frame() == Some(frames.end() + 1);
        if is_next {
            self.position = self.position.max(bytes.end() + 1);
            self.failure = None;
        }
        is_next
    }

    pub(crate) fn source(&self) -> &S {
        &self.frames.source
    }

    /// Makes `verified` hold `position`, unless that is at or past the authentic end.
    fn make_ready(&mut self) -> Result<()> {
        while !self.verified.contains(&self.position) {
            if let Some(failure) = &self.failure {
                return Err(failure.clone());
            }
            let Some(frame) = self.input.next_frame() else { break };
            self.verified = 0..0;
            match self.input.fill(&mut self.buffer, &mut self.frames) {
                Err(error) if is_transient(&error) => {
                    self.input.resume_at(frame);
                    return Err(error);
                }
                Err(error) => return Err(self.remember_failure(error)),
                Ok(()) => self.open_frames().map_err(|error| self.remember_failure(error))?,
            }
        }
        Ok(())
    }

    fn open_frames(&mut self) -> Result<()> {
        let chunk_len = self.payload.layout.chunk_len() as u64;
        let transform = Transform::Decrypt {
            payload: &self.payload,
            window: WHOLE,
            on_damage: OnDamage::Stop,
            strictness: self.strictness,
        };
        let transformed = transform.apply(&mut self.buffer)?;
        let start = self.buffer.first * chunk_len;
        self.verified = start..start + transformed.pending.len() as u64;
        self.failure = transformed.damage.into_iter().next().map(Error::from);
        if let Some(true_end) = transformed.appended_at {
            self.input = FrameInput::new(Form::Frames, 0..0);
            source::count_to_end(&mut self.frames)?;
            self.appended_len = Some(self.frames.offset - true_end);
        }
        if self.failure.is_none() && self.input.next_frame().is_none() {
            self.authentic_len = Some(self.verified.end);
        }
        Ok(())
    }

    /// Records `error`, so that later reads fail too. The kind of an I/O error may invite a retry,
    /// so later reads get a generic error instead.
    fn remember_failure(&mut self, error: Error) -> Error {
        self.failure = Some(match error.kind() {
            ErrorKind::Damaged => error.clone(),
            _ => Error::read(io::Error::other("an earlier read failed")),
        });
        error
    }
}

/// Whether a read has failed only because no bytes have come yet.
fn is_transient(error: &Error) -> bool {
    use io::ErrorKind::{TimedOut, WouldBlock};
    matches!(error, Error::Read(cause) if matches!(cause.kind(), WouldBlock | TimedOut))
}

impl<S: Source + Seek> FrameReader<S> {
    pub(crate) fn can_seek(&mut self) -> bool {
        self.frames.source.stream_position().is_ok()
    }

    pub(crate) fn seek(&mut self, target: SeekFrom) -> Result<u64> {
        // If the source cannot seek, this call fails before anything has changed, so the source can
        // still be read.
        let here = self.frames.source.stream_position().map_err(Error::read)?;
        let start = here.saturating_sub(self.frames.offset);
        let old_position = self.position;
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.authentic_len(start)?.checked_add_signed(offset),
        };
        let out_of_range =
            || io::Error::new(io::ErrorKind::InvalidInput, "the position is out of range");
        let Some(position) = position else {
            self.go_to(old_position, start)?;
            return Err(Error::read(out_of_range()));
        };
        // The buffer and the input can stay as they are for any position in the buffer or at its
        // end.
        let is_in_buffer = !self.verified.is_empty()
            && (self.verified.start..=self.verified.end).contains(&position);
        if is_in_buffer && self.failure.is_none() {
            self.position = position;
        } else {
            self.go_to(position, start)?;
        }
        Ok(position)
    }

    /// Returns the authenticated length of the plaintext. If the length is not known yet, this
    /// function reads the last frame, and on success leaves the reader at the end.
    fn authentic_len(&mut self, start: u64) -> Result<u64> {
        if let Some(len) = self.authentic_len {
            return Ok(len);
        }
        let position = self.position;
        let at_end = self.go_to(u64::MAX, start).and_then(|()| self.make_ready());
        if at_end.is_err() {
            self.go_to(position, start)?;
        }
        at_end.map(|()| self.verified.end)
    }

    /// `start` is the source's offset of frame 0. A position past the end goes to the last frame,
    /// which must be authenticated to prove where the end is.
    fn go_to(&mut self, position: u64, start: u64) -> Result<()> {
        let layout = self.payload.layout;
        let CountingSource { source, offset } = &mut self.frames;
        let chunk_len = layout.chunk_len() as u64;
        let frame_len = layout.frame_len() as u64;
        self.position = position;
        self.verified = 0..0;
        self.failure = None;
        let mut seek = || -> io::Result<u64> {
            *offset = source.seek(SeekFrom::End(0))?.saturating_sub(start);
            let frame = (position / chunk_len).min(*offset / frame_len);
            *offset = source.seek(SeekFrom::Start(start + frame * frame_len))? - start;
            Ok(frame)
        };
        let frame = seek().map_err(|error| self.remember_failure(Error::read(error)))?;
        self.input = FrameInput::new(Form::Frames, frame..u64::MAX);
        Ok(())
    }
}

/// A source that knows how far it is from frame 0, wherever in its file that lies.
struct CountingSource<S> {
    source: S,
    offset: u64,
}

impl<S: Source> Source for CountingSource<S> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize> {
        self.source.read(buffers).inspect(|len| self.offset += *len as u64)
    }
}
