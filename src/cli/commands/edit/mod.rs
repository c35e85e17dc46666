//! `aegis-enc edit`: which secrets open the file, and whom it is saved for.

mod session;

use crate::cli::args::{Edit, InputArgs};
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, FileOpener};
use crate::cli::editor::check_memory_directory;
use crate::cli::messages::Status;
use crate::cli::reporter::Reporter;
use crate::cli::secrets::{
    NewSecretArgs, NewSecrets, OldSecrets, Purpose, SameSecrets, SecretReader, Signing,
    check_may_replace_signature,
};
use crate::disk::Target;
use crate::failure::{About, Failure, PlanError, Result, UsageError};
use crate::file::{Layer, Options};
use crate::folder::Plan;
use crate::format::{Header, Strictness};
use crate::keys::{Keyring, Recipients, SigningKey};
use crate::os::Kind;
use session::Session;

pub(crate) fn edit(args: &Edit, context: &Context<'_>) -> Result<Status> {
    let target = Target::given(&args.file)?;
    let Some(path) = target.path().filter(|_| matches!(target.kind(), None | Some(Kind::Regular)))
    else {
        return Err(UsageError::Needs("edit", "a regular file").into());
    };
    check_memory_directory()?;
    let secrets = &args.encryption.secrets;
    let has_key_files = secrets.has_keys() || args.encryption.sign.is_some();
    let mut secret_reader = SecretReader::new(context, secrets.kdf_limit, false)
        .with_key_passphrase(secrets.key_passphrase.source(), has_key_files)?;
    let mut new_secrets = None;
    if args.encryption.has_public_keys() || target.existing.is_none() {
        new_secrets = Some(NewSecrets::read(&request(args), &mut secret_reader)?);
    } else if args.encryption.cost.chosen(false).is_err() {
        return Err(UsageError::Needs("--kdf-memory or --kdf-passes", "a file that is new").into());
    }
    let signing = args
        .encryption
        .sign
        .as_ref()
        .map(|path| Signing::read(path, &mut secret_reader))
        .transpose()?;
    let unlock_signer =
        |secret_reader: &SecretReader<'_>| signing.map(|key| key.unlock(secret_reader)).transpose();

    let reporter = &Reporter::new(false, context);
    if target.existing.is_none()
        && let Some(new_secrets) = new_secrets
    {
        let mut recipients = new_secrets.ask(&secret_reader)?.recipients()?;
        recipients.are_marked = true;
        let layer = if args.armor { Layer::Armor } else { Layer::Binary };
        let options = Options {
            signer: unlock_signer(&secret_reader)?,
            layer,
            backend: context.backend,
            ..Options::default()
        };
        return Session {
            target: &target,
            old: None,
            recipients,
            options,
            secret_reader: &secret_reader,
            reporter,
        }
        .run();
    }
    if args.encryption.sign.is_some()
        && args.trust.signer.is_empty()
        && !args.resigning.trust_unsigned
    {
        return Err(UsageError::Needs(
            "signing a file that exists",
            "--signer FILE, or --trust-unsigned",
        )
        .into());
    }
    let mut old_secrets = OldSecrets::read(secrets, &args.trust, &mut secret_reader)?;
    old_secrets.signers.also_unsigned = args.resigning.trust_unsigned;
    old_secrets.wants_all =
        new_secrets.is_none() && (!args.force || secrets.passphrase().is_some());
    if target.is_among(&secret_reader.files) {
        return Err(Failure::new(&target.name, PlanError::HoldsSecret));
    }
    let setup =
        DecryptionSetup { secret_reader, secrets: old_secrets, strictness: Strictness::Strict };
    let mut plan = Plan::read_only(&setup.given(&InputArgs::of(vec![path.into()]))?, reporter);
    let Some(opener) = setup.ask(&mut plan)? else { return Ok(reporter.finish("edited")) };
    let locked = opener.read_header(&mut plan.jobs[0])?;
    let (header, layer) = (locked.header.clone(), locked.frames.layer());
    let opened = opener.unlock(locked)?;
    if args.armor && layer != Layer::Armor {
        return Err(Failure::new(
            &target.name,
            UsageError::Needs("--armor", "a file that is new, or has armor"),
        ));
    } else if header.layout.is_signed {
        check_may_replace_signature(args.encryption.sign.is_some(), &args.trust, &args.resigning)
            .about(&target.name)?;
    }
    let recipients = new_keys(args, new_secrets, &header, &opener).about(&target.name)?;
    let options = options_like(&header, layer, unlock_signer(&opener.secret_reader)?, context);
    Session {
        target: &target,
        old: Some(opened),
        recipients,
        options,
        secret_reader: &opener.secret_reader,
        reporter,
    }
    .run()
}

/// Public keys, if any are given, take the place of the secrets, which then only open the file.
fn request(Edit { encryption, .. }: &Edit) -> NewSecretArgs<'_> {
    let secrets = Some(&encryption.secrets).filter(|_| !encryption.has_public_keys());
    NewSecretArgs {
        purpose: Purpose::Encrypt,
        passphrase: secrets.and_then(|secrets| secrets.passphrase()),
        keys: secrets.map(|secrets| secrets.keys()).unwrap_or_default(),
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
    let (cipher, chunk_size) = (header.layout.cipher, Some(header.layout.chunk_size));
    Options { cipher, chunk_size, signer, layer, backend: context.backend, ..Options::default() }
}

/// Whom the edited file is for. Without `--force`, that must be all who can open it now.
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
        // Keys that were named on the command line are meant, even if they are new.
        if args.encryption.has_default_recipients && !diff.added.is_empty() {
            refusal = Some(UsageError::DefaultAddsKeys);
        } else if args.encryption.has_default_recipients && !diff.unknown.is_empty() {
            refusal = Some(UsageError::UnknownReaders);
        }
        lost = diff.lost;
    } else {
        (recipients, lost) = SameSecrets::of(keys, secret_reader)?.match_with(header)?;
    }
    if !lost.is_empty() {
        refusal = Some(UsageError::FewerKeys(lost));
    }
    recipients.are_marked = !header.marks().is_empty();
    match refusal {
        Some(refusal) if !args.force => Err(refusal.into()),
        _ => Ok(recipients),
    }
}
