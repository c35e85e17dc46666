//! No layer at all: the header and frames are stored as they are.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};

use super::{Decoder, Encoder};
use crate::error::{Error, Result};
use crate::source::Source;

/// It holds the bytes that were read to recognise the file, until they are handed on.
pub(super) struct Binary(pub Vec<u8>);

impl Decoder for Binary {
    fn read(&mut self, stored: &mut dyn Source, buffers: &mut [IoSliceMut<'_>]) -> Result<usize> {
        if self.0.is_empty() {
            return stored.read(buffers);
        }
        let len = self.0.as_slice().read_vectored(buffers).map_err(Error::read)?;
        Ok(self.0.drain(..len).len())
    }

    fn is_transparent(&self) -> bool {
        self.0.is_empty()
    }
}

impl Encoder for Binary {
    fn write(&mut self, parts: &[IoSlice<'_>], stored: &mut dyn Write) -> io::Result<usize> {
        stored.write_vectored(parts)
    }
}
