//! Reading the files and variables that hold secrets.

use std::env;
use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use zeroize::Zeroizing;

use super::protected_ssh::SshUnlocker;
use crate::cli::args::{InputArgs, PassphraseSource, SecretArgs};
use crate::cli::context::Context;
use crate::cli::messages::{Verbosity, hide_secret_keys};
use crate::disk::{FileSet, Input, InputSource, NoObserver};
use crate::error::ForeignFormat;
use crate::failure::{About, Failure, ProgramError, Result, SecretError, UsageError};
use crate::key_files::{has_outer_space, paper};
use crate::keys::{MAX_TEXT_LEN, Passphrase, PublicKey, SecretKey};
use crate::name::Name;
use crate::os::{self, FileKind, KillScope};
use crate::program::{Program, SecretHandles};
use crate::size::Size;
use crate::source;

/// The state of a passphrase option after files and variables have been read, and before any
/// prompt.
#[derive(Clone)]
pub(super) enum PassphraseInput {
    Absent,
    ToAsk,
    Known(Passphrase),
}

pub(crate) struct SecretReader<'a> {
    pub context: Context<'a>,
    pub(super) kdf_limit: Size,
    /// For protected key files.
    pub(super) key_passphrase: PassphraseInput,
    pub(super) ssh: Arc<SshUnlocker>,
    is_stdin_taken: bool,
    /// The files that were read, which no output may replace.
    pub files: FileSet,
    pub secret_handles: SecretHandles,
}

impl<'a> SecretReader<'a> {
    pub(crate) fn new(context: &Context<'a>, kdf_limit: Size, is_stdin_taken: bool) -> Self {
        let key_passphrase = PassphraseInput::Absent;
        let files = FileSet::default();
        Self {
            context: *context,
            kdf_limit,
            key_passphrase,
            is_stdin_taken,
            files,
            ssh: Arc::default(),
            secret_handles: SecretHandles::default(),
        }
    }

    /// For a command whose `inputs` may take standard input.
    pub(crate) fn for_inputs(
        inputs: &InputArgs,
        secrets: &SecretArgs,
        context: &Context<'a>,
    ) -> Result<Self> {
        Self::new(context, secrets.kdf_limit, inputs.use_stdin())
            .with_key_passphrase(secrets.key_passphrase.source(), secrets.has_keys())
    }

    pub(crate) fn with_key_passphrase(
        mut self,
        source: Option<PassphraseSource<'_>>,
        has_key_files: bool,
    ) -> Result<Self> {
        if source.is_some() && !has_key_files {
            return Err(UsageError::Needs("a key file's passphrase", "--key or --sign").into());
        }
        self.key_passphrase = self.passphrase(source)?;
        if let PassphraseInput::Known(passphrase) = &self.key_passphrase {
            self.ssh = Arc::new(SshUnlocker::with(passphrase));
        }
        Ok(self)
    }

    pub(super) fn read(&mut self, path: &Path) -> Result<(Name, Zeroizing<Vec<u8>>)> {
        let input_source = InputSource::new(path);
        if input_source.drains_stdin() {
            if self.is_stdin_taken {
                return Err(UsageError::StdinTwice.into());
            }
            self.is_stdin_taken = true;
            self.secret_handles.descriptors.push(0);
        }
        if let InputSource::Descriptor(descriptor, _) = input_source {
            self.secret_handles.descriptors.push(descriptor);
        }
        let mut input = Input::open(&input_source, self.context.console).map_err(|failure| {
            if path.to_str().is_some_and(is_key_text) {
                Failure::Secret(SecretError::KeyAsPath)
            } else {
                failure
            }
        })?;
        self.files.insert(input_source.location(), &input.stat);
        Ok((input.name.clone(), read_secret(&mut input)?))
    }

    /// Whether a secret has come through a variable or a descriptor, so that its file is unknown.
    pub(crate) fn has_secret_without_path(&self) -> bool {
        !self.secret_handles.variables.is_empty() || !self.secret_handles.descriptors.is_empty()
    }

    /// Reads a secret from a variable, which is then hidden from the programs that we start.
    pub(super) fn read_variable(&mut self, variable: &OsStr) -> Result<(Name, Zeroizing<Vec<u8>>)> {
        // An unknown name is not repeated: it may be the secret itself.
        let value =
            env::var_os(variable)
                .ok_or(Failure::general("no environment variable has the name given").with_hint(
                    "the option takes the name of an exported variable, not its value",
                ))?;
        self.secret_handles.variables.push(variable.into());
        Ok((Name::of(variable.as_ref()), Zeroizing::new(value.into_encoded_bytes())))
    }

    /// No message repeats the command, which may be an `echo` of the passphrase.
    fn run_command(&self, line: &OsStr) -> Result<(Name, Zeroizing<Vec<u8>>)> {
        let name = Name::Description("the passphrase command");
        let (reader, writer) = os::pipe().map_err(ProgramError::Start).about(&name)?;
        let mut input = Input::new(&InputSource::Program(os::SHELL.into()), reader, &NoObserver)?;
        input.name = name.clone();
        let mut command = self.secret_handles.command(os::SHELL.as_ref());
        os::set_shell_command(&mut command, line);
        command.stdout(writer);
        // gpg finds its terminal through standard input, so a terminal is passed on. Any other
        // standard input may be our data, which the command must not consume.
        if !io::stdin().is_terminal() {
            command.stdin(Stdio::null());
        }
        // A password manager may start an agent, which must outlive a cancelled prompt.
        let scope = KillScope::SpareServices { pipe: input.stat.id };
        let started = Program::start(name.clone(), command, &self.secret_handles, scope);
        let mut program = started.map_err(ProgramError::Start).about(&name)?;
        let bytes = read_secret(&mut input)?;
        program.wait_for_success()?;
        program.release();
        Ok((name, bytes))
    }

    pub(super) fn passphrase(
        &mut self,
        source: Option<PassphraseSource<'_>>,
    ) -> Result<PassphraseInput> {
        let (name, passphrase) = match source {
            None => return Ok(PassphraseInput::Absent),
            Some(PassphraseSource::Prompt) => return Ok(PassphraseInput::ToAsk),
            // Reading a terminal as a file would echo the passphrase, so we prompt instead.
            Some(PassphraseSource::File(path)) if path == "-" && io::stdin().is_terminal() => {
                return Ok(PassphraseInput::ToAsk);
            }
            Some(PassphraseSource::File(path)) => {
                let (name, bytes) = self.read(path)?;
                (name, Passphrase::parse_file(&bytes))
            }
            Some(PassphraseSource::Variable(variable)) => {
                let (name, value) = self.read_variable(variable)?;
                (name, Passphrase::parse_variable(&value))
            }
            Some(PassphraseSource::Command(line)) => {
                let (name, bytes) = self.run_command(line)?;
                // A file that the command names, as in `cat FILE`, probably holds the passphrase.
                for word in line.to_string_lossy().split([' ', '\'', '"', '<']) {
                    if os::kind_at(word.as_ref()) == Some(FileKind::Regular) {
                        self.files.insert_path(word.as_ref());
                    }
                }
                (name, Passphrase::parse_file(&bytes))
            }
        };
        let passphrase = passphrase.about(&name)?;
        let console = self.context.console;
        // A script may use such a passphrase on purpose, so `--quiet` hides this warning, except
        // with `--strict`.
        if has_outer_space(&passphrase)
            && (console.verbosity != Verbosity::Quiet || console.is_strict)
        {
            let warning = "the passphrase starts or ends with a space, which counts";
            console.warn(&name, warning);
        }
        Ok(PassphraseInput::Known(passphrase))
    }
}

/// Reads a key or passphrase file to its end.
fn read_secret(input: &mut Input<'_>) -> Result<Zeroizing<Vec<u8>>> {
    // The buffer is allocated in one step, because growing it would leave a copy of the secret in
    // memory.
    let is_short = input.stat.kind == FileKind::Regular && (1..4096).contains(&input.stat.len);
    let mut bytes = Zeroizing::new(Vec::new());
    for len in [if is_short { 4096 } else { MAX_TEXT_LEN } + 1, MAX_TEXT_LEN] {
        if !source::append(input, &mut bytes, len).about(&input.name)? {
            break;
        } else if bytes.len() > MAX_TEXT_LEN {
            return Err(Failure::new(
                &input.name,
                Failure::general("too large for a key or passphrase file, which has at most 1 MiB"),
            ));
        }
    }
    if ForeignFormat::detect_age(&bytes).is_some() {
        return Err(Failure::new(&input.name, SecretError::AgeProtected));
    }
    Ok(bytes)
}

/// Whether an argument that should name a file is rather a key, or the contents of a key file.
pub(super) fn is_key_text(argument: &str) -> bool {
    let is_key = |word| SecretKey::parse(word).is_ok() || PublicKey::parse(word).is_ok();
    argument.split_whitespace().chain(argument.lines()).any(is_key)
        || !paper::keys_in(argument).is_empty()
        || hide_secret_keys(argument) != argument
}
