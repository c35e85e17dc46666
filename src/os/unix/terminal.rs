//! Reading secrets and typed text from the controlling terminal, under job control.
//!
//! As in OpenSSH, Ctrl-Z restores the terminal before the process stops, and the prompt starts
//! again when the process continues. While we are in the background, the terminal's settings belong
//! to the shell or to another job, so we read or change them only in the foreground.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use libc::{SIGCONT, SIGTSTP};
use rustix::event::{PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::getpgrp;
use rustix::termios::{
    InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcdrain, tcgetattr,
    tcgetpgrp, tcsetattr,
};
use zeroize::Zeroizing;

use super::line_editor::{Effect, LineEditor};
use super::pipe::is_in_pipeline;
use super::poll::poll_one;
use super::raw::{self, BlockedCalls};
use super::terminal_settings::{SavedTerminal, is_foreground, is_password_prompt};
use crate::os::options::Echo;
use crate::os::undo::with_undo_list;

pub(crate) const END_OF_INPUT_KEY: &str = "Ctrl-D";
/// While waiting for keys, we check this often whether another program wants the terminal.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A paste is over once nothing has come for this long.
const PASTE_PAUSE: Duration = Duration::from_millis(50);

/// Set when the last line of pasted armor has ended the input. The user may still press Ctrl-D out
/// of habit, and the next prompt must ignore that key.
static EXPECTS_END_OF_INPUT: AtomicBool = AtomicBool::new(false);
static MUST_STOP: AtomicBool = AtomicBool::new(false);
static WAS_CONTINUED: AtomicBool = AtomicBool::new(false);

extern "C" fn note_job_control(signal: i32) {
    let flag = if signal == SIGTSTP { &MUST_STOP } else { &WAS_CONTINUED };
    flag.store(true, Ordering::SeqCst);
}

/// Reads typed text until the input ends, or until the end of a paste that contains `end_line`.
/// Returns `None` if the terminal is in raw mode, because the caller can then read it like a pipe.
pub(crate) fn read_typed(
    input: &File,
    end_line: Option<&[u8]>,
) -> io::Result<Option<Zeroizing<Vec<u8>>>> {
    let settings = tcgetattr(input)?;
    let is_controlling = tcgetpgrp(input).is_ok();
    if is_controlling && (!is_foreground(input) || is_line_edited(&settings)) {
        return Terminal::take()?.read_text(end_line).map(Some);
    } else if !is_line_edited(&settings) {
        return Ok(None);
    }
    let mut editor = LineEditor::new(&settings);
    while read_edited_line(input, &mut editor)? {}
    Ok(Some(editor.text.0))
}

fn is_line_edited(settings: &Termios) -> bool {
    settings.local_modes.contains(LocalModes::ICANON)
}

/// Takes a line that the terminal itself has edited. Returns false at the end of the input.
fn read_edited_line(mut tty: &File, editor: &mut LineEditor) -> io::Result<bool> {
    /// Linux silently drops the rest of a line that fills the terminal's buffer.
    const TERMINAL_BUFFER_LEN: usize = 4096;
    let mut line = Zeroizing::new([0; TERMINAL_BUFFER_LEN]);
    let len = tty.read(&mut *line)?;
    if len >= TERMINAL_BUFFER_LEN - 1 {
        return Err(io::Error::other("a line was too long for the terminal, which has cut it"));
    }
    editor.add_edited_text(&line[..len]);
    Ok(len > 0)
}

/// The controlling terminal. Other runs of this program in the same job cannot prompt until this
/// value is dropped.
pub(crate) struct Terminal {
    tty: Arc<File>,
    /// The same terminal, for reads that never block. A blocked read would take another
    /// program's keys, and keep us from noticing that program.
    keyboard: File,
    _prompt_lock: Option<File>,
}

impl Terminal {
    pub(crate) fn take() -> io::Result<Self> {
        let tty = Arc::new(File::options().read(true).write(true).open("/dev/tty")?);
        let keyboard =
            File::options().read(true).custom_flags(libc::O_NONBLOCK).open("/dev/tty")?;
        let _prompt_lock = acquire_prompt_lock();
        for signal in [SIGTSTP, SIGCONT] {
            raw::catch(signal, note_job_control, BlockedCalls::Interrupt);
        }
        Ok(Self { tty, keyboard, _prompt_lock })
    }

    pub(crate) fn show(&self, text: &str) -> io::Result<()> {
        (&*self.tty).write_all(text.as_bytes())
    }

    /// Reads one line. The rpassword crate is not used because it intercepts Ctrl-C. The script
    /// that called us would then miss the signal and go on, perhaps to an `rm`.
    pub(crate) fn ask(&self, prompt: &str, typing: Echo) -> io::Result<Zeroizing<Vec<u8>>> {
        loop {
            let answer = self.wait_until_free().and_then(|settings| {
                self.enter_raw_mode(&settings)?;
                self.show(prompt)?;
                self.read_line(LineEditor::new(&settings), typing)
            });
            match answer {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(line) if typing == Echo::Shown => return Ok(line),
                line => {
                    // The rest of a paste would be taken for the next answer, or run by the shell.
                    self.read_rest_of_paste(|_| ());
                    return self.show("\n").and(line);
                }
            }
        }
    }

    fn read_line(&self, mut editor: LineEditor, typing: Echo) -> io::Result<Zeroizing<Vec<u8>>> {
        let mut key = Zeroizing::new([0]);
        let watches_others = self.should_watch_others();
        loop {
            self.read_keys(&mut *key, watches_others)?;
            let effect = editor.press(key[0]);
            self.show_echo(&mut editor, typing)?;
            let is_extra_ctrl_d = EXPECTS_END_OF_INPUT.swap(false, Ordering::SeqCst);
            if effect == Effect::EndedInput && !is_extra_ctrl_d {
                return Err(io::Error::other("the input ended"));
            } else if effect == Effect::EndedLine {
                editor.text.0.pop();
                return Ok(editor.text.0);
            }
        }
    }

    fn read_text(&self, end_line: Option<&[u8]>) -> io::Result<Zeroizing<Vec<u8>>> {
        let mut editor = LineEditor::new(&tcgetattr(&self.tty)?);
        loop {
            match self.add_text(&mut editor, end_line) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                ended => return ended.map(|()| editor.text.0),
            }
        }
    }

    fn add_text(&self, editor: &mut LineEditor, end_line: Option<&[u8]>) -> io::Result<()> {
        let settings = self.wait_until_free()?;
        let has_echo = settings.local_modes.contains(LocalModes::ECHO);
        let typing = if has_echo { Echo::Shown } else { Echo::Hidden };
        // A Ctrl-D that was typed ahead would turn into a zero byte when the mode changes, so
        // pending lines are read first.
        while is_line_edited(&tcgetattr(&self.tty)?) {
            match read_edited_line(&self.keyboard, editor) {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        self.enter_raw_mode(&settings)?;

        let watches_others = self.should_watch_others();
        let mut keys = Zeroizing::new([0; 1024]);
        let mut len = editor.text.0.len();
        while !end_line.is_some_and(|line| editor.text.has_new_marker(line, len)) {
            len = self.read_keys(&mut *keys, watches_others)?;
            let has_ended = keys[..len].iter().any(|key| editor.press(*key) == Effect::EndedInput);
            self.show_echo(editor, typing)?;
            if has_ended {
                return Ok(());
            }
        }
        let mut has_ended = false;
        self.read_rest_of_paste(|key| {
            has_ended = has_ended || editor.press(key) == Effect::EndedInput;
        });
        if !editor.text.0.ends_with(b"\n") {
            editor.press(b'\n');
        }
        EXPECTS_END_OF_INPUT.store(!has_ended, Ordering::SeqCst);
        self.show_echo(editor, typing)
    }

    fn show_echo(&self, editor: &mut LineEditor, typing: Echo) -> io::Result<()> {
        let echo = std::mem::take(&mut editor.echo);
        if typing == Echo::Shown { (&*self.tty).write_all(&echo.0) } else { Ok(()) }
    }

    fn read_rest_of_paste(&self, mut on_key: impl FnMut(u8)) {
        let mut keys = Zeroizing::new([0; 1024]);
        let mut last_arrival = Instant::now();
        while last_arrival.elapsed() < PASTE_PAUSE && is_foreground(&self.tty) {
            if let Ok(len @ 1..) = (&self.keyboard).read(&mut *keys) {
                for key in &keys[..len] {
                    on_key(*key);
                }
                last_arrival = Instant::now();
            } else {
                thread::sleep(PASTE_PAUSE / 10);
            }
        }
    }

    /// Waits for at least one key. Fails with `Interrupted` if job control or another program has
    /// taken the terminal in the meantime.
    fn read_keys(&self, keys: &mut [u8], watches_others: bool) -> io::Result<usize> {
        loop {
            if MUST_STOP.load(Ordering::SeqCst) || WAS_CONTINUED.load(Ordering::SeqCst) {
                return Err(io::ErrorKind::Interrupted.into());
            } else if watches_others && self.has_other_reader() {
                self.yield_to_other_reader()?;
                return Err(io::ErrorKind::Interrupted.into());
            }
            match (&self.keyboard).read(keys) {
                Ok(0) => return Err(io::Error::other("the terminal was closed")),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                read => return read,
            }
            let interval = Timespec { tv_sec: 0, tv_nsec: POLL_INTERVAL.subsec_nanos().into() };
            let started = Instant::now();
            // `poll` returns at once on macOS's /dev/tty.
            if !poll_one(&self.keyboard, PollFlags::IN, Some(&interval)) {
                thread::sleep(POLL_INTERVAL.saturating_sub(started.elapsed()));
            }
        }
    }

    /// Whether to yield to other programs that start to read the terminal. A program that is
    /// already reading, such as `cat`, is not at a prompt and may never stop, so we do not yield to
    /// it.
    fn should_watch_others(&self) -> bool {
        is_in_pipeline() && !self.has_other_reader()
    }

    /// Linux lets only one program at a time wait for terminal input. While one waits, even an
    /// empty non-blocking read by another program fails.
    fn has_other_reader(&self) -> bool {
        rustix::io::read(&self.keyboard, &mut [0u8; 0]) == Err(Errno::AGAIN)
    }

    /// Waits while another program in our pipeline, such as ssh, reads the answer to a prompt that
    /// it showed after ours.
    fn yield_to_other_reader(&self) -> io::Result<()> {
        /// The other program restores the terminal once it has its answer, and may then ask again.
        const QUIET_TIME: Duration = Duration::from_millis(300);
        let mut settings = self.original_settings()?;
        settings.local_modes.remove(LocalModes::ECHO);
        tcsetattr(&self.tty, OptionalActions::Now, &settings)?;
        let mut last_seen = Instant::now();
        while last_seen.elapsed() < QUIET_TIME && !MUST_STOP.load(Ordering::SeqCst) {
            thread::sleep(POLL_INTERVAL);
            if self.has_other_reader() {
                last_seen = Instant::now();
            }
        }
        Ok(())
    }

    /// Waits until we are in the foreground and no other program in our pipeline is at a password
    /// prompt. Returns the settings that the user has chosen.
    fn wait_until_free(&self) -> io::Result<Termios> {
        /// Some terminals always have echo off, which looks like a password prompt. So unless
        /// another program is seen reading, the wait ends after this long.
        const TIMEOUT: Duration = Duration::from_secs(10);
        let started = Instant::now();
        loop {
            stop_if_asked();
            WAS_CONTINUED.store(false, Ordering::SeqCst);
            if !is_foreground(&self.tty) {
                // Draining changes nothing, but from the background it stops our job until `fg`.
                let waited = tcdrain(&self.tty);
                if !is_foreground(&self.tty) && waited != Err(Errno::INTR) {
                    return Err(io::Error::other("this job is in the background"));
                }
                continue;
            }
            let is_in_our_raw_mode = with_undo_list(|list| list.terminal.is_some());
            let is_other_prompt_open = !is_in_our_raw_mode
                && is_in_pipeline()
                && is_password_prompt(&tcgetattr(&self.tty)?)
                && (started.elapsed() < TIMEOUT || self.has_other_reader());
            if !is_other_prompt_open {
                return self.original_settings();
            }
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// After SIGSTOP or an earlier prompt, the current settings may still be our own.
    fn original_settings(&self) -> io::Result<Termios> {
        let saved =
            with_undo_list(|list| list.terminal.as_ref().map(|saved| saved.settings.clone()));
        match saved {
            Some(settings) => Ok(settings),
            None => Ok(tcgetattr(&self.tty)?),
        }
    }

    /// Turns off line editing and echo until `self` is dropped, so that each key reaches us at
    /// once.
    fn enter_raw_mode(&self, original: &Termios) -> io::Result<()> {
        let saved = SavedTerminal { tty: Arc::clone(&self.tty), settings: original.clone() };
        with_undo_list(|list| list.terminal = Some(saved));
        let mut settings = original.clone();
        let editing = LocalModes::ICANON | LocalModes::IEXTEN;
        settings.local_modes.remove(editing | LocalModes::ECHO | LocalModes::ECHONL);
        settings.local_modes.insert(LocalModes::ISIG);
        settings.input_modes.insert(InputModes::ICRNL);
        settings.special_codes[SpecialCodeIndex::VMIN] = 1;
        settings.special_codes[SpecialCodeIndex::VTIME] = 0;
        Ok(tcsetattr(&self.tty, OptionalActions::Now, &settings)?)
    }
}

/// Waits until no other run in our job is prompting. macOS cannot lock a terminal, so the lock is
/// on a byte of the root directory. Each job has its own byte, so a stopped job holds up no other.
/// Jobs need no lock between them, because only the foreground job can prompt.
fn acquire_prompt_lock() -> Option<File> {
    loop {
        let job = getpgrp().as_raw_nonzero().get();
        if let Some(lock) = raw::try_lock_byte(File::open("/").ok()?, job) {
            return Some(lock);
        }
        // Two runs can each see the other's lock and both back off. Random pauses let one go first.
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
