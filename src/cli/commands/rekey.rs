//! `aegis-enc rekey`.

use zeroize::Zeroizing;

use crate::cli::args::{PassphraseSource, Rekey, Threads};
use crate::cli::batch::{self, Delivery, Done, Job, Report, Tally};
use crate::cli::commit::{Durability, Existing};
use crate::cli::context::Context;
use crate::cli::files::{Content, Policy, Target, blame};
use crate::cli::report::{About, Failure, Problem, Slots, Status, Usage, Verbosity, count};
use crate::cli::secrets::{
    NewSecrets, OldSecrets, Opener, Purpose, Request, Sources, check_not_own_key,
};
use crate::format::{Header, Keyring, Strictness};
use crate::keys::Recipients;
use crate::stream::{self, Incoming, Outgoing, Plan};

pub(crate) fn rekey(args: &Rekey, context: &Context<'_>) -> Result<Status, Failure> {
    let Rekey { inputs, secrets, .. } = args;
    if inputs.use_stdin() {
        return Err(Usage::Conflict("rekey", "standard input").into());
    }
    let (file, variable) =
        (args.new_passphrase_file.as_deref(), args.new_passphrase_env.as_deref());
    let request = Request {
        purpose: Purpose::Rekey,
        passphrase: PassphraseSource::of(args.new_passphrase, file, variable),
        key_files: &args.new_key,
        recipients: &args.new_recipient,
        recipient_files: &args.new_recipients_file,
        cost: &args.cost,
    };
    let has_key_files = !(secrets.key.is_empty() && args.new_key.is_empty());
    let mut sources = Sources::new(context, secrets.kdf_limit, false)
        .with_key_passphrase(secrets.key_passphrase.source(), has_key_files)?;
    let old_secrets = OldSecrets::read(secrets, &mut sources)?;
    let new_secrets = NewSecrets::read(&request, &mut sources).map_err(Failure::of_new_secret)?;

    let tally = Tally::new(inputs, context);
    let mut jobs = batch::in_place(inputs, &sources.files, &tally)?;
    let durability = Durability::unless(args.no_sync);
    let policy = Policy { content: Content::Replacement, durability, force: true };
    let delivery = Delivery::in_place(policy, &tally);
    let runner = delivery.runner(&jobs, args.threads);
    let headers = match old_secrets.may_prompt(&sources) || new_secrets.will_prompt(&sources) {
        true => Job::check_headers(&mut jobs, Strictness::Strict, runner.schedule, &tally),
        false => Vec::new(),
    };
    if !jobs.is_empty() {
        let opener = old_secrets.complete("Old passphrase", &headers, &sources)?;
        if opener.was_rejected && new_secrets.will_prompt(&sources) {
            return Err(Problem::WrongOldPassphrase.into());
        }
        let (recipients, new_keyring) =
            new_secrets.complete(&sources).map_err(Failure::of_new_secret)?;
        let delivery = &delivery;
        let rekeying = Rekeying { args, context, opener, recipients, new_keyring, delivery };
        runner.run(jobs, &|job, threads| rekeying.run(job, threads));
        if inputs.are_several() && context.console.verbosity != Verbosity::Quiet {
            let total = count(tally.slots_removed(), "slot");
            context.console.say(format_args!("removed {total} in all"));
        }
    }
    delivery.finish();
    Ok(tally.finish("rekeyed"))
}

struct Rekeying<'a> {
    args: &'a Rekey,
    context: &'a Context<'a>,
    opener: Opener<'a>,
    recipients: Recipients,
    new_keyring: Keyring,
    delivery: &'a Delivery<'a>,
}

impl<'a> Rekeying<'a> {
    fn run(&self, job: &mut Job<'a, Target>, threads: Threads) -> Result<Done, Failure> {
        let Context { console, backend, .. } = *self.context;
        let mut sealed = job.open_sealed(Strictness::Strict, &console.progress)?;
        let name = &job.entry.place.name();
        let old = match self.opener.unlock(name, &sealed.header) {
            Err(Failure { problem: Problem::WrongSecret(_) | Problem::Usage(_), .. })
                if sealed.header.unlock(&self.new_keyring, backend).is_ok() =>
            {
                let slots = Slots::of(&sealed.header);
                if slots.total() != self.recipients.as_slice().len() {
                    let warning = "warning: skipped, but its slots are not just the new secrets";
                    console.warn(name, format_args!("{warning}: it has {slots}"));
                }
                return Ok(Done::Skipped("a new secret opens it already"));
            }
            unlocked => unlocked?.payload,
        };
        let was = sealed.input().stat;
        let plaintext = || {
            let mut text = Zeroizing::new(Vec::with_capacity(was.len as usize));
            let bytes = sealed.input().peek_all()?;
            let (_, mut frames) = Incoming::open(&bytes[..], Strictness::Strict)?;
            stream::run_serial(&Plan::decrypt_all(&old), &mut frames, &mut *text).map(|_| text)
        };
        if self.new_keyring.keys.is_empty() && self.new_keyring.passphrase.is_none() {
            check_not_own_key(was.len, &self.recipients, plaintext).about(name)?;
        }
        let (header, new) = Header::create(&self.recipients, old.layout, backend).about(name)?;

        let mut output = self.delivery.open(&job.target, sealed.input().likely_len())?;
        let rekey = || {
            let mut outgoing = Outgoing::start(&mut output, &header, sealed.incoming.is_armored())?;
            let outcome =
                sealed.run(&Plan::Rekey { old: &old, new: &new }, &mut outgoing, threads)?;
            outgoing.finish().map(|_| outcome.plaintext_len)
        };
        let plaintext_len = { rekey }().map_err(|fault| blame(fault, name, name))?;
        let mut report = Report::new(plaintext_len, old.layout.cipher);
        for lost in output.copy_access(&sealed.input().file)? {
            report.warnings.push(format!("{lost} could not be kept"));
        }
        if was.links > 1 {
            report.warnings.push("its other hard links keep the old secrets".into());
        }
        let (gone, now) = (Slots::of(&sealed.header), Slots::of(&header));
        report.slots_removed = gone.total();
        // Among many files, only those that fewer secrets now open get a line of their own.
        if !self.args.inputs.are_several() || gone.total() > now.total() {
            let total = count(gone.total(), "slot");
            report.notice = Some(format!("removed {total} ({gone}); it now has {now}"));
        }
        let mut change = output.finish()?.map(Box::new);
        change.iter_mut().for_each(|change| change.existing = Existing::Input(was));
        Ok(Done::Processed(report, change))
    }
}
