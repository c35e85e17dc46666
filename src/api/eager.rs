//! A reader that several threads take turns at.

use std::io::{IoSliceMut, Read};

use crate::error::{Error, Result};
use crate::source::Source;

/// Nothing tells whether a reader would block, so it is read ahead of the output all the same.
pub(super) struct Eager<R>(pub R);

impl<R: Read> Source for Eager<R> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize> {
        self.0.read_vectored(buffers).map_err(Error::read)
    }

    fn is_ready(&self) -> bool {
        true
    }
}
