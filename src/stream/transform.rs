//! What to do to each buffer, and which of its bytes may then leave.

use std::ops::Range;

use super::buffer::{Ending, Form, FrameBuffer};
use super::outlet::Release;
use crate::error::{Damage, Error, Result};
use crate::format::{Layout, Payload, Strictness};

/// The window that takes in all of a plaintext.
pub(crate) const WHOLE: Range<u64> = 0..u64::MAX;

#[derive(Clone, Copy)]
pub(crate) enum OnDamage<'a> {
    Stop,
    /// Tell of each damaged range, and go on with zeros in its place.
    Report(&'a (dyn Fn(Error) + Sync)),
}

pub(crate) enum Transform<'a> {
    Encrypt(&'a Payload),
    /// `window` is the plaintext to release. It may reach past the end.
    Decrypt {
        payload: &'a Payload,
        window: Range<u64>,
        on_damage: OnDamage<'a>,
        /// Salvage also finds a last frame that has had bytes appended.
        strictness: Strictness,
    },
    /// The two have the same cipher and chunk size.
    Rekey {
        old: &'a Payload,
        new: &'a Payload,
    },
}

/// What became of a buffer.
pub(super) struct Verdict {
    pub release: Release,
    /// In the file's order. If the transform stops at damage, all of it lies after the release.
    pub damage: Vec<Damage>,
    /// How many of the released bytes are zeros that stand for damage.
    pub zeroed_len: usize,
    /// The offset from frame 0 at which appended bytes start.
    pub appended_at: Option<u64>,
}

impl<'a> Transform<'a> {
    pub(super) fn layout(&self) -> Layout {
        let (Self::Encrypt(payload)
        | Self::Decrypt { payload, .. }
        | Self::Rekey { old: payload, .. }) = self;
        payload.layout
    }

    pub(super) fn new_buffer(&self, frames: usize) -> Result<FrameBuffer> {
        let sealed_as = if let Self::Rekey { new, .. } = self { new.layout } else { self.layout() };
        FrameBuffer::new(self.layout(), sealed_as, frames)
    }

    pub(super) fn input_form(&self) -> Form {
        if let Self::Encrypt(_) = self { Form::Chunks } else { Form::Frames }
    }

    pub(super) fn on_damage(&self) -> OnDamage<'a> {
        if let Self::Decrypt { on_damage, .. } = self { *on_damage } else { OnDamage::Stop }
    }

    /// The frames that matter. There is at least one, so that even an empty window is checked.
    pub(super) fn frames(&self) -> Range<u64> {
        let Self::Decrypt { window, .. } = self else { return 0..u64::MAX };
        let chunk_len = self.layout().chunk_len() as u64;
        let first = window.start / chunk_len;
        first..window.end.div_ceil(chunk_len).max(first + 1)
    }

    pub(super) fn apply(&self, buffer: &mut FrameBuffer) -> Result<Verdict> {
        let new = match self {
            Self::Encrypt(new) => new,
            Self::Rekey { old, new } => {
                let damaged = buffer.open(old, 0)?;
                describe(buffer, &damaged).into_iter().next().map_or(Ok(new), Err)?
            }
            Self::Decrypt { payload, window, .. } => return self.decrypt(buffer, payload, window),
        };
        buffer.seal(new)?;
        let release = Release::frames(buffer);
        Ok(Verdict { release, damage: Vec::new(), zeroed_len: 0, appended_at: None })
    }

    fn decrypt(
        &self,
        buffer: &mut FrameBuffer,
        payload: &Payload,
        window: &Range<u64>,
    ) -> Result<Verdict> {
        // Frames before the window are skipped, but never the file's last. Only that one can show
        // that the window lies past the end.
        let skipped =
            self.frames().start.saturating_sub(buffer.first).min(buffer.full_frames as u64);
        let (damaged, appended_at) = match self {
            Self::Decrypt { strictness: Strictness::Salvage, .. } => {
                buffer.open_and_find_end(payload, skipped as usize)?
            }
            _ => (buffer.open(payload, skipped as usize)?, None),
        };
        // Salvage releases a damaged full frame as zeros. A damaged last frame has no known length.
        let first_withheld = match self.on_damage() {
            OnDamage::Stop => damaged.first(),
            OnDamage::Report(_) => damaged.last().filter(|frame| **frame == buffer.full_end()),
        };
        let frames =
            first_withheld.map_or(buffer.frames(), |frame| (frame - buffer.first) as usize);
        let (start, len) =
            (buffer.first * buffer.layout.chunk_len() as u64, buffer.chunks_len(frames));
        let within = |byte: u64| byte.saturating_sub(start).min(len as u64) as usize;
        let released = |bytes: Range<u64>| {
            within(bytes.start.max(window.start))..within(bytes.end.min(window.end))
        };
        let chunk_len = buffer.layout.chunk_len() as u64;
        let zeroed_len = damaged
            .iter()
            .map(|frame| released(frame * chunk_len..(frame + 1) * chunk_len).len())
            .sum();
        Ok(Verdict {
            release: Release::plaintext(released(WHOLE)),
            damage: describe(buffer, &damaged),
            zeroed_len,
            appended_at,
        })
    }
}

fn describe(buffer: &FrameBuffer, damaged: &[u64]) -> Vec<Damage> {
    let chunk_len = buffer.layout.chunk_len() as u64;
    let missing = (buffer.ending == Ending::Cut).then_some(buffer.full_end());
    let describe_one = |frame: u64| {
        let byte = frame * chunk_len;
        if frame < buffer.full_end() {
            Damage::Frames { frames: frame..=frame, bytes: byte..=byte + chunk_len - 1 }
        } else if missing.is_some() {
            Damage::Truncated { frame, byte }
        } else {
            Damage::LastFrame { frame, byte }
        }
    };
    damaged.iter().copied().chain(missing).map(describe_one).collect()
}
