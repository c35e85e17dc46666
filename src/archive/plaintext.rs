//! The verified plaintext that an archive is read from.

use std::io::{Seek, SeekFrom};
use std::ops::Range;

use crate::error::Result;
use crate::file;
use crate::source::Source;

const READ_LEN: usize = 128 << 10;

pub(crate) trait Plaintext {
    /// Returns zero only at the authenticated end of the plaintext.
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize>;

    fn position(&self) -> u64;

    fn can_seek(&mut self) -> bool;

    fn seek(&mut self, target: SeekFrom) -> Result<u64>;

    /// After a failed read, moves past the damage. False if nothing follows it.
    fn pass_damage(&mut self) -> bool;
}

impl<S: Source + Seek> Plaintext for file::Reader<S> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.frames.read(buffer)
    }

    fn position(&self) -> u64 {
        self.frames.position
    }

    fn can_seek(&mut self) -> bool {
        self.frames.can_seek()
    }

    fn seek(&mut self, target: SeekFrom) -> Result<u64> {
        self.frames.seek(target)
    }

    fn pass_damage(&mut self) -> bool {
        self.frames.pass_damage()
    }
}

/// A buffered reader, which lets the caller peek at plaintext before consuming it.
pub(super) struct PlaintextBuffer<'a> {
    plaintext: &'a mut dyn Plaintext,
    bytes: Vec<u8>,
    ready: Range<usize>,
}

impl<'a> PlaintextBuffer<'a> {
    pub(super) fn new(plaintext: &'a mut dyn Plaintext) -> Self {
        Self { plaintext, bytes: vec![0; READ_LEN], ready: 0..0 }
    }

    pub(super) fn position(&self) -> u64 {
        self.plaintext.position() - self.ready.len() as u64
    }

    /// Returns the next bytes without consuming them: at least `len`, unless the plaintext ends
    /// first.
    pub(super) fn peek(&mut self, len: usize) -> Result<&[u8]> {
        while self.ready.len() < len {
            self.bytes.copy_within(self.ready.clone(), 0);
            self.bytes.resize(self.bytes.len().max(len), 0);
            self.ready = 0..self.ready.len();
            // The buffer may have grown, but only `len` or `READ_LEN` bytes are read, so that
            // little is wasted if a seek follows.
            match self.plaintext.read(&mut self.bytes[self.ready.end..len.max(READ_LEN)])? {
                0 => break,
                more => self.ready.end += more,
            }
        }
        Ok(&self.bytes[self.ready.clone()])
    }

    pub(super) fn consume(&mut self, len: usize) {
        self.ready.start += len;
    }

    /// Reads on to `position`. False if the end comes first.
    pub(super) fn skip_to(&mut self, position: u64) -> Result<bool> {
        while let left @ 1.. = position.saturating_sub(self.position()) {
            match self.peek(1)?.len() {
                0 => return Ok(false),
                len => self.consume(left.min(len as u64) as usize),
            }
        }
        Ok(true)
    }

    pub(super) fn can_seek(&mut self) -> bool {
        self.plaintext.can_seek()
    }

    pub(super) fn seek(&mut self, target: SeekFrom) -> Result<u64> {
        self.ready = 0..0;
        self.plaintext.seek(target)
    }

    pub(super) fn pass_damage(&mut self) -> bool {
        self.ready = 0..0;
        self.plaintext.pass_damage()
    }
}
