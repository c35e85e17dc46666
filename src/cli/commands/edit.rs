//! `aegis-enc edit`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use crate::cli::args::{Edit, Inputs};
use crate::cli::context::Context;
use crate::cli::editor::{Scratch, run_editor};
use crate::cli::opening::{Opening, Unlocker, tell_of_reading};
use crate::cli::report::Status;
use crate::cli::secrets::{
    NewSecrets, OldSecrets, Purpose, Request, SameSecrets, Signing, Sources,
    check_may_replace_signature,
};
use crate::cli::tally::Tally;
use crate::disk::{
    Committer, Content, Durability, Existing, Input, Output, Place, Policy, Target, Unobserved,
    parent_of,
};
use crate::error::Error;
use crate::failure::{About, DiskFault, Failure, PlanFault, ProgramFault, Result, UsageFault};
use crate::file::{self, Layer, OnDamage, Opened, Options, Serial, WHOLE};
use crate::folder::{Plan, Sink};
use crate::format::{Header, Strictness};
use crate::keys::{Keyring, Recipients, SigningKey};
use crate::name::Name;
use crate::os::{self, HeldSignals, Kind};

/// Nobody has read a file in this time, so the editor has probably opened a window and gone.
const AT_ONCE: Duration = Duration::from_secs(1);

pub(crate) fn edit(args: &Edit, context: &Context<'_>) -> Result<Status> {
    let target = Target::given(&args.file)?;
    let Some(path) = target.path().filter(|_| matches!(target.kind(), None | Some(Kind::Regular)))
    else {
        return Err(UsageFault::Needs("edit", "a regular file").into());
    };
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

/// Everything has been checked and asked for, and the plaintext can be given to the editor.
struct Session<'a> {
    target: &'a Target,
    old: Option<Opened<Input<'a>>>,
    recipients: Recipients,
    options: Options,
    sources: &'a Sources<'a>,
    tally: &'a Tally<'a>,
}

impl Session<'_> {
    /// A signal takes effect only once the edit is safe, and the plaintext is gone.
    fn run(mut self) -> Result<Status> {
        let tally = self.tally;
        // The main thread only waits, because a signal such as SIGABRT stops the thread that gets it.
        thread::scope(|scope| {
            let work = scope.spawn(|| {
                let signals = os::hold_signals();
                tally.passes(self.edit(&signals));
            });
            work.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
        });
        Ok(tally.finish("edited"))
    }

    fn edit(&mut self, signals: &HeldSignals) -> Result<()> {
        let (console, name) = (self.sources.context.console, &self.target.name);
        let (mut scratch, file) =
            Scratch::new(plain_name(self.target.path().unwrap_or(Path::new(""))), console)?;
        if let Some(old) = &mut self.old {
            old.copy_to(&mut UntilSignal(file, signals), WHOLE, OnDamage::Stop, Serial)
                .about(name)?;
            tell_of_reading(console, name, &old.report());
        } else {
            drop(file);
        }
        let (before, started) = (hash_of(&scratch.file)?, Instant::now());
        let edited = run_editor(&scratch.file, &self.sources.withheld, signals);
        let after = hash_of(&scratch.file);
        if after.as_ref().is_ok_and(|after| *after == before) {
            edited?;
            let outcome = if self.old.is_some() {
                "unchanged"
            } else {
                "not made, since nothing was written"
            };
            let hint = "\nhint: the editor returned at once; one that opens a window needs an option such as --wait";
            console.notice(
                name,
                format_args!("{outcome}{}", if started.elapsed() < AT_ONCE { hint } else { "" }),
            );
            return Ok(());
        } else if os::kind_at(&scratch.file).is_none() {
            return edited.and(after.map(drop));
        }
        let go_on = edited.and_then(|()| {
            if signals.has_one() { Err(ProgramFault::Interrupted.into()) } else { Ok(()) }
        });
        let form = Form::of(self.old.as_ref());
        let replaced = self.old.take().map(Opened::into_stored);
        match go_on.and_then(|()| self.save(&scratch.file, self.target, &form, replaced)) {
            Ok(()) => self.tally.tell(name, "saved"),
            Err(failure) => {
                self.tally.fail(&failure);
                self.rescue(&mut scratch, &form);
            }
        }
        Ok(())
    }

    fn save(
        &self,
        plaintext: &Path,
        target: &Target,
        form: &Form,
        replaced: Option<Input<'_>>,
    ) -> Result<()> {
        let console = self.sources.context.console;
        let mut input = Input::open(&Place::new(plaintext), &Unobserved)?;
        let mut output =
            Output::open(target, Policy::new(form.content, Durability::Synced, false), None)?;
        let mut write = || {
            output.write_all(form.text_before.as_bytes()).map_err(Error::write)?;
            file::create(&mut output, &self.recipients, &self.options)?
                .copy_from(&mut input, Serial)?;
            output.write_all(form.text_after.as_bytes()).map_err(Error::write)
        };
        write().about(&target.name)?;
        if let Some(old) = &replaced {
            for part in output.copy_access(&old.file)? {
                console.warn(&target.name, format_args!("{part} could not be kept"));
            }
            if old.stat.links > 1 {
                console.warn(&target.name, "its other hard links keep the old text");
            }
        }
        let mut change = output.finish()?;
        // The old file is closed here, because some file systems cannot replace an open one.
        if let (Some(change), Some(old)) = (&mut change, replaced) {
            change.existing = Existing::Input(old.stat);
        }
        Committer::new(Durability::Synced, console).commit_alone(change).map_err(|failure| {
            match failure.cause() {
                Failure::Disk(DiskFault::Changed | DiskFault::Appeared) => {
                    Failure::new(&target.name, DiskFault::ChangedDuringEdit)
                }
                _ => failure,
            }
        })
    }

    /// Keeps changed text under another name: beside the file, or else wherever that can be done.
    fn rescue(&self, scratch: &mut Scratch<'_>, form: &Form) {
        let (console, path) =
            (self.sources.context.console, self.target.path().unwrap_or(Path::new("")));
        let suffix = format!("edited-{:08x}.aegis", getrandom::u32().unwrap_or(std::process::id()));
        let own = Path::new(plain_name(path)).with_added_extension(&suffix);
        let mut places = vec![path.with_file_name(&own), parent_of(path).join(&suffix)];
        places.extend(
            env::home_dir()
                .into_iter()
                .chain([env::temp_dir()])
                .map(|directory| directory.join(&suffix)),
        );
        for place in places {
            if let Ok(target) = Target::derived(place)
                && self.save(&scratch.file, &target, form, None).is_ok()
            {
                return console.damage(
                    &self.target.name,
                    format_args!("not saved; your text is kept, encrypted, in {}", target.name),
                );
            }
        }
        console.damage(
            &self.target.name,
            format_args!(
                "not saved; your text is left, NOT encrypted, in {}",
                Name::of(&scratch.file)
            ),
        );
        scratch.keep();
    }
}

/// How the edited text is written, which depends on the file that it came from.
struct Form {
    content: Content,
    /// The text that stood around the old file's armor.
    text_before: String,
    text_after: String,
}

impl Form {
    fn of(old: Option<&Opened<Input<'_>>>) -> Self {
        let content = if old.is_some() { Content::Replacement } else { Content::Ciphertext };
        let (before, after) = old.map_or(("", ""), Opened::text_around);
        Self { content, text_before: before.into(), text_after: after.into() }
    }
}

/// The name without our suffix, so that the editor knows the kind of text.
fn plain_name(path: &Path) -> &OsStr {
    let has_suffix =
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("aegis"));
    let name = if has_suffix { path.file_stem() } else { path.file_name() };
    name.filter(|name| *name != "." && *name != "..").unwrap_or("text".as_ref())
}

fn hash_of(path: &Path) -> Result<blake3::Hash> {
    Input::open(&Place::new(path), &Unobserved)?.hash()
}

/// A file that takes nothing more once a signal has come, so that a large one can be given up.
struct UntilSignal<'a>(File, &'a HeldSignals);

impl Write for UntilSignal<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.1.has_one() {
            return Err(io::Error::other(ProgramFault::Interrupted));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
