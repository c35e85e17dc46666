//! The outer forms that a file can have. A layer sees only ciphertext.
//!
//! To add one, write its file with a [`Decoder`] and an [`Encoder`], and name it in [`Layer`].

mod armor;
mod binary;
mod lookalike;
mod parity;
mod taped;

use std::io::{self, IoSlice, IoSliceMut, Seek, SeekFrom, Write};
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};

pub(crate) use parity::repair;
pub(crate) use parity::{Health, Percent};
use taped::Taped;

use crate::error::{Error, ErrorKind, Newer, ParityError, Result};
use crate::format::{Header, MAGIC, Strictness};
use crate::source::{self, Seeking, Source, Span, View};

/// Other text that a file was found in, such as a mail's.
#[derive(Clone, Default)]
pub(crate) struct Surroundings {
    pub before: String,
    pub after: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Layer {
    #[default]
    Binary,
    Armor,
    Parity(Percent),
}

/// Takes a layer off. Each method is given the bytes as they are stored.
trait Decoder: Send + Sync {
    fn read(&mut self, stored: &mut dyn Source, buffers: &mut [IoSliceMut<'_>]) -> Result<usize>;

    /// Whether the next bytes are stored just as they are, so that they can be read at any offset.
    fn is_transparent(&self) -> bool {
        false
    }

    /// How the next bytes, and which, can be read at any offset although they are not transparent.
    fn view(&self) -> Option<(&dyn View, Range<u64>)> {
        None
    }

    /// `stored` can jump during this call, if it ever can.
    fn seek(&mut self, _stored: &mut dyn Source, _target: SeekFrom) -> Result<u64> {
        Err(Error::read(io::Error::new(
            io::ErrorKind::Unsupported,
            "armor cannot be read out of order",
        )))
    }

    /// Once all the data has been read, checks what is stored beside it.
    fn check_unread(&mut self, _stored: &mut dyn Source) -> Result<()> {
        Ok(())
    }

    /// The damage found so far, if this layer can repair any.
    fn health(&self) -> Option<Health> {
        None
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
pub(crate) struct Peeled<S> {
    pub stored: S,
    pub layer: Layer,
    decoder: Box<dyn Decoder>,
    /// What the file seems to be, if no layer knew it. Salvage may yet find a header in it.
    lookalike: Option<Error>,
}

impl<S: Source> Peeled<S> {
    /// Takes off the outer layer, and reads the header.
    ///
    /// Parity must be found even if its first bytes are lost. So it is looked for whenever a file
    /// that is not armored starts with no sound header, as an intact one with parity does too.
    pub(crate) fn open(mut stored: S, strictness: Strictness) -> Result<(Self, Header)> {
        let (mut taped, mut is_armored) =
            (Taped::new(&mut stored, parity::MOST_LOST_AT_START), false);
        let plain = Peeled::new(&mut taped, strictness).and_then(|mut peeled| {
            is_armored = peeled.layer == Layer::Armor;
            let header =
                Header::read(&mut peeled, strictness).map_err(|error| peeled.explain(error))?;
            Ok((peeled.layer, peeled.decoder, header))
        });
        let (error, start) = match (plain, taped.into_tape()) {
            (Ok((layer, decoder, header)), _) => {
                return Ok((Self { stored, layer, decoder, lookalike: None }, header));
            }
            (Err(error), Some(start)) if !is_armored => (error, start),
            (Err(error), _) => return Err(error),
        };
        let (layer, decoder) = match (parity::find(&mut stored, start, strictness), error) {
            (Ok(Some(found)), _) => found,
            (Ok(None), Error::Newer(Newer::Version(parity::VERSION))) => {
                return Err(ParityError::Lost.into());
            }
            (Err(error), Error::Newer(Newer::Version(parity::VERSION))) | (_, error) => {
                return Err(error);
            }
        };
        let mut peeled = Self { stored, layer, decoder, lookalike: None };
        let header = Header::read(&mut peeled, strictness);
        if let Some(len) = peeled.health().and_then(|health| health.overwritten)
            && strictness != Strictness::Salvage
        {
            return Err(ParityError::Overwritten(len).into());
        }
        match header {
            Err(error)
                if peeled.health().is_some_and(|it| it.worst.0 > it.worst.1)
                    && error.kind() != ErrorKind::Io =>
            {
                Err(Error::Parity(ParityError::HeaderLost))
            }
            header => Ok((peeled, header?)),
        }
    }

    /// Tells the layer from the first bytes.
    fn new(mut stored: S, strictness: Strictness) -> Result<Self> {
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
    fn explain(&mut self, error: Error) -> Error {
        // A lost character of armor can make any version number, and shows only at the END line.
        let later = (error.kind() == ErrorKind::Unsupported && self.layer == Layer::Armor)
            .then(|| self.count_rest().err());
        let better = self.lookalike.clone().or(self.decoder.passed_over()).or(later.flatten());
        better.filter(|_| error.kind() != ErrorKind::Io).unwrap_or(error)
    }
}

impl<S: Source> Peeled<S> {
    pub(crate) fn passed_over(&self) -> Option<Error> {
        self.decoder.passed_over()
    }

    pub(crate) fn health(&self) -> Option<Health> {
        self.decoder.health()
    }

    /// Makes [`Self::health`] complete, once all the frames have been read.
    pub(crate) fn check_unread(&mut self) -> Result<()> {
        self.decoder.check_unread(&mut self.stored)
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
        } else if let Some((_, rest)) = self.decoder.view() {
            return self.passed_over().map_or(Ok(rest.end - rest.start), Err);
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

    fn is_for_one_thread(&self) -> bool {
        !self.decoder.is_transparent() && self.span().is_none()
    }

    fn likely_len(&self) -> Option<u64> {
        self.decoder
            .view()
            .map(|(_, rest)| rest.end - rest.start)
            .or_else(|| self.stored.likely_len())
    }

    fn span(&self) -> Option<Span<'_>> {
        let stored = self.stored.span()?;
        match self.decoder.view() {
            Some((view, bytes)) => Some(Span { view: Some(view), bytes, ..stored }),
            None => self.decoder.is_transparent().then_some(stored),
        }
    }
}

impl<S: Source + Seek> Seek for Peeled<S> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        if self.decoder.is_transparent() {
            return self.stored.seek(target);
        }
        self.decoder.seek(&mut Seeking(&mut self.stored), target).map_err(|error| match error {
            Error::Read(cause) => io::Error::new(cause.kind(), cause.to_string()),
            error => io::Error::new(io::ErrorKind::InvalidData, error),
        })
    }
}

/// A writer of a file's header and frames, which stores them in a layer.
pub(crate) struct Wrapped<W> {
    stored: W,
    encoder: Box<dyn Encoder>,
}

impl<W: Write> Wrapped<W> {
    pub(crate) fn new(stored: W, layer: Layer, threads: usize) -> Result<Self> {
        let encoder: Box<dyn Encoder> = match layer {
            Layer::Binary => Box::new(binary::Binary(Vec::new())),
            Layer::Armor => Box::<armor::ArmorEncoder>::default(),
            Layer::Parity(percent) => Box::new(parity::ParityEncoder::new(percent, threads)?),
        };
        Ok(Self { stored, encoder })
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
