//! `--exec`: running a program at the other end of a pipe. Unlike a shell's pipe, this notices if
//! the program fails.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use super::secrets::SecretReader;
use crate::program::Program;

use crate::disk::{Input, InputSource};
use crate::error::Error;
use crate::failure::{About, Failure, ProgramError, Result};
use crate::name::Name;
use crate::os::{self, KillScope, StdinPipe};
use crate::source::Source;

/// Looks for the program of `--exec`, so that nobody types a passphrase for a run that must fail.
pub(super) fn check_program(words: &[OsString]) -> Result<()> {
    // Windows searches more places than PATH, and Unix has a default for an unset PATH. In those
    // cases a missing program is noticed only when it is started.
    if !cfg!(unix) {
        return Ok(());
    }
    let Some(program) = words.first() else { return Ok(()) };
    let Some(search_path) = env::var_os("PATH") else { return Ok(()) };
    let program = Path::new(program);
    let candidates: Vec<PathBuf> = if program.as_os_str().as_encoded_bytes().contains(&b'/') {
        vec![program.into()]
    } else {
        env::split_paths(&search_path).map(|directory| directory.join(program)).collect()
    };
    if candidates.iter().any(|path| os::is_executable(path)) {
        return Ok(());
    }
    let error = if candidates.iter().any(|path| path.exists()) {
        io::Error::new(io::ErrorKind::PermissionDenied, "Permission denied")
    } else {
        io::Error::new(io::ErrorKind::NotFound, "No such file or directory")
    };
    Err(Failure::new(&Name::of(program), ProgramError::Start(error)))
}

/// `words` is the program and its arguments. `connect` gives it its end of the pipe.
fn start(
    words: &[OsString],
    secret_reader: &SecretReader<'_>,
    scope: KillScope,
    connect: impl FnOnce(&mut Command) -> &mut Command,
) -> Result<Program> {
    let mut command = secret_reader.secret_handles.command(&words[0]);
    connect(command.args(&words[1..]));
    let name = Name::of(words[0].as_ref());
    let program = Program::start(name.clone(), command, &secret_reader.secret_handles, scope);
    os::disable_core_dumps();
    program.map_err(ProgramError::Start).about(&name)
}

/// A program's standard output, which ends only once the program has exited 0.
pub(super) struct Producer<'a> {
    program: Program,
    pub input: Input<'a>,
    /// The program's failure, if that is why a read has failed.
    pub failure: Option<Failure>,
}

impl<'a> Producer<'a> {
    pub(super) fn start(
        words: &[OsString],
        source: &InputSource,
        secret_reader: &SecretReader<'a>,
    ) -> Result<Self> {
        let (reader, writer) = os::pipe().map_err(ProgramError::Start)?;
        let input = Input::new(source, reader, secret_reader.context.console)?;
        // A dump script may restart its database even after a failed dump, and that service must
        // not be killed.
        let scope = KillScope::SpareServices { pipe: input.stat.id };
        Ok(Self {
            program: start(words, secret_reader, scope, |command| command.stdout(writer))?,
            input,
            failure: None,
        })
    }
}

impl Source for Producer<'_> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize, Error> {
        let len = self.input.read(buffers)?;
        if len == 0 {
            self.failure = self.program.wait_for_success().err();
            if self.failure.is_some() {
                return Err(Error::read(io::ErrorKind::UnexpectedEof));
            }
            self.program.release();
        }
        Ok(len)
    }

    // A read at the end of the output waits for the program, so it may block even when the pipe is
    // ready. The only effect is that an earlier failure is not reported until the program has
    // exited.
    fn is_ready(&self) -> bool {
        self.input.is_ready()
    }
}

/// A program's standard input. The program sees the end of its input only when [`Self::finish`] is
/// called.
pub(super) struct Consumer {
    // Fields are dropped in order, so the program is dead before the pipe is closed.
    program: Program,
    pipe: StdinPipe,
}

impl Consumer {
    pub(super) fn start(words: &[OsString], secret_reader: &SecretReader<'_>) -> Result<Self> {
        let (pipe, reader) = StdinPipe::new().map_err(ProgramError::Start)?;
        Ok(Self {
            program: start(words, secret_reader, KillScope::All, |command| command.stdin(reader))?,
            pipe,
        })
    }

    /// Ends the input, and waits for the program.
    pub(super) fn finish(mut self) -> Result<()> {
        // Writing the last bytes succeeds even if the program never reads them. A closed pipe
        // cannot be checked for unread bytes, so we wait for it to drain before closing it.
        let mut pause = Duration::from_micros(50);
        while self.pipe.has_unread_bytes() {
            if self.program.has_exited() && self.pipe.has_unread_bytes() {
                return Err(self.stopped_reading());
            }
            thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(20));
        }
        let Self { mut program, pipe } = self;
        drop(pipe);
        program.wait_for_success().map(|()| program.release())
    }

    /// The failure for a program that has closed its input early.
    pub(super) fn stopped_reading(&mut self) -> Failure {
        let unread = Failure::new(
            &self.program.name,
            Failure::general("exited without reading all of its input"),
        );
        self.program.wait_for_success().err().unwrap_or(unread)
    }
}

impl Write for Consumer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        loop {
            match self.pipe.write(parts) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                written => return written,
            }
            if self.program.has_exited() {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
