//! The one place where bytes leave the engine: [`Release::write_to`].

use std::io::{self, IoSlice, Write};
use std::ops::Range;

use super::buffer::{Form, FrameBuffer};
use super::transform::{OnDamage, Verdict};
use crate::error::{Damage, Error, ErrorKind, Result};

/// The bytes of a buffer that may leave, and have not left yet.
pub(super) struct Release {
    form: Form,
    bytes: Range<usize>,
}

impl Release {
    /// Each of these bytes must have been verified or zeroed.
    pub(super) fn plaintext(bytes: Range<usize>) -> Self {
        Self { form: Form::Chunks, bytes }
    }

    /// The whole of a buffer that has been sealed.
    pub(super) fn frames(buffer: &FrameBuffer) -> Self {
        Self { form: Form::Frames, bytes: 0..buffer.sealed_len() }
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Writes until nothing is left or `writer` takes no more.
    pub(super) fn write_to(
        &mut self,
        buffer: &FrameBuffer,
        writer: &mut (impl Write + ?Sized),
    ) -> Result<()> {
        let mut parts = buffer.outputs(self.form, self.bytes.end);
        let mut parts = &mut parts[..];
        IoSlice::advance_slices(&mut parts, self.bytes.start);
        while self.len() > 0 {
            match writer.write_vectored(parts) {
                Ok(0) => break,
                Ok(len) => {
                    IoSlice::advance_slices(&mut parts, len);
                    self.bytes.start += len;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::write(error)),
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Outcome {
    /// How many plaintext bytes were sealed or released.
    pub plaintext_len: u64,
    /// How many of those are zeros that stand for damage.
    pub zeroed_len: u64,
    /// Whether damage was reported and passed over.
    pub damaged: bool,
    /// The offset from frame 0 at which salvage has found appended bytes to start.
    pub appended_at: Option<u64>,
}

/// Takes a file's buffers in order. It writes what each releases, and then deals with its damage.
pub(super) struct Outlet<'a> {
    on_damage: OnDamage<'a>,
    /// The latest damage is held back, because the next frame may extend it.
    unreported: Option<Error>,
    outcome: Outcome,
}

impl<'a> Outlet<'a> {
    pub(super) fn new(on_damage: OnDamage<'a>) -> Self {
        Self { on_damage, unreported: None, outcome: Outcome::default() }
    }

    pub(super) fn deliver(
        &mut self,
        buffer: &FrameBuffer,
        verdict: Result<Verdict>,
        writer: &mut (impl Write + ?Sized),
    ) -> Result<()> {
        let Verdict { mut release, damage, zeroed_len, appended_at } = match verdict {
            // A broken outer layer ends the input, and is damage like any other.
            Err(error) if error.kind() == ErrorKind::Damaged => return self.note(error),
            verdict => verdict?,
        };
        self.outcome.appended_at = appended_at;
        self.outcome.zeroed_len += zeroed_len as u64;
        self.outcome.plaintext_len += match release.form {
            Form::Chunks => release.len(),
            Form::Frames => buffer.chunks_len(buffer.frames()),
        } as u64;
        release.write_to(buffer, writer)?;
        if release.len() > 0 {
            return Err(Error::write(io::ErrorKind::WriteZero));
        }
        damage.into_iter().try_for_each(|damage| self.note(damage.into()))
    }

    fn note(&mut self, new: Error) -> Result<()> {
        if let OnDamage::Stop = self.on_damage {
            return Err(new);
        }
        self.outcome.damaged = true;
        if let Some(Error::Damaged(Damage::Frames { frames, bytes })) = &mut self.unreported
            && let Error::Damaged(Damage::Frames { frames: next, bytes: next_bytes }) = &new
            && frames.end() + 1 == *next.start()
        {
            *frames = *frames.start()..=*next.end();
            *bytes = *bytes.start()..=*next_bytes.end();
        } else {
            self.report();
            self.unreported = Some(new);
        }
        Ok(())
    }

    fn report(&mut self) {
        if let (Some(damage), OnDamage::Report(report)) = (self.unreported.take(), self.on_damage) {
            report(damage);
        }
    }

    pub(super) fn finish(mut self) -> Outcome {
        self.report();
        self.outcome
    }
}
