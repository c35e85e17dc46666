//! Reading a regular file that a walk has found.

use std::fs::File;
use std::io::IoSliceMut;
use std::ops::Range;

use crate::archive::MAX_EXTENTS;
use crate::archive::snapshot::{ContentHasher, Hash};
use crate::disk::Observer;
use crate::error::Error;
use crate::os::{self, Node};
use crate::source::{self, Span};

/// A key file is smaller than this.
const MOST_SEARCHED_FOR_KEYS: u64 = 32 << 10;
const PIECE_LEN: u64 = 128 << 10;

pub(crate) struct SourceFile<'a> {
    file: &'a File,
    /// The file as it was when it was opened.
    pub node: Node,
    observer: &'a dyn Observer,
    /// Says whether a small file's contents hold a key that is in use.
    holds_key: &'a dyn Fn(&[u8]) -> bool,
    pub is_key: bool,
    /// Why reading has stopped. Zeros stand for all that follows.
    pub failure: Option<Error>,
}

impl<'a> SourceFile<'a> {
    pub(crate) fn new(
        file: &'a File,
        node: Node,
        observer: &'a dyn Observer,
        holds_key: &'a dyn Fn(&[u8]) -> bool,
    ) -> Self {
        Self { file, node, observer, holds_key, is_key: false, failure: None }
    }

    pub(crate) fn read(&mut self, buffer: &mut [u8], offset: u64) {
        let (len, mut rest) = (buffer.len(), Span::new(self.file, offset..self.node.stat.len));
        let wanted = if self.failure.is_some() { 0 } else { len };
        let filled = source::fill(&mut rest, &mut [IoSliceMut::new(buffer)], wanted);
        if filled != Ok(len) {
            // A tar states an entry's size first, so something must stand for the rest.
            buffer[(rest.bytes.start - offset) as usize..].fill(0);
            self.failure.get_or_insert(filled.err().unwrap_or(Error::Shrank));
        }
        self.observer.on_read(len as u64);
        self.is_key |= self.node.stat.len < MOST_SEARCHED_FOR_KEYS && (self.holds_key)(buffer);
    }

    /// Reads the whole file only to hash it.
    pub(crate) fn hash(&mut self) -> Hash {
        let mut hasher = ContentHasher::default();
        let mut buffer = vec![0; self.node.stat.len.min(PIECE_LEN) as usize];
        for mut extent in self.extents() {
            while !extent.is_empty() && self.failure.is_none() {
                let piece = &mut buffer[..(extent.end - extent.start).min(PIECE_LEN) as usize];
                self.read(piece, extent.start);
                hasher.add(extent.start, piece);
                extent.start += piece.len() as u64;
            }
        }
        hasher.finish(self.node.stat.len)
    }

    pub(crate) fn has_changed(&self) -> bool {
        !os::stat_file(self.file).is_ok_and(|now| self.node.stat.is_unchanged(&now))
    }

    /// The runs of the file that hold data. Where that cannot be told, all the rest counts as data.
    pub(crate) fn extents(&self) -> Vec<Range<u64>> {
        let Self { file, node, .. } = self;
        let (len, mut extents, mut offset) = (node.stat.len, Vec::new(), 0);
        while offset < len {
            let may_ask = node.may_have_holes && extents.len() < MAX_EXTENTS - 2;
            let extent = match may_ask.then(|| os::next_data(file, offset)) {
                // A file that has shrunk also has no more data, and reading must find that out.
                Some(Ok(None)) if os::stat_file(file).is_ok_and(|now| now.len >= len) => break,
                // Other tars take each run to be whole blocks.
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
