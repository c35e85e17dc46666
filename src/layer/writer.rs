//! Writing a file in an outer layer.

use std::io::{self, IoSlice, Write};

use super::armor::ArmorEncoder;
use super::binary::BinaryEncoder;
use super::parity::ParityEncoder;
use super::{Encoder, Layer};
use crate::error::{Error, Result};

/// A writer of a file's header and frames, which stores them in a layer.
pub(crate) struct LayerWriter<W> {
    stored: W,
    encoder: Box<dyn Encoder>,
}

impl<W: Write> LayerWriter<W> {
    pub(crate) fn new(stored: W, layer: Layer, threads: usize) -> Result<Self> {
        let encoder: Box<dyn Encoder> = match layer {
            Layer::Binary => Box::new(BinaryEncoder),
            Layer::Armor => Box::<ArmorEncoder>::default(),
            Layer::Parity(percent) => Box::new(ParityEncoder::new(percent, threads)?),
        };
        Ok(Self { stored, encoder })
    }

    pub(crate) fn finish(mut self) -> Result<W> {
        self.encoder.finish(&mut self.stored).map_err(Error::write)?;
        self.stored.flush().map_err(Error::write)?;
        Ok(self.stored)
    }
}

impl<W: Write> Write for LayerWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        self.encoder.write(parts, &mut self.stored)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stored.flush()
    }
}
