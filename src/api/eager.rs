//! An input that several threads read in turn.

use std::io::{IoSliceMut, Read};

use crate::error::{Error, Result};
use crate::source::Source;

/// There is no way to tell whether a `Read` would block, so this source always claims to be ready,
/// and is read ahead of the output.
pub(super) struct AlwaysReady<R>(pub R);

impl<R: Read> Source for AlwaysReady<R> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize> {
        self.0.read_vectored(buffers).map_err(Error::read)
    }

    fn is_ready(&self) -> bool {
        true
    }
}
