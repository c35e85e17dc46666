//! Checking whether we may use the terminal, and restoring its settings.

use std::fs::File;
use std::os::fd::AsFd;
use std::sync::Arc;

use rustix::process::getpgrp;
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr};

/// The terminal's settings from before the prompt.
pub(crate) struct SavedTerminal {
    pub(super) tty: Arc<File>,
    pub(super) settings: Termios,
}

impl SavedTerminal {
    /// `None` unless there is a terminal, and we are in its foreground.
    pub(super) fn of_foreground() -> Option<Self> {
        let tty = File::open("/dev/tty").ok()?;
        if !is_foreground(&tty) {
            return None;
        }
        let settings = tcgetattr(&tty).ok()?;
        // If echo is off, a pager in our pipeline may have changed the settings. The pager will
        // restore them itself.
        if !settings.local_modes.contains(LocalModes::ECHO) {
            return None;
        }
        Some(Self { tty: Arc::new(tty), settings })
    }

    /// Ends a password prompt that a killed program has left.
    pub(super) fn restore_if_changed(&self) {
        if tcgetattr(&self.tty).is_ok_and(|current| is_password_prompt(&current)) {
            self.abandon_prompt();
        }
    }

    /// Restores the terminal and discards pending input, because the shell would otherwise read
    /// half a passphrase. A signal handler may call this method.
    pub(super) fn abandon_prompt(&self) {
        if self.restore(OptionalActions::Flush) {
            let _ = rustix::io::write(&self.tty, b"\n");
        }
    }

    pub(super) fn restore(&self, when: OptionalActions) -> bool {
        is_foreground(&self.tty) && tcsetattr(&self.tty, when, &self.settings).is_ok()
    }
}

pub(super) fn is_foreground(tty: impl AsFd) -> bool {
    // A terminal that names no foreground group has no job control to respect.
    tcgetpgrp(tty).ok().is_none_or(|group| group == getpgrp())
}

/// ssh and sudo turn echo off, and leave the editing of lines to the terminal. A pager turns both
/// off.
pub(super) fn is_password_prompt(settings: &Termios) -> bool {
    settings.local_modes & (LocalModes::ECHO | LocalModes::ICANON) == LocalModes::ICANON
}

/// Whether standard error's terminal is ours to draw on: we are in the foreground, and no prompt or
/// pager has turned its echo off.
pub(crate) fn may_draw_progress() -> bool {
    let stderr = rustix::stdio::stderr();
    is_foreground(stderr)
        && tcgetattr(stderr).is_ok_and(|current| current.local_modes.contains(LocalModes::ECHO))
}
