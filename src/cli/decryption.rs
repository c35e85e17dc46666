//! The steps from a command's arguments to its opened inputs, which all decrypting commands share.

use crate::cli::args::{InputArgs, SecretArgs, TrustArgs};
use crate::cli::context::Context;
use crate::cli::messages::{Console, OTHER_TEXT};
use crate::cli::secrets::{DecryptionKeys, OldSecrets, SecretReader};
use crate::disk::{Input, Target};
use crate::error::{Error, ErrorKind, HeaderError};
use crate::failure::{Failure, PlanError, Result, Status};
use crate::file::{self, LockedFile, UnlockedFile};
use crate::folder::{InputSpec, Inputs, Job, Sink};
use crate::format::{Header, Strictness};
use crate::name::Name;

/// The secrets that need no prompt have been read, and the inputs can be listed.
pub(crate) struct DecryptionSetup<'a> {
    pub secret_reader: SecretReader<'a>,
    pub secrets: OldSecrets,
    pub strictness: Strictness,
}

impl<'a> DecryptionSetup<'a> {
    pub(crate) fn new(
        inputs: &InputArgs,
        secrets: &SecretArgs,
        trust: &TrustArgs,
        strictness: Strictness,
        context: &Context<'a>,
    ) -> Result<Self> {
        let mut secret_reader = SecretReader::for_inputs(inputs, secrets, context)?;
        let secrets = OldSecrets::read(secrets, trust, &mut secret_reader)?;
        Ok(Self { secrets, secret_reader, strictness })
    }

    pub(crate) fn input_spec(&self, inputs: &InputArgs) -> Result<InputSpec> {
        inputs.spec(&self.secret_reader.files, self.secret_reader.context.console)
    }

    pub(crate) fn list<'s>(&self, inputs: &InputArgs, sink: &'s dyn Sink) -> Result<Inputs<'s>> {
        Ok(Inputs::list(&self.input_spec(inputs)?, sink))
    }

    /// Prompts for the secrets that `inputs` need. Returns `None` if no input is left.
    pub(crate) fn ask<T>(self, inputs: &mut Inputs<'_, T>) -> Result<Option<FileOpener<'a>>> {
        self.ask_as("Passphrase", false, inputs)
    }

    /// Prompts for the secrets that files with these `headers` need.
    pub(crate) fn ask_for(self, headers: impl Iterator<Item = Header>) -> Result<FileOpener<'a>> {
        let Self { secret_reader, secrets, strictness } = self;
        let headers: Vec<Header> =
            if secrets.may_prompt(&secret_reader) { headers.collect() } else { Vec::new() };
        let keys = secrets.complete("Passphrase", &headers, &secret_reader)?;
        Ok(FileOpener { keys, secret_reader, strictness })
    }

    /// Like [`Self::ask`], with another label for the prompt.
    ///
    /// Nobody should type anything for inputs that cannot be read. So the headers are checked first
    /// if this may prompt, or if the caller `has_later_prompt`.
    pub(crate) fn ask_as<T>(
        self,
        label: &str,
        has_later_prompt: bool,
        inputs: &mut Inputs<'_, T>,
    ) -> Result<Option<FileOpener<'a>>> {
        let Self { secret_reader, secrets, strictness } = self;
        let mut headers = Vec::new();
        if has_later_prompt || secrets.may_prompt(&secret_reader) {
            headers = inputs.check_headers(strictness);
        }
        if inputs.jobs.is_empty() {
            return Ok(None);
        }
        if !headers.is_empty() {
            inputs.prefetch();
        }
        let keys = secrets.complete(label, &headers, &secret_reader)?;
        Ok(Some(FileOpener { keys, secret_reader, strictness }))
    }
}

/// Every prompt has been answered, and the inputs can be opened.
pub(crate) struct FileOpener<'a> {
    pub secret_reader: SecretReader<'a>,
    pub keys: DecryptionKeys<'a>,
    pub strictness: Strictness,
}

impl<'a> FileOpener<'a> {
    pub(crate) fn console(&self) -> &'a Console {
        self.secret_reader.context.console
    }

    pub(crate) fn open<'j, T>(&self, job: &mut Job<'j, T>) -> Result<UnlockedFile<Input<'j>>>
    where
        'a: 'j,
    {
        self.unlock(self.read_header(job)?)
    }

    pub(crate) fn read_header<'j, T>(&self, job: &mut Job<'j, T>) -> Result<LockedFile<Input<'j>>>
    where
        'a: 'j,
    {
        job.read_header(self.strictness, self.console())
    }

    /// Unlocks a file, and tells of its sender and of damage to its header.
    pub(crate) fn unlock<'j>(
        &self,
        locked: LockedFile<Input<'j>>,
    ) -> Result<UnlockedFile<Input<'j>>> {
        let name = locked.frames.stored.name.clone();
        let opened = self.keys.unlock(&name, locked).map_err(|failure| match failure.cause() {
            Failure::Library(error) if self.is_beyond_salvage(error) => {
                Failure::new(&name, Failure::message(Status::Damaged, format!("{}, and it does not open: the secret is wrong, or its place in the header is lost", error.clone())))
            }
            _ => failure,
        })?;
        if let Some(damage) = opened.report().header_damage {
            self.console().damage(&name, damage);
        }
        Ok(opened)
    }

    /// Whether salvage has met damage that it cannot pass. A bad signature does not count, because
    /// salvage passes it if no signer is required, and that error has its own hint.
    fn is_beyond_salvage(&self, error: &Error) -> bool {
        self.strictness == Strictness::Salvage
            && error.kind() == ErrorKind::Damaged
            && *error != Error::Header(HeaderError::Signature)
    }
}

/// Reports the damage and extra text that were found while a file was read, and returns the
/// matching status.
pub(crate) fn report_reading(console: &Console, name: &Name, report: &file::ReadReport) -> Status {
    console.report_repairs(name, report.parity);
    if let Some(damage) = &report.layer_damage {
        console.damage(name, damage);
    }
    if report.has_other_text {
        console.notice(name, OTHER_TEXT);
    }
    let is_damaged = report.header_damage.is_some() || report.layer_damage.is_some();
    if is_damaged { Status::Salvaged } else { Status::Done }
}

/// Refuses a standard output that the shell has pointed at an input, or at a secret's file.
pub(crate) fn check_stdout(
    stdout: &Target,
    inputs: &Inputs<'_>,
    secret_reader: &SecretReader<'_>,
) -> Result<()> {
    if inputs.contain(stdout) || stdout.is_in_set(&secret_reader.files) {
        return Err(Failure::new(&stdout.name, PlanError::OutputIsInput));
    }
    Ok(())
}
