//! The outer forms that a file can have. A layer sees only ciphertext.
//!
//! To add one, write its file with a [`Decoder`] and an [`Encoder`], and name it in [`Layer`].

mod armor;
mod binary;
mod lookalike;

use std::io::{self, IoSlice, IoSliceMut, Seek, SeekFrom, Write};
use std::panic::{RefUnwindSafe, UnwindSafe};

use crate::error::{Error, ErrorKind, Result};
use crate::format::{MAGIC, Strictness};
use crate::source::{self, Source, Span};

/// Other text that a file was found in, such as a mail's.
#[derive(Clone, Default)]
pub(crate) struct Surroundings {
    pub before: String,
    pub after: String,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Layer {
    #[default]
    Binary,
    Armor,
}

/// Takes a layer off. Each method is given the bytes as they are stored.
#[cfg_attr(
    not(feature = "cli"),
    allow(dead_code, reason = "the program asks more than the library")
)]
trait Decoder: Send + Sync {
    fn read(&mut self, stored: &mut dyn Source, buffers: &mut [IoSliceMut<'_>]) -> Result<usize>;

    /// Whether the next bytes are stored just as they are, so that they can be read at any offset.
    fn is_transparent(&self) -> bool {
        false
    }

    /// The first damage that salvage went past.
    fn passed_over(&self) -> Option<Error> {
        None
    }

    /// The other text that has been met so far.
    fn surroundings(&self) -> Surroundings {
        Surroundings::default()
    }
}

/// Puts a layer on. A public type holds one, and its users may rely on the marker traits.
trait Encoder: Send + Sync + UnwindSafe + RefUnwindSafe {
    fn write(&mut self, parts: &[IoSlice<'_>], stored: &mut dyn Write) -> io::Result<usize>;

    fn finish(&mut self, _stored: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
}

/// A file's header and frames, whatever layer they are stored in.
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the program shows the layer"))]
pub(crate) struct Peeled<S> {
    pub stored: S,
    pub layer: Layer,
    decoder: Box<dyn Decoder>,
    /// What the file seems to be, if no layer knew it. Salvage may yet find a header in it.
    lookalike: Option<Error>,
}

impl<S: Source> Peeled<S> {
    /// Tells the layer from the first bytes.
    pub(crate) fn new(mut stored: S, strictness: Strictness) -> Result<Self> {
        let mut start = Vec::new();
        source::append(&mut stored, &mut start, MAGIC.len())?;
        let armor = (start != MAGIC)
            .then(|| armor::ArmorDecoder::find(&mut stored, &mut start, strictness));
        let (layer, decoder, lookalike): (_, Box<dyn Decoder>, _) = match armor {
            None => (Layer::Binary, Box::new(binary::Binary(start)), None),
            Some(Ok(decoder)) => (Layer::Armor, Box::new(decoder), None),
            Some(Err(Error::Foreign(otherwise))) => {
                // The search for armor may have given up before it saw enough to go by.
                source::append(&mut stored, &mut start, 64)?;
                let lookalike = lookalike::identify(&start, otherwise);
                (Layer::Binary, Box::new(binary::Binary(start)), Some(lookalike))
            }
            Some(Err(error)) => return Err(error),
        };
        Ok(Self { stored, layer, decoder, lookalike })
    }

    /// Why no header could be read, if the layer knows better than `error`.
    pub(crate) fn explain(&mut self, error: Error) -> Error {
        // A lost character of armor can make any version number, and shows only at the END line.
        let later = (error.kind() == ErrorKind::Unsupported && self.layer == Layer::Armor)
            .then(|| self.count_rest().err());
        let better = self.lookalike.clone().or(self.decoder.passed_over()).or(later.flatten());
        better.filter(|_| error.kind() != ErrorKind::Io).unwrap_or(error)
    }
}

#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the program asks"))]
impl<S: Source> Peeled<S> {
    pub(crate) fn passed_over(&self) -> Option<Error> {
        self.decoder.passed_over()
    }

    /// `None` if there is only white space around the file, as far as it has been read.
    pub(crate) fn surroundings(&self) -> Option<Surroundings> {
        Some(self.decoder.surroundings())
            .filter(|it| !(it.before.trim().is_empty() && it.after.trim().is_empty()))
    }

    /// How many bytes are left. It reads them all if there is no other way to know.
    pub(crate) fn count_rest(&mut self) -> Result<u64> {
        if let Some(len) = self.stored.likely_len().filter(|_| self.decoder.is_transparent()) {
            return Ok(len);
        }
        let (mut scratch, mut total) = (vec![0; 64 << 10], 0);
        while let len @ 1.. = source::fill(self, &mut [IoSliceMut::new(&mut scratch)], 1)? {
            total += len as u64;
        }
        Ok(total)
    }
}

impl<S: Source> Source for Peeled<S> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize> {
        self.decoder.read(&mut self.stored, buffers)
    }

    fn is_ready(&self) -> bool {
        // Any other layer may need several reads to make one byte.
        self.decoder.is_transparent() && self.stored.is_ready()
    }

    fn likely_len(&self) -> Option<u64> {
        self.stored.likely_len()
    }

    fn span(&self) -> Option<Span<'_>> {
        self.stored.span().filter(|_| self.decoder.is_transparent())
    }
}

impl<S: Seek> Seek for Peeled<S> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        if !self.decoder.is_transparent() {
            return Err(io::Error::new(
                io::ErrorKind::Unsupported,
                "armor cannot be read out of order",
            ));
        }
        self.stored.seek(target)
    }
}

/// A writer of a file's header and frames, which stores them in a layer.
pub(crate) struct Wrapped<W> {
    stored: W,
    encoder: Box<dyn Encoder>,
}

impl<W: Write> Wrapped<W> {
    pub(crate) fn new(stored: W, layer: Layer) -> Self {
        let encoder: Box<dyn Encoder> = match layer {
            Layer::Binary => Box::new(binary::Binary(Vec::new())),
            Layer::Armor => Box::<armor::ArmorEncoder>::default(),
        };
        Self { stored, encoder }
    }

    pub(crate) fn finish(mut self) -> Result<W> {
        self.encoder
            .finish(&mut self.stored)
            .and_then(|()| self.stored.flush())
            .map_err(Error::write)?;
        Ok(self.stored)
    }
}

impl<W: Write> Write for Wrapped<W> {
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
