//! Running another program, one at a time, and keeping our secrets from it.

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::{Child, Command, Stdio};

use crate::failure::{About, Failure, ProgramError, Result};
use crate::name::Name;
use crate::os::{self, KillScope};

/// The descriptors and variables that held secrets, which no program may inherit.
#[derive(Clone, Default)]
pub(crate) struct SecretHandles {
    pub descriptors: Vec<i32>,
    pub variables: Vec<OsString>,
}

impl SecretHandles {
    pub(crate) fn command(&self, program: &OsStr) -> Command {
        let mut command = Command::new(program);
        for variable in &self.variables {
            command.env_remove(variable);
        }
        // If a secret came from standard input, the program could seek back and read it.
        if self.descriptors.contains(&0) {
            command.stdin(Stdio::null());
        }
        command
    }
}

/// A running program. Unless [`Self::release`] has been called, dropping this kills the program and
/// every process that it has started.
pub(crate) struct Program {
    pub name: Name,
    pub child: Child,
}

impl Program {
    pub(crate) fn start(
        name: Name,
        mut command: Command,
        secret_handles: &SecretHandles,
        scope: KillScope,
    ) -> io::Result<Self> {
        let descriptors =
            secret_handles.descriptors.iter().copied().filter(|number| *number > 2).collect();
        let child = os::spawn(&mut command, descriptors, scope)?;
        Ok(Self { name, child })
    }

    pub(crate) fn has_exited(&mut self) -> bool {
        self.child.try_wait().is_ok_and(|status| status.is_some())
    }

    pub(crate) fn wait_for_success(&mut self) -> Result<()> {
        let status = self.child.wait().map_err(ProgramError::Start).about(&self.name)?;
        if status.success() {
            Ok(())
        } else {
            Err(Failure::new(&self.name, ProgramError::Failed(status)))
        }
    }

    /// Gives the program and all that it has started a chance to tidy up.
    pub(crate) fn terminate(&self) {
        os::with_undo_list(|list| list.child.as_ref().map(os::ChildProcess::terminate));
    }

    /// Leaves alone whatever the program has left running.
    pub(crate) fn release(&self) {
        os::with_undo_list(|list| list.child = None);
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        os::with_undo_list(|list| list.child.take().map(|spawned| spawned.kill()));
        // A program that we may not kill, such as one run by sudo, may never exit, so we wait only
        // if the kill succeeded.
        if self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
    }
}
