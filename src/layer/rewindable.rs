//! A source that remembers its first bytes, so that they can be read again in another way.

use std::io::IoSliceMut;

use crate::error::Result;
use crate::format::USUAL_HEADER_LEN;
use crate::source::Source;

pub(super) struct Rewindable<'a> {
    source: &'a mut dyn Source,
    /// `None` once more than `limit` has been read.
    tape: Option<Vec<u8>>,
    limit: usize,
}

impl<'a> Rewindable<'a> {
    pub(super) fn new(source: &'a mut dyn Source, limit: usize) -> Self {
        Self { source, tape: Some(Vec::with_capacity(USUAL_HEADER_LEN)), limit }
    }

    pub(super) fn into_tape(self) -> Option<Vec<u8>> {
        self.tape
    }
}

impl Source for Rewindable<'_> {
    fn set_searching(&mut self, is_searching: bool) {
        self.source.set_searching(is_searching);
    }

    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize> {
        let (len, limit) = (self.source.read(buffers)?, self.limit);
        self.tape.take_if(|tape| tape.len() + len > limit);
        if let Some(tape) = &mut self.tape {
            let end = tape.len() + len;
            for buffer in buffers {
                tape.extend_from_slice(&buffer[..buffer.len().min(end - tape.len())]);
            }
        }
        Ok(len)
    }
}

impl Source for &mut Rewindable<'_> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize> {
        Rewindable::read(self, buffers)
    }
}
