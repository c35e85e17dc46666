//! `aegis-enc rekey`.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::cli::args::{PassphraseSource, Rekey, Threads};
use crate::cli::batch::{self, Done, Job, Schedule, Tally};
use crate::cli::context::Context;
use crate::cli::files::{Content, Directories, Durability, Output, Policy, Target, blame};
use crate::cli::report::{About, Failure, Problem, Slots, Status, Usage, Verbosity, count};
use crate::cli::secrets::{NewSecrets, OldSecrets, Opener, Purpose, Request, Sources};
use crate::format::{Header, Keyring, Strictness};
use crate::keys::Recipients;
use crate::stream::{Outgoing, Plan};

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
    let schedule = Schedule::Independent(durability);
    let headers = match old_secrets.may_prompt(&sources) || new_secrets.will_prompt(&sources) {
        true => Job::check_headers(&mut jobs, Strictness::Strict, schedule, &tally),
        false => Vec::new(),
    };
    if !jobs.is_empty() {
        let opener = old_secrets.complete("Old passphrase", &headers, &sources)?;
        if opener.was_rejected && new_secrets.will_prompt(&sources) {
            return Err(Problem::WrongOldPassphrase.into());
        }
        let (recipients, new_keyring) =
            new_secrets.complete(&sources).map_err(Failure::of_new_secret)?;
        let (directories, slots_removed) = Default::default();
        let rekeying =
            Rekeying { args, context, opener, recipients, new_keyring, directories, slots_removed };
        let work = |job, threads| rekeying.run(job, threads);
        batch::run(jobs, (schedule, args.threads), u64::MAX, &tally, work);
        if durability == Durability::Synced {
            tally.passes(rekeying.directories.sync());
        }
        if inputs.are_several() && context.console.verbosity != Verbosity::Quiet {
            let total = count(rekeying.slots_removed.into_inner(), "slot");
            context.console.say(format_args!("removed {total} in all"));
        }
    }
    Ok(tally.finish("rekeyed"))
}

struct Rekeying<'a> {
    args: &'a Rekey,
    context: &'a Context<'a>,
    opener: Opener<'a>,
    recipients: Recipients,
    new_keyring: Keyring,
    directories: Directories,
    slots_removed: AtomicUsize,
}

impl<'a> Rekeying<'a> {
    fn run(&self, mut job: Job<'a, Target>, threads: Threads) -> Result<Done, Failure> {
        let Context { console, backend, .. } = *self.context;
        let mut sealed = job.open_sealed(Strictness::Strict, &console.progress)?;
        let name = &job.target.name;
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
        let (header, new) = Header::create(&self.recipients, old.layout, backend).about(name)?;

        let durability = Durability::unless(self.args.no_sync);
        let policy = Policy { content: Content::Ciphertext, durability, force: true };
        let mut output = Output::open(&job.target, policy, sealed.input().likely_len())?;
        output.copy_access(&sealed.input().file)?;
        let rekey = || {
            let mut outgoing = Outgoing::start(&mut output, &header, sealed.incoming.is_armored())?;
            let outcome =
                sealed.run(&Plan::Rekey { old: &old, new: &new }, &mut outgoing, threads)?;
            outgoing.finish().map(|_| outcome.plaintext_len)
        };
        let plaintext_len = { rekey }().map_err(|fault| blame(fault, name, name))?;
        let (was, gone, now) = (sealed.input().stat, Slots::of(&sealed.header), Slots::of(&header));
        // Windows cannot replace a file that is open.
        drop(sealed);
        output.commit_if(&self.directories, || job.entry.place.check_unchanged(was))?;

        if was.links > 1 {
            console.warn(name, "warning: its other hard links keep the old secrets");
        }
        self.slots_removed.fetch_add(gone.total(), Ordering::Relaxed);
        // Among many files, only those that fewer secrets now open get a line of their own.
        if !self.args.inputs.are_several() || gone.total() > now.total() {
            let total = count(gone.total(), "slot");
            console.notice(name, format_args!("removed {total} ({gone}); it now has {now}"));
        }
        let (cipher, outcome) = (old.layout.cipher, String::new());
        Ok(Done::Processed { plaintext_len, cipher, outcome, status: Status::Done })
    }
}
