//! Features that only Linux offers. Each is optional, and `not_linux.rs` has the fallbacks.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::LazyLock;

use rustix::fs::{
    Advice, AtFlags, CWD, FallocateFlags, OFlags, SeekFrom, StatxAttributes, StatxFlags, seek,
};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::system::{Directory, raw};

/// Creates a file that has no name, so that not even SIGKILL can leave it behind.
pub(crate) fn create_tmpfile(directory: &Directory, path: &Path, mode: u32) -> Option<File> {
    static CAN_LINK: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/self/fd").is_dir());
    if !*CAN_LINK {
        return None;
    }
    directory.open_with(path, OFlags::TMPFILE | OFlags::RDWR, mode).ok()
}

/// Gives an unnamed file a name, and never replaces anything.
pub(crate) fn link_tmpfile(file: &File, directory: &Directory, path: &Path) -> io::Result<()> {
    let (directory, path) = directory.reach(path)?;
    // Linking by descriptor is quicker, but before Linux 6.10 only root may do it.
    match rustix::fs::linkat(file, "", &directory, path, AtFlags::EMPTY_PATH) {
        Err(Errno::NOENT | Errno::PERM | Errno::INVAL) => {}
        linked => return Ok(linked?),
    }
    let proc_path = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(rustix::fs::linkat(CWD, proc_path, directory, path, AtFlags::SYMLINK_FOLLOW)?)
}

/// Raises the soft limit on open files towards `wanted`. Most systems keep it at 1024 only for the
/// sake of programs that call `select`.
pub(crate) fn raise_descriptor_limit(wanted: usize) {
    let limit = getrlimit(Resource::Nofile);
    let allowed = limit.maximum.unwrap_or(u64::MAX).min(wanted as u64);
    if limit.current.is_some_and(|current| current < allowed) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(allowed), ..limit });
    }
}

/// Grows the kernel's descriptor table in advance, because each doubling takes about 10 ms once the
/// process has several threads.
pub(crate) fn grow_descriptor_table(count: usize) {
    let _ = rustix::io::fcntl_dupfd_cloexec(rustix::stdio::stderr(), count as i32);
}

pub(super) const EXT4: u32 = 0xef53;
pub(super) const XFS: u32 = 0x5846_5342;
pub(super) const BTRFS: u32 = 0x9123_683e;
pub(super) const TMPFS: u32 = 0x0102_1994;

pub(super) fn is_on(file_systems: &[u32], file: &File) -> bool {
    rustix::fs::fstatfs(file).is_ok_and(|found| file_systems.contains(&(found.f_type as u32)))
}

/// Whether the file system at `path` is known to keep a file's inode number for as long as the file
/// exists.
pub(crate) fn has_stable_inode_numbers(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|found| [EXT4, XFS, BTRFS].contains(&(found.f_type as u32)))
}

pub(crate) fn is_on_memory_file_system(path: &Path) -> bool {
    const RAMFS: u32 = 0x8584_58f6;
    rustix::fs::statfs(path).is_ok_and(|found| [TMPFS, RAMFS].contains(&(found.f_type as u32)))
}

/// Whether preallocating helps. On other file systems it can do harm: btrfs stops compressing, and
/// FUSE may write zeros.
pub(crate) fn benefits_from_preallocation(file: &File) -> bool {
    is_on(&[EXT4, XFS], file)
}

/// Preallocates `bytes`, which makes writing them cheaper. The file's length does not change.
pub(crate) fn preallocate(file: &File, bytes: Range<u64>) -> io::Result<()> {
    let len = bytes.end - bytes.start;
    Ok(rustix::fs::fallocate(file, FallocateFlags::KEEP_SIZE, bytes.start, len)?)
}

/// The first run of data from `offset` on, or `None` if there is only a hole.
pub(crate) fn next_data_extent(file: &File, offset: u64) -> io::Result<Option<Range<u64>>> {
    match seek(file, SeekFrom::Data(offset)) {
        Err(Errno::NXIO) => Ok(None),
        Err(error) => Err(error.into()),
        Ok(start) => Ok(Some(start..seek(file, SeekFrom::Hole(start))?)),
    }
}

/// Refreshes the cached `stat` of `path` from a network or FUSE server. The call fails only if the
/// server no longer has the file, because the cache can go on showing a deleted file.
pub(crate) fn refresh_stat(path: &Path) -> io::Result<()> {
    let flags = AtFlags::STATX_FORCE_SYNC | AtFlags::SYMLINK_NOFOLLOW;
    let (directory, path) = Directory::default().reach(path)?;
    match rustix::fs::statx(directory, path, flags, StatxFlags::BASIC_STATS) {
        Err(error @ Errno::NOENT) => Err(error.into()),
        _ => Ok(()),
    }
}

/// Our threads read a file slightly out of order. Without this hint, the kernel would read too
/// little ahead.
pub(crate) fn advise_sequential_reads(file: &File) {
    let _ = rustix::fs::fadvise(file, 0, None, Advice::Sequential);
}

/// Makes the next read of a synced file go to the disk.
pub(crate) fn drop_from_cache(file: &File) {
    let _ = rustix::fs::fadvise(file, 0, None, Advice::DontNeed);
}

/// Starts writing `bytes` to the disk, so that the final sync waits less. The final sync reports
/// any error.
pub(crate) fn start_writeback(file: &File, bytes: Range<u64>) {
    raw::sync_file_range(file, bytes.start, bytes.end - bytes.start);
}

/// Whether some program has `file` open for writing, in which case Linux refuses a read lease.
/// Returns false where a lease cannot tell, as for another user's file.
pub(crate) fn is_open_for_writing(file: &File) -> bool {
    // NFS and SMB refuse a lease in the same way whenever the server has not delegated the file.
    const NETWORK_FILE_SYSTEMS: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];
    let lease = raw::try_read_lease(file);
    lease.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
        && !is_on(&NETWORK_FILE_SYSTEMS, file)
}

/// Whether `file` is on a file system that keeps no stale metadata, and reports no error at `close`.
pub(crate) fn is_on_local_file_system(file: &File) -> bool {
    is_on(&[EXT4, XFS, BTRFS, TMPFS], file)
}

/// Asks the kernel to start reading the first `len` bytes into its cache.
pub(crate) fn prefetch(file: &File, len: u64) {
    /// Linux reads no more than its read-ahead window for one call, and this is the smallest usual one.
    const STEP: u64 = 128 << 10;
    for offset in (0..len).step_by(STEP as usize) {
        let _ = rustix::fs::fadvise(file, offset, std::num::NonZero::new(STEP), Advice::WillNeed);
    }
}

/// Whether something is mounted on `directory`. Device numbers do not show a bind mount.
pub(crate) fn is_mount_root(directory: &File) -> bool {
    let status = rustix::fs::statx(directory, "", AtFlags::EMPTY_PATH, StatxFlags::empty());
    status.is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}
