//! Ending tidily, and starting other programs.

use std::io::{self, Write};
use std::os::windows::io::OwnedHandle;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command};

use windows_sys::core::BOOL;

use super::{Directory, raw};
use crate::os::undo::{self, UndoList};

/// Unix's numbers, so that the exit codes are those that its shells show.
const SIGINT: i32 = 2;
const SIGPIPE: i32 = 13;

pub(crate) fn prepare_process() {
    /// When the window is closed, Windows ends the program as soon as this returns. So it never does.
    extern "system" fn handle(_event: u32) -> BOOL {
        undo::end(SIGINT)
    }
    raw::catch_console_events(handle);
}

pub(crate) fn forbid_core_dumps() {}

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

pub(crate) fn undo_and_die(list: &UndoList, signal: i32) -> ! {
    if let Some(child) = &list.child {
        child.kill();
    }
    for path in &list.temporary_files {
        let _ = path.0.remove_file(&path.1);
    }
    if let Some(terminal) = &list.terminal {
        terminal.abandon_prompt();
    }
    if list.clear_line || list.terminal.is_some() {
        let _ = io::stderr().write_all(b"\n");
    }
    process::exit(128 + signal)
}

/// The job of a running program. A program that has exited already cannot be put in a job.
pub(crate) struct Spawned(Option<OwnedHandle>);

pub(crate) fn spawn(command: &mut Command, _secret_descriptors: Vec<i32>) -> io::Result<Child> {
    undo::with_undo_list(|list| {
        command.spawn().inspect(|child| list.child = Some(Spawned(raw::job_for(child).ok())))
    })
}

impl Spawned {
    pub(crate) fn kill(&self) {
        if let Some(job) = &self.0 {
            raw::kill_job(job);
        }
    }
}

pub(crate) fn is_running(process: u32) -> bool {
    raw::open_process(process)
        .map_or_else(|error| error.kind() == io::ErrorKind::PermissionDenied, |_| true)
}
