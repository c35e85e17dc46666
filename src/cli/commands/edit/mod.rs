//! `aegis-enc edit`: which secrets open the file, and whom it is saved for.

mod session;

use crate::cli::args::{Edit, Inputs};
use crate::cli::context::Context;
use crate::cli::editor::check_memory_directory;
use crate::cli::opening::{Opening, Unlocker};
use crate::cli::report::Status;
use crate::cli::secrets::{
    NewSecrets, OldSecrets, Purpose, Request, SameSecrets, Signing, Sources,
    check_may_replace_signature,
};
use crate::cli::tally::Tally;
use crate::disk::Target;
use crate::failure::{About, Failure, PlanFault, Result, UsageFault};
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
        return Err(UsageFault::Needs("edit", "a regular file").into());
    };
    check_memory_directory()?;
    let secrets = &args.sealing.secrets;
    let has_key_files = secrets.has_keys() || args.sealing.sign.is_some();
    let mut sources = Sources::new(context, secrets.kdf_limit, false)
        .with_key_passphrase(secrets.key_passphrase.source(), has_key_files)?;
    let mut new_secrets = None;
    if args.sealing.has_public_keys() || target.existing.is_none() {
        new_secrets = Some(NewSecrets::read(&request(args), &mut sources)?);
    } else if args.sealing.cost.chosen(false).is_err() {
        return Err(UsageFault::Needs("--kdf-memory or --kdf-passes", "a file that is new").into());
    }
    let signing =
        args.sealing.sign.as_ref().map(|path| Signing::read(path, &mut sources)).transpose()?;
    let unlock_signer = |sources: &Sources<'_>| signing.map(|key| key.unlock(sources)).transpose();

    let tally = &Tally::new(false, context);
    if target.existing.is_none()
        && let Some(new_secrets) = new_secrets
    {
        let mut recipients = new_secrets.ask(&sources)?.recipients()?;
        recipients.are_marked = true;
        let layer = if args.armor { Layer::Armor } else { Layer::Binary };
        let options = Options {
            signer: unlock_signer(&sources)?,
            layer,
            backend: context.backend,
            ..Options::default()
        };
        return Session {
            target: &target,
            old: None,
            recipients,
            options,
            sources: &sources,
            tally,
        }
        .run();
    }
    if args.sealing.sign.is_some() && args.trust.signer.is_empty() && !args.resigning.trust_unsigned
    {
        return Err(UsageFault::Needs(
            "signing a file that exists",
            "--signer FILE, or --trust-unsigned",
        )
        .into());
    }
    let mut old_secrets = OldSecrets::read(secrets, &args.trust, &mut sources)?;
    old_secrets.signers.also_unsigned = args.resigning.trust_unsigned;
    old_secrets.wants_all =
        new_secrets.is_none() && (!args.force || secrets.passphrase().is_some());
    if target.is_among(&sources.files) {
        return Err(Failure::new(&target.name, PlanFault::HoldsSecret));
    }
    let opening = Opening { sources, secrets: old_secrets, strictness: Strictness::Strict };
    let mut plan = Plan::read_only(&opening.given(&Inputs::of(vec![path.into()]))?, tally);
    let Some(unlocker) = opening.ask(&mut plan)? else { return Ok(tally.finish("edited")) };
    let locked = unlocker.read_header(&mut plan.jobs[0])?;
    let (header, layer) = (locked.header.clone(), locked.frames.layer());
    let opened = unlocker.unlock(locked)?;
    if args.armor && layer != Layer::Armor {
        return Err(Failure::new(
            &target.name,
            UsageFault::Needs("--armor", "a file that is new, or has armor"),
        ));
    } else if header.layout.is_signed {
        check_may_replace_signature(args.sealing.sign.is_some(), &args.trust, &args.resigning)
            .about(&target.name)?;
    }
    let recipients = successors(args, new_secrets, &header, &unlocker).about(&target.name)?;
    let options = options_like(&header, layer, unlock_signer(&unlocker.sources)?, context);
    Session {
        target: &target,
        old: Some(opened),
        recipients,
        options,
        sources: &unlocker.sources,
        tally,
    }
    .run()
}

/// Public keys, if any are given, take the place of the secrets, which then only open the file.
fn request(Edit { sealing, .. }: &Edit) -> Request<'_> {
    let secrets = Some(&sealing.secrets).filter(|_| !sealing.has_public_keys());
    Request {
        purpose: Purpose::Encrypt,
        passphrase: secrets.and_then(|secrets| secrets.passphrase()),
        keys: secrets.map(|secrets| secrets.keys()).unwrap_or_default(),
        recipients: &sealing.recipient,
        recipient_files: &sealing.recipients_file,
        cost: &sealing.cost,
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
fn successors(
    args: &Edit,
    public_keys: Option<NewSecrets>,
    header: &Header,
    unlocker: &Unlocker<'_>,
) -> Result<Recipients> {
    let Unlocker { opener, sources, .. } = unlocker;
    let mut recipients;
    let mut refusal = None;
    let lost;
    if let Some(public_keys) = public_keys {
        recipients = public_keys.ask(sources)?.recipients()?;
        let diff = opener.comparer(&recipients, &Keyring::default()).compare(header);
        // Keys that were named on the command line are meant, even if they are new.
        if args.sealing.has_default_recipients && !diff.added.is_empty() {
            refusal = Some(UsageFault::DefaultAddsKeys);
        } else if args.sealing.has_default_recipients && !diff.unknown.is_empty() {
            refusal = Some(UsageFault::UnknownReaders);
        }
        lost = diff.lost;
    } else {
        (recipients, lost) = SameSecrets::of(opener, sources)?.match_with(header)?;
    }
    if !lost.is_empty() {
        refusal = Some(UsageFault::FewerKeys(lost));
    }
    recipients.are_marked = !header.marks().is_empty();
    match refusal {
        Some(refusal) if !args.force => Err(refusal.into()),
        _ => Ok(recipients),
    }
}
