//! Windows. New files inherit their directory's access list, and the only mode is read-only.

mod console;
mod directory;
mod metadata;
mod paths;
mod process;
mod raw;
mod rename;
pub(super) mod undo_list;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, IoSlice, IoSliceMut};
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, thread};

use windows_sys::Win32::Foundation::ERROR_PIPE_BUSY;
use windows_sys::Win32::Storage::FileSystem::SECURITY_IDENTIFICATION;

use super::stat::{FileId, FileKind};
pub(crate) use console::{END_OF_INPUT_KEY, Terminal, may_draw_progress, read, read_typed, write};
pub(crate) use directory::{Directory, file_name};
pub(crate) use metadata::{
    Accounts, attribute, attribute_at, attribute_names, is_root, remove_attribute, set_attribute,
    set_mode, set_owner, set_permission_bits,
};
pub(crate) use paths::{
    expand_wildcards, open_character_device, open_directory, real_path, stat, stat_file, stat_link,
};
pub(crate) use process::{
    DEFAULT_EDITOR, SHELL, disable_core_dumps, exit_on_broken_pipe, is_running, prepare_process,
    set_editor_command, set_shell_command, spawn,
};
pub(crate) use raw::path_of;
pub(crate) use undo_list::{ChildProcess, SignalSafePath};

pub(crate) fn connect_to_agent() -> io::Result<File> {
    const TIMEOUT: Duration = Duration::from_secs(10);
    // Git Bash sets the variable to a regular file, which only its own programs understand.
    let is_pipe =
        |name: &OsString| stat(name.as_ref()).is_ok_and(|found| found.kind == FileKind::Fifo);
    let pipe = env::var_os("SSH_AUTH_SOCK")
        .filter(is_pipe)
        .unwrap_or(r"\\.\pipe\openssh-ssh-agent".into());
    let mut options = File::options();
    let started = Instant::now();
    // The process that created the pipe may learn who we are, but may not impersonate us.
    options.read(true).write(true).security_qos_flags(SECURITY_IDENTIFICATION);
    loop {
        match options.open(&pipe) {
            Err(error)
                if error.raw_os_error() == Some(ERROR_PIPE_BUSY as i32)
                    && started.elapsed() < TIMEOUT =>
            {
                thread::sleep(Duration::from_millis(10));
            }
            opened => return opened,
        }
    }
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.is_file()
}

pub(crate) fn pipe() -> io::Result<(File, File)> {
    io::pipe().map(|(reader, writer)| {
        (OwnedHandle::from(reader).into(), OwnedHandle::from(writer).into())
    })
}

pub(crate) fn enlarge_pipe(_pipe: &File) {}

/// Whether standard input or output is a pipe, in which case other programs may share our console.
pub(crate) fn is_in_pipeline() -> bool {
    let is_pipe = |descriptor| {
        let stat = inherited_descriptor(descriptor).and_then(|file| stat_file(&file));
        stat.is_ok_and(|stat| stat.kind == FileKind::Fifo)
    };
    is_pipe(0) || is_pipe(1)
}

/// A pipe to a program's standard input.
pub(crate) struct StdinPipe(File);

impl StdinPipe {
    /// Also returns the end that the program gets.
    pub(crate) fn new() -> io::Result<(Self, File)> {
        pipe().map(|(reader, writer)| (Self(writer), reader))
    }

    pub(crate) fn write(&self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        write(&self.0, parts)
    }

    /// The writing end of a pipe cannot tell how much is unread.
    pub(crate) fn has_unread_bytes(&self) -> bool {
        false
    }
}

/// Windows cannot wait for a pipe without reading it, so a pipe is assumed to have data.
pub(crate) fn wait_for_bytes(_pipe: &File) -> bool {
    true
}

pub(crate) fn descriptor_for_path(_path: &Path) -> Option<i32> {
    None
}

pub(crate) fn inherited_descriptor(descriptor: i32) -> io::Result<File> {
    let handle = match descriptor {
        0 => io::stdin().as_handle().try_clone_to_owned(),
        1 => io::stdout().as_handle().try_clone_to_owned(),
        2 => io::stderr().as_handle().try_clone_to_owned(),
        _ => Err(io::ErrorKind::Unsupported.into()),
    };
    handle.map(File::from)
}

pub(crate) fn check_writable(directory: &Path) -> io::Result<()> {
    fs::metadata(directory).map(drop)
}

pub(crate) fn free_space(directory: &Path) -> io::Result<u64> {
    raw::free_space(directory)
}

pub(crate) fn copy_access(original: &File, copy: &File) -> io::Result<Vec<String>> {
    set_permission_bits(copy, stat_file(original)?.mode).map(|()| Vec::new())
}

pub(crate) fn open_nonblocking(path: &Path, _depth: usize) -> io::Result<Option<File>> {
    File::open(path).map(Some)
}

/// Closing a handle reports no failed write.
pub(crate) fn check_close(_file: &File) -> io::Result<()> {
    Ok(())
}

/// Claims one byte of `directory` until the result is dropped. `None` if another run has it.
///
/// Windows cannot lock a directory, so a machine-wide named object stands for the byte.
pub(crate) fn try_lock_byte(directory: File, byte: i32) -> Option<File> {
    let Ok(stat) = stat_file(&directory) else { return Some(directory) };
    // All the directories that have no number share their locks.
    let FileId(volume, index) = stat.id.unwrap_or(FileId(0, 0));
    match raw::claim_name(&format!(r"Global\aegis-enc-{volume:x}-{index:x}-{byte:x}")) {
        Ok(claim) => Some(claim.into()),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => None,
        // We lack permission to create the object, or to open another user's. The caller goes on
        // without the lock, and its checks still run.
        Err(_) => Some(directory),
    }
}

pub(crate) fn spare_descriptors() -> usize {
    usize::MAX
}

pub(crate) fn is_out_of_descriptors(_error: &io::Error) -> bool {
    false
}

pub(crate) fn is_link_refused(_error: &io::Error) -> bool {
    false
}

pub(crate) fn memory_limit() -> Option<u64> {
    None
}

pub(crate) fn sync_file(file: &File) -> io::Result<()> {
    file.sync_all()
}

/// Windows cannot sync a directory. Syncing a file after its rename makes the new name durable
/// instead.
pub(crate) fn sync_directory(_path: &Path) -> io::Result<()> {
    Ok(())
}

pub(crate) fn read_at(
    file: &File,
    buffers: &mut [IoSliceMut<'_>],
    offset: u64,
) -> io::Result<usize> {
    let first = buffers.iter_mut().find(|buffer| !buffer.is_empty());
    first.map_or(Ok(0), |buffer| file.seek_read(buffer, offset))
}

pub(crate) fn is_readable_now(_file: &File) -> bool {
    false
}

pub(crate) fn wait_readable(_file: &File) {
    thread::sleep(Duration::from_millis(1));
}

pub(crate) fn wait_writable(_file: impl AsHandle) {
    thread::sleep(Duration::from_millis(1));
}
