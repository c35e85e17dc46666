//! Linux, macOS and other Unix systems.

mod access;
mod child;
mod directory;
mod feed_pipe;
mod line_editor;
mod metadata;
#[cfg(target_os = "linux")]
mod orphans;
mod pipe;
mod poll;
mod process_tree;
pub(super) mod raw;
mod signals;
mod terminal;
mod terminal_settings;
pub(super) mod undo_list;

use std::fs::{self, File, Metadata};
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use rustix::fs::{Access, AtFlags, Mode, OFlags, openat};
use rustix::io::Errno;
use rustix::process::{Pid, Resource, getrlimit, test_kill_process};

use super::stat::{FileId, FileKind, Stat};
pub(crate) use access::copy_access;
pub(crate) use child::{DEFAULT_EDITOR, SHELL, set_editor_command, set_shell_command, spawn};
use directory::is_too_long;
pub(crate) use directory::{Directory, file_name};
pub(crate) use feed_pipe::StdinPipe;
pub(crate) use metadata::{
    Accounts, attribute, attribute_at, attribute_names, is_root, remove_attribute, set_attribute,
    set_mode, set_owner,
};
pub(crate) use pipe::{enlarge_pipe, is_in_pipeline, pipe, wait_for_bytes};
pub(crate) use poll::{is_readable_now, wait_readable, wait_writable};
pub(crate) use process_tree::ChildProcess;
pub(crate) use raw::{inherited_descriptor, try_lock_byte};
pub(crate) use signals::{disable_core_dumps, exit_on_broken_pipe, prepare_process};
pub(crate) use terminal::{END_OF_INPUT_KEY, Terminal, read_typed};
pub(crate) use terminal_settings::may_draw_progress;
pub(crate) use undo_list::SignalSafePath;

/// How many more files may be open at once.
pub(crate) fn spare_descriptors() -> usize {
    let limit = getrlimit(Resource::Nofile).current.and_then(|limit| usize::try_from(limit).ok());
    let open = fs::read_dir("/dev/fd").map_or(8, Iterator::count);
    limit.unwrap_or(usize::MAX).saturating_sub(open)
}

pub(crate) fn is_out_of_descriptors(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}

/// Whether creating a hard link failed because the system allows none here, as on Android.
pub(crate) fn is_link_refused(error: &io::Error) -> bool {
    let codes = [Errno::PERM, Errno::ACCESS, Errno::NOSYS, Errno::OPNOTSUPP];
    Errno::from_io_error(error).is_some_and(|code| codes.contains(&code))
}

/// The bytes that `ulimit -v` or `ulimit -d` allows.
pub(crate) fn memory_limit() -> Option<u64> {
    [Resource::As, Resource::Data].into_iter().filter_map(|limit| getrlimit(limit).current).min()
}

pub(crate) fn is_running(process: u32) -> bool {
    let process = i32::try_from(process).ok().and_then(Pid::from_raw);
    process.is_some_and(|pid| test_kill_process(pid) != Err(Errno::SRCH))
}

/// Opens `path` for reading, without blocking if it is a FIFO. Returns `None` if one of the path's
/// last `depth` components is a symlink.
pub(crate) fn open_nonblocking(path: &Path, depth: usize) -> io::Result<Option<File>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let open = |directory: &dyn AsFd, name: &Path, flags| loop {
        match openat(directory, name, flags, Mode::empty()) {
            // A file server holds a lease on the file. Our attempt has told the server to release
            // the lease.
            Err(Errno::WOULDBLOCK) => thread::sleep(Duration::from_millis(10)),
            opened => return opened,
        }
    };
    let root = path.ancestors().nth(depth).unwrap_or(path);
    let (base, rest_of_root) = Directory::default().reach(root)?;
    let mut opened: OwnedFd = open(&base, rest_of_root, flags)?;
    if depth == 0 {
        return Ok(Some(opened.into()));
    }
    for name in path.strip_prefix(root).unwrap_or(Path::new("")) {
        opened = match open(&opened, name.as_ref(), flags | OFlags::NOFOLLOW) {
            Err(Errno::LOOP) => return Ok(None),
            opened => opened?,
        };
    }
    Ok(Some(opened.into()))
}

/// The descriptor that a path such as /dev/stdout stands for. Opening such a path by name would
/// lose the descriptor's offset and append mode.
pub(crate) fn descriptor_for_path(path: &Path) -> Option<i32> {
    let standard = ["/dev/stdin", "/dev/stdout", "/dev/stderr"];
    if let Some(descriptor) = standard.iter().position(|name| path == Path::new(name)) {
        return Some(descriptor as i32);
    }
    let number = path.strip_prefix("/dev/fd").or_else(|_| path.strip_prefix("/proc/self/fd"));
    number.ok()?.to_str()?.parse().ok()
}

fn stat_from_metadata(metadata: Metadata) -> Stat {
    let file_type = metadata.file_type();
    let inode = Some(FileId(metadata.dev(), metadata.ino()));
    let (kind, id) = if file_type.is_file() {
        (FileKind::Regular, inode)
    } else if file_type.is_dir() {
        (FileKind::Directory, inode)
    } else if file_type.is_symlink() {
        (FileKind::Symlink, inode)
    } else if file_type.is_fifo() {
        (FileKind::Fifo, inode)
    } else if file_type.is_block_device() || is_raw_disk(&metadata) {
        // Two device nodes can name the same disk, so the device number is the identity.
        (FileKind::Block, Some(FileId(u64::MAX, metadata.rdev())))
    } else {
        (FileKind::Other, None)
    };
    Stat {
        kind,
        id,
        len: metadata.len(),
        links: metadata.nlink(),
        mode: metadata.mode() & 0o7777,
        modified: metadata.modified().ok(),
        changed: (metadata.ctime(), metadata.ctime_nsec()),
    }
}

/// macOS has a character device /dev/rdiskN for each disk, with the numbers of its block device.
fn is_raw_disk(metadata: &Metadata) -> bool {
    let major_number = |device: &Metadata| rustix::fs::major(device.rdev() as _);
    cfg!(target_vendor = "apple")
        && metadata.file_type().is_char_device()
        && fs::metadata("/dev/rdisk0")
            .is_ok_and(|first| major_number(&first) == major_number(metadata))
}

/// On Unix the shell has expanded the wildcards already.
pub(crate) fn expand_wildcards(_paths: &mut Vec<PathBuf>) {}

pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path)
}

#[cfg(target_vendor = "apple")]
pub(crate) fn path_of(file: &File) -> io::Result<PathBuf> {
    use std::os::unix::ffi::OsStringExt;
    Ok(std::ffi::OsString::from_vec(rustix::fs::getpath(file)?.into_bytes()).into())
}

#[cfg(not(target_vendor = "apple"))]
pub(crate) fn path_of(file: &File) -> io::Result<PathBuf> {
    use std::os::fd::AsRawFd;
    fs::canonicalize(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

pub(crate) fn open_character_device(path: &Path) -> io::Result<File> {
    File::options().write(true).open(path)
}

/// The added `.` makes the call fail, rather than block, if a FIFO has replaced the directory.
pub(crate) fn open_directory(path: &Path) -> io::Result<File> {
    Directory::default().open_with(&path.join("."), OFlags::RDONLY, 0)
}

pub(crate) fn stat(path: &Path) -> io::Result<Stat> {
    if is_too_long(path) {
        return Ok(Directory::default().metadata_with(path, AtFlags::empty())?.stat);
    }
    fs::metadata(path).map(stat_from_metadata)
}

pub(crate) fn stat_link(path: &Path) -> io::Result<Stat> {
    if is_too_long(path) {
        return Ok(Directory::default().metadata(path)?.stat);
    }
    fs::symlink_metadata(path).map(stat_from_metadata)
}

pub(crate) fn stat_file(file: &File) -> io::Result<Stat> {
    file.metadata().map(stat_from_metadata)
}

/// The check is only an early warning, so it passes if the system refuses to answer, as happens in
/// older containers.
pub(crate) fn check_writable(directory: &Path) -> io::Result<()> {
    let access = Access::WRITE_OK | Access::EXEC_OK;
    let (base, rest) = Directory::default().reach(directory)?;
    match rustix::fs::accessat(base, rest, access, AtFlags::EACCESS) {
        Err(Errno::PERM | Errno::NOSYS | Errno::INVAL) => stat(directory).map(drop),
        checked => Ok(checked?),
    }
}

/// The bytes that we may still write to `directory`'s file system.
pub(crate) fn free_space(directory: &Path) -> io::Result<u64> {
    let file_system = rustix::fs::statvfs(directory)?;
    Ok(file_system.f_bavail.saturating_mul(file_system.f_frsize))
}

/// NFS and FUSE report failed writes only when a file is closed. Closing a duplicate of the
/// descriptor gets that report and leaves `file` open.
pub(crate) fn check_close(file: &File) -> io::Result<()> {
    raw::close(file.try_clone()?)
}

/// Some file systems cannot sync at all. We still write to them, so "unsupported" counts as
/// success.
pub(crate) fn sync_file(file: &File) -> io::Result<()> {
    let is_unsupported = |error: &io::Error| {
        let codes = [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOTTY];
        Errno::from_io_error(error).is_some_and(|code| codes.contains(&code))
    };
    let synced = match file.sync_all() {
        // On macOS, `sync_all` asks for more than network shares can do.
        Err(error) if is_unsupported(&error) => rustix::fs::fsync(file).map_err(io::Error::from),
        synced => synced,
    };
    match synced {
        Err(error) if is_unsupported(&error) => Ok(()),
        synced => synced,
    }
}

pub(crate) fn sync_directory(path: &Path) -> io::Result<()> {
    let directory = match open_directory(path) {
        // A write-only directory cannot be opened, so it cannot be synced.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(()),
        directory => directory?,
    };
    match sync_file(&directory) {
        // Some file systems sync only descriptors that are open for writing, which a directory
        // never is.
        Err(error) if Errno::from_io_error(&error) == Some(Errno::BADF) => Ok(()),
        synced => synced,
    }
}

pub(crate) fn read(mut file: &File, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
    file.read_vectored(buffers)
}

pub(crate) fn write(mut file: &File, parts: &[IoSlice<'_>]) -> io::Result<usize> {
    file.write_vectored(parts)
}

pub(crate) fn read_at(
    file: &File,
    buffers: &mut [IoSliceMut<'_>],
    offset: u64,
) -> io::Result<usize> {
    Ok(rustix::io::preadv(file, buffers, offset)?)
}

pub(crate) fn connect_to_agent() -> io::Result<File> {
    let socket = std::env::var_os("SSH_AUTH_SOCK").filter(|path| !path.is_empty());
    let socket = socket.ok_or_else(|| io::Error::other("SSH_AUTH_SOCK is not set"))?;
    std::os::unix::net::UnixStream::connect(socket).map(|stream| OwnedFd::from(stream).into())
}

pub(crate) fn is_executable(path: &Path) -> bool {
    stat(path).is_ok_and(|found| found.kind == FileKind::Regular && found.mode & 0o111 != 0)
}

/// Gives `file` the permission bits of `mode`, unless its file system has no modes.
pub(crate) fn set_permission_bits(file: &File, mode: u32) -> io::Result<()> {
    match rustix::fs::fchmod(file, Mode::from_raw_mode((mode & 0o777) as _)) {
        Err(Errno::PERM | Errno::NOSYS | Errno::NOTSUP) => Ok(()),
        set => Ok(set?),
    }
}
