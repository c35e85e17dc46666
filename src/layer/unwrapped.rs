//! Telling which layer a file is in, and taking it off.

use std::io::{self, IoSliceMut, Seek, SeekFrom};
use std::ops::Range;

use super::armor::ArmorDecoder;
use super::binary::BinaryDecoder;
use super::parity::{self, Health, ParityDecoder};
use super::rewindable::Rewindable;
use super::{Layer, Surroundings, lookalike};
use crate::error::{Error, ErrorKind, Newer, ParityError, Result};
use crate::format::{Header, MAGIC, Strictness};
use crate::source::{self, Seeking, Source, Span, View};

/// A file's header and frames, whatever layer they are stored in.
pub(crate) struct Unwrapped<S> {
    pub stored: S,
    decoder: Decoder,
    /// How many bytes have been read in order.
    pub read_len: u64,
}

enum Decoder {
    Binary(BinaryDecoder),
    Armor(Box<ArmorDecoder>),
    Parity(Box<ParityDecoder>),
}

/// How a file starts, if it has no parity.
enum Start {
    Armor(Box<ArmorDecoder>),
    /// A sound header, and the decoder of what follows it.
    Binary(Header, Decoder),
}

impl Start {
    fn read(stored: &mut Rewindable<'_>, strictness: Strictness) -> Result<Self> {
        let (mut held, mut lookalike) = (Vec::new(), None);
        source::append(stored, &mut held, MAGIC.len())?;
        if held != MAGIC {
            stored.set_searching(true);
            match ArmorDecoder::find(stored, &mut held, strictness) {
                Ok(decoder) => return Ok(Self::Armor(decoder.into())),
                Err(Error::Foreign(otherwise)) => {
                    // The search for armor may have given up before it saw enough to go by.
                    source::append(stored, &mut held, 64)?;
                    lookalike = Some(lookalike::identify(&held, otherwise));
                }
                Err(error) => return Err(error),
            }
        }
        // Salvage may find a header even in what looks like another kind of file.
        let mut binary = Unwrapped::new(stored, Decoder::Binary(BinaryDecoder { held }));
        match Header::read(&mut binary, strictness) {
            Ok(header) => Ok(Self::Binary(header, binary.decoder)),
            Err(error) if error.kind() == ErrorKind::Io => Err(error),
            Err(error) => Err(lookalike.unwrap_or(error)),
        }
    }
}

/// Whether `stored` starts with a sound header, binary or armored.
pub(super) fn starts_without_parity(mut stored: impl Source) -> bool {
    match Start::read(&mut Rewindable::new(&mut stored, 0), Strictness::Strict) {
        Ok(Start::Binary(..)) => true,
        Ok(Start::Armor(decoder)) => {
            Unwrapped::open_armor(stored, decoder, Strictness::Strict).is_ok()
        }
        Err(_) => false,
    }
}

impl<S: Source> Unwrapped<S> {
    fn new(stored: S, decoder: Decoder) -> Self {
        Self { stored, decoder, read_len: 0 }
    }

    /// Takes off the outer layer, and reads the header.
    ///
    /// Parity must be found even if its first bytes are lost. So it is looked for whenever neither
    /// armor nor a sound header is found. An intact file with parity comes this way too, since its
    /// version number reads as too new.
    pub(crate) fn open(mut stored: S, strictness: Strictness) -> Result<(Self, Header)> {
        let mut rewindable = Rewindable::new(&mut stored, parity::MAX_LOST_AT_START);
        let start = Start::read(&mut rewindable, strictness);
        let tape = rewindable.into_tape();
        stored.set_searching(false);
        match (start, tape) {
            (Ok(Start::Binary(header, decoder)), _) => Ok((Self::new(stored, decoder), header)),
            (Ok(Start::Armor(decoder)), _) => Self::open_armor(stored, decoder, strictness),
            (Err(otherwise), Some(tape)) => Self::open_parity(stored, tape, otherwise, strictness),
            (Err(error), None) => Err(error),
        }
    }

    fn open_armor(
        stored: S,
        decoder: Box<ArmorDecoder>,
        strictness: Strictness,
    ) -> Result<(Self, Header)> {
        let mut file = Self::new(stored, Decoder::Armor(decoder));
        let mut error = match Header::read(&mut file, strictness) {
            Ok(header) => return Ok((file, header)),
            Err(error) if error.kind() == ErrorKind::Io => return Err(error),
            Err(error) => error,
        };
        // A lost character of armor can make any version number, and shows only at the END line.
        if error.kind() == ErrorKind::Unsupported
            && let Err(later) = file.count_rest()
        {
            error = later;
        }
        Err(file.passed_over().unwrap_or(error))
    }

    /// `tape` is what has been read already, and `otherwise` is the error if there is no parity.
    fn open_parity(
        mut stored: S,
        tape: Vec<u8>,
        otherwise: Error,
        strictness: Strictness,
    ) -> Result<(Self, Header)> {
        let claims_parity = otherwise == Error::Newer(Newer::Version(parity::VERSION));
        stored.set_searching(!claims_parity);
        let found = ParityDecoder::find(&mut stored, tape, strictness);
        stored.set_searching(false);
        let decoder = match found {
            Ok(Some(decoder)) => decoder,
            Ok(None) if claims_parity => return Err(ParityError::Lost.into()),
            Err(error) if claims_parity || error.kind() == ErrorKind::Io => return Err(error),
            Ok(None) | Err(_) => return Err(otherwise),
        };
        let mut file = Self::new(stored, Decoder::Parity(decoder.into()));
        let header = Header::read(&mut file, strictness);
        let health = file.health().unwrap_or_default();
        if let Some(len) = health.overwritten
            && strictness != Strictness::Salvage
        {
            return Err(ParityError::Overwritten(len).into());
        }
        match header {
            Err(error) if health.is_over_limit() && error.kind() != ErrorKind::Io => {
                Err(ParityError::HeaderLost.into())
            }
            header => Ok((file, header?)),
        }
    }

    pub(crate) fn layer(&self) -> Layer {
        match &self.decoder {
            Decoder::Binary(_) => Layer::Binary,
            Decoder::Armor(_) => Layer::Armor,
            Decoder::Parity(parity) => Layer::Parity(parity.percent),
        }
    }

    /// The first damage to the layer itself that reading has gone past.
    pub(crate) fn passed_over(&self) -> Option<Error> {
        match &self.decoder {
            Decoder::Binary(_) => None,
            Decoder::Armor(armor) => armor.passed_over(),
            Decoder::Parity(parity) => parity.passed_over(),
        }
    }

    /// The damage that parity has found so far, if the file has parity.
    pub(crate) fn health(&self) -> Option<Health> {
        if let Decoder::Parity(parity) = &self.decoder { Some(parity.health()) } else { None }
    }

    /// Makes [`Self::health`] complete, once all the frames have been read.
    pub(crate) fn check_unread(&mut self) -> Result<()> {
        if let Decoder::Parity(parity) = &mut self.decoder {
            parity.check_unread(&mut self.stored)?;
        }
        Ok(())
    }

    /// How many bytes follow the end of the parity, if the file has parity and any do.
    pub(crate) fn count_after_parity(&mut self) -> Result<Option<u64>> {
        match &mut self.decoder {
            Decoder::Parity(parity) if parity.health().has_appendage => {
                parity.count_appended(&mut self.stored).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// The text around armor, as far as it has been read, unless it is all white space.
    pub(crate) fn surroundings(&self) -> Option<&Surroundings> {
        let Decoder::Armor(armor) = &self.decoder else { return None };
        let text = armor.surroundings();
        let is_blank = text.before.trim().is_empty() && text.after.trim().is_empty();
        (!is_blank).then_some(text)
    }

    /// Counts the bytes that are left, by reading them all if there is no other way.
    pub(crate) fn count_rest(&mut self) -> Result<u64> {
        if self.is_transparent()
            && let Some(len) = self.stored.likely_len()
        {
            return Ok(len);
        } else if let Some((_, rest)) = self.view() {
            return self.passed_over().map_or(Ok(rest.end - rest.start), Err);
        }
        source::count_to_end(self)
    }

    /// Whether the next bytes are stored just as they are, so that they can be read at any offset.
    fn is_transparent(&self) -> bool {
        matches!(&self.decoder, Decoder::Binary(binary) if binary.held.is_empty())
    }

    /// A view that reads through parity at any offset, and the range in it that is still unread.
    fn view(&self) -> Option<(&dyn View, Range<u64>)> {
        if let Decoder::Parity(parity) = &self.decoder { parity.view() } else { None }
    }
}

impl<S: Source> Source for Unwrapped<S> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize> {
        let len = match &mut self.decoder {
            Decoder::Binary(binary) => binary.read(&mut self.stored, buffers)?,
            Decoder::Armor(armor) => armor.read(&mut self.stored, buffers)?,
            Decoder::Parity(parity) => parity.read(&mut self.stored, buffers)?,
        };
        self.read_len += len as u64;
        Ok(len)
    }

    fn is_ready(&self) -> bool {
        // Any other layer may need several reads to make one byte.
        self.is_transparent() && self.stored.is_ready()
    }

    fn is_for_one_thread(&self) -> bool {
        !self.is_transparent() && self.span().is_none()
    }

    fn likely_len(&self) -> Option<u64> {
        match self.view() {
            Some((_, rest)) => Some(rest.end - rest.start),
            None => self.stored.likely_len(),
        }
    }

    fn span(&self) -> Option<Span<'_>> {
        let stored = self.stored.span()?;
        match self.view() {
            Some((view, bytes)) => Some(Span { view: Some(view), bytes, ..stored }),
            None => self.is_transparent().then_some(stored),
        }
    }
}

impl<S: Source + Seek> Seek for Unwrapped<S> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        if self.is_transparent() {
            return self.stored.seek(target);
        }
        let Decoder::Parity(parity) = &mut self.decoder else {
            return Err(io::Error::new(
                io::ErrorKind::Unsupported,
                "armor cannot be read out of order",
            ));
        };
        parity.seek(&mut Seeking(&mut self.stored), target).map_err(|error| match error {
            Error::Read(cause) => io::Error::new(cause.kind(), cause.to_string()),
            error => io::Error::new(io::ErrorKind::InvalidData, error),
        })
    }
}
