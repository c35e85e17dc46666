//! The cleanup that runs if a console event ends the program. `os/undo.rs` guards the list.

use std::fs::File;
use std::io::{self, Write};
use std::os::windows::io::OwnedHandle;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::Arc;

use windows_sys::Win32::System::Console::CONSOLE_MODE;

use super::directory::Directory;
use super::raw;

pub(crate) struct UndoList {
    pub temporary_files: Vec<SignalSafePath>,
    pub(in crate::os) terminal: Option<SavedTerminal>,
    pub child: Option<ChildProcess>,
    /// Whether a progress bar is showing.
    pub clear_line: bool,
}

pub(crate) struct SignalSafePath {
    directory: Directory,
    path: PathBuf,
}

impl SignalSafePath {
    pub(crate) fn new(directory: &Directory, path: &Path) -> Self {
        Self { directory: directory.clone(), path: path.into() }
    }

    pub(crate) fn is(&self, path: &Path) -> bool {
        self.path == path
    }
}

/// The job object of a running program. A program that has already exited cannot be put in a job,
/// and has `None`.
pub(crate) struct ChildProcess(pub(super) Option<OwnedHandle>);

impl ChildProcess {
    /// Windows has no equivalent of SIGTERM, so the program is killed.
    pub(crate) fn terminate(&self) {
        self.kill();
    }

    pub(crate) fn kill(&self) {
        if let Some(job) = &self.0 {
            raw::kill_job(job);
        }
    }
}

pub(crate) fn undo_and_die(list: &UndoList, signal: i32) -> ! {
    if let Some(child) = &list.child {
        child.kill();
    }
    for file in &list.temporary_files {
        let _ = file.directory.remove_file(&file.path);
    }
    if let Some(terminal) = &list.terminal {
        terminal.abandon_prompt();
    }
    if list.clear_line || list.terminal.is_some() {
        let _ = io::stderr().write_all(b"\n");
    }
    process::exit(128 + signal)
}

/// The console's mode from before the prompt.
pub(crate) struct SavedTerminal {
    pub(super) input: Arc<File>,
    pub(super) mode: CONSOLE_MODE,
}

impl SavedTerminal {
    /// Restores the console and discards pending input, because the shell would otherwise read half
    /// a passphrase.
    pub(super) fn abandon_prompt(&self) {
        raw::discard_input(&self.input);
        self.restore();
    }

    pub(super) fn restore(&self) {
        let _ = raw::set_console_mode(&self.input, self.mode);
    }
}
