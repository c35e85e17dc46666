//! Finding and killing a program together with every process that it has started.
//!
//! The program stays in our process group so that it can use the terminal. As a result, its
//! descendants cannot be signalled as a group, and are looked up in /proc instead.

use std::io::PipeWriter;
use std::sync::Mutex;
use std::time::Duration;
use std::{fs, process, thread};

use rustix::process::{Pid, Signal, getsid, kill_process};

use super::terminal_settings::SavedTerminal;
use crate::os::options::KillScope;
use crate::os::stat::FileId;

const MAX_SERVICES_SEARCHED: usize = 1000;

/// The programs that we have started ourselves. The code that started each one collects its exit
/// status, so the orphan reaper must skip them.
pub(super) static STARTED_PROGRAMS: Mutex<Vec<i32>> = Mutex::new(Vec::new());

/// A program that is running.
pub(crate) struct ChildProcess {
    pub(super) program: i32,
    /// The children that we had before the program started, such as those of a shell that ran us
    /// with `exec`. These children are never killed.
    pub(super) earlier_children: Vec<i32>,
    pub(super) scope: KillScope,
    pub(super) terminal: Option<SavedTerminal>,
    pub(super) waker: PipeWriter,
}

impl ChildProcess {
    /// Wakes the thread that kills the program. A signal handler cannot safely do more.
    pub(crate) fn wake_killer_thread(&self) {
        let _ = rustix::io::write(&self.waker, &[0]);
    }

    /// Sends SIGTERM to the program and its descendants.
    pub(crate) fn terminate(&self) {
        let tree = self.stop_tree();
        for signal in [Signal::TERM, Signal::CONT] {
            for process in &tree {
                send_signal(*process, signal);
            }
        }
    }

    /// Kills the program and its descendants. None of them runs again, except any that we lack
    /// permission to signal.
    pub(crate) fn kill(&self) {
        /// A script that has just started a service may end before the service has left our
        /// session.
        const TIME_TO_DETACH: Duration = Duration::from_millis(100);
        if matches!(self.scope, KillScope::SpareServices { .. }) {
            thread::sleep(TIME_TO_DETACH);
        }
        // The system resumes a stopped process group that has lost its parent, so children are
        // killed first.
        for process in self.stop_tree().iter().rev() {
            send_signal(*process, Signal::KILL);
        }
        // The program may have been at a prompt of its own, with echo off.
        if let Some(terminal) = &self.terminal {
            terminal.restore_if_changed();
        }
    }

    /// Stops the program and its descendants, and returns them, parents first.
    fn stop_tree(&self) -> Vec<i32> {
        // Every process is stopped before any is killed. Otherwise the death of one process could
        // give the next in a pipeline a clean end of input, or give its parent time to start
        // another.
        let mut tree = vec![process::id() as i32];
        if cfg!(not(target_os = "linux")) {
            tree.push(self.program);
        }
        let mut services: Vec<i32> = Vec::new();
        loop {
            let mut found = children_of(&tree);
            found.retain(|child| !tree.contains(child) && !self.earlier_children.contains(child));
            if found.is_empty() {
                break;
            }
            for process in &found {
                if self.is_spared(*process) {
                    services.push(*process);
                } else {
                    send_signal(*process, Signal::STOP);
                }
            }
            let has_stopped_any = found.iter().any(|process| !services.contains(process));
            tree.extend(found);
            // A busy service may start new processes for ever.
            if !has_stopped_any && services.len() > MAX_SERVICES_SEARCHED {
                break;
            }
        }
        tree.retain(|process| !services.contains(process));
        tree.split_off(1)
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
    let Ok(descriptors) = fs::read_dir(format!("/proc/{process}/fd")) else { return false };
    descriptors
        .flatten()
        .any(|entry| fs::read_link(entry.path()).is_ok_and(|target| target == *link))
}

/// Sends `signal`, and ignores a process that has exited or that we lack permission to signal.
fn send_signal(process: i32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(process) {
        let _ = kill_process(pid, signal);
    }
}

pub(super) fn children_of(parents: &[i32]) -> Vec<i32> {
    let mut children = Vec::new();
    let Ok(entries) = fs::read_dir("/proc") else { return children };
    for entry in entries.flatten() {
        let Ok(process) = entry.file_name().to_string_lossy().parse() else { continue };
        if parent_of(process).is_some_and(|parent| parents.contains(&parent)) {
            children.push(process);
        }
    }
    children
}

fn parent_of(process: i32) -> Option<i32> {
    let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
    // The program's name is in parentheses and may contain any character. The state and the parent
    // are the first two fields after the name.
    let after_name = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
    after_name.split_whitespace().nth(1)?.parse().ok()
}
