//! `aegis-enc rekey`.

use zeroize::Zeroizing;

use crate::cli::args::{Outputs, PassphraseSource, Rekey, Threads};
use crate::cli::context::Context;
use crate::cli::report::{Status, Verbosity};
use crate::cli::secrets::{
    NewSecrets, OldSecrets, Opener, Purpose, Request, Sources, check_not_own_key,
};
use crate::disk::{Content, Target};
use crate::error::ErrorKind;
use crate::failure::{About, Failure, Findings, Result, SecretFault, Slots, UsageFault};
use crate::file::{self, Layer, OnDamage, Options, Serial, WHOLE};
use crate::folder::{Batch, Done, Job, Report, Skip};
use crate::format::{Header, Strictness};
use crate::keys::{Keyring, Recipients, SigningKey};
use crate::name::Name;
use crate::plural::count;
use crate::source::{Sequential, Source};

pub(crate) fn rekey(args: &Rekey, context: &Context<'_>) -> Result<Status> {
    let Rekey { inputs, secrets, .. } = args;
    if inputs.use_stdin() {
        return Err(UsageFault::Conflict("rekey", "standard input").into());
    }
    if args.sign.is_some() && args.trust.signer.is_empty() && !args.trust_unsigned {
        return Err(UsageFault::Needs("rekey --sign", "--signer FILE, or --trust-unsigned").into());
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
        signing_key: args.sign.as_deref(),
    };
    let has_key_files = !(secrets.key.is_empty() && args.new_key.is_empty() && args.sign.is_none());
    let mut sources = Sources::new(context, secrets.kdf_limit, false)
        .with_key_passphrase(secrets.key_passphrase.source(), has_key_files)?;
    let mut old_secrets = OldSecrets::read(secrets, &args.trust, &mut sources)?;
    old_secrets.signers.also_unsigned = args.trust_unsigned;
    let new_secrets = NewSecrets::read(&request, &mut sources).map_err(Failure::of_new_secret)?;

    let outputs = &Outputs { force: true, no_sync: args.no_sync, ..Outputs::default() };
    let mut batch = Batch::new(inputs, outputs, Content::Replacement, context);
    let mut jobs = batch.decide_in_place(&sources.files)?;
    let may_prompt = old_secrets.may_prompt(&sources) || new_secrets.will_prompt(&sources);
    let headers = may_prompt.then(|| batch.check_headers(&mut jobs));
    if jobs.is_empty() {
        return Ok(batch.finish("rekeyed"));
    }
    let opener = old_secrets.complete("Old passphrase", &headers.unwrap_or_default(), &sources)?;
    if opener.was_rejected && new_secrets.will_prompt(&sources) {
        return Err(SecretFault::WrongOldPassphrase.into());
    }
    let chosen = new_secrets.ask(&sources).map_err(Failure::of_new_secret)?;
    let (recipients, signer) = (chosen.recipients()?, chosen.signer);
    let new_keyring = Keyring { signers: opener.keyring.signers.clone(), ..chosen.keyring };
    let rekeying = Rekeying { args, context, opener, recipients, signer, new_keyring };
    batch.run(jobs, args.threads, &|job, threads| rekeying.run(&batch, job, threads));
    if inputs.are_several() && context.console.verbosity != Verbosity::Quiet {
        let total = count(batch.tally.slots_removed(), "slot");
        context.console.say(format_args!("removed {total} in all"));
    }
    Ok(batch.finish("rekeyed"))
}

struct Rekeying<'a> {
    args: &'a Rekey,
    context: &'a Context<'a>,
    opener: Opener<'a>,
    recipients: Recipients,
    signer: Option<SigningKey>,
    new_keyring: Keyring,
}

impl Rekeying<'_> {
    /// Whether a new secret opens a file that the old ones do not. It must still pass `--signer`.
    fn is_rekeyed(&self, name: &Name, header: &Header, slots_wanted: usize) -> Result<bool> {
        let Context { console, backend, .. } = self.context;
        let signer = match file::try_keyring(header, &self.new_keyring, *backend) {
            Ok(signer) => signer,
            Err(error) if matches!(error.kind(), ErrorKind::WrongSecret | ErrorKind::KdfLimit) => {
                return Ok(false);
            }
            Err(error) => return Err(error.into()),
        };
        let slots = Slots::of(header.slot_types());
        if slots.total() != slots_wanted {
            let warning = "skipped, but its slots are not just the new secrets";
            console.warn(name, format_args!("{warning}: it has {slots}"));
        }
        if signer.as_ref() != self.signer.as_ref().map(|key| &key.public) {
            console.warn(name, "skipped, but it is not signed as the new files are");
        }
        Ok(true)
    }

    fn check_may_replace_signature(&self) -> Result<()> {
        let Rekey { sign, trust, drop_signature, .. } = self.args;
        match sign {
            None if !drop_signature => Err(Failure::Usage(UsageFault::WouldLoseSignature)),
            Some(_) if trust.signer.is_empty() => Err(Failure::Usage(UsageFault::Needs(
                "signing a file that is already signed",
                "--signer FILE",
            ))),
            _ => Ok(()),
        }
    }

    fn run<'a>(
        &self,
        batch: &Batch<'a>,
        job: &mut Job<'a, Target>,
        threads: Threads,
    ) -> Result<Done> {
        let backend = self.context.backend;
        let name = &job.entry.place.name();
        let locked = batch.read_header(job)?;
        let (header, was) = (locked.header.clone(), locked.frames.stored.stat);
        let layer = match (locked.frames.layer, self.args.parity) {
            (Layer::Armor, Some(Layer::Parity(_))) => {
                return Err(Failure::new(name, UsageFault::Conflict("--parity", "armor")));
            }
            (old @ Layer::Armor, _) | (old, None) => old,
            (_, Some(new)) => new,
        };
        let gone = Slots::of(header.slot_types());
        let now = Slots::of(self.recipients.as_slice().iter().map(|it| Some(it.slot_type())));
        let mut opened = match self.opener.unlock(name, locked) {
            Err(failure)
                if matches!(
                    failure.cause(),
                    Failure::Secret(SecretFault::Wrong(..))
                        | Failure::Secret(SecretFault::NoSlotForPlugin(_))
                        | Failure::Usage(UsageFault::NoKey)
                ) && self.is_rekeyed(name, &header, now.total()).about(name)? =>
            {
                return Ok(Done::Skipped(Skip::AlreadyRekeyed));
            }
            opened => opened?,
        };
        if header.layout.is_signed {
            self.check_may_replace_signature().about(name)?;
        }
        if self.new_keyring.keys.is_empty() && self.new_keyring.passphrase.is_none() {
            let plaintext = || {
                let ciphertext = opened.frames.stored.read_whole()?;
                let mut text = Zeroizing::new(Vec::with_capacity(ciphertext.len()));
                let again = file::open(Sequential(&ciphertext[..]), Strictness::Strict)?;
                let mut again = again.unlock(&self.opener.keyring, backend)?;
                again.copy_to(&mut *text, WHOLE, OnDamage::Stop, Serial).map(|_| text)
            };
            check_not_own_key(was.len, &self.recipients, plaintext).about(name)?;
        }

        let mut output = batch.open(&job.target, opened.frames.likely_len())?;
        let options = Options {
            signer: self.signer.clone(),
            layer,
            backend,
            threads: threads.for_cpus(),
            ..Options::default()
        };
        let mut recipients = self.recipients.clone();
        recipients.are_marked = !header.marks().is_empty();
        let rekeyed = opened.rekey(&mut output, &recipients, &options, threads.driver());
        let plaintext_len = rekeyed.about(name)?;
        let mut report = Report::new(plaintext_len, header.layout.cipher);
        if let Some(health) = opened.frames.health().filter(|it| it.lost > 0) {
            report
                .warnings
                .push(format!("{}; the new file has none of that damage", Findings(health)));
        }
        report.notices.extend(
            opened.frames.surroundings().map(|_| "kept the text around the armor as it was".into()),
        );
        if was.links > 1 {
            report.warnings.push("its other hard links keep the old secrets".into());
        }
        match (header.layout.is_signed, &self.signer) {
            (true, None) => report.notices.push("dropped its signature".into()),
            (false, Some(_)) => {
                report.notices.push("it had no signature, and now has yours".into())
            }
            _ => {}
        }
        report.slots_removed = gone.total();
        // Among many files, only those that fewer secrets now open get a line of their own.
        if !self.args.inputs.are_several() || gone.total() > now.total() {
            let total = count(gone.total(), "slot");
            report.notices.push(format!("removed {total} ({gone}); it now has {now}"));
        }
        batch.replace(output, &opened.frames.stored, self.args.preserve, report)
    }
}
