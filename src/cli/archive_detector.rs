//! Noticing that a plaintext is an archive, so that a message can lead to `unpack`.

use std::io::{self, IoSlice, Write};

use crate::archive;
use crate::failure::{Failure, Status};

/// Passes everything on, and looks at the first bytes.
pub(crate) struct ArchiveDetector<W> {
    output: W,
    has_started: bool,
    pub is_archive: bool,
}

impl<W> ArchiveDetector<W> {
    pub(crate) fn new(output: W) -> Self {
        Self { output, has_started: false, is_archive: false }
    }
}

/// Makes the hint for damage fit an archive, if that is what the file is.
pub(crate) fn of_archive_if(is_archive: bool, failure: Failure) -> Failure {
    if is_archive && failure.status() == Status::Damaged {
        Failure::OfArchive(failure.into())
    } else {
        failure
    }
}

impl<W: Write> Write for ArchiveDetector<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        if !self.has_started
            && let Some(first) = parts.iter().find(|part| !part.is_empty())
        {
            self.has_started = true;
            self.is_archive = archive::has_archive_magic(first);
        }
        self.output.write_vectored(parts)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
