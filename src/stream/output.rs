//! The one place where bytes leave the engine: [`PendingOutput::write_to`].

use std::io::{self, IoSlice, Write};
use std::ops::Range;

use super::buffer::{Form, FrameBuffer};
use crate::error::{Damage, Error, ErrorKind, Result};

#[derive(Clone, Copy)]
pub(crate) enum OnDamage<'a> {
    Stop,
    /// Report each damaged range, and continue with zeros in its place.
    Report(&'a (dyn Fn(Error) + Sync)),
}

/// The result of transforming one buffer.
pub(super) struct Transformed {
    pub pending: PendingOutput,
    /// The damage, in the file's order. If the transform stops at damage, all of the damage lies
    /// after the pending output.
    pub damage: Vec<Damage>,
    /// How many of the released bytes are zeros that stand for damage.
    pub zeroed_len: usize,
    /// The offset from frame 0 at which appended bytes start.
    pub appended_at: Option<u64>,
}

/// The bytes of a buffer that may be output, and have not been written yet.
pub(super) struct PendingOutput {
    form: Form,
    bytes: Range<usize>,
}

impl PendingOutput {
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
    /// How many of the plaintext bytes are zeros that stand for damage.
    pub zeroed_len: u64,
    /// Whether damage was reported and skipped.
    pub damaged: bool,
    /// The offset from frame 0 at which appended bytes start, if salvage has found any.
    pub appended_at: Option<u64>,
}

/// Takes a file's buffers in order, writes the output of each, and then handles the buffer's
/// damage.
pub(super) struct FrameOutput<'a> {
    on_damage: OnDamage<'a>,
    /// The latest damage is held back, because the next frame may extend it.
    unreported: Option<Error>,
    outcome: Outcome,
}

impl<'a> FrameOutput<'a> {
    pub(super) fn new(on_damage: OnDamage<'a>) -> Self {
        Self { on_damage, unreported: None, outcome: Outcome::default() }
    }

    pub(super) fn deliver(
        &mut self,
        buffer: &FrameBuffer,
        transformed: Result<Transformed>,
        writer: &mut (impl Write + ?Sized),
    ) -> Result<()> {
        let Transformed { mut pending, damage, zeroed_len, appended_at } = match transformed {
            // A broken outer layer ends the input, and is damage like any other.
            Err(error) if error.kind() == ErrorKind::Damaged => return self.record_damage(error),
            transformed => transformed?,
        };
        self.outcome.appended_at = appended_at;
        self.outcome.zeroed_len += zeroed_len as u64;
        self.outcome.plaintext_len += match pending.form {
            Form::Chunks => pending.len(),
            Form::Frames => buffer.chunks_len(buffer.frames()),
        } as u64;
        pending.write_to(buffer, writer)?;
        if pending.len() > 0 {
            return Err(Error::write(io::ErrorKind::WriteZero));
        }
        damage.into_iter().try_for_each(|damage| self.record_damage(damage.into()))
    }

    fn record_damage(&mut self, new: Error) -> Result<()> {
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
        if let Some(damage) = self.unreported.take()
            && let OnDamage::Report(report) = self.on_damage
        {
            report(damage);
        }
    }

    pub(super) fn finish(mut self) -> Outcome {
        self.report();
        self.outcome
    }
}
