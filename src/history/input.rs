//! A history's file as the frame engine reads it.

use std::io::{self, IoSliceMut, Seek, SeekFrom};
use std::ops::Range;

use super::events::{HistoryEvent, HistorySink};
use crate::disk::Input;
use crate::error::Error;
use crate::os;
use crate::source::Source;

/// After a failed read, the file is read in blocks of this size to find the bad ones.
const SECTOR_LEN: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    /// The file is read from start to end, which checks its parity blocks too.
    InOrder,
    Random,
}

/// A sector that the disk cannot read gives zeros here. The frames that it touches then fail their
/// tags like any damaged ones, and parity can repair them.
pub(super) struct HistoryInput<'a> {
    pub input: Input<'a>,
    access: Access,
    sink: &'a dyn HistorySink,
    has_met_bad_sector: bool,
}

impl<'a> HistoryInput<'a> {
    pub(super) fn new(input: Input<'a>, access: Access, sink: &'a dyn HistorySink) -> Self {
        Self { input, access, sink, has_met_bad_sector: false }
    }

    /// Reads no further than the end of the current sector. `rest` is what is left of the file.
    fn read_one_sector(&mut self, buffer: &mut [u8], rest: Range<u64>) -> Result<usize, Error> {
        let end = (rest.start + 1).next_multiple_of(SECTOR_LEN).min(rest.end);
        let len = buffer.len().min((end - rest.start) as usize);
        self.input.jump(rest.start)?;
        match self.input.read(&mut [IoSliceMut::new(&mut buffer[..len])]) {
            Err(Error::Read(error)) if os::is_bad_sector(&error) => {
                if !std::mem::replace(&mut self.has_met_bad_sector, true) {
                    self.sink.on_history(&self.input.name, HistoryEvent::BadSector);
                }
                buffer[..len].fill(0);
                self.input.jump(rest.start + len as u64).map(|()| len)
            }
            read => read,
        }
    }
}

impl Source for HistoryInput<'_> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize, Error> {
        let read = self.input.read(buffers);
        if matches!(&read, Err(Error::Read(error)) if os::is_bad_sector(error))
            && let Some(rest) = self.input.extent().filter(|rest| !rest.is_empty())
            && let Some(buffer) = buffers.iter_mut().find(|buffer| !buffer.is_empty())
        {
            return self.read_one_sector(buffer, rest);
        }
        read
    }

    fn extent(&mut self) -> Option<Range<u64>> {
        self.input.extent().filter(|_| self.access == Access::Random)
    }

    fn jump(&mut self, offset: u64) -> Result<(), Error> {
        self.input.jump(offset)
    }
}

impl Seek for HistoryInput<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        match self.access {
            Access::InOrder => Err(io::ErrorKind::NotSeekable.into()),
            Access::Random => self.input.seek(target),
        }
    }
}
