//! Writing the contents of an archive's files to one stream, one after another.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};

use super::events::Sink;
use crate::archive::{Entry, EntryKind, Event, Parents, Selection, Stopped, normalize_path};
use crate::disk::Output;
use crate::error::Error;
use crate::failure::{Failure, RestoreError, Result};
use crate::name::Name;

pub(crate) struct ContentPrinter<'a> {
    output: Output<'a>,
    archive: Name,
    requested: Selection<'a>,
    sink: &'a dyn Sink,
    /// The hashes of the paths that have been printed. A hash table would need three times the memory
    /// while it grows.
    printed: BTreeSet<u128>,
    /// The size of the current file, and how much of that has been written.
    size: u64,
    written: u64,
}

impl<'a> ContentPrinter<'a> {
    pub(crate) fn new(
        output: Output<'a>,
        archive: Name,
        requested_paths: &[&[u8]],
        sink: &'a dyn Sink,
    ) -> Self {
        let requested = Selection::new(requested_paths, None, Parents::Unwanted);
        Self { output, archive, requested, sink, printed: BTreeSet::new(), size: 0, written: 0 }
    }

    pub(crate) fn handle(&mut self, event: Event<'_>) -> Result<(), Stopped> {
        let written = match event {
            Event::Start(entry) => {
                self.start(&entry);
                Ok(())
            }
            Event::Data(offset, bytes) => {
                write_after_hole(&mut self.output, &mut self.written, offset, bytes)
            }
            Event::End => write_after_hole(&mut self.output, &mut self.written, self.size, &[]),
            _ => Ok(()),
        };
        let written =
            written.map_err(|error| self.output.blame(Error::write(error), &self.archive));
        if self.sink.report_if_failed(written) { Ok(()) } else { Err(Stopped) }
    }

    /// As in tar, a file is printed once, under the first of its names.
    fn start(&mut self, entry: &Entry) {
        if entry.kind == EntryKind::HardLink && !self.printed.contains(&hash_of_path(&entry.link)) {
            let error = RestoreError::LinkToOther(Name::stored(&entry.link));
            self.sink.fail(&Failure::new(&Name::stored(&entry.path), error));
        }
        // An empty output would pass for the contents of the file that the link leads to.
        if entry.kind == EntryKind::Symlink && self.requested.is_named(&entry.path) {
            let error = RestoreError::SymlinkHasNoContents(Name::stored(&entry.link));
            self.sink.fail(&Failure::new(&Name::stored(&entry.path), error));
        }
        self.printed.insert(hash_of_path(&entry.path));
        self.size = entry.size;
        self.written = 0;
    }

    pub(crate) fn finish(self) -> Result<()> {
        self.output.finish().map(drop)
    }
}

/// Writes the bytes that a file has at `offset`, after zeros for any hole since `written`.
pub(crate) fn write_after_hole(
    output: &mut impl Write,
    written: &mut u64,
    offset: u64,
    bytes: &[u8],
) -> io::Result<()> {
    io::copy(&mut io::repeat(0).take(offset - *written), output)?;
    *written = offset + bytes.len() as u64;
    output.write_all(bytes)
}

fn hash_of_path(path: &[u8]) -> u128 {
    let hash = blake3::hash(&normalize_path(path));
    u128::from_be_bytes(*hash.as_bytes().first_chunk().expect("a hash is longer"))
}
