//! No layer at all: the header and frames are stored as they are.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};

use super::Encoder;
use crate::error::{Error, Result};
use crate::source::Source;

pub(super) struct BinaryDecoder {
    /// The bytes that were read to recognise the file, until they are handed on.
    pub held: Vec<u8>,
}

impl BinaryDecoder {
    pub(super) fn read(
        &mut self,
        stored: &mut dyn Source,
        buffers: &mut [IoSliceMut<'_>],
    ) -> Result<usize> {
        if self.held.is_empty() {
            return stored.read(buffers);
        }
        let len = self.held.as_slice().read_vectored(buffers).map_err(Error::read)?;
        self.held.drain(..len);
        Ok(len)
    }
}

pub(super) struct BinaryEncoder;

impl Encoder for BinaryEncoder {
    fn write(&mut self, parts: &[IoSlice<'_>], stored: &mut dyn Write) -> io::Result<usize> {
        stored.write_vectored(parts)
    }
}
