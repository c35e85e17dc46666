//! What to do to each batch, and which of its bytes may then leave.

use std::ops::Range;

use super::batch::{Batch, Ending, Side};
use crate::fault::{Damage, Fault};
use crate::format::{Layout, MAX_FRAMES, Payload};

#[derive(Clone, Copy)]
pub(crate) enum OnDamage<'a> {
    Stop,
    /// Tell of each damaged range, and go on with zeros in its place.
    Report(&'a (dyn Fn(Damage) + Sync)),
}

pub(crate) enum Plan<'a> {
    Encrypt(&'a Payload),
    /// `window` is the plaintext to release. It may reach past the end.
    Decrypt {
        payload: &'a Payload,
        window: Range<u64>,
        on_damage: OnDamage<'a>,
    },
    /// The two have the same layout.
    Rekey {
        old: &'a Payload,
        new: &'a Payload,
    },
}

/// What became of a batch.
#[derive(Default)]
pub(super) struct Verdict {
    pub release: Release,
    /// In order. When the plan stops at damage, all of it lies after what is released.
    pub damage: Vec<Damage>,
}

#[derive(Default)]
pub(super) enum Release {
    #[default]
    Nothing,
    /// These bytes of its chunks, each verified or zeroed.
    Plaintext(Range<usize>),
    Frames,
}

impl<'a> Plan<'a> {
    pub(crate) fn decrypt_all(payload: &'a Payload) -> Self {
        Self::Decrypt { payload, window: 0..u64::MAX, on_damage: OnDamage::Stop }
    }

    pub(crate) fn layout(&self) -> Layout {
        let (Self::Encrypt(payload)
        | Self::Decrypt { payload, .. }
        | Self::Rekey { old: payload, .. }) = self;
        payload.layout
    }

    pub(super) fn input_side(&self) -> Side {
        if let Self::Encrypt(_) = self { Side::Plain } else { Side::Sealed }
    }

    pub(super) fn on_damage(&self) -> OnDamage<'a> {
        if let Self::Decrypt { on_damage, .. } = self { *on_damage } else { OnDamage::Stop }
    }

    /// The frames that matter: at least one, so that even an empty window is checked.
    pub(super) fn frames(&self) -> Range<u64> {
        let Self::Decrypt { window, .. } = self else { return 0..u64::MAX };
        let chunk_len = self.layout().chunk_len() as u64;
        let first = window.start / chunk_len;
        first..window.end.div_ceil(chunk_len).max(first + 1)
    }

    pub(super) fn apply(&self, batch: &mut Batch) -> Result<Verdict, Fault> {
        if batch.first + batch.frames() as u64 > MAX_FRAMES {
            return Err(Fault::TooLong);
        }
        let new = match self {
            Self::Encrypt(new) => new,
            Self::Rekey { old, new } => {
                let damaged = batch.open(old, 0);
                match describe(batch, &damaged).into_iter().next() {
                    Some(damage) => return Err(damage.into()),
                    None => new,
                }
            }
            Self::Decrypt { payload, window, .. } => {
                return Ok(self.decrypt(batch, payload, window));
            }
        };
        batch.seal(new);
        Ok(Verdict { release: Release::Frames, damage: Vec::new() })
    }

    fn decrypt(&self, batch: &mut Batch, payload: &Payload, window: &Range<u64>) -> Verdict {
        // The last frame is never skipped: only it can show that the window lies past the end.
        let skipped = self.frames().start.saturating_sub(batch.first).min(batch.full_frames as u64);
        let damaged = batch.open(payload, skipped as usize);
        let first_withheld = match self.on_damage() {
            OnDamage::Stop => damaged.first(),
            OnDamage::Report(_) => damaged.last().filter(|frame| **frame == batch.full_frames),
        };
        let len = batch.chunks_len(first_withheld.copied().unwrap_or(batch.frames()));
        let start = batch.first * batch.layout.chunk_len() as u64;
        let within = |byte: u64| byte.saturating_sub(start).min(len as u64) as usize;
        let release = Release::Plaintext(within(window.start)..within(window.end));
        Verdict { release, damage: describe(batch, &damaged) }
    }
}

fn describe(batch: &Batch, damaged: &[usize]) -> Vec<Damage> {
    let chunk_len = batch.layout.chunk_len() as u64;
    let cut = (batch.ending == Ending::Cut).then_some(&batch.full_frames);
    let describe_one = |&in_batch: &usize| {
        let frame = batch.first + in_batch as u64;
        let byte = frame * chunk_len;
        if in_batch < batch.full_frames {
            Damage::Frames { frames: frame..=frame, bytes: byte..=byte + chunk_len - 1 }
        } else if cut.is_some() {
            Damage::Truncated { frame, byte }
        } else {
            Damage::LastFrame { frame, byte }
        }
    };
    damaged.iter().chain(cut).map(describe_one).collect()
}
