//! Starting a program as the user's shell would have.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::path::Path;
use std::process::{self, Child, Command};
use std::thread;

#[cfg(target_os = "linux")]
use rustix::process::Pid;

use super::process_tree::{ChildProcess, STARTED_PROGRAMS, children_of};
use super::raw;
use super::signals::inherited;
use super::terminal_settings::SavedTerminal;
use crate::mutex::lock;
use crate::os::options::KillScope;
use crate::os::undo::with_undo_list;

pub(crate) const DEFAULT_EDITOR: &str = "vi";
pub(crate) const SHELL: &str = "/bin/sh";

/// Has [`SHELL`] run `line` with `file` as its last argument, as git runs an editor.
pub(crate) fn set_editor_command(shell: &mut Command, line: &OsStr, file: &Path) {
    // The trap lets the shell survive these signals, so the shell exits only after the editor has.
    let script: OsString =
        ["trap : HUP INT QUIT TERM; ".as_ref(), line, r#" "$@""#.as_ref()].into_iter().collect();
    shell.arg("-c").arg(script).arg("sh").arg(file);
}

/// Has [`SHELL`] run `line`.
pub(crate) fn set_shell_command(shell: &mut Command, line: &OsStr) {
    shell.arg("-c").arg(line);
}

/// Starts `command`. The program does not inherit `secret_descriptors`, and is killed if a signal
/// ends us.
pub(crate) fn spawn(
    command: &mut Command,
    secret_descriptors: Vec<i32>,
    scope: KillScope,
) -> io::Result<Child> {
    // Adopting makes the program's orphans our children, so that they can still be found.
    #[cfg(target_os = "linux")]
    super::orphans::adopt();
    raw::keep_statuses_of_children();
    raw::before_exec(command, inherited(), secret_descriptors);

    // A signal handler cannot read /proc, so it wakes this thread instead. When the thread releases
    // the undo list, it notices the pending signal and ends the run.
    let (mut wake_reader, waker) = io::pipe()?;
    thread::Builder::new()
        .spawn(move || wake_reader.read_exact(&mut [0]).map(|()| with_undo_list(|_| ())))?;
    let earlier_children = children_of(&[process::id() as i32]);
    let terminal = SavedTerminal::of_foreground();
    let child = with_undo_list(|list| {
        let mut started = lock(&STARTED_PROGRAMS);
        let child = command.spawn()?;
        let program = child.id() as i32;
        started.push(program);
        list.child = Some(ChildProcess { program, earlier_children, scope, terminal, waker });
        Ok(child)
    });
    #[cfg(target_os = "linux")]
    if let Ok(program) = child.as_ref().map(Pid::from_child) {
        let _ = thread::Builder::new().spawn(move || kill_tree_on_failure(program));
    }
    child
}

/// Kills the descendants of `program` if it fails, because they could hold our pipe open for ever.
#[cfg(target_os = "linux")]
fn kill_tree_on_failure(program: Pid) {
    use rustix::process::{WaitId, WaitIdOptions, waitid};
    // NOWAIT leaves the exit status for the code that reports it.
    let wait = || waitid(WaitId::Pid(program), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
    if let Ok(Some(status)) = rustix::io::retry_on_intr(wait)
        && status.exit_status() != Some(0)
    {
        // The undo list may already hold a later program, which must not be killed.
        let is_ours = |child: &mut ChildProcess| child.program == program.as_raw_nonzero().get();
        with_undo_list(|list| list.child.take_if(is_ours).map(|spawned| spawned.kill()));
    }
}
