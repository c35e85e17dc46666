//! Windows. New files inherit their directory's access list, since there are no modes.

mod details;
mod directory;

use std::fs::{self, File, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, IoSliceMut, Write};
use std::os::windows::fs::FileExt;
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{process, thread};

use same_file::Handle;
use zeroize::Zeroizing;

use super::stat::{FileId, Kind, Stat};
use super::undo::{self, UndoList};
pub(crate) use details::{
    Accounts, attribute, attribute_names, is_root, next_data, set_attribute, set_owner_and_mode,
};
pub(crate) use directory::{Directory, file_name};

/// Unix's numbers, so that the exit codes are those that its shells show.
const SIGINT: i32 = 2;
const SIGPIPE: i32 = 13;

pub(crate) fn prepare_process() {
    let _ = ctrlc::set_handler(|| undo::handle(SIGINT));
}

pub(crate) fn end_by_closed_pipe() -> ! {
    undo::end(SIGPIPE)
}

pub(crate) struct RawPath(Directory, PathBuf);

impl RawPath {
    pub(crate) fn new(directory: &Directory, path: &Path) -> Self {
        Self(directory.clone(), path.into())
    }

    pub(crate) fn is(&self, path: &Path) -> bool {
        self.1 == path
    }
}

pub(super) fn undo_and_die(undo: &UndoList, signal: i32) -> ! {
    undo.child.iter().for_each(Spawned::kill);
    for path in &undo.temporary_files {
        let _ = path.0.remove_file(&path.1);
    }
    if undo.clear_line || undo.terminal.is_some() {
        let _ = io::stderr().write_all(b"\n");
    }
    process::exit(128 + signal)
}

pub(crate) fn forbid_core_dumps() {}

/// A running program's number.
pub(crate) struct Spawned(u32);

pub(crate) fn spawn(
    command: &mut process::Command,
    _secrets: Vec<i32>,
) -> io::Result<process::Child> {
    undo::with_undo_list(|list| command.spawn().inspect(|it| list.child = Some(Spawned(it.id()))))
}

impl Spawned {
    /// Handlers run on a thread of their own here, which may do the work itself.
    pub(crate) fn wake_its_killer(&self) {
        thread::spawn(|| undo::with_undo_list(|_| ()));
    }

    pub(crate) fn kill(&self) {
        let _ = process::Command::new("taskkill")
            .args(["/T", "/F", "/PID", &self.0.to_string()])
            .output();
    }
}

pub(crate) fn connect_to_agent() -> io::Result<File> {
    File::options().read(true).write(true).open(r"\\.\pipe\openssh-ssh-agent")
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.is_file()
}

pub(crate) fn pipe() -> io::Result<(File, File)> {
    io::pipe().map(|(reader, writer)| {
        (OwnedHandle::from(reader).into(), OwnedHandle::from(writer).into())
    })
}

/// The writing end cannot tell.
pub(crate) fn unread_in_pipe(_pipe: &File) -> (u64, bool) {
    (0, true)
}

pub(crate) fn set_permission_bits(_file: &File, _mode: u32) -> io::Result<()> {
    Ok(())
}

/// The console's echo is left to rpassword.
pub(super) type SavedTerminal = ();

pub(crate) struct Terminal(File);

impl Terminal {
    pub(crate) fn take() -> io::Result<Self> {
        let console = File::options().read(true).write(true).open("CONOUT$")?;
        undo::with_undo_list(|undo| undo.terminal = Some(()));
        Ok(Self(console))
    }

    pub(crate) fn show(&self, text: &str) -> io::Result<()> {
        (&self.0).write_all(text.as_bytes())
    }

    pub(crate) fn ask(
        &self,
        prompt: &str,
        typing: super::Typing,
    ) -> io::Result<Zeroizing<Vec<u8>>> {
        self.show(prompt)?;
        if typing == super::Typing::Shown {
            let mut line = String::new();
            io::BufRead::read_line(&mut io::BufReader::new(File::open("CONIN$")?), &mut line)?;
            return Ok(Zeroizing::new(line.trim_end_matches(['\r', '\n']).into()));
        }
        let line = rpassword::read_password().map(Zeroizing::new);
        let line = self.show("\n").and(line)?;
        // rpassword turns broken text into this character, so different inputs would give one key.
        if line.contains(char::REPLACEMENT_CHARACTER) {
            return Err(io::Error::other("it is not valid Unicode"));
        }
        Ok(Zeroizing::new(line.as_bytes().to_vec()))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        undo::with_undo_list(|undo| undo.terminal = None);
    }
}

pub(crate) fn descriptor_named(_path: &Path) -> Option<i32> {
    None
}

pub(crate) fn inherit(descriptor: i32) -> io::Result<File> {
    let handle = match descriptor {
        0 => io::stdin().as_handle().try_clone_to_owned(),
        1 => io::stdout().as_handle().try_clone_to_owned(),
        _ => Err(io::ErrorKind::Unsupported.into()),
    };
    handle.map(File::from)
}

const DEVICE: Stat = Stat {
    kind: Kind::Other,
    id: None,
    len: 0,
    links: 1,
    mode: 0o600,
    modified: None,
    changed: (0, 0),
};

/// Only what is on a disk has an identity, so the rest are pipes, consoles and devices.
fn describe(metadata: &Metadata, handle: io::Result<Handle>) -> Stat {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let id = handle.ok().map(|handle| FileId(0, hasher.hash_one(handle)));
    let kind = match id {
        _ if metadata.is_symlink() => Kind::Symlink,
        _ if metadata.is_dir() => Kind::Directory,
        Some(_) => Kind::Regular,
        None => return DEVICE,
    };
    Stat { kind, id, len: metadata.len(), modified: metadata.modified().ok(), ..DEVICE }
}

pub(crate) fn stat(path: &Path) -> io::Result<Stat> {
    match (fs::metadata(path), Handle::from_path(path)) {
        (Ok(metadata), Err(error)) if metadata.is_file() && !is_device(path) => Err(error),
        (Ok(metadata), handle) => Ok(describe(&metadata, handle)),
        (Err(_), _) if is_device(path) => Ok(DEVICE),
        (Err(error), _) => Err(error),
    }
}

/// Such as NUL, or a named pipe.
fn is_device(path: &Path) -> bool {
    std::path::absolute(path).is_ok_and(|path| path.to_string_lossy().starts_with(r"\\.\"))
}

pub(crate) fn stat_link(path: &Path) -> io::Result<Stat> {
    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_symlink() => Ok(Stat { kind: Kind::Symlink, ..DEVICE }),
        _ => stat(path),
    }
}

pub(crate) fn stat_file(file: &File) -> io::Result<Stat> {
    let handle = Handle::from_file(file.try_clone()?);
    // A pipe may have an identity, but never a date.
    let metadata = file
        .metadata()
        .ok()
        .filter(|metadata| metadata.modified().is_ok_and(|date| date >= std::time::UNIX_EPOCH));
    Ok(metadata.map_or(DEVICE, |metadata| describe(&metadata, handle)))
}

pub(crate) fn check_writable(directory: &Path) -> io::Result<()> {
    fs::metadata(directory).map(drop)
}

pub(crate) fn create_directory(path: &Path, _mode: u32) -> io::Result<()> {
    fs::create_dir(path)
}

pub(crate) fn copy_access(original: &File, copy: &File) -> io::Result<Vec<String>> {
    copy.set_permissions(original.metadata()?.permissions()).map(|()| Vec::new())
}

pub(crate) fn open_without_waiting(path: &Path, _depth: usize) -> io::Result<Option<File>> {
    File::open(path).map(Some)
}

/// Closing a handle reports no failed write.
pub(crate) fn check_close(_file: &File) -> io::Result<()> {
    Ok(())
}

/// A directory cannot be locked here.
pub(crate) fn try_lock_byte(_directory: &File, _byte: i32) -> bool {
    true
}

pub(crate) fn spare_descriptors() -> usize {
    usize::MAX
}

pub(crate) fn is_out_of_descriptors(_error: &io::Error) -> bool {
    false
}

pub(crate) fn memory_limit() -> Option<u64> {
    None
}

/// Only our own process is known to be.
pub(crate) fn is_running(process: u32) -> bool {
    process == process::id()
}

pub(crate) fn sync_file(file: &File) -> io::Result<()> {
    file.sync_all()
}

/// Windows has no such call. Syncing the file after its rename does the job.
pub(crate) fn sync_directory(_path: &Path) -> io::Result<()> {
    Ok(())
}

pub(crate) fn read_at(file: &File, buffers: &mut [IoSliceMut<'_>], at: u64) -> io::Result<usize> {
    let first = buffers.iter_mut().find(|buffer| !buffer.is_empty());
    first.map_or(Ok(0), |buffer| file.seek_read(buffer, at))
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
