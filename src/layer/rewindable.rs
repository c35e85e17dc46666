//! A source that remembers its first bytes, so that they can be read again in another way.

use std::io::IoSliceMut;

use crate::error::Result;
use crate::format::USUAL_HEADER_LEN;
use crate::source::Source;

pub(super) struct Rewindable<'a> {
    source: &'a mut dyn Source,
    /// The bytes read so far, or `None` once there are more than `limit`.
    recorded: Option<Vec<u8>>,
    limit: usize,
}

impl<'a> Rewindable<'a> {
    pub(super) fn new(source: &'a mut dyn Source, limit: usize) -> Self {
        Self { source, recorded: Some(Vec::with_capacity(USUAL_HEADER_LEN)), limit }
    }

    pub(super) fn into_recorded(self) -> Option<Vec<u8>> {
        self.recorded
    }
}

impl Source for Rewindable<'_> {
    fn set_searching(&mut self, is_searching: bool) {
        self.source.set_searching(is_searching);
    }

    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize> {
        let len = self.source.read(buffers)?;
        let limit = self.limit;
        self.recorded.take_if(|recorded| recorded.len() + len > limit);
        if let Some(recorded) = &mut self.recorded {
            let end = recorded.len() + len;
            for buffer in buffers {
                recorded.extend_from_slice(&buffer[..buffer.len().min(end - recorded.len())]);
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
