//! What differs between operating systems.

mod stat;
mod undo;

#[cfg(unix)]
#[path = "unix/mod.rs"]
mod system;
#[cfg(windows)]
#[path = "windows.rs"]
mod system;

#[cfg(target_os = "linux")]
#[path = "linux.rs"]
mod extras;
#[cfg(not(target_os = "linux"))]
#[path = "not_linux.rs"]
mod extras;

pub(super) use extras::{
    can_sync_whole_file_system, create_unnamed, enlarge_pipe, gains_by_reserving,
    keeps_inode_numbers, link_unnamed, make_room_for_descriptors, refresh_stat, reserve,
    start_reading, start_writeback, sync_whole_file_system,
};
pub(super) use stat::{FileId, Kind, Stat, current_stat, distance, missing_is_none};
pub(super) use system::{
    RawPath, Terminal, check_close, check_writable, connect_to_agent, copy_access,
    create_directory, descriptor_named, end_by_closed_pipe, forbid_core_dumps, inherit,
    is_executable, is_out_of_descriptors, is_readable_now, is_running, memory_limit,
    new_file_options, open_without_waiting, pipe, prepare_process, read_at,
    rename_without_replacing, set_permission_bits, spare_descriptors, spawn, stat, stat_file,
    stat_link, sync_directory, sync_file, try_lock_byte, unread_in_pipe, wait_readable,
    wait_writable,
};
pub(super) use undo::with_undo_list;

/// Whether a terminal shows what is typed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Typing {
    Hidden,
    Shown,
}

/// The added dot makes this fail, rather than wait, if a FIFO has taken the directory's place.
pub(super) fn open_directory(path: &std::path::Path) -> std::io::Result<std::fs::File> {
    std::fs::File::open(path.join("."))
}
