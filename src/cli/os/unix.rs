//! Linux, macOS and their kin.

use std::ffi::CString;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, IoSliceMut, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::Access;
use rustix::process::{Resource, Rlimit, setrlimit};
use rustix::termios::{InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios};
use rustix::termios::{tcgetattr, tcsetattr};
use zeroize::Zeroizing;

use super::raw;
use super::stat::{FileId, Kind, Stat};
use super::undo::{self, Undo, on_signal};

pub(crate) fn prepare_process() {
    use libc::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};
    // A core dump would hold the keys. One that is piped to a program ignores the limit.
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
    // So that passing `ulimit -f` is an ordinary write error.
    raw::ignore(libc::SIGXFSZ);
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU] {
        raw::catch(signal, undo::handle);
    }
}

pub(crate) fn end_by_closed_pipe() -> ! {
    undo::end(libc::SIGPIPE)
}

/// A path that a signal handler can use.
#[derive(PartialEq, Eq)]
pub(crate) struct RawPath(CString);

impl RawPath {
    pub(crate) fn new(path: &Path) -> Self {
        Self(CString::new(path.as_os_str().as_bytes()).unwrap_or_default())
    }
}

pub(super) fn undo_and_die(undo: &Undo, signal: i32) -> ! {
    for path in &undo.temporary_files {
        let _ = rustix::fs::unlink(path.0.as_c_str());
    }
    if let Some(SavedTerminal { tty, settings }) = &undo.terminal {
        // Flushed, or the shell would get the half-typed passphrase.
        let _ = tcsetattr(tty, OptionalActions::Flush, settings);
        let _ = rustix::io::write(tty, b"\n");
    }
    if undo.clear_line {
        let _ = rustix::io::write(rustix::stdio::stderr(), b"\r\x1b[J");
    }
    raw::die_by(signal)
}

pub(super) struct SavedTerminal {
    tty: Arc<File>,
    settings: Termios,
}

/// The controlling terminal, ours alone and with echo off until this is dropped.
pub(crate) struct Terminal(Arc<File>);

impl Terminal {
    pub(crate) fn take() -> io::Result<Self> {
        let tty = Arc::new(File::options().read(true).write(true).open("/dev/tty")?);
        raw::lock_terminal(&tty);
        let mut settings = tcgetattr(&tty)?;
        let saved = SavedTerminal { tty: Arc::clone(&tty), settings: settings.clone() };
        on_signal(|undo| undo.terminal = Some(saved));
        let terminal = Self(tty);
        settings.local_modes.remove(LocalModes::ECHO | LocalModes::ECHONL);
        settings.local_modes.insert(LocalModes::ICANON | LocalModes::ISIG);
        settings.input_modes.insert(InputModes::ICRNL);
        // After Ctrl-Z and `fg`, the shell would have turned echo back on.
        settings.special_codes[SpecialCodeIndex::VSUSP] = libc::_POSIX_VDISABLE;
        tcsetattr(&terminal.0, OptionalActions::Now, &settings)?;
        Ok(terminal)
    }

    pub(crate) fn show(&self, text: &str) -> io::Result<()> {
        (&*self.0).write_all(text.as_bytes())
    }

    /// Not through rpassword, which takes Ctrl-C for itself: the script that called us would go
    /// on to its next line, such as an `rm`.
    pub(crate) fn read_line(&self) -> io::Result<Zeroizing<Vec<u8>>> {
        /// Linux silently drops what is typed beyond this.
        const MOST_IN_LINE: usize = 4095;
        let (mut line, mut len) = (Zeroizing::new(vec![0; 2 * MOST_IN_LINE]), 0);
        while !line[..len].ends_with(b"\n") {
            match (&*self.0).read(&mut line[len..])? {
                0 => return Err(io::Error::other("the input ended")),
                more if len + more > MOST_IN_LINE => {
                    return Err(io::Error::other("the line is too long for a terminal"));
                }
                more => len += more,
            }
        }
        line.truncate(len - 1);
        Ok(line)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        on_signal(|undo| {
            if let Some(SavedTerminal { tty, settings }) = undo.terminal.take() {
                let _ = tcsetattr(tty, OptionalActions::Now, &settings);
            }
        });
    }
}

/// The descriptor that a path such as /dev/stdout stands for. Opening it by name would lose its
/// offset and append mode.
pub(crate) fn descriptor_named(path: &Path) -> Option<i32> {
    let standard = ["/dev/stdin", "/dev/stdout", "/dev/stderr"];
    if let Some(descriptor) = standard.iter().position(|name| path == Path::new(name)) {
        return Some(descriptor as i32);
    }
    let number = path.strip_prefix("/dev/fd").or_else(|_| path.strip_prefix("/proc/self/fd"));
    number.ok()?.to_str()?.parse().ok()
}

pub(crate) fn inherit(descriptor: i32) -> io::Result<File> {
    raw::inherit(descriptor)
}

fn describe(metadata: Metadata) -> Stat {
    let file_type = metadata.file_type();
    let inode = Some(FileId(metadata.dev(), metadata.ino()));
    let (kind, id) = match () {
        () if file_type.is_file() => (Kind::Regular, inode),
        () if file_type.is_dir() => (Kind::Directory, inode),
        () if file_type.is_symlink() => (Kind::Symlink, inode),
        () if file_type.is_fifo() => (Kind::Fifo, inode),
        // Two nodes can name one disk.
        () if file_type.is_block_device() => (Kind::Block, Some(FileId(u64::MAX, metadata.rdev()))),
        () => (Kind::Other, None),
    };
    Stat {
        kind,
        id,
        len: metadata.len(),
        links: metadata.nlink(),
        is_public: metadata.mode() & 0o004 != 0,
        modified: metadata.modified().ok(),
        changed: (metadata.ctime(), metadata.ctime_nsec()),
    }
}

pub(crate) fn stat(path: &Path) -> io::Result<Stat> {
    fs::metadata(path).map(describe)
}

pub(crate) fn stat_link(path: &Path) -> io::Result<Stat> {
    fs::symlink_metadata(path).map(describe)
}

pub(crate) fn stat_file(file: &File) -> io::Result<Stat> {
    file.metadata().map(describe)
}

pub(crate) fn check_writable(directory: &Path) -> io::Result<()> {
    let (access, effective) = (Access::WRITE_OK | Access::EXEC_OK, rustix::fs::AtFlags::EACCESS);
    Ok(rustix::fs::accessat(rustix::fs::CWD, directory, access, effective)?)
}

pub(crate) fn new_file_options(mode: u32) -> OpenOptions {
    File::options().write(true).create_new(true).mode(mode).clone()
}

pub(crate) fn create_directory(path: &Path, mode: u32) -> io::Result<()> {
    DirBuilder::new().mode(mode).create(path)
}

/// Gives `file` the mode of `original`, and its owner and group as far as we may.
pub(crate) fn copy_access(original: &Metadata, file: &File) -> io::Result<()> {
    let _ = fchown(file, None, Some(original.gid()));
    let _ = fchown(file, Some(original.uid()), None);
    if file.metadata()?.permissions().mode() == original.mode() {
        // File systems without modes refuse even a change to the same one.
        return Ok(());
    }
    file.set_permissions(original.permissions())
}

/// Some file systems cannot sync at all, which is no reason to refuse them.
pub(crate) fn sync_file(file: &File) -> io::Result<()> {
    match file.sync_all() {
        // On macOS, `sync_all` asks for more than network shares can do.
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOTSUP | libc::ENOTTY)) => {
            Ok(rustix::fs::fsync(file)?)
        }
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => Ok(()),
        result => result,
    }
}

pub(crate) fn sync_directory(path: &Path) -> io::Result<()> {
    match File::open(path) {
        // A drop box, which we may write to but not open.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        directory => sync_file(&directory?),
    }
}

pub(crate) fn read_at(file: &File, buffers: &mut [IoSliceMut<'_>], at: u64) -> io::Result<usize> {
    Ok(rustix::io::preadv(file, buffers, at)?)
}

pub(crate) fn is_readable_now(file: &File) -> bool {
    poll(&mut [PollFd::new(file, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
}

/// For a descriptor that the parent left non-blocking. The call that follows reports any error.
pub(crate) fn wait_readable(file: &File) {
    let _ = poll(&mut [PollFd::new(file, PollFlags::IN)], None);
}

pub(crate) fn wait_writable(file: &File) {
    let _ = poll(&mut [PollFd::new(file, PollFlags::OUT)], None);
}
