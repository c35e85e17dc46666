//! Reading a secret from the controlling terminal, under job control.
//!
//! As in OpenSSH, a stop gives the terminal back first, and the prompt starts afresh afterwards.
//! The terminal's settings are read or changed only while we are in the foreground, because they
//! belong to the shell or to another job otherwise.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use libc::{SIGCONT, SIGTSTP};
use rustix::io::Errno;
use rustix::process::getpgrp;
use rustix::termios::{InputModes, LocalModes, OptionalActions, Termios};
use rustix::termios::{tcdrain, tcgetattr, tcgetpgrp, tcsetattr};
use zeroize::Zeroizing;

use super::raw::{self, BlockedCalls};
use crate::os::Typing;
use crate::os::undo::with_undo_list;

pub(crate) const END_OF_INPUT: &str = "Ctrl-D";
/// Linux silently drops what is typed beyond this.
const MOST_IN_LINE: usize = 4095;

static MUST_STOP: AtomicBool = AtomicBool::new(false);
static WAS_CONTINUED: AtomicBool = AtomicBool::new(false);

extern "C" fn note_job_control(signal: i32) {
    let flag = if signal == SIGTSTP { &MUST_STOP } else { &WAS_CONTINUED };
    flag.store(true, Ordering::SeqCst);
}

/// The terminal's settings from before the prompt.
pub(crate) struct SavedTerminal {
    tty: Arc<File>,
    settings: Termios,
}

impl SavedTerminal {
    /// `None` unless there is a terminal, and we are in its foreground.
    pub(super) fn of_foreground() -> Option<Self> {
        let tty = Arc::new(File::open("/dev/tty").ok().filter(is_foreground)?);
        // A pager in our pipeline may have changed the settings, and will change them back itself.
        let settings =
            tcgetattr(&tty).ok().filter(|now| now.local_modes.contains(LocalModes::ECHO))?;
        Some(Self { tty, settings })
    }

    /// Ends a password prompt that a killed program has left: echo is off, but lines are edited.
    pub(super) fn restore_if_changed(&self) {
        let modes = tcgetattr(&self.tty)
            .map(|now| now.local_modes & (LocalModes::ECHO | LocalModes::ICANON));
        if modes == Ok(LocalModes::ICANON) {
            self.abandon_prompt();
        }
    }

    /// Drops what was typed, or the shell would get half a passphrase. Handlers may call this.
    pub(super) fn abandon_prompt(&self) {
        if self.restore(OptionalActions::Flush) {
            let _ = rustix::io::write(&self.tty, b"\n");
        }
    }

    fn restore(&self, when: OptionalActions) -> bool {
        is_foreground(&self.tty) && tcsetattr(&self.tty, when, &self.settings).is_ok()
    }
}

fn is_foreground(tty: &File) -> bool {
    // A terminal that names no foreground group has no job control to respect.
    tcgetpgrp(tty).ok().is_none_or(|group| group == getpgrp())
}

/// The controlling terminal. Other runs in our job wait to prompt until this is dropped.
pub(crate) struct Terminal {
    tty: Arc<File>,
    _turn: Option<File>,
}

impl Terminal {
    pub(crate) fn take() -> io::Result<Self> {
        let tty = Arc::new(File::options().read(true).write(true).open("/dev/tty")?);
        let _turn = wait_for_turn();
        for signal in [SIGTSTP, SIGCONT] {
            raw::catch(signal, note_job_control, BlockedCalls::Interrupt);
        }
        Ok(Self { tty, _turn })
    }

    pub(crate) fn show(&self, text: &str) -> io::Result<()> {
        (&*self.tty).write_all(text.as_bytes())
    }

    /// Reads one line. Echo stays as `typing` says until the drop. This does not use rpassword,
    /// which takes Ctrl-C for itself: the script that called us would go on, perhaps to an `rm`.
    pub(crate) fn ask(&self, prompt: &str, typing: Typing) -> io::Result<Zeroizing<Vec<u8>>> {
        loop {
            stop_if_asked();
            let asked = self.set_echo(typing).and_then(|()| self.show(prompt));
            match asked.and_then(|()| self.read_line()) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(line) if typing == Typing::Shown => return Ok(line),
                line => return self.show("\n").and(line),
            }
        }
    }

    fn set_echo(&self, typing: Typing) -> io::Result<()> {
        WAS_CONTINUED.store(false, Ordering::SeqCst);
        if !is_foreground(&self.tty) {
            // Draining changes nothing, but from the background it stops our job until `fg`.
            let waited = tcdrain(&self.tty);
            if !is_foreground(&self.tty) && waited != Err(Errno::INTR) {
                return Err(io::Error::other("this job is in the background"));
            }
            return Err(io::ErrorKind::Interrupted.into());
        }
        let mut settings = tcgetattr(&self.tty)?;
        // After SIGSTOP the current settings may still be our own, so the first ones are kept.
        let saved = SavedTerminal { tty: Arc::clone(&self.tty), settings: settings.clone() };
        with_undo_list(|list| _ = list.terminal.get_or_insert(saved));
        settings.local_modes.remove(LocalModes::ECHONL);
        settings.local_modes.set(LocalModes::ECHO, typing == Typing::Shown);
        settings.local_modes.insert(LocalModes::ICANON | LocalModes::ISIG);
        settings.input_modes.insert(InputModes::ICRNL);
        Ok(tcsetattr(&self.tty, OptionalActions::Now, &settings)?)
    }

    fn read_line(&self) -> io::Result<Zeroizing<Vec<u8>>> {
        let (mut line, mut len) = (Zeroizing::new(vec![0; 2 * MOST_IN_LINE]), 0);
        while !line[..len].ends_with(b"\n") {
            if MUST_STOP.load(Ordering::SeqCst) || WAS_CONTINUED.load(Ordering::SeqCst) {
                return Err(io::ErrorKind::Interrupted.into());
            }
            match (&*self.tty).read(&mut line[len..])? {
                0 => return Err(io::Error::other("the input ended")),
                more if len + more > MOST_IN_LINE => {
                    return Err(io::Error::other("the line is too long for a terminal"));
                }
                more => len += more,
            }
        }
        line.truncate(len - 1);
        Ok(line)
    }
}

/// macOS cannot lock a terminal, so the lock is on a byte of the root directory. Each job has its
/// own byte. Only the foreground job can prompt, so a stopped job's lock holds up no other.
fn wait_for_turn() -> Option<File> {
    loop {
        let job = getpgrp().as_raw_nonzero().get();
        if let Some(lock) = raw::try_lock_byte(File::open("/").ok()?, job) {
            return Some(lock);
        }
        // Two runs can each see the other and give way. Random pauses let one go first.
        thread::sleep(Duration::from_micros((getrandom::u32().ok()? % 20_000).into()));
    }
}

fn stop_if_asked() {
    if MUST_STOP.swap(false, Ordering::SeqCst) {
        with_undo_list(|list| list.terminal.take().map(|saved| saved.abandon_prompt()));
        raw::stop_by(SIGTSTP);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        with_undo_list(|list| {
            list.terminal.take().map(|saved| saved.restore(OptionalActions::Now))
        });
        raw::stop_catching(SIGTSTP);
        raw::stop_catching(SIGCONT);
        stop_if_asked();
    }
}
