//! Ending tidily, whichever signal ends the program.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, thread};

use libc::{
    SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGPROF, SIGQUIT, SIGSEGV, SIGSYS,
    SIGTERM, SIGTRAP, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::directory::Directory;
use super::raw::{self, BlockedCalls};
use crate::os::held;
use crate::os::undo::{self, UndoList};

const REQUESTS: [i32; 10] =
    [SIGALRM, SIGHUP, SIGINT, SIGPROF, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU];
const CRASHES: [i32; 7] = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP];

static IS_OUT_OF_MEMORY: AtomicBool = AtomicBool::new(false);

/// The settings that we were started with and have changed, which a child program gets back.
#[derive(Clone, Copy)]
pub(super) struct Inherited {
    pub core_limit: Rlimit,
    pub ignores_file_size_signal: bool,
}

pub(super) fn inherited() -> Inherited {
    static INHERITED: LazyLock<Inherited> = LazyLock::new(|| Inherited {
        core_limit: getrlimit(Resource::Core),
        ignores_file_size_signal: raw::is_ignored(libc::SIGXFSZ),
    });
    *INHERITED
}

/// Sets the hard limit too, which cannot be undone. So call this only once any child has started.
pub(crate) fn forbid_core_dumps() {
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
}

pub(crate) fn prepare_process() {
    // A core dump would hold the keys. One that is piped to a program ignores the limit.
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), ..inherited().core_limit });
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
    // Passing `ulimit -f` then gives an ordinary write error.
    raw::ignore(libc::SIGXFSZ);

    let requests = REQUESTS.into_iter();
    #[cfg(target_os = "linux")]
    let requests = requests
        .chain([libc::SIGIO, libc::SIGPWR, libc::SIGSTKFLT])
        .chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
    for signal in requests {
        raw::catch(signal, undo::handle, BlockedCalls::Restart);
    }
    for signal in CRASHES {
        raw::catch(signal, handle_crash, BlockedCalls::Restart);
    }
}

/// A thread that has crashed cannot go on, so it gives the holder of the undo list a moment.
extern "C" fn handle_crash(signal: i32) {
    // Rust aborts when an allocation fails, and has no stable way to do anything else.
    if signal == SIGABRT && io::Error::last_os_error().kind() == io::ErrorKind::OutOfMemory {
        IS_OUT_OF_MEMORY.store(true, Ordering::SeqCst);
    }
    undo::handle(signal);
    // Work that holds signals ends the program by itself, unless this thread was needed for it.
    thread::sleep(Duration::from_secs(if held::is_holding() { 120 } else { 2 }));
    die(signal)
}

fn die(signal: i32) -> ! {
    if IS_OUT_OF_MEMORY.load(Ordering::SeqCst) {
        let _ = rustix::io::write(rustix::stdio::stderr(), b"aegis-enc: out of memory\n");
        raw::exit_at_once(1);
    }
    raw::die_by(signal)
}

pub(crate) fn end_by_closed_pipe() -> ! {
    undo::end(libc::SIGPIPE)
}

/// A path that a signal handler can use.
pub(crate) struct RawPath(Directory, CString);

impl RawPath {
    pub(crate) fn new(directory: &Directory, path: &Path) -> Self {
        let (directory, path) = directory.reach(path).unwrap_or((directory.clone(), path));
        Self(directory, CString::new(path.as_os_str().as_bytes()).unwrap_or_default())
    }

    /// Only the end of a long path is kept, and a temporary name is random enough to go by.
    pub(crate) fn is(&self, path: &Path) -> bool {
        path.as_os_str().as_bytes().ends_with(self.1.as_bytes())
    }
}

pub(crate) fn undo_and_die(list: &UndoList, signal: i32) -> ! {
    // Touching the terminal from the background would otherwise stop us instead.
    raw::ignore(libc::SIGTTOU);
    // A handler comes here only when there is no child.
    if let Some(child) = &list.child {
        child.kill();
    }
    for path in &list.temporary_files {
        let _ = rustix::fs::unlinkat(&path.0, path.1.as_c_str(), rustix::fs::AtFlags::empty());
    }
    if let Some(terminal) = &list.terminal {
        terminal.abandon_prompt();
    }
    if list.clear_line {
        let _ = rustix::io::write(rustix::stdio::stderr(), b"\r\x1b[J");
    }
    die(signal)
}
