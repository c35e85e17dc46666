//! Where the threaded engine reads from.

use std::io::{self, IoSliceMut, Read};
use std::ops::Range;

use super::turn::Turn;

pub(crate) trait ReadAt: Sync {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize>;
}

pub(crate) trait Stream: Read + Send {
    /// True only if a read would return at once.
    fn is_ready(&self) -> bool;
}

pub(crate) enum Source<'a> {
    /// Its likely length only sizes the buffer.
    Stream { stream: &'a mut dyn Stream, likely_len: Option<u64> },
    /// `span` is from the first frame to the end as it was last seen.
    File { file: &'a dyn ReadAt, span: Range<u64> },
}

/// The rest of a file from `offset`, wherever its end is by now.
pub(super) struct FileTail<'a> {
    pub file: &'a dyn ReadAt,
    pub offset: u64,
}

impl Read for FileTail<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_vectored(&mut [IoSliceMut::new(buffer)])
    }

    fn read_vectored(&mut self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        self.file.read_at(buffers, self.offset).inspect(|len| self.offset += *len as u64)
    }
}

impl Stream for FileTail<'_> {
    fn is_ready(&self) -> bool {
        true
    }
}

/// Starts no read that could block while a frame before `frame` may still fail. Nothing could
/// wake that read, and the failure would go unreported for as long as the input stalls.
pub(super) struct Patient<'a> {
    pub stream: &'a mut dyn Stream,
    pub turn: &'a Turn,
    pub frame: u64,
}

impl Read for Patient<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_vectored(&mut [IoSliceMut::new(buffer)])
    }

    fn read_vectored(&mut self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        if self.turn.next_frame() == self.frame
            || self.stream.is_ready()
            || self.turn.wait_for(self.frame)
        {
            self.stream.read_vectored(buffers)
        } else {
            Err(io::Error::other("an earlier frame failed"))
        }
    }
}

impl<'a> Source<'a> {
    /// Bytes that are read as a file is, for timing and fuzzing that path.
    pub(crate) fn in_memory(bytes: &'a &[u8]) -> Self {
        Self::File { file: bytes, span: 0..bytes.len() as u64 }
    }
}

impl ReadAt for &[u8] {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        self.get(offset as usize..).unwrap_or_default().read_vectored(buffers)
    }
}
