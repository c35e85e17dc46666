//! The engine, driven by a caller that pulls plaintext.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use super::batch::{Batch, Side, frames_in_batch};
use super::envelope::Incoming;
use super::feed::Feed;
use super::plan::{OnDamage, Plan, Release};
use crate::fault::Fault;
use crate::format::Payload;

/// Two frames can be interleaved, and more would make each seek read more than it needs.
const FRAMES_AHEAD: usize = 2;

pub(crate) struct FrameReader<R> {
    incoming: Counted<Incoming<R>>,
    payload: Payload,
    feed: Feed,
    batch: Batch,
    /// The plaintext offset of the next byte to hand out.
    position: u64,
    /// The verified bytes of the batch that are still to be handed out.
    ready: Range<usize>,
    /// Why nothing follows them. It is repeated, so that a failure never looks like the end.
    failure: Option<Fault>,
}

impl<R: Read> FrameReader<R> {
    pub(crate) fn new(incoming: Incoming<R>, payload: Payload) -> Result<Self, Fault> {
        let batch = Batch::new(
            payload.layout,
            FRAMES_AHEAD.min(frames_in_batch(payload.layout.chunk_len())),
        )?;
        let (incoming, feed) =
            (Counted { inner: incoming, offset: 0 }, Feed::new(Side::Sealed, 0..u64::MAX));
        Ok(Self { incoming, payload, feed, batch, position: 0, ready: 0..0, failure: None })
    }

    pub(crate) fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Fault> {
        if buffer.is_empty() {
            return Ok(0);
        }
        self.make_ready()?;
        let len = buffer.len().min(self.ready.len());
        buffer[..len].copy_from_slice(&self.batch.chunks()[self.ready.start..][..len]);
        self.ready.start += len;
        self.position += len as u64;
        Ok(len)
    }

    /// Leaves nothing ready only at the authentic end.
    fn make_ready(&mut self) -> Result<(), Fault> {
        while self.ready.is_empty() {
            match self.failure.take() {
                Some(fault) => return Err(self.remember(fault)),
                None if self.feed.next_frame().is_none() => break,
                None => self.failure = self.open_next_batch().err(),
            }
        }
        Ok(())
    }

    fn open_next_batch(&mut self) -> Result<(), Fault> {
        let window = self.position..u64::MAX;
        let plan = Plan::Decrypt { payload: &self.payload, window, on_damage: OnDamage::Stop };
        self.feed.fill(&mut self.batch, &mut self.incoming)?;
        let verdict = plan.apply(&mut self.batch)?;
        if let Release::Plaintext(bytes) = verdict.release {
            self.ready = bytes;
        }
        verdict.damage.into_iter().next().map_or(Ok(()), |damage| Err(damage.into()))
    }

    fn remember(&mut self, fault: Fault) -> Fault {
        self.failure = Some(match &fault {
            Fault::Damaged(damage) => damage.clone().into(),
            _ => Fault::Read(io::Error::other("an earlier read failed")),
        });
        fault
    }
}

impl<R: Read + Seek> FrameReader<R> {
    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    pub(crate) fn seek(&mut self, target: SeekFrom) -> Result<u64, Fault> {
        let refuse = |kind, reason| Err(Fault::Read(io::Error::new(kind, reason)));
        if self.incoming.inner.is_armored() {
            return refuse(io::ErrorKind::Unsupported, "armor cannot be read out of order");
        }
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.authentic_len()?.checked_add_signed(offset),
        };
        let Some(position) = position else {
            return refuse(io::ErrorKind::InvalidInput, "the position is out of range");
        };
        match position.checked_sub(self.position) {
            Some(ahead) if ahead < self.ready.len() as u64 => {
                self.ready.start += ahead as usize;
                self.position = position;
            }
            _ => self.go_to(position)?,
        }
        Ok(position)
    }

    fn authentic_len(&mut self) -> Result<u64, Fault> {
        let position = self.position;
        let at_end = self.go_to(u64::MAX).and_then(|()| self.make_ready());
        let start = self.batch.first * self.payload.layout.chunk_len() as u64;
        let len = start + self.batch.chunks_len(self.batch.frames()) as u64;
        self.go_to(position)?;
        at_end.map(|()| len)
    }

    /// A position past the end goes to the last frame, which must vouch for that.
    fn go_to(&mut self, position: u64) -> Result<(), Fault> {
        let layout = self.payload.layout;
        let Counted { inner: Incoming { inner: file, .. }, offset } = &mut self.incoming;
        (self.position, self.ready, self.failure) = (position, 0..0, None);
        let mut seek = || {
            let start = file.stream_position()?.saturating_sub(*offset);
            *offset = file.seek(SeekFrom::End(0))?.saturating_sub(start);
            let frame =
                (position / layout.chunk_len() as u64).min(*offset / layout.frame_len() as u64);
            *offset =
                file.seek(SeekFrom::Start(start + frame * layout.frame_len() as u64))? - start;
            Ok(frame)
        };
        let frame = seek().map_err(|error| self.remember(Fault::Read(error)))?;
        self.feed = Feed::new(Side::Sealed, frame..u64::MAX);
        Ok(())
    }
}

/// Knows how far it is from the first frame, wherever in its file that lies.
struct Counted<R> {
    inner: R,
    offset: u64,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_vectored(&mut [io::IoSliceMut::new(buffer)])
    }

    fn read_vectored(&mut self, buffers: &mut [io::IoSliceMut<'_>]) -> io::Result<usize> {
        self.inner.read_vectored(buffers).inspect(|len| self.offset += *len as u64)
    }
}
