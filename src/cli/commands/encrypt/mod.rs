//! `aegis-enc encrypt`.

mod job;

use crate::api::Encryptor;
use crate::cli::args::{ENCRYPT_EXAMPLES, Encrypt};
use crate::cli::context::Context;
use crate::cli::exec::check_program;
use crate::cli::habits::{mention_unused_stdout, warn_of_encrypted_inputs};
use crate::cli::messages::Status;
use crate::cli::reporter::Reporter;
use crate::cli::secrets::{EncryptionKeys, NewSecrets};
use crate::disk::ContentKind;
use crate::failure::{About, Failure, Result, SecretError, UsageError};
use crate::file::{Layer, Options};
use crate::folder::{Deletion, Mirror, Mode, OutputSpec, Outputs, Plan};
use crate::key_diff::KeyComparer;
use crate::keys::Keyring;
use crate::name::Name;
use crate::os;
use job::Encryption;
pub(super) use job::{comparer_for_replacing, what_replacing_loses};

pub(crate) fn encrypt(args: &Encrypt, context: &Context<'_>) -> Result<Status> {
    let Encrypt { inputs, outputs, encryption, .. } = args;
    check_usage(args)?;
    let (mut new_secrets, mut secret_reader) =
        NewSecrets::for_encryption(encryption, inputs.use_stdin(), context)?;
    if outputs.rm && encryption.has_default_recipients {
        new_secrets.check_default_key_is_recipient(&mut secret_reader)?;
    }

    let layer =
        if args.armor { Layer::Armor } else { args.parity.map_or(Layer::Binary, Layer::Parity) };
    let mut policy =
        outputs.policy(if args.armor { ContentKind::Armor } else { ContentKind::Ciphertext });
    // A mirror replaces its outputs without being told to.
    policy.force |= args.update;
    let keys = if args.update { new_secrets.wanted_keys(&secret_reader)? } else { Vec::new() };
    let cost = new_secrets.cost();
    let will_prompt = new_secrets.will_prompt(&secret_reader);
    let mut unasked = Some(new_secrets);
    let mut chosen = None;
    // A mirror needs the secrets to see who has signed its outputs.
    if let Some(secrets) = unasked.take_if(|_| args.update && encryption.sign.is_some()) {
        chosen = Some(secrets.ask(&secret_reader)?);
    }
    let mode = if args.update {
        let mut comparer = KeyComparer::new(keys, context.backend);
        if let Some(EncryptionKeys { signer: Some(signer), keyring, .. }) = &chosen {
            let openers = Keyring { delegates: Vec::new(), ..keyring.clone() };
            comparer = comparer.with_signer(Some(signer.public.clone()), openers);
        }
        let is_cost_required = encryption.cost.is_given();
        let threads = args.threads.get();
        let wanted = OutputSpec { keys: comparer.into(), cost, is_cost_required, layer, threads };
        let max_removed = args.max_delete.unwrap_or(usize::MAX);
        let deletion = if args.delete { Deletion::UpTo(max_removed) } else { Deletion::Never };
        Mode::Mirror(Mirror::new(wanted, deletion, outputs.force).into())
    } else {
        Mode::Derive(outputs.derivation())
    };
    let reporter = Reporter::new(inputs.are_several(), context);
    let given = inputs.given_for(outputs, &secret_reader.files, context.console)?;
    let mut plan = Plan::to_outputs(&given, outputs.destination(), mode, policy, &reporter)?;
    warn_of_encrypted_inputs(&plan, context.console);
    if !inputs.are_several() && !args.update {
        mention_unused_stdout(&plan, outputs, context.console);
    }

    if will_prompt {
        plan.check_readable();
    }
    let will_write = !plan.jobs.is_empty() && !outputs.dry_run;
    // A run that writes nothing still tries its secrets on the old outputs, unless that needs a prompt.
    if let Some(secrets) = unasked.filter(|_| will_write || !will_prompt) {
        chosen = Some(secrets.ask(&secret_reader)?);
    }
    if let Some(chosen) = &mut chosen {
        try_on_old_outputs(chosen, &plan.outputs, context)?;
    }
    if outputs.dry_run {
        return reporter.dry_run(&plan, "encrypted");
    }
    let Some(chosen) = chosen.filter(|_| will_write) else {
        return Ok(reporter.finish_idle(plan, "encrypted"));
    };

    let mut recipients = chosen.recipients()?;
    // A mirror shows its names anyway, and its next run must see whom each output is for.
    recipients.are_marked = args.update;
    let comparer = comparer_for_replacing(&recipients, chosen.signer.as_ref(), context.backend);
    let options = Options {
        cipher: args.cipher.unwrap_or_default(),
        chunk_size: args.chunk_size,
        signer: chosen.signer,
        layer,
        backend: context.backend,
        ..Options::default()
    };
    let encryptor = Encryptor::with_options(recipients.clone(), options);
    let work = Encryption { args, secret_reader: &secret_reader, recipients, comparer, encryptor };
    reporter.run(plan, args.threads.get(), &|job, outputs, threads| {
        if args.exec.is_empty() {
            work.of_input(job, outputs, threads)
        } else {
            work.of_program(job, outputs, threads)
        }
    });
    Ok(reporter.finish("encrypted"))
}

fn check_usage(args: &Encrypt) -> Result<()> {
    let Encrypt { inputs, outputs, encryption, .. } = args;
    if encryption.recipient.iter().any(|key| os::is_directory(key.as_ref())) {
        return Err(UsageError::RecipientIsDirectory).about(&Name::Words("recipient"));
    }
    // Input from a terminal is taken for a mistake, unless `--armor` or `-o` shows that it is meant.
    let is_typed_on_purpose = args.armor || outputs.output.is_some();
    inputs.check(Some(ENCRYPT_EXAMPLES).filter(|_| !is_typed_on_purpose))?;
    if inputs.are_several() && outputs.given().is_some() {
        return Err(UsageError::OneInputOnly("-o or -c").into());
    }
    check_program(&args.exec)
}

/// Tries the new secrets on old outputs, so that a typo cannot leave files under two different
/// secrets. A mismatch fails a mirror, and only warns in a resumed batch.
fn try_on_old_outputs(
    chosen: &mut EncryptionKeys,
    outputs: &Outputs<'_>,
    context: &Context<'_>,
) -> Result<()> {
    if let Some(mirror) = outputs.mode.mirror()
        && !mirror.rewrites_all
    {
        for sample in mirror.sample.iter().chain(&mirror.kept_by_salt) {
            if let Some(secret) = chosen.try_on(&sample.header, context.backend) {
                return Err(Failure::new(&sample.name, SecretError::SplitMirror(secret)));
            }
        }
        if mirror.has_untried_salts {
            let notice = "it was tried on only some outputs, since they have many salts; one run with --force gives them one";
            context.console.notice(&Name::Words("the passphrase"), notice);
        }
    }
    let Some(kept) = &outputs.kept else { return Ok(()) };
    let warning = match kept.peek() {
        Some(Ok(old)) => chosen.try_on(&old.header, context.backend).map(|secret| {
            format!("the {secret} given does not open this output, which was skipped")
        }),
        Some(Err(failure)) => {
            Some(format!("it was skipped, but cannot be opened: {}", failure.cause()))
        }
        None => None,
    };
    if let Some(warning) = warning {
        context.console.warn(&kept.name, warning);
    }
    Ok(())
}
