//! Cutting a stream into batches, in order.

use std::io::{self, Read};
use std::ops::Range;

use zeroize::Zeroizing;

use super::batch::{Batch, Ending, Side};
use crate::fault::Fault;

pub(super) struct Feed {
    side: Side,
    /// The frames still wanted. The end of the input empties it for good, so that a terminal or a
    /// growing file cannot go on after a short frame.
    frames: Range<u64>,
    /// The start of the next frame, read along with the last batch.
    carry: Zeroizing<Vec<u8>>,
}

impl Feed {
    /// For a reader that stands at the first of `frames`.
    pub(super) fn new(side: Side, frames: Range<u64>) -> Self {
        Self { side, frames, carry: Zeroizing::default() }
    }

    pub(super) fn next_frame(&self) -> Option<u64> {
        self.frames.clone().next()
    }

    /// Returns as soon as there is a full frame, so that a slow pipe is not held up. Only a read
    /// of zero bytes makes a last frame. After an error there is no next frame.
    pub(super) fn fill(&mut self, batch: &mut Batch, reader: &mut dyn Read) -> Result<(), Fault> {
        let wanted = std::mem::take(&mut self.frames);
        let unit_len = self.side.unit_len(batch.layout);
        let room = (wanted.end - wanted.start).min(batch.capacity() as u64) as usize * unit_len;
        (batch.first, batch.full_frames, batch.ending) = (wanted.start, 0, Ending::More);

        let mut filled = (&self.carry[..])
            .read_vectored(&mut batch.inlets(self.side, 0..self.carry.len()))
            .map_err(Fault::Read)?;
        while filled < unit_len {
            match reader.read_vectored(&mut batch.inlets(self.side, filled..room)) {
                Ok(0) => {
                    batch.end(self.side, filled);
                    return Ok(());
                }
                Ok(len) => filled += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(Fault::from_read(error)),
            }
        }

        batch.full_frames = filled / unit_len;
        self.carry.clear();
        for part in batch.inlets(self.side, filled - filled % unit_len..filled) {
            if self.carry.capacity() == 0 && !part.is_empty() {
                // All at once, because growing would leave a copy behind.
                self.carry.reserve_exact(unit_len);
            }
            self.carry.extend_from_slice(&part);
        }
        self.frames = wanted.start + batch.full_frames as u64..wanted.end;
        Ok(())
    }
}
