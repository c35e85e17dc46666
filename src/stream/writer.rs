//! The engine, for a caller that pushes plaintext.

use std::io::{self, Read, Write};

use super::buffer::{Form, FrameBuffer, frames_in_buffer};
use super::output::{FrameOutput, OnDamage};
use super::transform::Transform;
use crate::error::{Error, Result};
use crate::format::Payload;

pub(crate) struct FrameWriter<W> {
    writer: W,
    payload: Payload,
    buffer: FrameBuffer,
    /// Plaintext bytes in the buffer. `None` once a write has failed or panicked: the buffer is
    /// sealed by then, and must be neither sealed again nor left out.
    filled: Option<usize>,
}

impl<W: Write> FrameWriter<W> {
    pub(crate) fn new(writer: W, payload: Payload) -> Result<Self> {
        let layout = payload.layout;
        let buffer = FrameBuffer::new(layout, layout, frames_in_buffer(layout.chunk_len()))?;
        Ok(Self { writer, payload, buffer, filled: Some(0) })
    }

    pub(crate) fn write(&mut self, mut plaintext: &[u8]) -> Result<usize> {
        let room = self.buffer.capacity() * self.payload.layout.chunk_len();
        if self.filled()? == room {
            self.write_full_frames()?;
        }
        let filled = self.filled()?;
        let len = plaintext.read_vectored(&mut self.buffer.inputs(Form::Chunks, filled..room));
        let len = len.map_err(Error::read)?;
        self.filled = Some(filled + len);
        Ok(len)
    }

    /// A short frame would end the file, so a partial chunk stays in the buffer.
    pub(crate) fn flush(&mut self) -> Result<()> {
        self.write_full_frames()?;
        self.writer.flush().map_err(Error::write)
    }

    pub(crate) fn finish(mut self) -> Result<W> {
        self.write_full_frames()?;
        self.buffer.full_frames = 0;
        self.buffer.end(Form::Chunks, self.filled()?);
        self.write_buffer()?;
        Ok(self.writer)
    }

    fn filled(&self) -> Result<usize> {
        self.filled.ok_or_else(|| Error::write(io::Error::other("an earlier write failed")))
    }

    fn write_full_frames(&mut self) -> Result<()> {
        let filled = self.filled()?;
        let chunk_len = self.payload.layout.chunk_len();
        self.buffer.full_frames = filled / chunk_len;
        self.write_buffer()?;
        self.buffer.first = self.buffer.full_end();
        self.buffer.keep_partial_chunk(filled % chunk_len);
        self.filled = Some(filled % chunk_len);
        Ok(())
    }

    fn write_buffer(&mut self) -> Result<()> {
        self.filled = None;
        let transformed = Transform::Encrypt(&self.payload).apply(&mut self.buffer);
        FrameOutput::new(OnDamage::Stop).deliver(&self.buffer, transformed, &mut self.writer)
    }
}
