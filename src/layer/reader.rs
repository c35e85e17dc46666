//! Detecting a file's outer layer, and decoding it.

use std::io::{self, IoSliceMut, Seek, SeekFrom};
use std::ops::Range;

use super::armor::ArmorDecoder;
use super::binary::BinaryDecoder;
use super::parity::{self, ParityDecoder, ParityHealth};
use super::rewindable::Rewindable;
use super::{Layer, SurroundingText, lookalike};
use crate::error::{Error, ErrorKind, ParityError, Result, Unsupported};
use crate::format::{Header, MAGIC, Strictness};
use crate::source::{self, DecodedView, SeekableSource, Source, Span};

/// A file's header and frames, whatever layer they are stored in.
pub(crate) struct LayerReader<S> {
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
    /// A valid header, and the decoder of what follows it.
    Binary(Header, Decoder),
}

impl Start {
    fn read(stored: &mut Rewindable<'_>, strictness: Strictness) -> Result<Self> {
        let mut held = Vec::new();
        let mut lookalike = None;
        source::append(stored, &mut held, MAGIC.len())?;
        if held != MAGIC {
            stored.set_searching(true);
            match ArmorDecoder::find(stored, &mut held, strictness) {
                Ok(decoder) => return Ok(Self::Armor(decoder.into())),
                Err(Error::Foreign(otherwise)) => {
                    // The search for armor may have given up before it read enough to identify the
                    // file.
                    source::append(stored, &mut held, 64)?;
                    lookalike = Some(lookalike::identify(&held, otherwise));
                }
                Err(error) => return Err(error),
            }
        }
        // Salvage may find a header even in what looks like another kind of file.
        let mut binary = LayerReader::new(stored, Decoder::Binary(BinaryDecoder { held }));
        match Header::read(&mut binary, strictness) {
            Ok(header) => Ok(Self::Binary(header, binary.decoder)),
            Err(error) if error.kind() == ErrorKind::Io => Err(error),
            Err(error) => Err(lookalike.unwrap_or(error)),
        }
    }
}

/// Whether `stored` starts with a valid header, binary or armored.
pub(super) fn starts_without_parity(mut stored: impl Source) -> bool {
    match Start::read(&mut Rewindable::new(&mut stored, 0), Strictness::Strict) {
        Ok(Start::Binary(..)) => true,
        Ok(Start::Armor(decoder)) => {
            LayerReader::open_armor(stored, decoder, Strictness::Strict).is_ok()
        }
        Err(_) => false,
    }
}

impl<S: Source> LayerReader<S> {
    fn new(stored: S, decoder: Decoder) -> Self {
        Self { stored, decoder, read_len: 0 }
    }

    /// Takes off the outer layer, and reads the header.
    ///
    /// Parity must be found even if the file's first bytes are lost. So this function searches for
    /// parity whenever it finds neither armor nor a valid header. An intact file with parity takes
    /// the same path, since its version number reads as too new.
    pub(crate) fn open(mut stored: S, strictness: Strictness) -> Result<(Self, Header)> {
        let mut rewindable = Rewindable::new(&mut stored, parity::MAX_LOST_AT_START);
        let start = Start::read(&mut rewindable, strictness);
        let recorded = rewindable.into_recorded();
        stored.set_searching(false);
        match (start, recorded) {
            (Ok(Start::Binary(header, decoder)), _) => Ok((Self::new(stored, decoder), header)),
            (Ok(Start::Armor(decoder)), _) => Self::open_armor(stored, decoder, strictness),
            (Err(otherwise), Some(recorded)) => {
                Self::open_parity(stored, recorded, otherwise, strictness)
            }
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
        // A missing character in armor can produce any version number, and the loss is detected
        // only at the END line. So the rest is read before the file is called too new.
        if error.kind() == ErrorKind::Unsupported
            && let Err(later) = file.count_remaining()
        {
            error = later;
        }
        Err(file.tolerated_damage().unwrap_or(error))
    }

    /// `recorded` holds the bytes that were already read, and `otherwise` is the error to return if
    /// there is no parity.
    fn open_parity(
        mut stored: S,
        recorded: Vec<u8>,
        otherwise: Error,
        strictness: Strictness,
    ) -> Result<(Self, Header)> {
        let claims_parity = otherwise == Error::Unsupported(Unsupported::Version(parity::VERSION));
        stored.set_searching(!claims_parity);
        let found = ParityDecoder::find(&mut stored, recorded, strictness);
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

    /// The first damage to the layer itself that reading has tolerated.
    pub(crate) fn tolerated_damage(&self) -> Option<Error> {
        match &self.decoder {
            Decoder::Binary(_) => None,
            Decoder::Armor(armor) => armor.tolerated_damage(),
            Decoder::Parity(parity) => parity.tolerated_damage(),
        }
    }

    /// The damage that parity has found so far, if the file has parity.
    pub(crate) fn health(&self) -> Option<ParityHealth> {
        if let Decoder::Parity(parity) = &self.decoder { Some(parity.health()) } else { None }
    }

    /// Makes [`Self::health`] complete, once all the frames have been read.
    pub(crate) fn check_unread_parity(&mut self) -> Result<()> {
        if let Decoder::Parity(parity) = &mut self.decoder {
            parity.check_unread_parity(&mut self.stored)?;
        }
        Ok(())
    }

    /// How many bytes follow the end of the parity, if the file has parity and any do.
    pub(crate) fn count_bytes_after_parity(&mut self) -> Result<Option<u64>> {
        match &mut self.decoder {
            Decoder::Parity(parity) if parity.health().has_appended_bytes => {
                parity.count_appended(&mut self.stored).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// The text around armor, as far as it has been read, unless it is all white space.
    pub(crate) fn surroundings(&self) -> Option<&SurroundingText> {
        let Decoder::Armor(armor) = &self.decoder else { return None };
        let text = armor.surroundings();
        let is_blank = text.before.trim().is_empty() && text.after.trim().is_empty();
        (!is_blank).then_some(text)
    }

    /// Counts the bytes that are left, by reading them all if there is no other way.
    pub(crate) fn count_remaining(&mut self) -> Result<u64> {
        if self.is_pass_through()
            && let Some(len) = self.stored.likely_len()
        {
            return Ok(len);
        } else if let Some((_, rest)) = self.view() {
            return self.tolerated_damage().map_or(Ok(rest.end - rest.start), Err);
        }
        source::count_to_end(self)
    }

    /// Whether the next bytes are stored just as they are, so that they can be read at any offset.
    fn is_pass_through(&self) -> bool {
        matches!(&self.decoder, Decoder::Binary(binary) if binary.held.is_empty())
    }

    /// A view that reads through parity at any offset, and the range in it that is still unread.
    fn view(&self) -> Option<(&dyn DecodedView, Range<u64>)> {
        if let Decoder::Parity(parity) = &self.decoder { parity.view() } else { None }
    }
}

impl<S: Source> Source for LayerReader<S> {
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
        self.is_pass_through() && self.stored.is_ready()
    }

    fn must_decode_in_order(&self) -> bool {
        !self.is_pass_through() && self.span().is_none()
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
            None => self.is_pass_through().then_some(stored),
        }
    }
}

impl<S: Source + Seek> Seek for LayerReader<S> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        if self.is_pass_through() {
            return self.stored.seek(target);
        }
        let Decoder::Parity(parity) = &mut self.decoder else {
            return Err(io::Error::new(
                io::ErrorKind::Unsupported,
                "armor cannot be read out of order",
            ));
        };
        parity.seek(&mut SeekableSource(&mut self.stored), target).map_err(|error| match error {
            Error::Read(cause) => io::Error::new(cause.kind(), cause.to_string()),
            error => io::Error::new(io::ErrorKind::InvalidData, error),
        })
    }
}
