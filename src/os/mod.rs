//! What differs between operating systems.

mod acl;
mod attributes;
mod held;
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

pub(crate) use acl::{Acl, AclKind, Grantee, Rule, mode_without_acl};
pub(crate) use attributes::{AttributeKind, attribute_kind};
pub(crate) use extras::{
    create_unnamed, drop_from_cache, enlarge_pipe, expect_reads_in_order, gains_by_reserving,
    is_in_memory, is_open_for_writing, keeps_inode_numbers, link_unnamed,
    make_room_for_descriptors, next_data, raise_descriptor_limit, refresh_stat, reserve,
    start_writeback,
};
pub(crate) use group_sync::{
    can_sync_whole_file_system, send_directory_to_drive, send_to_drive, sync_whole_file_system,
};
pub(crate) use held::{HeldSignals, hold_signals};
pub(crate) use stat::{
    FileId, Kind, Modification, Node, Owner, Stat, Time, current_stat, distance, is_directory,
    kind_at, missing_is_none, system_time,
};
pub(crate) use system::{
    Accounts, DEFAULT_EDITOR, Directory, END_OF_INPUT, FeedPipe, RawPath, SHELL, Spawned, Terminal,
    attribute, attribute_at, attribute_names, check_close, check_writable, connect_to_agent,
    copy_access, descriptor_named, end_by_closed_pipe, expand_wildcards, file_name,
    forbid_core_dumps, free_space, give_shell_command, give_shell_line, inherit, is_executable,
    is_link_refused, is_out_of_descriptors, is_readable_now, is_root, is_running,
    may_draw_progress, memory_limit, open_character_device, open_directory, open_without_waiting,
    path_of, pipe, prepare_process, read, read_at, read_typed, real_path, remove_attribute,
    set_attribute, set_mode, set_owner, set_permission_bits, spare_descriptors, spawn, stat,
    stat_file, stat_link, sync_directory, sync_file, try_lock_byte, wait_for_bytes, wait_readable,
    wait_writable, write,
};
pub(crate) use threads::Threads;
pub(crate) use undo::with_undo_list;

/// Whether a file is synced again once it has its name. Without a journal, ext4 loses a file whose
/// link count was not synced, and Windows cannot sync a directory. On macOS it would only be slow.
pub(crate) const SYNCS_AFTER_NAMING: bool = cfg!(any(target_os = "linux", windows));

/// Whether [`read_at`] moves the file's cursor, as `seek_read` does and `pread` does not.
pub(crate) const READ_AT_MOVES_CURSOR: bool = cfg!(windows);

/// The attribute that gives a program some of root's powers on Linux.
pub(crate) const CAPABILITIES: &str = "security.capability";

/// Which of the processes that a program has started are killed with it.
#[derive(Clone, Copy)]
pub(crate) enum KillScope {
    All,
    /// All but the services, which have left our session, unless they hold this pipe open.
    SpareServices {
        pipe: Option<FileId>,
    },
}

/// Whether a terminal shows what is typed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Typing {
    Hidden,
    Shown,
}

/// Whether standard input or output is a pipe, so that other programs may share our terminal.
pub(crate) fn is_in_pipeline() -> bool {
    let is_pipe = |descriptor| {
        inherit(descriptor).and_then(|file| stat_file(&file)).is_ok_and(|it| it.kind == Kind::Fifo)
    };
    is_pipe(0) || is_pipe(1)
}

pub(crate) fn set_modified(file: &File, time: SystemTime) -> io::Result<()> {
    // Some FUSE file systems silently ignore a request that sets only one of the two times.
    file.set_times(FileTimes::new().set_accessed(SystemTime::now()).set_modified(time))
}

/// A new directory in `place` that only its owner can enter.
pub(crate) fn private_directory(place: &Path) -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("aegis-enc-").tempdir_in(place)
}

/// What is in a directory now, and not what a cache remembers. A link is not followed.
pub(crate) fn current_stat_in(directory: &Directory, path: &Path) -> io::Result<Option<Stat>> {
    if directory.is_working() {
        current_stat(path)
    } else {
        missing_is_none(directory.look(path).map(|node| node.stat))
    }
}

/// Whether files can be made in `directory`, once it has been made itself.
pub(crate) fn check_nearest_writable(directory: &Path) -> io::Result<()> {
    let nearest = directory.ancestors().find(|path| stat(path).is_ok()).unwrap_or(Path::new("."));
    check_writable(&nearest.join("."))
}

impl Directory {
    /// Opens a directory that the user has named, and so follows a link to it.
    pub(crate) fn open_path(path: &Path) -> io::Result<Self> {
        Self::default().enter(&path.join("."))
    }

    pub(crate) fn stat(&self) -> io::Result<Stat> {
        stat_file(&*self.file()?)
    }
}

/// Like [`Path::join`], which allocates twice for each part, and so is too slow for every file of a tree.
pub(crate) fn join<const N: usize>(parts: [&Path; N]) -> PathBuf {
    let mut path =
        PathBuf::with_capacity(parts.iter().map(|part| part.as_os_str().len() + 1).sum());
    path.extend(parts);
    path
}

/// A path from the bytes that a snapshot has stored for it.
pub(crate) fn file_path(bytes: &[u8]) -> Option<&Path> {
    #[cfg(unix)]
    return Some(Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes)));
    #[cfg(not(unix))]
    str::from_utf8(bytes).ok().map(Path::new)
}

/// The permission bits that new files do not get. Call this before any other thread makes files.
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
