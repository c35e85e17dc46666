//! Ending tidily, and starting other programs.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::windows::io::OwnedHandle;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command};
use std::thread;

use windows_sys::Win32::System::Console::CTRL_BREAK_EVENT;
use windows_sys::core::BOOL;

use super::{Directory, raw};
use crate::os::undo::{self, UndoList};
use crate::os::{KillScope, held};

/// Unix's numbers, so that the exit codes are those that its shells show.
const SIGHUP: i32 = 1;
const SIGINT: i32 = 2;
const SIGPIPE: i32 = 13;

pub(crate) fn prepare_process() {
    /// When the window is closed, Windows ends the program as soon as this returns. So it then never does.
    extern "system" fn handle(event: u32) -> BOOL {
        let is_from_keyboard = event <= CTRL_BREAK_EVENT;
        if !held::takes(if is_from_keyboard { SIGINT } else { SIGHUP }) {
            undo::end(SIGINT)
        }
        if is_from_keyboard {
            return 1;
        }
        loop {
            thread::park();
        }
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

pub(crate) const DEFAULT_EDITOR: &str = "notepad";
pub(crate) const SHELL: &str = "cmd";

/// Has [`SHELL`] run `line` with `file` as its last argument.
pub(crate) fn give_shell_line(shell: &mut Command, line: &OsStr, file: &Path) {
    // The name goes in a variable, because it must be quoted within a line that is quoted itself.
    let mut script = std::ffi::OsString::from("\"");
    script.extend([line, r#" "%AEGIS_ENC_EDITED%"""#.as_ref()]);
    shell.env("AEGIS_ENC_EDITED", file).args(["/d", "/s", "/c"]).raw_arg(script);
}

/// Has [`SHELL`] run `line`.
pub(crate) fn give_shell_command(shell: &mut Command, line: &OsStr) {
    let mut script = std::ffi::OsString::from("\"");
    script.extend([line, "\"".as_ref()]);
    shell.args(["/d", "/s", "/c"]).raw_arg(script);
}

/// The job of a running program. A program that has exited already cannot be put in a job.
pub(crate) struct Spawned(Option<OwnedHandle>);

pub(crate) fn spawn(
    command: &mut Command,
    _secret_descriptors: Vec<i32>,
    _scope: KillScope,
) -> io::Result<Child> {
    undo::with_undo_list(|list| {
        command.spawn().inspect(|child| list.child = Some(Spawned(raw::job_for(child).ok())))
    })
}

impl Spawned {
    /// Windows has no gentler way.
    pub(crate) fn ask_to_end(&self) {
        self.kill();
    }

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
