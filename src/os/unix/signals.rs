//! Installing the signal handlers that clean up before the program ends.

use std::sync::LazyLock;
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{io, thread};

use libc::{
    SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGPROF, SIGQUIT, SIGSEGV, SIGSYS,
    SIGTERM, SIGTRAP, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::raw::{self, BlockedCalls, InheritedSettings};
use super::undo_list::{IS_OUT_OF_MEMORY, die};
use crate::os::{held, undo};

const TERMINATION_SIGNALS: [i32; 10] =
    [SIGALRM, SIGHUP, SIGINT, SIGPROF, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU];
const CRASH_SIGNALS: [i32; 7] = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP];

pub(super) fn inherited() -> InheritedSettings {
    static INHERITED: LazyLock<InheritedSettings> = LazyLock::new(|| InheritedSettings {
        core_limit: getrlimit(Resource::Core),
        ignores_file_size_signal: raw::is_ignored(libc::SIGXFSZ),
    });
    *INHERITED
}

/// Lowers the hard limit on core dumps too. A hard limit cannot be raised again and children
/// inherit it, so call this only after any child has been started.
pub(crate) fn disable_core_dumps() {
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
}

pub(crate) fn prepare_process() {
    // A core dump would contain the keys. A dump that is piped to a program ignores the size limit,
    // so on Linux the process is also marked as not dumpable.
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), ..inherited().core_limit });
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
    // With SIGXFSZ ignored, exceeding `ulimit -f` gives an ordinary write error.
    raw::ignore(libc::SIGXFSZ);

    let termination_signals = TERMINATION_SIGNALS.into_iter();
    #[cfg(target_os = "linux")]
    let termination_signals = termination_signals
        .chain([libc::SIGIO, libc::SIGPWR, libc::SIGSTKFLT])
        .chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
    for signal in termination_signals {
        raw::catch(signal, handle_termination, BlockedCalls::Restart);
    }
    for signal in CRASH_SIGNALS {
        raw::catch(signal, handle_crash, BlockedCalls::Restart);
    }
}

extern "C" fn handle_termination(signal: i32) {
    if !held::defer_or_ignore(signal) {
        undo::end_from_handler(signal);
    }
}

/// A crashed thread cannot continue. If another thread holds the undo list, this handler gives that
/// thread time to clean up, and then ends the program.
extern "C" fn handle_crash(signal: i32) {
    // Rust aborts when an allocation fails, and has no stable way to do anything else.
    if signal == SIGABRT && io::Error::last_os_error().kind() == io::ErrorKind::OutOfMemory {
        IS_OUT_OF_MEMORY.store(true, Ordering::SeqCst);
    }
    handle_termination(signal);
    // Work that defers signals ends the program when it is done. The work may depend on the crashed
    // thread, though, so the wait has a limit.
    thread::sleep(Duration::from_secs(if held::is_holding() { 120 } else { 2 }));
    die(signal)
}

pub(crate) fn exit_on_broken_pipe() -> ! {
    undo::end(libc::SIGPIPE)
}
