//! The engine, driven by a caller that pushes plaintext.

use std::io::{self, Write};

use super::batch::{Batch, Side, frames_in_batch};
use super::envelope::Outgoing;
use super::outlet::Outlet;
use super::plan::{OnDamage, Plan};
use crate::fault::Fault;
use crate::format::Payload;

pub(crate) struct FrameWriter<W> {
    outgoing: Outgoing<W>,
    payload: Payload,
    batch: Batch,
    /// Plaintext bytes in the batch. `None` once a write has failed or panicked: the batch is
    /// sealed by then, and must be neither sealed again nor left out.
    filled: Option<usize>,
}

impl<W: Write> FrameWriter<W> {
    pub(crate) fn new(outgoing: Outgoing<W>, payload: Payload) -> Result<Self, Fault> {
        let batch = Batch::new(payload.layout, frames_in_batch(payload.layout.chunk_len()))?;
        Ok(Self { outgoing, payload, batch, filled: Some(0) })
    }

    pub(crate) fn write(&mut self, plaintext: &[u8]) -> Result<usize, Fault> {
        if self.filled()? == self.batch.chunks().len() {
            self.write_full_frames()?;
        }
        let filled = self.filled()?;
        let len = plaintext.len().min(self.batch.chunks().len() - filled);
        self.batch.chunks_mut()[filled..][..len].copy_from_slice(&plaintext[..len]);
        self.filled = Some(filled + len);
        Ok(len)
    }

    /// A partial chunk stays, because a short frame would end the file.
    pub(crate) fn flush(&mut self) -> Result<(), Fault> {
        self.write_full_frames()?;
        self.outgoing.flush().map_err(Fault::Write)
    }

    pub(crate) fn finish(mut self) -> Result<W, Fault> {
        self.write_full_frames()?;
        self.batch.full_frames = 0;
        self.batch.end(Side::Plain, self.filled()?);
        self.write_batch()?;
        self.outgoing.finish()
    }

    fn filled(&self) -> Result<usize, Fault> {
        self.filled.ok_or_else(|| Fault::Write(io::Error::other("an earlier write failed")))
    }

    fn write_full_frames(&mut self) -> Result<(), Fault> {
        let (filled, chunk_len) = (self.filled()?, self.payload.layout.chunk_len());
        self.batch.full_frames = filled / chunk_len;
        self.write_batch()?;
        self.batch.first += self.batch.full_frames as u64;
        self.batch.chunks_mut().copy_within(filled - filled % chunk_len..filled, 0);
        self.filled = Some(filled % chunk_len);
        Ok(())
    }

    fn write_batch(&mut self) -> Result<(), Fault> {
        self.filled = None;
        let verdict = Plan::Encrypt(&self.payload).apply(&mut self.batch);
        Outlet::new(OnDamage::Stop).deliver(&self.batch, verdict, &mut self.outgoing)
    }
}
