//! The operation on each buffer, which also decides which of the buffer's bytes may be output.

use std::ops::Range;

use super::buffer::{Ending, Form, FrameBuffer};
use super::output::{OnDamage, PendingOutput, Transformed};
use crate::error::{Damage, Result};
use crate::format::{Layout, Payload, Strictness};

/// The window that takes in all of a plaintext.
pub(crate) const WHOLE: Range<u64> = 0..u64::MAX;

pub(crate) enum Transform<'a> {
    Encrypt(&'a Payload),
    /// `window` is the plaintext to release. The window may reach past the end.
    Decrypt {
        payload: &'a Payload,
        window: Range<u64>,
        on_damage: OnDamage<'a>,
        /// Salvage also finds a last frame that has had bytes appended.
        strictness: Strictness,
    },
    /// Both payloads must have the same cipher and chunk size.
    Rekey {
        old: &'a Payload,
        new: &'a Payload,
    },
}

impl<'a> Transform<'a> {
    pub(super) fn layout(&self) -> Layout {
        let (Self::Encrypt(payload)
        | Self::Decrypt { payload, .. }
        | Self::Rekey { old: payload, .. }) = self;
        payload.layout
    }

    pub(super) fn new_buffer(&self, frames: usize) -> Result<FrameBuffer> {
        let output_layout =
            if let Self::Rekey { new, .. } = self { new.layout } else { self.layout() };
        FrameBuffer::new(self.layout(), output_layout, frames)
    }

    pub(super) fn input_form(&self) -> Form {
        if let Self::Encrypt(_) = self { Form::Chunks } else { Form::Frames }
    }

    pub(super) fn on_damage(&self) -> OnDamage<'a> {
        if let Self::Decrypt { on_damage, .. } = self { *on_damage } else { OnDamage::Stop }
    }

    /// The frames that must be read. There is at least one, so that even an empty window is
    /// checked.
    pub(super) fn frames(&self) -> Range<u64> {
        let Self::Decrypt { window, .. } = self else { return 0..u64::MAX };
        let chunk_len = self.layout().chunk_len() as u64;
        let first = window.start / chunk_len;
        first..window.end.div_ceil(chunk_len).max(first + 1)
    }

    pub(super) fn apply(&self, buffer: &mut FrameBuffer) -> Result<Transformed> {
        let new = match self {
            Self::Encrypt(new) => new,
            Self::Rekey { old, new } => {
                let damaged = buffer.open(old, 0)?;
                if let Some(damage) = describe_damage(buffer, &damaged).into_iter().next() {
                    return Err(damage.into());
                }
                new
            }
            Self::Decrypt { payload, window, .. } => return self.decrypt(buffer, payload, window),
        };
        buffer.seal(new)?;
        let pending = PendingOutput::frames(buffer);
        Ok(Transformed { pending, damage: Vec::new(), zeroed_len: 0, appended_at: None })
    }

    fn decrypt(
        &self,
        buffer: &mut FrameBuffer,
        payload: &Payload,
        window: &Range<u64>,
    ) -> Result<Transformed> {
        // Frames before the window are skipped, but never the file's last. Only the last frame can
        // prove that the window lies past the end.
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
        let chunk_len = buffer.layout.chunk_len() as u64;
        let start = buffer.first * chunk_len;
        let len = buffer.chunks_len(frames);
        let within = |byte: u64| byte.saturating_sub(start).min(len as u64) as usize;
        let released = |bytes: Range<u64>| {
            within(bytes.start.max(window.start))..within(bytes.end.min(window.end))
        };
        let mut zeroed_len = 0;
        for frame in &damaged {
            zeroed_len += released(frame * chunk_len..(frame + 1) * chunk_len).len();
        }
        Ok(Transformed {
            pending: PendingOutput::plaintext(released(WHOLE)),
            damage: describe_damage(buffer, &damaged),
            zeroed_len,
            appended_at,
        })
    }
}

fn describe_damage(buffer: &FrameBuffer, damaged: &[u64]) -> Vec<Damage> {
    let chunk_len = buffer.layout.chunk_len() as u64;
    let missing = (buffer.ending == Ending::Truncated).then_some(buffer.full_end());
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
