//! Handling Ctrl-C and other console events, and starting other programs.

use std::ffi::OsStr;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::{io, thread};

use windows_sys::Win32::System::Console::CTRL_BREAK_EVENT;
use windows_sys::core::BOOL;

use super::raw;
use super::undo_list::ChildProcess;
use crate::os::options::KillScope;
use crate::os::{held, undo};

/// These are Unix's signal numbers, so that the exit codes match those that Unix shells show.
const SIGHUP: i32 = 1;
const SIGINT: i32 = 2;
const SIGPIPE: i32 = 13;

pub(crate) fn prepare_process() {
    /// When the window is closed, Windows ends the program as soon as this handler returns. In that
    /// case the handler never returns, which gives deferred work time to finish.
    extern "system" fn handle(event: u32) -> BOOL {
        let is_from_keyboard = event <= CTRL_BREAK_EVENT;
        if !held::defer_or_ignore(if is_from_keyboard { SIGINT } else { SIGHUP }) {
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

pub(crate) fn disable_core_dumps() {}

pub(crate) fn exit_on_broken_pipe() -> ! {
    undo::end(SIGPIPE)
}

pub(crate) const DEFAULT_EDITOR: &str = "notepad";
pub(crate) const SHELL: &str = "cmd";

/// Has [`SHELL`] run `line` with `file` as its last argument.
pub(crate) fn set_editor_command(shell: &mut Command, line: &OsStr, file: &Path) {
    // The name goes in a variable, because it must be quoted within a line that is quoted itself.
    let mut script = std::ffi::OsString::from("\"");
    script.extend([line, r#" "%AEGIS_ENC_EDITED%"""#.as_ref()]);
    shell.env("AEGIS_ENC_EDITED", file).args(["/d", "/s", "/c"]).raw_arg(script);
}

/// Has [`SHELL`] run `line`.
pub(crate) fn set_shell_command(shell: &mut Command, line: &OsStr) {
    let mut script = std::ffi::OsString::from("\"");
    script.extend([line, "\"".as_ref()]);
    shell.args(["/d", "/s", "/c"]).raw_arg(script);
}

pub(crate) fn spawn(
    command: &mut Command,
    _secret_descriptors: Vec<i32>,
    _scope: KillScope,
) -> io::Result<Child> {
    undo::with_undo_list(|list| {
        command.spawn().inspect(|child| list.child = Some(ChildProcess(raw::job_for(child).ok())))
    })
}

pub(crate) fn is_running(process: u32) -> bool {
    match raw::open_process(process) {
        Ok(_) => true,
        Err(error) => error.kind() == io::ErrorKind::PermissionDenied,
    }
}
