//! What differs between operating systems.

#[cfg(unix)]
mod raw;
mod stat;
mod undo;

#[cfg(unix)]
#[path = "unix.rs"]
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

pub(super) use extras::{create_unnamed, enlarge_pipe, link_unnamed, reserve, start_writeback};
pub(super) use stat::{FileId, Kind, Stat};
pub(super) use system::{
    RawPath, Terminal, check_writable, copy_access, create_directory, descriptor_named,
    end_by_closed_pipe, inherit, is_readable_now, new_file_options, prepare_process, read_at, stat,
    stat_file, stat_link, sync_directory, sync_file, wait_readable, wait_writable,
};
pub(super) use undo::on_signal;
