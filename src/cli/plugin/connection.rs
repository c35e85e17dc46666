//! A running plugin, and the bounds on what it may send.

use std::env::consts::EXE_SUFFIX;
use std::env::{self};
use std::io::{self, Read, Write};
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use zeroize::Zeroizing;

use super::dialog::{self, Reply, displayable};
use crate::error::{Error, PluginError, Result};
use crate::keys::plugin::PluginKey;
use crate::keys::stanza::{self, Stanza, StanzaError};
use crate::name::Name;
use crate::os;
use crate::program::{Program, SecretHandles};

const MAX_COMMAND_LEN: usize = 128 << 10;
/// Our answers to this many commands fit in a pipe, so a plugin that never reads cannot block us.
const MAX_COMMANDS: usize = 1000;
const MAX_STDERR_LEN: u64 = 1000;
/// How long a plugin may be silent before we say whom we are waiting for.
const NOTICE_DELAY: Duration = Duration::from_secs(5);
/// How long a plugin gets to exit once it has no more to say.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

/// A state machine's response to one of the plugin's commands.
pub(super) enum Answer {
    Ok,
    Unknown,
    Bad(&'static str),
}

pub(super) struct Connection {
    program: Program,
    /// The first `filled` bytes are what the plugin has sent and we have not parsed.
    received: Zeroizing<Vec<u8>>,
    filled: usize,
    stderr: Receiver<Vec<u8>>,
}

pub(super) fn name_of(key: &PluginKey) -> Name {
    Name::of(format!("age-plugin-{}", key.plugin).as_ref())
}

impl Connection {
    /// Starts the key's plugin, and gives it the key.
    pub(super) fn open(
        key: &PluginKey,
        state_machine: &str,
        secret_handles: &SecretHandles,
    ) -> Result<Self> {
        let name = name_of(key);
        // A relative entry would let a downloaded folder supply the program.
        let path = env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .map(|directory| directory.join(format!("{name}{EXE_SUFFIX}")))
            .find(|path| path.is_absolute() && os::is_executable(path))
            .ok_or_else(|| Error::delegated(&name, PluginError::Missing))?;

        let mut command = secret_handles.command(path.as_os_str());
        command.arg(format!("--age-plugin={state_machine}"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut program = Program::start(name.clone(), command, secret_handles, os::KillScope::All)
            .map_err(|error| Error::delegated(&name, PluginError::Start(error.into())))?;
        let stderr = keep_start_of(program.child.stderr.take().expect("it is piped"));
        let received = Zeroizing::new(vec![0; MAX_COMMAND_LEN]);
        let mut connection = Self { program, received, filled: 0, stderr };
        let add = if key.is_identity { "add-identity" } else { "add-recipient" };
        connection.send(&[add, &key.text], &[]);
        Ok(connection)
    }

    /// Write errors are ignored. If the plugin has stopped reading, its next output explains the
    /// problem better.
    pub(super) fn send(&mut self, words: &[&str], body: &[u8]) {
        if let Some(stdin) = &mut self.program.child.stdin {
            let _ = wait_with_notice(&self.program.name, || {
                stdin.write_all(&stanza::encode(words, body))
            });
        }
    }

    pub(super) fn error(&self, error: PluginError) -> Error {
        Error::delegated(&self.program.name, error)
    }

    /// Ends our phase, and answers the plugin's commands until it is done. `handle` gets those that
    /// belong to the state machine.
    pub(super) fn converse(&mut self, handle: impl FnMut(&[&str], &[u8]) -> Answer) -> Result<()> {
        self.send(&["done"], &[]);
        // The first error is the likely cause of any that follow.
        let mut first_error = None;
        let ending = self.answer_all(handle, &mut first_error);
        if ending.is_ok() && self.await_exit().is_some() {
            self.program.release();
        }
        first_error.map_or(ending, Err).map_err(|error| self.error(error))
    }

    fn answer_all(
        &mut self,
        mut handle: impl FnMut(&[&str], &[u8]) -> Answer,
        first_error: &mut Option<PluginError>,
    ) -> Result<(), PluginError> {
        let mut lacked_terminal = false;
        let mut has_results = false;
        for _ in 0..MAX_COMMANDS {
            let Stanza { words, body } = self.receive()?;
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            // A plugin may go on to its next slot after an error, and ask for the PIN again.
            if first_error.is_some() && words[0] == "request-secret" {
                self.send(&["fail"], &[]);
                continue;
            }
            match (words[0], dialog::answer(&self.program.name, &words, &body)) {
                ("done", _) if lacked_terminal && !has_results => {
                    return Err(PluginError::NoTerminal);
                }
                ("done", _) => return Ok(()),
                ("error", _) => {
                    let reported = PluginError::Reported(displayable(&body));
                    let error = if lacked_terminal { PluginError::NoTerminal } else { reported };
                    first_error.get_or_insert(error);
                    self.send(&["ok"], &[]);
                }
                (_, Some(Reply::Ok(words, body))) => self.send(words, &body),
                (_, Some(reply)) => {
                    lacked_terminal |= matches!(reply, Reply::NoTerminal);
                    self.send(&["fail"], &[]);
                }
                (_, None) => match handle(&words, &body) {
                    Answer::Ok => {
                        has_results = true;
                        self.send(&["ok"], &[]);
                    }
                    Answer::Unknown => self.send(&["unsupported"], &[]),
                    Answer::Bad(what) => return Err(PluginError::ProtocolError(what)),
                },
            }
        }
        Err(PluginError::ProtocolError("over 1,000 commands"))
    }

    fn receive(&mut self) -> Result<Stanza, PluginError> {
        loop {
            let mut rest = &self.received[..self.filled];
            match Stanza::split_off(&mut rest) {
                Ok(stanza) => {
                    let taken = self.filled - rest.len();
                    self.received.copy_within(taken..self.filled, 0);
                    self.filled -= taken;
                    return Ok(stanza);
                }
                Err(StanzaError::Malformed) => {
                    return Err(PluginError::ProtocolError("text that is no stanza"));
                }
                Err(StanzaError::Incomplete) if self.filled == MAX_COMMAND_LEN => {
                    return Err(PluginError::ProtocolError("a command of over 128 KiB"));
                }
                Err(StanzaError::Incomplete) => {}
            }
            let stdout = self.program.child.stdout.as_mut().expect("it is piped");
            match wait_with_notice(&self.program.name, || {
                stdout.read(&mut self.received[self.filled..])
            }) {
                Ok(len @ 1..) => self.filled += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => return Err(self.why_ended()),
            }
        }
    }

    fn await_exit(&mut self) -> Option<std::process::ExitStatus> {
        let child = &mut self.program.child;
        let started = Instant::now();
        child.stdin = None;
        while matches!(child.try_wait(), Ok(None)) && started.elapsed() < EXIT_TIMEOUT {
            thread::sleep(Duration::from_millis(1));
        }
        child.try_wait().ok()?
    }

    fn why_ended(&mut self) -> PluginError {
        let status = self.await_exit().map(|status| format!(", with {status}"));
        let stderr_text =
            displayable(self.stderr.recv_timeout(EXIT_TIMEOUT).unwrap_or_default().trim_ascii());
        let separator = if stderr_text.is_empty() { "" } else { ": " };
        PluginError::Ended(format!("{}{separator}{stderr_text}", status.unwrap_or_default()))
    }
}

/// Waits for the plugin with no time limit, because a token may be waiting for a touch.
fn wait_with_notice<T>(plugin: &Name, wait: impl FnOnce() -> T) -> T {
    let (waiting, finished) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            if finished.recv_timeout(NOTICE_DELAY) == Err(RecvTimeoutError::Timeout) {
                dialog::say_waiting(plugin);
            }
        });
        let _waiting = waiting;
        wait()
    })
}

/// Drains `stream` on another thread, so that its writer never blocks. The receiver gets the first
/// bytes.
fn keep_start_of(mut stream: impl Read + Send + 'static) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    let _ = thread::Builder::new().spawn(move || {
        let mut start = Vec::new();
        let _ = (&mut stream).take(MAX_STDERR_LEN).read_to_end(&mut start);
        let _ = sender.send(start);
        io::copy(&mut stream, &mut io::sink())
    });
    receiver
}
