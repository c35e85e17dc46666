//! A pipe to a program's standard input, which can tell how much the program has left unread.

use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::sync::Once;

use rustix::event::{PollFlags, Timespec};

use super::pipe::{enlarge_pipe, pipe};
use super::poll::poll_one;

/// The longest wait for room in the pipe, after which the caller checks that the program still
/// runs.
const WRITE_TIMEOUT: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

pub(crate) struct StdinPipe {
    writer: File,
    /// On macOS and the BSDs, only the reading end can count the unread bytes. While we hold a
    /// reading end, a write never fails with a broken pipe, so the writer must be non-blocking.
    reader: File,
    /// A larger pipe counts against the user's quota, so the pipe is enlarged only once it has been
    /// full.
    enlarged: Once,
}

impl StdinPipe {
    /// Also returns the end that the program gets.
    pub(crate) fn new() -> io::Result<(Self, File)> {
        let (reader, writer) = pipe()?;
        rustix::io::ioctl_fionbio(&writer, true)?;
        Ok((Self { writer, reader: reader.try_clone()?, enlarged: Once::new() }, reader))
    }

    /// Fails with `WouldBlock`, after a short wait, if the pipe is full.
    pub(crate) fn write(&self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        let written = (&self.writer).write_vectored(parts);
        if written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            self.enlarged.call_once(|| enlarge_pipe(&self.writer));
            poll_one(&self.writer, PollFlags::OUT, Some(&WRITE_TIMEOUT));
        }
        written
    }

    pub(crate) fn has_unread_bytes(&self) -> bool {
        rustix::io::ioctl_fionread(&self.reader).is_ok_and(|unread| unread > 0)
    }
}
