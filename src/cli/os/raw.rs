//! The few system calls that have no safe wrapper.

#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, mem, ptr};

/// Leaves a signal alone if the parent ignores it, as `nohup` does.
pub(super) fn catch(signal: i32, handler: extern "C" fn(i32)) {
    // SAFETY: all zeros is a valid `sigaction`, and both calls get valid pointers or null. Our one
    // handler uses only atomics, a lock that it never waits for, and async-signal-safe calls.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        if action.sa_sigaction != libc::SIG_IGN {
            action.sa_sigaction = handler as libc::sighandler_t;
            // Not deferred, so that the handler can end the process by raising it again.
            action.sa_flags = libc::SA_RESTART | libc::SA_NODEFER;
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

pub(super) fn ignore(signal: i32) {
    // SAFETY: this installs no code.
    unsafe { libc::signal(signal, libc::SIG_IGN) };
}

pub(super) fn die_by(signal: i32) -> ! {
    // SAFETY: these take no pointers, and are async-signal-safe.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
        // The signal is blocked, or we are process 1.
        libc::_exit(128 + signal)
    }
}

/// Before `main`, Rust opens /dev/null in place of a closed standard input or output. We would
/// then seal nothing, or write to nowhere, and call it a success.
static WAS_CLOSED: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

#[used]
// SAFETY: the section holds functions to call before `main`, and this one needs no runtime.
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = note_closed_descriptors;

extern "C" fn note_closed_descriptors() {
    for (descriptor, was_closed) in (0..).zip(&WAS_CLOSED) {
        // SAFETY: it takes no pointers, and fails cleanly on a closed descriptor.
        was_closed.store(unsafe { libc::fcntl(descriptor, libc::F_GETFD) } < 0, Ordering::Relaxed);
    }
}

/// A copy of a descriptor that the parent passed on.
pub(super) fn inherit(descriptor: i32) -> io::Result<File> {
    let was_closed =
        WAS_CLOSED.get(descriptor as usize).is_some_and(|it| it.load(Ordering::Relaxed));
    // SAFETY: `fcntl` fails cleanly on a closed descriptor, and nothing else owns the copy.
    unsafe {
        // All that we open ourselves is close-on-exec, and must not be taken for the parent's.
        if was_closed || libc::fcntl(descriptor, libc::F_GETFD) != 0 {
            return Err(io::Error::from_raw_os_error(libc::EBADF));
        }
        match libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3) {
            -1 => Err(io::Error::last_os_error()),
            copy => Ok(File::from_raw_fd(copy)),
        }
    }
}

/// Waits until no other aegis-enc on this terminal is prompting. Closing `tty` lets go.
///
/// All terminals share the inode of /dev/tty, so each locks the byte at its session's number.
pub(super) fn lock_terminal(tty: &File) {
    // SAFETY: all zeros is a valid `flock`, and it outlives the call.
    unsafe {
        let mut lock: libc::flock = mem::zeroed();
        (lock.l_type, lock.l_whence) = (libc::F_WRLCK as _, libc::SEEK_SET as _);
        (lock.l_start, lock.l_len) = (libc::getsid(0).into(), 1);
        libc::fcntl(tty.as_raw_fd(), libc::F_SETLKW, &lock);
    }
}

#[cfg(target_os = "linux")]
pub(super) fn sync_file_range(file: &File, offset: u64, len: u64) {
    // SAFETY: it takes no pointers.
    unsafe {
        libc::sync_file_range(file.as_raw_fd(), offset as _, len as _, libc::SYNC_FILE_RANGE_WRITE)
    };
}
