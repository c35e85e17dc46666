//! The cleanup that runs if a signal ends the program. `os/undo.rs` guards the list.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use super::directory::Directory;
use super::process_tree::ChildProcess;
use super::raw;
use super::terminal_settings::SavedTerminal;

pub(super) static IS_OUT_OF_MEMORY: AtomicBool = AtomicBool::new(false);

pub(crate) struct UndoList {
    pub temporary_files: Vec<SignalSafePath>,
    pub(in crate::os) terminal: Option<SavedTerminal>,
    pub child: Option<ChildProcess>,
    /// Whether a progress bar is showing.
    pub clear_line: bool,
}

/// A path that a signal handler can use.
pub(crate) struct SignalSafePath {
    directory: Directory,
    path: CString,
}

impl SignalSafePath {
    pub(crate) fn new(directory: &Directory, path: &Path) -> Self {
        let (directory, path) = directory.reach(path).unwrap_or((directory.clone(), path));
        let path = CString::new(path.as_os_str().as_bytes()).unwrap_or_default();
        Self { directory, path }
    }

    /// Whether this is `path`. Only the end of a long path is stored, but a temporary name is
    /// random, so comparing the end is enough.
    pub(crate) fn is(&self, path: &Path) -> bool {
        path.as_os_str().as_bytes().ends_with(self.path.as_bytes())
    }
}

pub(crate) fn undo_and_die(list: &UndoList, signal: i32) -> ! {
    // If we are in the background, using the terminal would stop us with SIGTTOU before we could
    // exit.
    raw::ignore(libc::SIGTTOU);
    // Killing a child is not safe in a signal handler, but a handler calls this function only when
    // there is no child.
    if let Some(child) = &list.child {
        child.kill();
    }
    for file in &list.temporary_files {
        let _ = rustix::fs::unlinkat(
            &file.directory,
            file.path.as_c_str(),
            rustix::fs::AtFlags::empty(),
        );
    }
    if let Some(terminal) = &list.terminal {
        terminal.abandon_prompt();
    }
    if list.clear_line {
        let _ = rustix::io::write(rustix::stdio::stderr(), b"\r\x1b[J");
    }
    die(signal)
}

pub(super) fn die(signal: i32) -> ! {
    if IS_OUT_OF_MEMORY.load(Ordering::SeqCst) {
        let _ = rustix::io::write(rustix::stdio::stderr(), b"aegis-enc: out of memory\n");
        raw::exit_at_once(1);
    }
    raw::die_by(signal)
}
