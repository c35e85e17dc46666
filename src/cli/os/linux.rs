//! What only Linux offers. Each is optional: `not_linux.rs` does without.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::LazyLock;

use rustix::fs::{AtFlags, CWD, FallocateFlags, Mode, OFlags};

/// A file with no name, which not even SIGKILL can leave behind.
pub(crate) fn create_unnamed(directory: &Path, mode: u32) -> Option<File> {
    static CAN_LINK: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/self/fd").is_dir());
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let open = || rustix::fs::open(directory, flags, Mode::from_raw_mode(mode)).ok();
    CAN_LINK.then(open)?.map(File::from)
}

/// Never replaces anything.
pub(crate) fn link_unnamed(file: &File, path: &Path) -> io::Result<()> {
    let own = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(rustix::fs::linkat(CWD, own, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

/// Allocating ahead makes writing cheaper. It may lengthen the file, even when it fails.
pub(crate) fn reserve(file: &File, bytes: Range<u64>) {
    let _ =
        rustix::fs::fallocate(file, FallocateFlags::empty(), bytes.start, bytes.end - bytes.start);
}

/// So that the final sync has little left to wait for. That sync reports any error.
pub(crate) fn start_writeback(file: &File, bytes: Range<u64>) {
    super::raw::sync_file_range(file, bytes.start, bytes.end - bytes.start);
}

/// Best effort, since it counts against the user's quota.
pub(crate) fn enlarge_pipe(pipe: &File) {
    const LEN: usize = 1 << 20;
    if rustix::pipe::fcntl_getpipe_size(pipe).is_ok_and(|len| len < LEN) {
        let _ = rustix::pipe::fcntl_setpipe_size(pipe, LEN);
    }
}
