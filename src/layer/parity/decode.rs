//! Reading a file with parity, at any offset if its source allows that, and else in order.

use std::io::{IoSliceMut, SeekFrom};
use std::ops::Range;

use super::random::RandomAccessDecoder;
use super::stream::StreamDecoder;
use super::window::BlockWindow;
use super::{ParityHealth, ParityPercent};
use crate::error::{Error, Result};
use crate::format::Strictness;
use crate::source::{DecodedView, Source};

pub(in crate::layer) struct ParityDecoder {
    pub percent: ParityPercent,
    access: Access,
}

enum Access {
    Random(RandomAccessDecoder),
    Stream(StreamDecoder),
}

impl ParityDecoder {
    /// Looks for the blocks of a file with parity. `start` is what has been read from `stored` already.
    pub(in crate::layer) fn find(
        stored: &mut dyn Source,
        start: Vec<u8>,
        strictness: Strictness,
    ) -> Result<Option<Self>> {
        let mut window = BlockWindow::new(stored, start);
        if let Some(file) = window.identify_file(stored)? {
            let access = match window.extent() {
                Some(extent) => {
                    Access::Random(RandomAccessDecoder::new(stored, extent, file, strictness)?)
                }
                None => Access::Stream(StreamDecoder::new(window, file, strictness)),
            };
            return Ok(Some(Self { percent: file.percent, access }));
        }
        if strictness != Strictness::Strict
            && let Some(first) = window.unchecked_first_stripe()
        {
            let access = Access::Stream(StreamDecoder::with_guessed_stripe(window, first));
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

    /// A library reader can jump only while it seeks, so `stored` may be able to jump during this
    /// call even if it cannot during `read`.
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

    pub(in crate::layer) fn view(&self) -> Option<(&dyn DecodedView, Range<u64>)> {
        if let Access::Random(random) = &self.access { Some((random, random.rest())) } else { None }
    }

    /// Checks the parity blocks that random access has skipped. A stream has already read all of
    /// them.
    pub(in crate::layer) fn check_unread_parity(&mut self, stored: &mut dyn Source) -> Result<()> {
        if let Access::Random(random) = &mut self.access {
            random.check_unread_parity(stored)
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

    pub(in crate::layer) fn health(&self) -> ParityHealth {
        match &self.access {
            Access::Random(random) => random.health(),
            Access::Stream(stream) => stream.health(),
        }
    }

    pub(in crate::layer) fn tolerated_damage(&self) -> Option<Error> {
        match &self.access {
            Access::Random(random) => random.tolerated_damage(),
            Access::Stream(stream) => stream.tolerated_damage(),
        }
    }
}
