//! The code that differs between operating systems.

mod acl;
mod attributes;
mod file_acl;
mod held;
mod identity;
mod lookup;
mod options;
mod stat;
mod threads;
mod typed_text;
mod undo;

#[cfg(unix)]
#[path = "unix/mod.rs"]
mod system;
#[cfg(windows)]
#[path = "windows/mod.rs"]
mod system;

#[cfg(target_os = "linux")]
#[path = "linux.rs"]
mod extras;
#[cfg(not(target_os = "linux"))]
#[path = "not_linux.rs"]
mod extras;

#[cfg_attr(target_os = "linux", path = "group_sync/linux.rs")]
#[cfg_attr(target_vendor = "apple", path = "group_sync/apple.rs")]
#[cfg_attr(not(any(target_os = "linux", target_vendor = "apple")), path = "group_sync/other.rs")]
mod group_sync;

use std::fs::{File, FileTimes};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub(crate) use acl::{Acl, AclEntry, AclKind, AclTag};
pub(crate) use attributes::{AttributeKind, CAPABILITIES, attribute_kind};
pub(crate) use extras::{
    advise_sequential_reads, benefits_from_preallocation, create_tmpfile, drop_from_cache,
    grow_descriptor_table, has_stable_inode_numbers, is_mount_root, is_on_local_file_system,
    is_on_memory_file_system, is_open_for_writing, link_tmpfile, next_data_extent, preallocate,
    prefetch, raise_descriptor_limit, refresh_stat, start_writeback,
};
pub(crate) use file_acl::mode_without_acl;
pub(crate) use group_sync::{
    can_sync_whole_file_system, send_directory_to_drive, send_to_drive, sync_whole_file_system,
};
pub(crate) use held::{DeferredSignals, defer_signals};
pub(crate) use identity::{host_name, own_ids, state_home};
pub(crate) use lookup::{current_stat, current_stat_in, is_directory, kind_at, missing_is_none};
pub(crate) use options::{Echo, KillScope};
pub(crate) use stat::{
    FileId, FileKind, FileMetadata, Modification, Owner, Stat, Time, system_time, time_between,
};
pub(crate) use system::{
    Accounts, ChildProcess, DEFAULT_EDITOR, Directory, END_OF_INPUT_KEY, SHELL, SignalSafePath,
    StdinPipe, Terminal, attribute, attribute_names, check_close, check_writable, connect_to_agent,
    copy_access, descriptor_for_path, disable_core_dumps, enlarge_pipe, exit_on_broken_pipe,
    expand_wildcards, file_name, free_space, inherited_descriptor, is_executable, is_in_pipeline,
    is_link_refused, is_out_of_descriptors, is_readable_now, is_root, is_running,
    may_draw_progress, memory_limit, open_character_device, open_directory, open_nonblocking,
    path_of, pipe, prepare_process, read, read_at, read_typed, real_path, remove_attribute,
    set_attribute, set_editor_command, set_mode, set_owner, set_permission_bits, set_shell_command,
    spare_descriptors, spawn, stat, stat_file, stat_link, sync_directory, sync_file, try_lock_byte,
    wait_for_bytes, wait_readable, wait_writable, write,
};
pub(crate) use threads::Threads;
pub(crate) use undo::with_undo_list;

/// Whether a file is synced again after it has been given its name. Without a journal, ext4 loses a
/// file whose link count was not synced, and Windows cannot sync a directory. On macOS, a second
/// sync would only cost time.
pub(crate) const SYNC_AFTER_RENAME: bool = cfg!(any(target_os = "linux", windows));

/// Whether [`read_at`] moves the file's cursor, as `seek_read` does and `pread` does not.
pub(crate) const READ_AT_MOVES_CURSOR: bool = cfg!(windows);

pub(crate) fn set_modified(file: &File, time: SystemTime) -> io::Result<()> {
    // Some FUSE file systems silently ignore a request that sets only one of the two times.
    file.set_times(FileTimes::new().set_accessed(SystemTime::now()).set_modified(time))
}

/// Whether a read has failed because the disk cannot give those very bytes.
pub(crate) fn is_bad_sector(error: &io::Error) -> bool {
    /// This is ERROR_CRC on Windows, and EIO on every Unix.
    const CODE: i32 = if cfg!(windows) { 23 } else { 5 };
    error.raw_os_error() == Some(CODE)
}

/// A new directory in `parent` that only its owner can enter.
pub(crate) fn create_private_temp_dir(parent: &Path) -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("aegis-enc-").tempdir_in(parent)
}

/// Checks that files could be created in `directory`. If the directory does not exist yet, its
/// nearest existing ancestor is checked.
pub(crate) fn check_nearest_writable(directory: &Path) -> io::Result<()> {
    let nearest = directory.ancestors().find(|path| stat(path).is_ok()).unwrap_or(Path::new("."));
    check_writable(&nearest.join("."))
}

impl Directory {
    /// Opens a directory that the user has named. Because the user chose the path, a symlink is
    /// followed.
    pub(crate) fn open_path(path: &Path) -> io::Result<Self> {
        Self::default().enter(&path.join("."))
    }

    pub(crate) fn stat(&self) -> io::Result<Stat> {
        stat_file(&*self.file()?)
    }
}

/// Joins `parts` with one allocation. [`Path::join`] allocates twice for each part, which is too
/// slow to do for every file of a tree.
pub(crate) fn join<const N: usize>(parts: [&Path; N]) -> PathBuf {
    let mut path =
        PathBuf::with_capacity(parts.iter().map(|part| part.as_os_str().len() + 1).sum());
    path.extend(parts);
    path
}

/// Converts the bytes that a snapshot has stored back into a path.
pub(crate) fn path_from_bytes(bytes: &[u8]) -> Option<&Path> {
    #[cfg(unix)]
    return Some(Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes)));
    #[cfg(not(unix))]
    str::from_utf8(bytes).ok().map(Path::new)
}

/// Returns the umask. Reading the umask changes it for a moment, so call this before any other
/// thread creates files.
pub(crate) fn umask() -> u32 {
    #[cfg(unix)]
    {
        let mask = rustix::process::umask(rustix::fs::Mode::all());
        rustix::process::umask(mask);
        mask.bits() as _
    }
    #[cfg(not(unix))]
    0
}

/// Splits a path that a walk has made at its last slash. This is many times faster than
/// [`Path::parent`] and [`Path::file_name`]. Returns `None` if it has no directory to name, and on Windows.
pub(crate) fn split_last_name(path: &Path) -> Option<(&Path, &Path)> {
    let bytes = path.as_os_str().as_encoded_bytes();
    let slash = memchr::memrchr(b'/', bytes).filter(|slash| *slash > 0 && cfg!(unix))?;
    Some((path_from_bytes(&bytes[..slash])?, path_from_bytes(&bytes[slash + 1..])?))
}
