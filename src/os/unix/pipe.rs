//! Creating and inspecting pipes.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileTypeExt;

use super::poll::wait_readable;
use super::raw::inherited_descriptor;

/// Whether standard input or output is a pipe, in which case other programs may share our terminal.
pub(crate) fn is_in_pipeline() -> bool {
    let is_pipe = |descriptor| {
        let metadata = inherited_descriptor(descriptor).and_then(|file| file.metadata());
        metadata.is_ok_and(|metadata| metadata.file_type().is_fifo())
    };
    is_pipe(0) || is_pipe(1)
}

/// A pipe counts against the user's quota, so enlarging it may fail. The pipe then stays small.
#[cfg(target_os = "linux")]
pub(crate) fn enlarge_pipe(pipe: &File) {
    const LEN: usize = 1 << 20;
    if rustix::pipe::fcntl_getpipe_size(pipe).is_ok_and(|len| len < LEN) {
        let _ = rustix::pipe::fcntl_setpipe_size(pipe, LEN);
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn enlarge_pipe(_pipe: &File) {}

pub(crate) fn pipe() -> io::Result<(File, File)> {
    io::pipe().map(|(reader, writer)| (OwnedFd::from(reader).into(), OwnedFd::from(writer).into()))
}

/// Waits until a pipe has data or has been closed, and returns whether it has data.
pub(crate) fn wait_for_bytes(pipe: &File) -> bool {
    wait_readable(pipe);
    rustix::io::ioctl_fionread(pipe).is_ok_and(|unread| unread > 0)
}
