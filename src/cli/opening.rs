//! The one way from a command's arguments to its opened inputs.

use crate::cli::args::{Inputs, Secrets, Trust};
use crate::cli::context::Context;
use crate::cli::report::{Console, OTHER_TEXT, Status};
use crate::cli::secrets::{OldSecrets, Opener, Sources};
use crate::disk::{Input, Target};
use crate::error::{Error, ErrorKind, HeaderError};
use crate::failure::{Failure, PlanFault, Result, Verdict};
use crate::file::{self, Locked, Opened};
use crate::folder::{Given, Job, Plan};
use crate::format::Strictness;
use crate::name::Name;

/// The secrets that need no person have been read, and a plan can be made.
pub(crate) struct Opening<'a> {
    pub sources: Sources<'a>,
    pub secrets: OldSecrets,
    pub strictness: Strictness,
}

impl<'a> Opening<'a> {
    pub(crate) fn new(
        inputs: &Inputs,
        secrets: &Secrets,
        trust: &Trust,
        strictness: Strictness,
        context: &Context<'a>,
    ) -> Result<Self> {
        let mut sources = Sources::for_inputs(inputs, secrets, context)?;
        Ok(Self { secrets: OldSecrets::read(secrets, trust, &mut sources)?, sources, strictness })
    }

    pub(crate) fn given(&self, inputs: &Inputs) -> Result<Given> {
        inputs.given(&self.sources.files, self.sources.context.console)
    }

    /// Prompts for what the inputs of `plan` need. Returns `None` if no input is left.
    pub(crate) fn ask<T>(self, plan: &mut Plan<'_, T>) -> Result<Option<Unlocker<'a>>> {
        self.ask_as("Passphrase", false, plan)
    }

    /// The same with another label. Nobody types anything for inputs that cannot be read, so their
    /// headers are checked first if this prompts, or if `has_later_prompt`.
    pub(crate) fn ask_as<T>(
        self,
        label: &str,
        has_later_prompt: bool,
        plan: &mut Plan<'_, T>,
    ) -> Result<Option<Unlocker<'a>>> {
        let Self { sources, secrets, strictness } = self;
        let mut headers = Vec::new();
        if has_later_prompt || secrets.may_prompt(&sources) {
            headers = plan.check_headers(strictness);
        }
        if plan.jobs.is_empty() {
            return Ok(None);
        }
        Ok(Some(Unlocker {
            opener: secrets.complete(label, &headers, &sources)?,
            sources,
            strictness,
        }))
    }
}

/// Every prompt has been answered, and the inputs can be opened.
pub(crate) struct Unlocker<'a> {
    pub sources: Sources<'a>,
    pub opener: Opener<'a>,
    strictness: Strictness,
}

impl<'a> Unlocker<'a> {
    pub(crate) fn open<'j, T>(&self, job: &mut Job<'j, T>) -> Result<Opened<Input<'j>>>
    where
        'a: 'j,
    {
        self.unlock(self.read_header(job)?)
    }

    pub(crate) fn read_header<'j, T>(&self, job: &mut Job<'j, T>) -> Result<Locked<Input<'j>>>
    where
        'a: 'j,
    {
        job.read_header(self.strictness, self.sources.context.console)
    }

    /// Unlocks a file, and tells of its sender and of damage to its header.
    pub(crate) fn unlock<'j>(&self, locked: Locked<Input<'j>>) -> Result<Opened<Input<'j>>> {
        let name = locked.frames.stored.name.clone();
        let opened =
            self.opener.unlock(&name, locked).map_err(|failure| match failure.cause() {
                Failure::Library(error) if self.is_beyond_salvage(error) => {
                    Failure::new(&name, Verdict::BeyondSalvage(error.clone()))
                }
                _ => failure,
            })?;
        if let Some(damage) = opened.report().header_damage {
            self.sources.context.console.damage(&name, damage);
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

/// Tells of all that reading a file to its end has passed over, and returns the status for that.
pub(crate) fn tell_of_reading(console: &Console, name: &Name, report: &file::Report) -> Status {
    console.tell_of_repairs(name, report.parity);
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
    plan: &Plan<'_, ()>,
    sources: &Sources<'_>,
) -> Result<()> {
    if plan.reads(stdout) || stdout.is_among(&sources.files) {
        return Err(Failure::new(&stdout.name, PlanFault::OutputIsInput));
    }
    Ok(())
}
