//! Reading a file with parity, at any offset if its source allows that, and else in order.

use std::io::{IoSliceMut, SeekFrom};
use std::ops::Range;

use super::random::RandomDecoder;
use super::stream::StreamDecoder;
use super::window::Window;
use super::{Health, Percent};
use crate::error::{Error, Result};
use crate::format::Strictness;
use crate::source::{Source, View};

pub(in crate::layer) struct ParityDecoder {
    pub percent: Percent,
    access: Access,
}

enum Access {
    Random(RandomDecoder),
    Stream(StreamDecoder),
}

impl ParityDecoder {
    /// Looks for the blocks of a file with parity. `start` is what has been read from `stored` already.
    pub(in crate::layer) fn find(
        stored: &mut dyn Source,
        start: Vec<u8>,
        strictness: Strictness,
    ) -> Result<Option<Self>> {
        let mut window = Window::new(stored, start);
        if let Some(file) = window.elect(stored)? {
            let access = match window.extent() {
                Some(extent) => {
                    Access::Random(RandomDecoder::new(stored, extent, file, strictness)?)
                }
                None => Access::Stream(StreamDecoder::new(window, file, strictness)),
            };
            return Ok(Some(Self { percent: file.percent, access }));
        }
        if strictness != Strictness::Strict
            && let Some(first) = window.first_word()
        {
            let access = Access::Stream(StreamDecoder::guessing(window, first));
            return Ok(Some(Self { percent: first.file.percent, access }));
        }
        Ok(None)
    }

    pub(in crate::layer) fn read(
        &mut self,
        stored: &mut dyn Source,
        buffers: &mut [IoSliceMut<'_>],
    ) -> Result<usize> {
        match &mut self.access {
            Access::Random(random) => random.read(stored, buffers),
            Access::Stream(stream) => stream.read(stored, buffers),
        }
    }

    /// `stored` can jump during this call, if it ever can.
    pub(in crate::layer) fn seek(
        &mut self,
        stored: &mut dyn Source,
        target: SeekFrom,
    ) -> Result<u64> {
        match &mut self.access {
            Access::Random(random) => random.seek(target),
            Access::Stream(stream) => stream.seek(stored, target),
        }
    }

    pub(in crate::layer) fn view(&self) -> Option<(&dyn View, Range<u64>)> {
        if let Access::Random(random) = &self.access { Some((random, random.rest())) } else { None }
    }

    /// Checks the parity blocks, which a stream has read already.
    pub(in crate::layer) fn check_unread(&mut self, stored: &mut dyn Source) -> Result<()> {
        if let Access::Random(random) = &mut self.access {
            random.check_unread(stored)
        } else {
            Ok(())
        }
    }

    pub(in crate::layer) fn count_appended(&mut self, stored: &mut dyn Source) -> Result<u64> {
        match &self.access {
            Access::Random(random) => Ok(random.appended_len()),
            Access::Stream(stream) => stream.count_appended(stored),
        }
    }

    pub(in crate::layer) fn health(&self) -> Health {
        match &self.access {
            Access::Random(random) => random.health(),
            Access::Stream(stream) => stream.health(),
        }
    }

    pub(in crate::layer) fn passed_over(&self) -> Option<Error> {
        match &self.access {
            Access::Random(random) => random.passed_over(),
            Access::Stream(stream) => stream.passed_over(),
        }
    }
}
