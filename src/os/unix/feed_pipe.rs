//! A pipe to a program's standard input, which can tell how much the program has left unread.

use std::fs::File;
use std::io::{self, IoSlice};
use std::sync::Once;

use rustix::event::{PollFlags, Timespec};

/// The longest wait for room in the pipe, after which the caller checks that the program still runs.
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

pub(crate) struct FeedPipe {
    writer: File,
    /// Only a reading end can count the unread bytes on macOS and the BSDs. While we hold one, a
    /// write never fails for want of a reader, so writes must not block.
    reader: File,
    /// A larger pipe counts against the user's quota, so only one that has been full gets it.
    enlarged: Once,
}

impl FeedPipe {
    /// Also returns the end that the program gets.
    pub(crate) fn new() -> io::Result<(Self, File)> {
        let (reader, writer) = super::pipe()?;
        rustix::io::ioctl_fionbio(&writer, true)?;
        Ok((Self { writer, reader: reader.try_clone()?, enlarged: Once::new() }, reader))
    }

    /// Fails with `WouldBlock`, after a short wait, if the pipe is full.
    pub(crate) fn write(&self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        let written = super::write(&self.writer, parts);
        if written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            self.enlarged.call_once(|| crate::os::enlarge_pipe(&self.writer));
            super::poll_one(&self.writer, PollFlags::OUT, Some(&PATIENCE));
        }
        written
    }

    pub(crate) fn has_unread_bytes(&self) -> bool {
        rustix::io::ioctl_fionread(&self.reader).is_ok_and(|unread| unread > 0)
    }
}
