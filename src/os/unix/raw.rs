//! The few system calls that have no safe wrapper.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, mem, ptr};

use rustix::process::Rlimit;

/// Whether a system call that is blocked when a handler runs is restarted or fails with `EINTR`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BlockedCalls {
    Restart,
    Interrupt,
}

/// Installs `handler`, unless the parent process has set the signal to be ignored, as `nohup` does.
pub(super) fn catch(signal: i32, handler: extern "C" fn(i32), calls: BlockedCalls) {
    let restart = if calls == BlockedCalls::Restart { libc::SA_RESTART } else { 0 };
    // SA_NODEFER lets the handler end the process by raising the signal again. SA_ONSTACK lets the
    // handler run after a thread has overflowed its stack.
    let flags = restart | libc::SA_NODEFER | libc::SA_ONSTACK;
    set_unless_ignored(signal, handler as libc::sighandler_t, flags);
}

pub(super) fn stop_catching(signal: i32) {
    set_unless_ignored(signal, libc::SIG_DFL, 0);
}

fn set_unless_ignored(signal: i32, handler: libc::sighandler_t, flags: i32) {
    if !is_ignored(signal) {
        // SAFETY: all zeros is a valid `sigaction`. Our handlers use only atomics and
        // async-signal-safe calls.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = handler;
            action.sa_flags = flags;
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

/// Stops the process as `signal` does when it is not caught, and returns once it is continued.
pub(super) fn stop_by(signal: i32) {
    // SAFETY: all zeros is a valid `sigaction`, and the one put back is the one that was there.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
        libc::sigaction(signal, &action, ptr::null_mut());
    }
}

pub(super) fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Arranges for the child to restore the `inherited` settings, close `descriptors`, and die if we
/// are killed.
pub(super) fn before_exec(
    command: &mut Command,
    inherited: InheritedSettings,
    descriptors: Vec<i32>,
) {
    #[cfg(target_os = "linux")]
    let parent = rustix::process::getpid();
    let prepare = move || {
        let _ = rustix::process::setrlimit(rustix::process::Resource::Core, inherited.core_limit);
        if !inherited.ignores_file_size_signal {
            // SAFETY: the call installs no code.
            unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_DFL) };
        }
        for descriptor in &descriptors {
            // SAFETY: the call takes no pointers, and only marks the descriptor close-on-exec.
            unsafe { libc::fcntl(*descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
        #[cfg(target_os = "linux")]
        {
            rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
            if rustix::process::getppid() != Some(parent) {
                return Err(io::ErrorKind::Interrupted.into());
            }
        }
        Ok(())
    };
    // SAFETY: `prepare` neither allocates nor locks, and makes only async-signal-safe calls.
    unsafe { command.pre_exec(prepare) };
}

pub(super) fn ignore(signal: i32) {
    // SAFETY: the call installs no code.
    unsafe { libc::signal(signal, libc::SIG_IGN) };
}

/// While SIGCHLD is ignored, the system throws away the status of each child.
pub(super) fn keep_statuses_of_children() {
    // SAFETY: the call installs no code.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

pub(super) fn die_by(signal: i32) -> ! {
    // SAFETY: these calls take no pointers, and are async-signal-safe.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
        // `raise` returns only if the signal is blocked or we are process 1.
        libc::_exit(128 + signal)
    }
}

pub(super) fn exit_at_once(status: i32) -> ! {
    // SAFETY: the call takes no pointers, and is async-signal-safe.
    unsafe { libc::_exit(status) }
}

/// Whether standard input and output were closed at startup. Before `main`, Rust opens /dev/null in
/// place of a closed one. We would then encrypt nothing, or write to nowhere, and report success.
static WAS_CLOSED: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

#[used]
// SAFETY: the section holds functions to call before `main`, and this one needs no runtime.
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
static BEFORE_MAIN: extern "C" fn() = note_closed_descriptors;

extern "C" fn note_closed_descriptors() {
    for (descriptor, was_closed) in (0..).zip(&WAS_CLOSED) {
        // SAFETY: the call takes no pointers, and fails cleanly on a closed descriptor.
        was_closed.store(unsafe { libc::fcntl(descriptor, libc::F_GETFD) } < 0, Ordering::Relaxed);
    }
}

/// A copy of a descriptor that the parent passed on.
pub(crate) fn inherited_descriptor(descriptor: i32) -> io::Result<File> {
    let was_closed =
        WAS_CLOSED.get(descriptor as usize).is_some_and(|flag| flag.load(Ordering::Relaxed));
    // SAFETY: `fcntl` fails cleanly on a closed descriptor, and nothing else owns the copy.
    unsafe {
        // Every descriptor that we open ourselves is close-on-exec, so a descriptor with that flag
        // did not come from the parent.
        if was_closed || libc::fcntl(descriptor, libc::F_GETFD) != 0 {
            return Err(io::Error::from_raw_os_error(libc::EBADF));
        }
        match libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3) {
            -1 => Err(io::Error::last_os_error()),
            copy => Ok(File::from_raw_fd(copy)),
        }
    }
}

/// Closes a file and returns any error, which dropping the file would discard.
pub(super) fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor was ours alone, and is not used again whatever the result.
    if unsafe { libc::close(file.into_raw_fd()) } == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}

/// Runs one of `fcntl`'s lock commands on one byte, and returns the lock as the call left it.
fn lock_command(file: &File, command: i32, kind: i16, byte: i32) -> io::Result<libc::flock> {
    // SAFETY: all zeros is a valid `flock`, and it outlives the call.
    unsafe {
        let mut lock: libc::flock = mem::zeroed();
        lock.l_type = kind;
        lock.l_whence = libc::SEEK_SET as _;
        lock.l_start = byte.into();
        lock.l_len = 1;
        match libc::fcntl(file.as_raw_fd(), command, &mut lock) {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(lock),
        }
    }
}

/// Claims one byte of `directory` until the result is dropped. `None` if another handle has claimed
/// it too, in which case the caller must try again.
///
/// A directory can only be given shared locks. So each process takes a shared lock and then looks
/// for another process's lock, and at most one process finds none. On Linux these locks are
/// independent of those of flock(1). If a system mixes the two kinds, or the file system has no
/// locks, the claim succeeds.
pub(crate) fn try_lock_byte(directory: File, byte: i32) -> Option<File> {
    #[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
    use libc::{F_GETLK as GET, F_SETLK as SET};
    #[cfg(any(target_os = "linux", target_vendor = "apple"))]
    use libc::{F_OFD_GETLK as GET, F_OFD_SETLK as SET};
    let other_lock = lock_command(&directory, SET, libc::F_RDLCK as _, byte)
        .and_then(|_| lock_command(&directory, GET, libc::F_WRLCK as _, byte));
    // A lock on more than one byte belongs to some other program.
    let is_taken = other_lock
        .is_ok_and(|lock| lock.l_type != libc::F_UNLCK as libc::c_short && lock.l_len == 1);
    (!is_taken).then_some(directory)
}

#[cfg(target_os = "linux")]
pub(crate) fn sync_file_range(file: &File, offset: u64, len: u64) {
    // SAFETY: the call takes no pointers.
    unsafe {
        libc::sync_file_range(file.as_raw_fd(), offset as _, len as _, libc::SYNC_FILE_RANGE_WRITE)
    };
}

/// Takes a read lease on `file`, and gives it back at once.
#[cfg(target_os = "linux")]
pub(crate) fn try_read_lease(file: &File) -> io::Result<()> {
    /// The libc crate lacks this command.
    const F_SETSIG: i32 = 10;
    let descriptor = file.as_raw_fd();
    // SAFETY: the calls take no pointers.
    unsafe {
        // If a writer opens the file during the lease, the kernel sends us a signal. The default,
        // SIGIO, would end the program, so we ask for SIGURG, which is ignored.
        if libc::fcntl(descriptor, F_SETSIG, libc::SIGURG) != 0
            || libc::fcntl(descriptor, libc::F_SETLEASE, libc::F_RDLCK) != 0
        {
            return Err(io::Error::last_os_error());
        }
        libc::fcntl(descriptor, libc::F_SETLEASE, libc::F_UNLCK);
    }
    Ok(())
}

/// rustix refuses `AT_SYMLINK_NOFOLLOW` on Linux, where the C library provides it.
pub(super) fn set_mode_without_following(
    directory: BorrowedFd<'_>,
    path: &Path,
    mode: u32,
) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the descriptor is open, and the path ends in a zero and outlives the call.
    let result = unsafe {
        libc::fchmodat(directory.as_raw_fd(), path.as_ptr(), mode as _, libc::AT_SYMLINK_NOFOLLOW)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// The original values of the process settings that we change. A child program gets them back.
#[derive(Clone, Copy)]
pub(super) struct InheritedSettings {
    pub core_limit: Rlimit,
    pub ignores_file_size_signal: bool,
}
