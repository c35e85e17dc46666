//! The one place where bytes leave the engine. It takes batches in order.

use std::io::{self, IoSlice, Write};

use super::batch::Batch;
use super::plan::{OnDamage, Release, Verdict};
use crate::fault::{Damage, Fault};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Outcome {
    /// Plaintext bytes that were sealed or released.
    pub plaintext_len: u64,
    /// Whether damage was reported and passed over.
    pub damaged: bool,
}

pub(super) struct Outlet<'a> {
    on_damage: OnDamage<'a>,
    /// Held back, because the next frame may extend it.
    unreported: Option<Damage>,
    outcome: Outcome,
}

impl<'a> Outlet<'a> {
    pub(super) fn new(on_damage: OnDamage<'a>) -> Self {
        Self { on_damage, unreported: None, outcome: Outcome::default() }
    }

    pub(super) fn deliver(
        &mut self,
        batch: &Batch,
        verdict: Result<Verdict, Fault>,
        writer: &mut dyn Write,
    ) -> Result<(), Fault> {
        let Verdict { release, damage } = match verdict {
            // Broken armor ends the input, and is damage like any other.
            Err(Fault::Damaged(damage)) => Verdict { damage: vec![damage], ..Verdict::default() },
            verdict => verdict?,
        };
        let (len, mut parts) = match release {
            Release::Nothing => (0, Vec::new()),
            Release::Plaintext(bytes) => (bytes.len(), vec![IoSlice::new(&batch.chunks()[bytes])]),
            Release::Frames => (batch.chunks_len(batch.frames()), batch.sealed()),
        };
        write_all(writer, &mut parts).map_err(Fault::Write)?;
        self.outcome.plaintext_len += len as u64;
        damage.into_iter().try_for_each(|damage| self.note(damage))
    }

    fn note(&mut self, new: Damage) -> Result<(), Fault> {
        if let OnDamage::Stop = self.on_damage {
            return Err(new.into());
        }
        self.outcome.damaged = true;
        match (&mut self.unreported, new) {
            (
                Some(Damage::Frames { frames, bytes }),
                Damage::Frames { frames: next, bytes: next_bytes },
            ) if frames.end() + 1 == *next.start() => {
                *frames = *frames.start()..=*next.end();
                *bytes = *bytes.start()..=*next_bytes.end();
            }
            (_, new) => {
                self.report();
                self.unreported = Some(new);
            }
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

fn write_all(writer: &mut dyn Write, mut parts: &mut [IoSlice<'_>]) -> io::Result<()> {
    IoSlice::advance_slices(&mut parts, 0);
    while !parts.is_empty() {
        match writer.write_vectored(parts) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(len) => IoSlice::advance_slices(&mut parts, len),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
