//! Reading a regular file that a walk has found.

use std::fs::File;
use std::io::IoSliceMut;
use std::ops::Range;

use crate::archive::{ContentHasher, Hash, MAX_EXTENTS};
use crate::disk::Observer;
use crate::error::Error;
use crate::key_files::MAX_KEY_FILE_LEN;
use crate::os::{self, FileMetadata, Modification};
use crate::source::{self, Span};

const READ_LEN: u64 = 128 << 10;

/// A file whose stated size is at most this is read into memory before it is stored, so that it can
/// be read again if it changes meanwhile.
const MAX_PRELOADED_LEN: u64 = 128 << 10;
/// A file that is longer than its stated size is buffered up to this length. A longer one is read
/// twice.
const MAX_BUFFERED_LEN: usize = 16 << 20;

pub(crate) struct SourceFile<'a> {
    file: &'a File,
    /// The file as it was just before it was read.
    pub node: FileMetadata,
    /// The true length. Files under /proc and on some FUSE drives state another.
    pub len: u64,
    /// All of the contents, if they have been read already.
    preloaded: Option<Vec<u8>>,
    observer: &'a dyn Observer,
    /// Says whether a small file's contents hold a key that is in use.
    holds_key: &'a dyn Fn(&[u8]) -> bool,
    pub is_key: bool,
    /// The error that has stopped the reading. The rest of the file then reads as zeros.
    pub failure: Option<Error>,
    /// How a preloaded file had changed by the time that preloading ended.
    modification_after_preload: Option<Modification>,
}

impl<'a> SourceFile<'a> {
    pub(crate) fn new(
        file: &'a File,
        node: FileMetadata,
        observer: &'a dyn Observer,
        holds_key: &'a dyn Fn(&[u8]) -> bool,
    ) -> Self {
        let mut source = Self {
            file,
            node,
            len: node.stat.len,
            preloaded: None,
            observer,
            holds_key,
            is_key: false,
            failure: None,
            modification_after_preload: None,
        };
        if node.stat.len <= MAX_PRELOADED_LEN || source.exceeds_stated_size() {
            source.failure = source.preload().err();
        }
        source
    }

    /// Whether the file has more bytes than its stated size. A file that is merely growing does not
    /// count, and is stored only up to its stated size.
    fn exceeds_stated_size(&self) -> bool {
        let next = os::read_at(self.file, &mut [IoSliceMut::new(&mut [0])], self.len);
        next.is_ok_and(|len| len > 0) && self.modification().is_none()
    }

    /// Reads the file to its end, and once more if it was rewritten meanwhile.
    fn preload(&mut self) -> Result<(), Error> {
        self.read_to_end()?;
        if self.modification_after_preload == Some(Modification::Rewritten) {
            self.node.stat = os::stat_file(self.file).map_err(Error::read)?;
            self.read_to_end()?;
        }
        Ok(())
    }

    fn read_to_end(&mut self) -> Result<(), Error> {
        let stated_len = self.node.stat.len;
        let mut rest = Span::new(self.file, 0..stated_len);
        // The buffer is one byte longer than the stated size, so a read of exactly the stated size
        // has reached the end.
        let mut bytes = vec![0; stated_len.min(MAX_PRELOADED_LEN) as usize + 1];
        let len = source::fill(&mut rest, &mut [IoSliceMut::new(&mut bytes)], 1)?;
        bytes.truncate(len);
        let mut has_ended = len == 0 || len as u64 == stated_len;
        while !has_ended && bytes.len() < MAX_BUFFERED_LEN {
            has_ended = !source::append(&mut rest, &mut bytes, READ_LEN as usize)?;
        }
        self.len = bytes.len() as u64;
        self.preloaded = None;
        self.modification_after_preload = self.modification();
        if has_ended {
            self.preloaded = Some(bytes);
        } else {
            self.len += source::count_to_end(&mut rest)?;
        }
        self.node.may_have_holes &=
            self.len == stated_len && self.modification_after_preload.is_none();
        Ok(())
    }

    pub(crate) fn read(&mut self, buffer: &mut [u8], offset: u64) {
        let len = buffer.len();
        if let Some(preloaded) = &self.preloaded {
            buffer.copy_from_slice(&preloaded[offset as usize..][..len]);
        } else {
            let mut rest = Span::new(self.file, offset..self.len);
            let wanted = if self.failure.is_some() { 0 } else { len };
            let filled = source::fill(&mut rest, &mut [IoSliceMut::new(buffer)], wanted);
            if filled != Ok(len) {
                // A tar states an entry's size before its data, so the bytes that cannot be read
                // are written as zeros.
                buffer[(rest.bytes.start - offset) as usize..].fill(0);
                self.failure.get_or_insert(filled.err().unwrap_or(Error::Shrank));
            }
        }
        self.observer.on_read(len as u64);
        self.is_key |= self.len < MAX_KEY_FILE_LEN && (self.holds_key)(buffer);
    }

    /// Reads the whole file only to hash it.
    pub(crate) fn hash(&mut self) -> Hash {
        self.hash_range(&self.extents(), 0..self.len)
    }

    /// Hashes the bytes in `range` as if they were a file. `extents` are this file's own.
    pub(crate) fn hash_range(&mut self, extents: &[Range<u64>], range: Range<u64>) -> Hash {
        let mut hasher = ContentHasher::default();
        let mut buffer = vec![0; (range.end - range.start).min(READ_LEN) as usize];
        let first = extents.partition_point(|extent| extent.end <= range.start);
        for extent in extents[first..].iter().take_while(|extent| extent.start < range.end) {
            let mut rest = extent.start.max(range.start)..extent.end.min(range.end);
            while !rest.is_empty() && self.failure.is_none() {
                let bytes = &mut buffer[..(rest.end - rest.start).min(READ_LEN) as usize];
                self.read(bytes, rest.start);
                hasher.add(rest.start - range.start, bytes);
                rest.start += bytes.len() as u64;
            }
        }
        hasher.finish(range.end - range.start)
    }

    /// How the file has changed during its reading, if it has.
    pub(crate) fn modification(&self) -> Option<Modification> {
        if self.preloaded.is_some() {
            return self.modification_after_preload;
        }
        os::stat_file(self.file)
            .map_or(Some(Modification::Rewritten), |now| self.node.stat.modification(&now))
    }

    /// The ranges of the file that hold data. If the holes cannot be found, the rest of the file
    /// counts as data.
    pub(crate) fn extents(&self) -> Vec<Range<u64>> {
        let Self { file, node, .. } = self;
        let len = self.len;
        let mut extents = Vec::new();
        let mut offset = 0;
        while offset < len {
            let may_ask = node.may_have_holes && extents.len() < MAX_EXTENTS - 2;
            let extent = match may_ask.then(|| os::next_data_extent(file, offset)) {
                // A file that has shrunk also has no more data, and reading must find that out.
                Some(Ok(None)) if os::stat_file(file).is_ok_and(|now| now.len >= len) => break,
                // Other tar programs expect each extent to consist of whole blocks.
                Some(Ok(Some(run))) if run.start >= offset && !run.is_empty() => {
                    (run.start - run.start % 512).min(len)..run.end.next_multiple_of(512).min(len)
                }
                _ => offset..len,
            };
            offset = extent.end;
            extents.push(extent);
        }
        extents
    }
}
