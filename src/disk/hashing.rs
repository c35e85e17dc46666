//! An input that is hashed as it is read.

use std::io::IoSliceMut;

use crate::error::Error;
use crate::source::Source;

/// Offers no reads at an offset, so that the bytes are hashed in order.
pub(crate) struct HashingReader<'a, S> {
    source: &'a mut S,
    hasher: blake3::Hasher,
}

impl<'a, S> HashingReader<'a, S> {
    pub(crate) fn new(source: &'a mut S) -> Self {
        Self { source, hasher: blake3::Hasher::new() }
    }

    /// The hash of all that has been read.
    pub(crate) fn hash(self) -> blake3::Hash {
        self.hasher.finalize()
    }
}

impl<S: Source> Source for HashingReader<'_, S> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize, Error> {
        let len = self.source.read(buffers)?;
        let mut unhashed = len;
        for buffer in buffers {
            let filled = &buffer[..buffer.len().min(unhashed)];
            self.hasher.update(filled);
            unhashed -= filled.len();
        }
        Ok(len)
    }

    fn is_ready(&self) -> bool {
        self.source.is_ready()
    }
}
