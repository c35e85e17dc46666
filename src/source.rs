//! Where bytes come from. Unlike `io::Read`, a source can fail with damage.

use std::io::{self, IoSliceMut, Read, Seek, SeekFrom};
use std::ops::Range;

use crate::error::{Error, Result};

pub(crate) trait Source {
    /// Like `Read::read_vectored`: a result of zero means the end.
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize>;

    /// True only if a read would return at once.
    fn is_ready(&self) -> bool {
        false
    }

    /// Whether the whole source must be decoded in order. Decoding is then most of the work, and
    /// passing the decoder's state between cores costs more than a second thread gains.
    fn must_decode_in_order(&self) -> bool {
        false
    }

    /// Tells the source whether the next reads are only a search for armor or parity, after a start
    /// that was not a valid header.
    fn set_searching(&mut self, _is_searching: bool) {}

    /// An estimate of the bytes that are left. The estimate is used only to size buffers.
    fn likely_len(&self) -> Option<u64> {
        None
    }

    /// The rest of the source, if several threads can read it at arbitrary offsets.
    fn span(&self) -> Option<Span<'_>> {
        None
    }

    /// The offsets of the source's next byte and of its end, if it can [`jump`](Self::jump).
    fn extent(&mut self) -> Option<Range<u64>> {
        None
    }

    fn jump(&mut self, _offset: u64) -> Result<()> {
        Err(Error::read(io::ErrorKind::NotSeekable))
    }
}

/// Reads at least `at_least` bytes into `buffers`, and more if the same reads deliver them. Returns
/// fewer only if the source has ended. This function is the only read loop.
pub(crate) fn fill(
    source: &mut (impl Source + ?Sized),
    mut buffers: &mut [IoSliceMut<'_>],
    at_least: usize,
) -> Result<usize> {
    let mut filled = 0;
    while filled < at_least {
        match source.read(buffers) {
            Ok(0) => break,
            Ok(len) => {
                filled += len;
                IoSliceMut::advance_slices(&mut buffers, len);
            }
            Err(Error::Read(error)) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

/// Adds the next `len` bytes to `bytes`. Returns false if the source ended first.
pub(crate) fn append(source: &mut dyn Source, bytes: &mut Vec<u8>, len: usize) -> Result<bool> {
    let start = bytes.len();
    bytes.resize(start + len, 0);
    let filled = fill(source, &mut [IoSliceMut::new(&mut bytes[start..])], len)?;
    bytes.truncate(start + filled);
    Ok(filled == len)
}

/// Reads to the end, and returns how many bytes that took.
pub(crate) fn count_to_end(source: &mut dyn Source) -> Result<u64> {
    let mut scratch = vec![0; 64 << 10];
    let mut total = 0;
    while let len @ 1.. = fill(source, &mut [IoSliceMut::new(&mut scratch)], 1)? {
        total += len as u64;
    }
    Ok(total)
}

/// Any reader, as a source.
pub(crate) struct Sequential<R>(pub R);

impl<R: Read> Source for Sequential<R> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize> {
        self.0.read_vectored(buffers).map_err(Error::read)
    }
}

impl<R: Seek> Seek for Sequential<R> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.0.seek(target)
    }
}

/// Any reader that can seek, as a source that can jump.
pub(crate) struct SeekableSource<'a, S>(pub &'a mut S);

impl<S: Source + Seek> Source for SeekableSource<'_, S> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize> {
        self.0.read(buffers)
    }

    fn extent(&mut self) -> Option<Range<u64>> {
        let extent = self.0.stream_position().ok()?..self.0.seek(SeekFrom::End(0)).ok()?;
        self.jump(extent.start).ok().map(|()| extent)
    }

    fn jump(&mut self, offset: u64) -> Result<()> {
        self.0.seek(SeekFrom::Start(offset)).map(drop).map_err(Error::read)
    }
}

/// The decoded contents of a file in an outer layer, readable at any offset and on any thread.
pub(crate) trait DecodedView: Sync {
    fn read_at(
        &self,
        stored: &mut dyn Source,
        buffers: &mut [IoSliceMut<'_>],
        offset: u64,
    ) -> Result<usize>;
}

pub(crate) trait ReadAt: Sync {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize>;
}

impl ReadAt for &[u8] {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        self.get(offset as usize..).unwrap_or_default().read_vectored(buffers)
    }
}

/// A file from some offset on. Reads continue to the file's actual end, even if that has moved
/// since the span was made.
#[derive(Clone)]
pub(crate) struct Span<'a> {
    pub file: &'a dyn ReadAt,
    /// From the next byte to the end as it was last seen.
    pub bytes: Range<u64>,
    /// If there is a view, `bytes` are offsets in the view instead of the file.
    pub view: Option<&'a dyn DecodedView>,
}

impl<'a> Span<'a> {
    pub(crate) fn new(file: &'a dyn ReadAt, bytes: Range<u64>) -> Self {
        Self { file, bytes, view: None }
    }

    /// Treats bytes in memory as a file, so that the code for files can be timed and fuzzed.
    pub(crate) fn of(bytes: &'a &[u8]) -> Self {
        Self::new(bytes, 0..bytes.len() as u64)
    }

    pub(crate) fn after(&self, len: u64) -> Self {
        Self { bytes: self.bytes.start + len..self.bytes.end, ..*self }
    }
}

impl Source for Span<'_> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize> {
        let len = match self.view {
            Some(view) => {
                view.read_at(&mut Span::new(self.file, 0..0), buffers, self.bytes.start)?
            }
            None => self.file.read_at(buffers, self.bytes.start).map_err(Error::read)?,
        };
        self.bytes.start += len as u64;
        Ok(len)
    }

    fn span(&self) -> Option<Span<'_>> {
        Some(self.clone())
    }

    fn extent(&mut self) -> Option<Range<u64>> {
        Some(self.bytes.clone())
    }

    fn jump(&mut self, offset: u64) -> Result<()> {
        self.bytes.start = offset;
        Ok(())
    }
}
