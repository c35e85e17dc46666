//! Making chosen system calls fail, and pausing the program at one.

use std::fs;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::NamedTempFile;

use crate::sandbox::{Run, Sandbox, wait_until};

pub fn has_strace(sandbox: &Sandbox) -> bool {
    sandbox.can("strace -qq -e trace=none true")
}

pub fn with_strace(len: usize) -> Option<Sandbox> {
    Some(Sandbox::with_plaintext(len)).filter(has_strace)
}

pub fn injecting(fault: &str) -> String {
    format!("strace -f -e quiet=all -o /dev/null -e inject={fault}")
}

/// A run that has been stopped.
pub struct Paused {
    arguments: String,
    child: Option<Child>,
}

impl Paused {
    /// Stops the program after the `nth` use of `call`. `None` if it ends before that.
    pub fn after(sandbox: &Sandbox, call: &str, nth: usize, arguments: &str) -> Option<Self> {
        Self::start(sandbox, "", call, nth, arguments)
    }

    /// Stops the program after it first uses `call` on the file at `path`.
    pub fn at_file(sandbox: &Sandbox, call: &str, path: &str, arguments: &str) -> Option<Self> {
        Self::at_nth_on_file(sandbox, call, 1, path, arguments)
    }

    pub fn at_nth_on_file(
        sandbox: &Sandbox,
        call: &str,
        nth: usize,
        path: &str,
        arguments: &str,
    ) -> Option<Self> {
        Self::start(sandbox, &format!("-P {:?}", sandbox.path(path)), call, nth, arguments)
    }

    fn start(
        sandbox: &Sandbox,
        filter: &str,
        call: &str,
        nth: usize,
        arguments: &str,
    ) -> Option<Self> {
        let log = NamedTempFile::new().unwrap();
        let script = format!(
            "exec strace -qq {filter} -o {:?} -e 'trace={call}' -e 'inject={call}:signal=STOP:when={nth}' aegis-enc {arguments}",
            log.path()
        );
        let mut command = sandbox.command(&[], &script);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let has_stopped = || fs::read_to_string(&log).unwrap().contains("stopped by SIGSTOP");
        wait_until("the stop", || has_stopped() || child.try_wait().unwrap().is_some());
        has_stopped().then(|| Self { arguments: arguments.into(), child: Some(child) })
    }

    pub fn resume(mut self) -> Run {
        let child = self.child.take().unwrap();
        kill_process_group(Pid::from_child(&child), Signal::CONT).unwrap();
        Run { script: self.arguments.clone(), output: child.wait_with_output().unwrap() }
    }
}

impl Drop for Paused {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            kill_process_group(Pid::from_child(&child), Signal::KILL).unwrap();
            child.wait().unwrap();
        }
    }
}
