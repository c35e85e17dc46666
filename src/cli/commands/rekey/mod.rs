//! `aegis-enc rekey`.

mod job;

use crate::cli::args::{KeySource, PassphraseSource, Rekey};
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, FileOpener};
use crate::cli::histories::lock_and_expand;
use crate::cli::messages::Verbosity;
use crate::cli::reporter::Reporter;
use crate::cli::secrets::{
    NewSecretArgs, NewSecrets, OldSecrets, Purpose, SameSecrets, SecretReader, Signing,
};
use crate::disk::{Durability, Target};
use crate::failure::{Failure, Result, Status, UsageError};
use crate::folder::{Job, Plan, Sink};
use crate::format::Strictness;
use crate::keys::{Keyring, SigningKey};
use crate::plural::count;
use job::{NewKeys, Rekeying};

pub(crate) fn rekey(args: &Rekey, context: &Context<'_>) -> Result<Status> {
    check_usage(args)?;
    let (inputs, _locks) = lock_and_expand(&args.inputs, false)?;
    let (setup, wanted) = read_secrets(args, context)?;
    let reporter = Reporter::new(inputs.are_several(), context);
    let spec = setup.input_spec(&inputs)?;
    let mut plan = Plan::in_place(&spec, Durability::unless(args.no_sync), &reporter)?;

    let will_prompt =
        matches!(&wanted, WantedSecrets::New(new) if new.will_prompt(&setup.secret_reader));
    let label = if args.same_secrets { "Passphrase" } else { "Old passphrase" };
    let Some(opener) = setup.ask_as(label, will_prompt, &mut plan.inputs)? else {
        return Ok(reporter.finish("rekeyed"));
    };
    if opener.keys.was_rejected && will_prompt {
        return Err(Failure::message(
            Status::WrongSecret,
            "wrong old passphrase, so nothing was rekeyed",
        ));
    }
    // Nobody should type a new passphrase if no input opens. But a new key file may show that an
    // input is rekeyed already, so its prompt is not skipped.
    if will_prompt && args.new_key.is_empty() && report_if_none_opens(&opener, &mut plan, &reporter)
    {
        return Ok(reporter.finish("rekeyed"));
    }
    let (new_keys, signer) = wanted.ask(&opener)?;

    let rekeying = Rekeying { args, context, opener, new_keys, signer };
    reporter
        .write_all(plan, args.threads.get(), &|job, outputs, threads| {
            rekeying.run(job, outputs, threads)
        })
        .finish();
    if inputs.are_several()
        && reporter.slots_removed() > 0
        && context.console.verbosity != Verbosity::Quiet
    {
        let total = count(reporter.slots_removed(), "key");
        context.console.say(format_args!("removed {total} in all"));
    }
    Ok(reporter.finish("rekeyed"))
}

fn check_usage(args: &Rekey) -> Result<(), UsageError> {
    if args.inputs.use_stdin() {
        return Err(UsageError::Conflict("rekey", "standard input"));
    }
    if args.sign.is_some() && args.trust.signer.is_empty() && !args.resigning.trust_unsigned {
        return Err(UsageError::Needs("rekey --sign", "--signer FILE, or --trust-unsigned"));
    }
    Ok(())
}

/// The secrets for the new files, before any prompt.
enum WantedSecrets {
    New(Box<NewSecrets>),
    /// Each file keeps its secrets, and may get this signer.
    Same(Option<Box<Signing>>),
}

/// Reads the old and the new secrets, as far as they need no prompt.
fn read_secrets<'a>(
    args: &Rekey,
    context: &Context<'a>,
) -> Result<(DecryptionSetup<'a>, WantedSecrets)> {
    let has_key_files = args.secrets.has_keys() || !args.new_key.is_empty() || args.sign.is_some();
    let mut secret_reader = SecretReader::new(context, args.secrets.kdf_limit, false)
        .with_key_passphrase(args.secrets.key_passphrase.source(), has_key_files)?;
    let mut secrets = OldSecrets::read(&args.secrets, &args.trust, &mut secret_reader)?;
    secrets.signers.allows_unsigned = args.resigning.trust_unsigned;
    secrets.wants_all = args.same_secrets;
    let wanted = if args.same_secrets {
        let signing = args.sign.as_ref().map(|path| Signing::read(path, &mut secret_reader));
        WantedSecrets::Same(signing.transpose()?.map(Box::new))
    } else {
        let new = NewSecrets::read(&new_secret_args(args), &mut secret_reader);
        WantedSecrets::New(new.map_err(Failure::of_new_secret)?.into())
    };
    Ok((DecryptionSetup { secret_reader, secrets, strictness: Strictness::Strict }, wanted))
}

fn new_secret_args(args: &Rekey) -> NewSecretArgs<'_> {
    let file = args.new_passphrase_file.as_deref();
    let variable = args.new_passphrase_env.as_deref();
    NewSecretArgs {
        purpose: Purpose::Rekey,
        passphrase: PassphraseSource::of(args.new_passphrase, file, variable),
        keys: KeySource::files(&args.new_key),
        recipients: &args.new_recipient,
        recipient_files: &args.new_recipients_file,
        cost: &args.cost,
        signing_key: args.sign.as_deref(),
    }
}

impl WantedSecrets {
    fn ask(self, opener: &FileOpener<'_>) -> Result<(NewKeys, Option<SigningKey>)> {
        match self {
            Self::New(secrets) => {
                let keys = secrets.ask(&opener.secret_reader).map_err(Failure::of_new_secret)?;
                let recipients = keys.recipients()?;
                let comparer = opener.keys.comparer(&recipients, &keys.keyring).into();
                let signers = opener.keys.decryptor.keyring.signers.clone();
                let keyring = Keyring { signers, ..keys.keyring };
                Ok((NewKeys::New { recipients, keyring, comparer }, keys.signer))
            }
            Self::Same(signing) => {
                let same = SameSecrets::of(&opener.keys, &opener.secret_reader)?;
                let signer = signing.map(|key| key.unlock(&opener.secret_reader)).transpose()?;
                Ok((NewKeys::Same(same.into()), signer))
            }
        }
    }
}

/// Whether no input can be opened. If so, the failure of each has been reported.
fn report_if_none_opens<'a>(
    opener: &FileOpener<'a>,
    plan: &mut Plan<'a>,
    reporter: &Reporter<'_>,
) -> bool {
    let may_open = |job: &mut Job<'a, Target>| {
        opener.read_header(job).is_ok_and(|locked| opener.keys.may_open(&locked.header))
    };
    if plan.inputs.jobs.iter_mut().any(may_open) {
        return false;
    }
    for job in &mut plan.inputs.jobs {
        reporter.report_if_failed(opener.open(job).map(drop));
    }
    reporter.has_failed()
}
