//! A file's two outer forms, binary and armored, behind one reader and one writer.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};

use super::armor::{ArmorReader, ArmorWriter, BEGIN, narrow};
use super::source::Stream;
use crate::fault::{Damage, Fault};
use crate::format::{Header, MAGIC, Strictness, lookalike};
use crate::keys::Encoding;

/// How much of a file without our magic is looked at to tell what it is.
const SNIFF_LEN: u64 = 4096;

/// Reads the frames of a file.
pub(crate) struct Incoming<R> {
    pub inner: R,
    armor: Option<Box<ArmorReader>>,
}

impl<R: Read> Incoming<R> {
    pub(crate) fn open(mut inner: R, strictness: Strictness) -> Result<(Header, Self), Fault> {
        let mut start = Vec::with_capacity(MAGIC.len());
        (&mut inner).take(MAGIC.len() as u64).read_to_end(&mut start).map_err(Fault::Read)?;
        if start == MAGIC {
            let header = Header::read(&mut start.as_slice().chain(&mut inner), strictness)?;
            return Ok((header, Self { inner, armor: None }));
        }
        if start.len() == MAGIC.len() {
            (&mut inner).take(SNIFF_LEN).read_to_end(&mut start).map_err(Fault::Read)?;
        }
        expect_armor(&start)?;
        let mut incoming =
            Self { inner, armor: Some(Box::new(ArmorReader::new(&start, strictness))) };
        Ok((Header::read(&mut incoming, strictness)?, incoming))
    }

    pub(crate) fn is_armored(&self) -> bool {
        self.armor.is_some()
    }

    /// The first damage to the armor that salvage went past.
    pub(crate) fn passed_over(&self) -> Option<Damage> {
        self.armor.as_ref()?.passed_over()
    }
}

/// Armor with other text before it passes too, so that it is refused with a line number.
fn expect_armor(start: &[u8]) -> Result<(), Damage> {
    let (encoding, raw) = Encoding::detect(start);
    let text = narrow(encoding, &mut raw.to_vec());
    let text = text.trim_ascii_start();
    let may_yet_begin = !start.is_empty() && BEGIN.starts_with(text);
    let has_begin = text.windows(BEGIN.len()).any(|window| window == BEGIN);
    if may_yet_begin || has_begin { Ok(()) } else { Err(lookalike(start, text)) }
}

impl<R: Read> Read for Incoming<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_vectored(&mut [IoSliceMut::new(buffer)])
    }

    fn read_vectored(&mut self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        match (&mut self.armor, buffers.iter_mut().find(|buffer| !buffer.is_empty())) {
            (None, _) => self.inner.read_vectored(buffers),
            (Some(armor), Some(buffer)) => armor.read(buffer, &mut self.inner),
            (Some(_), None) => Ok(0),
        }
    }
}

impl<R: Stream> Stream for Incoming<R> {
    fn is_ready(&self) -> bool {
        // Armor may need any number of reads to make a byte.
        self.armor.is_none() && self.inner.is_ready()
    }
}

/// Writes the frames of a file.
pub(crate) struct Outgoing<W> {
    inner: W,
    armor: Option<ArmorWriter>,
}

impl<W: Write> Outgoing<W> {
    pub(crate) fn start(inner: W, header: &Header, armored: bool) -> Result<Self, Fault> {
        let mut outgoing = Self { inner, armor: armored.then(ArmorWriter::default) };
        outgoing.write_all(&header.to_bytes()).map_err(Fault::Write)?;
        Ok(outgoing)
    }

    pub(crate) fn finish(mut self) -> Result<W, Fault> {
        if let Some(armor) = &mut self.armor {
            armor.finish(&mut self.inner).map_err(Fault::Write)?;
        }
        self.inner.flush().map_err(Fault::Write)?;
        Ok(self.inner)
    }
}

impl<W: Write> Write for Outgoing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        match (&mut self.armor, parts.iter().find(|part| !part.is_empty())) {
            (None, _) => self.inner.write_vectored(parts),
            (Some(armor), Some(part)) => armor.write(part, &mut self.inner),
            (Some(_), None) => Ok(0),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
