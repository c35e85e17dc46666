//! `aegis-enc edit`: which secrets open the file, and whom it is saved for.

mod session;

use crate::cli::args::{Edit, InputArgs};
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, FileOpener};
use crate::cli::editor::check_memory_directory;
use crate::cli::reporter::Reporter;
use crate::cli::secrets::{
    NewSecretArgs, NewSecrets, OldSecrets, Purpose, SameSecrets, SecretReader, Signing,
    check_may_replace_signature,
};
use crate::disk::Target;
use crate::failure::{About, Failure, PlanError, Result, Status, UsageError};
use crate::file::{Layer, Options};
use crate::format::{Header, Strictness};
use crate::keys::{Keyring, Recipients, SigningKey};
use crate::os::FileKind;
use session::Session;

pub(crate) fn edit(args: &Edit, context: &Context<'_>) -> Result<Status> {
    let target = Target::explicit(&args.file)?;
    if target.path().is_none() || !matches!(target.kind(), None | Some(FileKind::Regular)) {
        return Err(UsageError::Needs("edit", "a regular file").into());
    }
    check_memory_directory()?;
    let encryption = &args.encryption;
    let has_key_files = encryption.secrets.has_keys() || encryption.sign.is_some();
    let mut secret_reader = SecretReader::new(context, encryption.secrets.kdf_limit, false)
        .with_key_passphrase(encryption.secrets.key_passphrase.source(), has_key_files)?;
    let mut new_secrets = None;
    if encryption.has_public_keys() || target.existing.is_none() {
        new_secrets = Some(NewSecrets::read(&new_secret_args(args), &mut secret_reader)?);
    } else if encryption.cost.chosen(false).is_err() {
        return Err(UsageError::Needs("--kdf-memory or --kdf-passes", "a file that is new").into());
    }
    let signing =
        encryption.sign.as_ref().map(|path| Signing::read(path, &mut secret_reader)).transpose()?;
    match new_secrets {
        Some(secrets) if target.existing.is_none() => {
            edit_new(args, &target, secrets, signing, &secret_reader)
        }
        public_keys => edit_existing(args, &target, public_keys, signing, secret_reader),
    }
}

fn edit_new(
    args: &Edit,
    target: &Target,
    secrets: NewSecrets,
    signing: Option<Signing>,
    secret_reader: &SecretReader<'_>,
) -> Result<Status> {
    let context = &secret_reader.context;
    let mut recipients = secrets.ask(secret_reader)?.recipients()?;
    recipients.are_marked = true;
    let options = Options {
        signer: signing.map(|key| key.unlock(secret_reader)).transpose()?,
        layer: if args.armor { Layer::Armor } else { Layer::Binary },
        backend: context.backend,
        ..Options::default()
    };
    let reporter = &Reporter::new(false, context);
    Session { target, old: None, recipients, options, secret_reader, reporter }.run()
}

fn edit_existing(
    args: &Edit,
    target: &Target,
    public_keys: Option<NewSecrets>,
    signing: Option<Signing>,
    mut secret_reader: SecretReader<'_>,
) -> Result<Status> {
    let Edit { encryption, trust, resigning, .. } = args;
    let context = &secret_reader.context.clone();
    if signing.is_some() && trust.signer.is_empty() && !resigning.trust_unsigned {
        return Err(UsageError::Needs(
            "signing a file that exists",
            "--signer FILE, or --trust-unsigned",
        )
        .into());
    }
    let mut secrets = OldSecrets::read(&encryption.secrets, trust, &mut secret_reader)?;
    secrets.signers.allows_unsigned = resigning.trust_unsigned;
    secrets.wants_all =
        public_keys.is_none() && (!args.force || encryption.secrets.passphrase().is_some());
    if target.is_in_set(&secret_reader.files) {
        return Err(Failure::new(&target.name, PlanError::HoldsSecret));
    }
    let reporter = &Reporter::new(false, context);
    let setup = DecryptionSetup { secret_reader, secrets, strictness: Strictness::Strict };
    let mut inputs =
        setup.list(&InputArgs::of(Vec::from_iter(target.path().map(Into::into))), reporter)?;
    let Some(opener) = setup.ask(&mut inputs)? else { return Ok(reporter.finish("edited")) };

    let locked = opener.read_header(&mut inputs.jobs[0])?;
    let header = locked.header.clone();
    let layer = locked.frames.layer();
    let old = Some(opener.unlock(locked)?);
    if args.armor && layer != Layer::Armor {
        return Err(Failure::new(
            &target.name,
            UsageError::Needs("--armor", "a file that is new, or has armor"),
        ));
    } else if header.layout.is_signed {
        check_may_replace_signature(signing.is_some(), trust, resigning).about(&target.name)?;
    }
    let recipients = new_keys(args, public_keys, &header, &opener).about(&target.name)?;
    let secret_reader = &opener.secret_reader;
    let signer = signing.map(|key| key.unlock(secret_reader)).transpose()?;
    let options = options_like(&header, layer, signer, context);
    Session { target, old, recipients, options, secret_reader, reporter }.run()
}

/// Public keys, if any are given, take the place of the secrets, which then only open the file.
fn new_secret_args(Edit { encryption, .. }: &Edit) -> NewSecretArgs<'_> {
    let uses_secrets = !encryption.has_public_keys();
    NewSecretArgs {
        purpose: Purpose::Encrypt,
        passphrase: if uses_secrets { encryption.secrets.passphrase() } else { None },
        keys: if uses_secrets { encryption.secrets.keys() } else { Vec::new() },
        recipients: &encryption.recipient,
        recipient_files: &encryption.recipients_file,
        cost: &encryption.cost,
        signing_key: None,
    }
}

fn options_like(
    header: &Header,
    layer: Layer,
    signer: Option<SigningKey>,
    context: &Context<'_>,
) -> Options {
    let cipher = header.layout.cipher;
    let chunk_size = Some(header.layout.chunk_size);
    Options { cipher, chunk_size, signer, layer, backend: context.backend, ..Options::default() }
}

/// The recipients of the edited file. Without `--force`, they must include everyone who can open
/// the old file.
fn new_keys(
    args: &Edit,
    public_keys: Option<NewSecrets>,
    header: &Header,
    opener: &FileOpener<'_>,
) -> Result<Recipients> {
    let FileOpener { keys, secret_reader, .. } = opener;
    let mut recipients;
    let mut refusal = None;
    let lost;
    if let Some(public_keys) = public_keys {
        recipients = public_keys.ask(secret_reader)?.recipients()?;
        let diff = keys.comparer(&recipients, &Keyring::default()).compare(header);
        // Keys that were named on the command line may add readers, but the default recipients may
        // not.
        if args.encryption.has_default_recipients && !diff.added.is_empty() {
            refusal = Some(Failure::usage("saving it for the keys of AEGIS_ENC_RECIPIENTS_FILE would let more keys open it").with_hint("-R FILE shares it with them, and -k FILE keeps it as it is"));
        } else if args.encryption.has_default_recipients && !diff.unknown.is_empty() {
            refusal = Some(
                Failure::usage(
                    "it does not show whether its readers are those of AEGIS_ENC_RECIPIENTS_FILE",
                )
                .with_hint("name its readers with -R FILE"),
            );
        }
        lost = diff.lost;
    } else {
        (recipients, lost) = SameSecrets::of(keys, secret_reader)?.match_with(header)?;
    }
    if !lost.is_empty() {
        refusal = Some(Failure::usage(format!("saving it would lock out {lost}")).with_hint("give its other secrets with -k, or all of its public keys with -R FILE; --force saves it for only those given"));
    }
    recipients.are_marked = !header.marks().is_empty();
    match refusal {
        Some(refusal) if !args.force => Err(refusal),
        _ => Ok(recipients),
    }
}
