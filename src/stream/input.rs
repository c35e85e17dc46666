//! Cutting a stream into buffers of frames, in order.

use std::io::Read;
use std::ops::Range;

use zeroize::Zeroizing;

use super::buffer::{Ending, Form, FrameBuffer};
use crate::error::{Error, Result};
use crate::source::{self, Source};

pub(super) struct FrameInput {
    form: Form,
    /// The frames still wanted. The range is emptied for good at the end of the input, so that a
    /// terminal or a growing file cannot add data after a short frame.
    frames: Range<u64>,
    /// The start of the next frame, read along with the last buffer.
    carry: Zeroizing<Vec<u8>>,
}

impl FrameInput {
    /// The source must be positioned at the first of `frames`.
    pub(super) fn new(form: Form, frames: Range<u64>) -> Self {
        Self { form, frames, carry: Zeroizing::default() }
    }

    pub(super) fn next_frame(&self) -> Option<u64> {
        self.frames.clone().next()
    }

    /// Lets reading continue after a failed read. No byte that was read before the failure has been
    /// lost.
    pub(super) fn resume_at(&mut self, frame: u64) {
        self.frames = frame..u64::MAX;
    }

    /// Returns as soon as there is a full frame, so that a slow pipe is not held up. Only a read
    /// of zero bytes makes a last frame. After an error there is no next frame.
    pub(super) fn fill(&mut self, buffer: &mut FrameBuffer, source: &mut dyn Source) -> Result<()> {
        let wanted = std::mem::take(&mut self.frames);
        let unit_len = self.form.unit_len(buffer.layout);
        let room = (wanted.end - wanted.start).min(buffer.capacity() as u64) as usize * unit_len;
        let is_first_use = buffer.is_unused();
        buffer.first = wanted.start;
        buffer.full_frames = 0;
        buffer.ending = Ending::More;

        let mut filled = (&self.carry[..])
            .read_vectored(&mut buffer.inputs(self.form, 0..self.carry.len()))
            .map_err(Error::read)?;
        while filled < unit_len {
            match source::fill(source, &mut buffer.inputs(self.form, filled..room), 1) {
                Ok(0) => {
                    buffer.end(self.form, filled);
                    if is_first_use {
                        buffer.note_short_input(filled);
                    }
                    return Ok(());
                }
                Ok(len) => filled += len,
                Err(error) => {
                    self.keep_partial_frame(buffer, 0..filled);
                    return Err(error);
                }
            }
        }

        buffer.full_frames = filled / unit_len;
        self.keep_partial_frame(buffer, filled - filled % unit_len..filled);
        self.frames = buffer.full_end()..wanted.end;
        Ok(())
    }

    fn keep_partial_frame(&mut self, buffer: &mut FrameBuffer, bytes: Range<usize>) {
        self.carry.clear();
        if self.carry.capacity() == 0 && !bytes.is_empty() {
            // The buffer is allocated at its full size, because growing it would leave a copy
            // behind.
            self.carry.reserve_exact(self.form.unit_len(buffer.layout));
        }
        for part in buffer.inputs(self.form, bytes) {
            self.carry.extend_from_slice(&part);
        }
    }
}
