//! Starting a program as the user's shell would have, and ending it with all that it has started.
//!
//! The program stays in our process group, so that it can use the terminal. So its descendants
//! cannot be signalled as a group, and are looked up in /proc.

use std::ffi::{OsStr, OsString};
use std::io::{self, PipeWriter, Read};
use std::path::Path;
use std::process::{self, Child, Command};
use std::sync::Mutex;
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Pid, Signal, getsid, kill_process};

use super::raw;
use super::signals::inherited;
use super::terminal_settings::SavedTerminal;
use crate::mutex::lock;
use crate::os::undo::with_undo_list;
use crate::os::{FileId, KillScope};

pub(crate) const DEFAULT_EDITOR: &str = "vi";
pub(crate) const SHELL: &str = "/bin/sh";
const MAX_SERVICES_SEARCHED: usize = 1000;

/// Has [`SHELL`] run `line` with `file` as its last argument, as git runs an editor.
pub(crate) fn give_shell_line(shell: &mut Command, line: &OsStr, file: &Path) {
    // With a trap, the shell outlives a signal, and so ends only once the editor has.
    let script: OsString =
        ["trap : HUP INT QUIT TERM; ".as_ref(), line, r#" "$@""#.as_ref()].into_iter().collect();
    shell.arg("-c").arg(script).arg("sh").arg(file);
}

/// Has [`SHELL`] run `line`.
pub(crate) fn give_shell_command(shell: &mut Command, line: &OsStr) {
    shell.arg("-c").arg(line);
}

/// The programs that we have started ourselves. Their exit statuses belong to whoever started them.
pub(super) static STARTED: Mutex<Vec<i32>> = Mutex::new(Vec::new());

/// A program that is running.
pub(crate) struct Spawned {
    program: i32,
    /// The children that we had before, such as those of a shell that became us by `exec`.
    strangers: Vec<i32>,
    scope: KillScope,
    terminal: Option<SavedTerminal>,
    waker: PipeWriter,
}

/// The program does not get `secret_descriptors`, and is killed if a signal ends us.
pub(crate) fn spawn(
    command: &mut Command,
    secret_descriptors: Vec<i32>,
    scope: KillScope,
) -> io::Result<Child> {
    // The program's orphans then become our children, and can still be found.
    #[cfg(target_os = "linux")]
    super::orphans::adopt();
    raw::keep_statuses_of_children();
    raw::before_exec(command, inherited(), secret_descriptors);

    // A signal handler cannot read /proc, so it wakes this thread, which ends the run.
    let (mut woken, waker) = io::pipe()?;
    thread::Builder::new()
        .spawn(move || woken.read_exact(&mut [0]).map(|()| with_undo_list(|_| ())))?;
    let (strangers, terminal) =
        (children_of(&[process::id() as i32]), SavedTerminal::of_foreground());
    let child = with_undo_list(|list| {
        let mut started = lock(&STARTED);
        let child = command.spawn()?;
        let program = child.id() as i32;
        started.push(program);
        list.child = Some(Spawned { program, strangers, scope, terminal, waker });
        Ok(child)
    });
    #[cfg(target_os = "linux")]
    if let Ok(program) = child.as_ref().map(Pid::from_child) {
        let _ = thread::Builder::new().spawn(move || kill_all_if_it_fails(program));
    }
    child
}

/// What a failed program leaves running could otherwise hold our pipe open for ever.
#[cfg(target_os = "linux")]
fn kill_all_if_it_fails(program: Pid) {
    use rustix::process::{WaitId, WaitIdOptions, waitid};
    // The status stays there for whoever reports it.
    let wait = || waitid(WaitId::Pid(program), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
    if let Ok(Some(status)) = rustix::io::retry_on_intr(wait)
        && status.exit_status() != Some(0)
    {
        // By now another program may have taken this one's place.
        let is_ours = |child: &mut Spawned| child.program == program.as_raw_nonzero().get();
        with_undo_list(|list| list.child.take_if(is_ours).map(|spawned| spawned.kill()));
    }
}

impl Spawned {
    /// Waking the thread that kills the program is all that a signal handler may do.
    pub(crate) fn wake_its_killer(&self) {
        let _ = rustix::io::write(&self.waker, &[0]);
    }

    /// Sends SIGTERM to the program and its descendants.
    pub(crate) fn ask_to_end(&self) {
        let family = self.stop_family();
        for signal in [Signal::TERM, Signal::CONT] {
            for process in &family {
                send(*process, signal);
            }
        }
    }

    /// Kills the program and its descendants. None will run again, unless we may not signal it.
    pub(crate) fn kill(&self) {
        /// A script that has just started a service may end before the service has left our session.
        const TIME_TO_DETACH: Duration = Duration::from_millis(100);
        if matches!(self.scope, KillScope::SpareServices { .. }) {
            thread::sleep(TIME_TO_DETACH);
        }
        // Children go first, because the system wakes a stopped group that has lost its parent.
        for process in self.stop_family().iter().rev() {
            send(*process, Signal::KILL);
        }
        // The program may have been at a prompt of its own, with echo off.
        if let Some(terminal) = &self.terminal {
            terminal.restore_if_changed();
        }
    }

    /// Stops the program and its descendants, and returns them, parents first.
    fn stop_family(&self) -> Vec<i32> {
        // All are stopped before any is killed. Otherwise the death of one could give the next in
        // a pipeline a clean end of input, or a parent time to start another.
        let mut family = vec![process::id() as i32];
        if cfg!(not(target_os = "linux")) {
            family.push(self.program);
        }
        let mut services: Vec<i32> = Vec::new();
        loop {
            let mut found = children_of(&family);
            found.retain(|child| !family.contains(child) && !self.strangers.contains(child));
            if found.is_empty() {
                break;
            }
            for process in &found {
                if self.is_spared(*process) {
                    services.push(*process);
                } else {
                    send(*process, Signal::STOP);
                }
            }
            let has_stopped_any = found.iter().any(|process| !services.contains(process));
            family.extend(found);
            // A busy service may start new processes for ever.
            if !has_stopped_any && services.len() > MAX_SERVICES_SEARCHED {
                break;
            }
        }
        family.retain(|process| !services.contains(process));
        family.split_off(1)
    }

    fn is_spared(&self, process: i32) -> bool {
        let KillScope::SpareServices { pipe } = self.scope else { return false };
        let has_left_session = getsid(Pid::from_raw(process)).ok() != getsid(None).ok();
        process != self.program && has_left_session && !holds_open(process, pipe)
    }
}

fn holds_open(process: i32, pipe: Option<FileId>) -> bool {
    let Some(FileId(_, inode)) = pipe else { return false };
    let link = format!("pipe:[{inode}]");
    let mut descriptors =
        fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
    descriptors.any(|entry| fs::read_link(entry.path()).is_ok_and(|target| target == *link))
}

/// A process that has gone, or that we may not signal, is passed over.
fn send(process: i32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(process) {
        let _ = kill_process(pid, signal);
    }
}

pub(super) fn children_of(parents: &[i32]) -> Vec<i32> {
    let child = |entry: io::Result<fs::DirEntry>| {
        let process: i32 = entry.ok()?.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
        // The state and the parent follow the program's name, which may hold any character.
        let after_name = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        parents.contains(&after_name.split_whitespace().nth(1)?.parse().ok()?).then_some(process)
    };
    fs::read_dir("/proc").into_iter().flatten().filter_map(child).collect()
}
