//! `aegis-enc encrypt`.

mod job;

use crate::api::Encryptor;
use crate::cli::args::{ENCRYPT_EXAMPLES, Encrypt};
use crate::cli::context::Context;
use crate::cli::exec::check_program;
use crate::cli::habits::{mention_unused_stdout, warn_of_encrypted_inputs};
use crate::cli::reporter::Reporter;
use crate::cli::secrets::{EncryptionKeys, NewSecrets, SecretReader};
use crate::disk::{ContentKind, Target};
use crate::failure::{About, Failure, Result, Status, UsageError};
use crate::file::{Layer, Options};
use crate::folder::{Outputs, Plan, Planner};
use crate::kdf::Cost;
use crate::key_diff::KeyComparer;
use crate::keys::Keyring;
use crate::mirror::{Deletion, Mirror, MirrorSettings, OutputSpec};
use crate::name::Name;
use crate::os;
use job::Encryption;
pub(super) use job::{comparer_for_replacing, replacement_warnings};

pub(crate) fn encrypt(args: &Encrypt, context: &Context<'_>) -> Result<Status> {
    let Encrypt { inputs, outputs, encryption, .. } = args;
    check_usage(args)?;
    let (secrets, mut secret_reader) =
        NewSecrets::for_encryption(encryption, inputs.use_stdin(), context)?;
    if outputs.rm && encryption.has_default_recipients {
        secrets.check_default_key_is_recipient(&mut secret_reader)?;
    }
    let reporter = &Reporter::new(inputs.are_several(), context);
    if args.update {
        return update_mirror(args, secrets, &secret_reader, reporter);
    }

    let spec = inputs.spec_for(outputs, &secret_reader.files, context.console)?;
    let policy = outputs.policy(content_kind(args));
    let mut plan =
        Planner::plan_all(&spec, outputs.destination(), outputs.batch_options(), policy, reporter)?;
    warn_of_encrypted_inputs(&plan, context.console);
    if !inputs.are_several() {
        mention_unused_stdout(&plan, outputs, context.console);
    }
    let mut keys = ask_if_needed(args, secrets, &secret_reader, &mut plan)?;
    if let Some(keys) = &mut keys
        && let Some(skipped) = &plan.outputs.first_skipped
    {
        try_on_skipped_output(keys, skipped, context);
    }
    if outputs.dry_run {
        return reporter.dry_run(&plan, &[], "encrypted");
    }
    write_outputs(args, plan, keys, &secret_reader, reporter)?.finish();
    Ok(reporter.finish("encrypted"))
}

fn update_mirror(
    args: &Encrypt,
    mut secrets: NewSecrets,
    secret_reader: &SecretReader<'_>,
    reporter: &Reporter<'_>,
) -> Result<Status> {
    let context = &reporter.context;
    let mut comparer = KeyComparer::new(secrets.wanted_keys(secret_reader)?, context.backend);
    let cost = secrets.cost();
    let mut unasked = Some(secrets);
    let mut keys = None;
    // Only the secrets can show who has signed the existing outputs.
    if let Some(secrets) = unasked.take_if(|_| args.encryption.sign.is_some()) {
        let keys = keys.insert(secrets.ask(secret_reader)?);
        let openers = Keyring { delegates: Vec::new(), ..keys.keyring.clone() };
        comparer =
            comparer.with_signer(keys.signer.as_ref().map(|key| key.public.clone()), openers);
    }
    let settings = mirror_settings(args, comparer, cost);
    let spec = args.inputs.spec_for(&args.outputs, &secret_reader.files, context.console)?;
    let policy = args.outputs.policy(content_kind(args));
    let (mirror, mut plan) =
        Mirror::plan(&spec, args.outputs.destination(), policy, settings, reporter)?;
    warn_of_encrypted_inputs(&plan, context.console);

    if let Some(secrets) = unasked {
        keys = ask_if_needed(args, secrets, secret_reader, &mut plan)?;
    }
    if let Some(keys) = keys.as_mut().filter(|_| !args.outputs.force) {
        try_on_mirror(keys, &mirror, context)?;
    }
    if args.outputs.dry_run {
        return reporter.dry_run(&plan, &mirror.removals(), "encrypted");
    }
    let outputs = write_outputs(args, plan, keys, secret_reader, reporter)?;
    outputs.finish_and_tidy(|committer| mirror.tidy(committer));
    Ok(reporter.finish("encrypted"))
}

fn mirror_settings(args: &Encrypt, comparer: KeyComparer, cost: Option<Cost>) -> MirrorSettings {
    let wanted = OutputSpec {
        keys: comparer.into(),
        cost,
        is_cost_required: args.encryption.cost.is_given(),
        layer: layer(args),
        threads: args.threads.get(),
    };
    let deletion = if args.delete {
        Deletion::UpTo(args.max_delete.unwrap_or(usize::MAX))
    } else {
        Deletion::Never
    };
    MirrorSettings { wanted, deletion, rewrites_all: args.outputs.force }
}

fn layer(args: &Encrypt) -> Layer {
    if args.armor { Layer::Armor } else { args.parity.map_or(Layer::Binary, Layer::Parity) }
}

fn content_kind(args: &Encrypt) -> ContentKind {
    if args.armor { ContentKind::Armor } else { ContentKind::Ciphertext }
}

/// Nobody is asked anything for a run that writes nothing. Such a run still gets the secrets that
/// need no prompt, so that it can try them on the old outputs.
fn ask_if_needed(
    args: &Encrypt,
    secrets: NewSecrets,
    secret_reader: &SecretReader<'_>,
    plan: &mut Plan<'_>,
) -> Result<Option<EncryptionKeys>> {
    if secrets.will_prompt(secret_reader) {
        plan.inputs.check_readable();
        if plan.inputs.jobs.is_empty() || args.outputs.dry_run {
            return Ok(None);
        }
        plan.inputs.prefetch();
    }
    secrets.ask(secret_reader).map(Some)
}

fn write_outputs<'p>(
    args: &Encrypt,
    plan: Plan<'p>,
    keys: Option<EncryptionKeys>,
    secret_reader: &SecretReader<'_>,
    reporter: &Reporter<'_>,
) -> Result<Outputs<'p>> {
    let Some(keys) = keys.filter(|_| !plan.inputs.jobs.is_empty()) else { return Ok(plan.outputs) };
    let backend = reporter.context.backend;
    let mut recipients = keys.recipients()?;
    // A mirror shows its names anyway, and its next run must see whom each output is for.
    recipients.are_marked = args.update;
    let comparer = comparer_for_replacing(&recipients, keys.signer.as_ref(), backend);
    let options = Options {
        cipher: args.cipher.unwrap_or_default(),
        chunk_size: args.chunk_size,
        signer: keys.signer,
        layer: layer(args),
        backend,
        ..Options::default()
    };
    let encryptor = Encryptor::with_options(recipients.clone(), options);
    let encryption = Encryption { args, secret_reader, recipients, comparer, encryptor };
    Ok(reporter.write_all(plan, args.threads.get(), &|job, outputs, threads| {
        encryption.run(job, outputs, threads)
    }))
}

fn check_usage(args: &Encrypt) -> Result<()> {
    let Encrypt { inputs, outputs, encryption, .. } = args;
    if encryption.recipient.iter().any(|key| os::is_directory(key.as_ref())) {
        return Err(UsageError::RecipientIsDirectory).about(&Name::Description("recipient"));
    }
    // Input from a terminal is taken for a mistake, unless `--armor` or `-o` shows that it is meant.
    let is_typed_on_purpose = args.armor || outputs.output.is_some();
    inputs.check(Some(ENCRYPT_EXAMPLES).filter(|_| !is_typed_on_purpose))?;
    if inputs.are_several() && outputs.explicit_output().is_some() {
        return Err(UsageError::OneInputOnly("-o or -c").into());
    }
    check_program(&args.exec)
}

/// Refuses secrets that do not fit a mirror's outputs, so that a typo cannot leave its files under two.
fn try_on_mirror(
    keys: &mut EncryptionKeys,
    mirror: &Mirror<'_>,
    context: &Context<'_>,
) -> Result<()> {
    for sample in mirror.samples.iter() {
        if let Some(secret) = keys.try_on(&sample.header, context.backend) {
            return Err(Failure::new(&sample.name, Failure::message(Status::WrongSecret, format!("the {secret} given does not open this existing output, so nothing was changed")).with_hint("check what you typed; --force writes the whole mirror anew under this secret")));
        }
    }
    if mirror.samples.has_untried_salts {
        let notice = "it was tried on only some outputs, since they have many salts; one run with --force gives them one";
        context.console.notice(&Name::Description("the passphrase"), notice);
    }
    Ok(())
}

/// Warns if a resumed batch has other secrets than the run that it goes on from.
fn try_on_skipped_output(keys: &mut EncryptionKeys, skipped: &Target, context: &Context<'_>) {
    let warning = match skipped.peek() {
        Some(Ok(old)) => match keys.try_on(&old.header, context.backend) {
            Some(secret) => {
                format!("the {secret} given does not open this output, which was skipped")
            }
            None => return,
        },
        Some(Err(failure)) => format!("it was skipped, but cannot be opened: {}", failure.cause()),
        None => return,
    };
    context.console.warn(&skipped.name, warning);
}
