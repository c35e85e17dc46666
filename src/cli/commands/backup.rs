//! `aegis-enc backup`.

use std::path::Path;

use crate::api::Decryptor;
use crate::archive::snapshot::{Head, RunId, Snapshot, SourcePath};
use crate::cli::args::{self, KeySource};
use crate::cli::context::Context;
use crate::cli::packing::{check_sources, secret_files};
use crate::cli::report::{Console, Status, Work};
use crate::cli::secrets::{Chosen, KeyFiles, NewSecrets, Sources, holds_key};
use crate::cli::tally::Tally;
use crate::disk::{Committer, Content, FileSet, Location, Target, Unobserved, parent_of, print};
use crate::error::{Error, ErrorKind};
use crate::failure::{
    About, DiskFault, Failure, HistoryFault, PackFault, PlanFault, Result, UsageFault,
};
use crate::file::{self, Layer};
use crate::folder::history::{
    Backup, Base, Changes, History, Requirements, Sealer, State, read_snapshot,
};
use crate::folder::{OwnSecrets, Packer, Root, Sink, Survey, is_clutter};
use crate::format::{Header, Strictness};
use crate::kdf;
use crate::keys::Keyring;
use crate::name::{Name, escape_bytes};
use crate::os;
use crate::size::Size;

pub(crate) fn backup(args: &args::Backup, context: &Context<'_>) -> Result<Status> {
    let (packing, console) = (&args.packing, context.console);
    let can_open = packing.sealing.secrets.are_given()
        || !packing.sealing.has_public_keys()
        || args.reading_key.is_some();
    if !can_open && args.state.is_none() {
        return Err(UsageFault::Needs("a backup to public keys alone", "--state FILE").into());
    }
    let excludes = packing.excludes(context.console)?;
    let (secrets, mut sources) = NewSecrets::for_sealing(&packing.sealing, false, context)?;
    let roots = Root::all(&args.paths)?;
    let state_file = check_places(args, &roots, &sources)?;
    let (tally, durability) = (&Tally::new(false, context), packing.durability());
    let mut chosen = secrets.ask(&sources)?;

    let mut _lock = None;
    if !args.dry_run {
        let committer = Committer::new(durability, console);
        committer.create_directory(&args.to, Content::Ciphertext.directory_mode())?;
        committer.finish()?;
        _lock = Some(History::lock(&args.to)?);
    }
    let exists = os::kind_at(&args.to).is_some();
    let history = if exists { History::list(&args.to)? } else { History::empty(&args.to) };
    for path in &history.others {
        tally.check_for_leftover(path);
    }
    if let Some(path) = args.reading_key.as_ref().filter(|_| !history.snapshots.is_empty()) {
        chosen.keyring =
            KeyFiles::read(&[KeySource::File(path)], &mut sources)?.into_keyring(&sources)?;
    }
    let id_of = |path: &Path| os::stat(path).ok()?.id;
    let mut outputs = FileSet::default();
    outputs.insert_path(&args.to);
    if let Some(file) = &state_file
        && let Some(path) = file.path()
        && State::is_at(file)?
    {
        outputs.insert_path(path);
    }
    warn_of_other_files(&history, &roots, console);
    let survey =
        Survey { excludes, stays_on_file_system: packing.one_file_system, outputs, sink: tally };

    let layer = packing.layer();
    let search = Search { args, history: &history, roots: &roots, survey: &survey, layer, context };
    let base = match &state_file {
        Some(state_file) if !can_open => search.base_from_state(state_file, &chosen)?,
        _ => search.base_from_history(&mut chosen)?,
    };
    let knows_newest = history.snapshots.is_empty()
        || base.as_ref().is_some_and(|base| base.is_newest_in(&history));
    if !knows_newest
        && !args.start_over
        && let Some(root) = roots.iter().find(|root| survey.has_nothing(root))
    {
        return Err(Failure::new(&Name::of(&root.given), HistoryFault::SourcePerhapsEmptied));
    }
    let with_contents = check_sources(&roots, &survey, console);
    let head = new_head(history.next_id()?, &roots, &chosen)?;
    let options = packing.options(chosen.signer.clone(), context.backend);
    let sealer = Sealer {
        recipients: chosen.recipients()?,
        options,
        level: packing.level,
        durability,
        observer: console,
    };

    console.progress.start(Work::UnknownBytes);
    let state_directory = state_file.as_ref().and_then(|file| id_of(parent_of(file.path()?)));
    let store = Backup::new(
        &history,
        &head,
        base.as_ref(),
        (!args.dry_run).then_some(&sealer),
        state_directory,
    )?;
    let are_in = &|contents: &[u8]| holds_key(contents, &sealer.recipients);
    let mut packer = Packer::new(
        store,
        &survey,
        OwnSecrets { files: secret_files(&packing.sealing.secrets), are_in },
    );
    for root in &roots {
        packer.add(root)?;
    }
    if let Some(root) = with_contents.into_iter().find(|root| survey.is_gone(root)) {
        return Err(Failure::new(&Name::of(&root.given), PackFault::SourceGone));
    }

    let (store, name) = (packer.store, Name::of(&history.snapshot_path(&head.id)));
    console.progress.finish();
    if store.is_needless() {
        tally.tell(&history.name(), "nothing has changed, so nothing was written");
    } else if args.dry_run {
        let lines = store.unstored.iter().map(|stored| format!("pack {}\n", escape_bytes(stored)));
        print(format!("{}write {name}\n", lines.collect::<String>()))?;
    } else {
        let Changes { new, changed, gone } = store.changes;
        let (state, added_len) = store.commit(&sealer)?;
        let summary =
            format!("{new} new, {changed} changed, {gone} gone; added {}", Size(added_len));
        if tally.has_failed() {
            console.damage(
                &name,
                format_args!("{summary}, but not all could be read, so it is marked incomplete"),
            );
        } else {
            tally.tell(&name, summary);
        }
        if let Some(file) = &state_file {
            if let Some(aside) = State::set_other_file_aside(file)? {
                console.warn(
                    &file.name,
                    format_args!("it was not a state, and is now {}", Name::of(&aside)),
                );
            }
            state.write(file, durability, console)?;
        }
    }
    Ok(tally.finish("backed up"))
}

/// Checks what can be checked before a prompt, and returns the state's file.
fn check_places(
    args: &args::Backup,
    roots: &[Root],
    sources: &Sources<'_>,
) -> Result<Option<Target>> {
    let directory = Location::behind(&args.to);
    for path in roots.iter().map(|root| &root.given).chain(&args.state) {
        if path.starts_with(&args.to)
            && args.to != Path::new(".")
            && !path.iter().any(|name| name == "..")
            || Location::behind(path).path().starts_with(directory.path())
        {
            return Err(Failure::new(&Name::of(path), UsageFault::InHistory));
        }
    }
    os::check_nearest_writable(&args.to).map_err(DiskFault::Create).about(&Name::of(&args.to))?;
    let Some(path) = &args.state else { return Ok(None) };
    let state = Target::given(path)?;
    if state.path().is_none() {
        return Err(UsageFault::Needs("--state", "a regular file").into());
    } else if state.is_among(&sources.files) {
        return Err(Failure::new(&state.name, PlanFault::HoldsSecret));
    } else if roots.iter().any(|root| state.may_be(root.location(), &root.node.stat)) {
        return Err(Failure::new(&state.name, PlanFault::OutputIsInput));
    }
    Ok(Some(state))
}

/// A history inside a source is left out of it, along with whatever else its directory holds.
fn warn_of_other_files(history: &History, roots: &[Root], console: &Console) {
    let directory = Location::behind(&history.directory);
    let is_in_source =
        |root: &Root| directory.path().starts_with(Location::behind(&root.given).path());
    if let Some(other) =
        history.others.iter().find(|path| !path.file_name().is_some_and(is_clutter))
        && roots.iter().any(is_in_source)
    {
        console.warn(&Name::of(other), "left out, as is all else in the history's directory\nhint: give --to a directory of its own");
    }
}

fn new_head(id: RunId, roots: &[Root], chosen: &Chosen) -> Result<Head> {
    let (mut sources, mut salt) = (Vec::new(), [0; 32]);
    for root in roots {
        let absolute = root.absolute().map_err(DiskFault::Open).about(&Name::of(&root.given))?;
        sources.push(SourcePath {
            absolute: absolute.into_os_string().into_encoded_bytes(),
            stored: root.stored.clone(),
        });
    }
    kdf::fill_random(&mut salt)?;
    Ok(Head { id, sources, keys: chosen.digest(salt) })
}

/// The search for the snapshot to build on. Without one, everything is stored.
struct Search<'a> {
    args: &'a args::Backup,
    history: &'a History,
    roots: &'a [Root],
    survey: &'a Survey<'a>,
    layer: Layer,
    context: &'a Context<'a>,
}

impl Search<'_> {
    /// Takes the newest snapshot that is not damaged.
    fn base_from_history(&self, chosen: &mut Chosen) -> Result<Option<Base>> {
        let Context { console, backend, .. } = *self.context;
        let mut decryptor = Decryptor { keyring: chosen.keyring.clone(), backend: Some(backend) };
        decryptor.keyring.signers.keys.extend(chosen.signer.as_ref().map(|key| key.public.clone()));
        for id in self.history.snapshots.iter().rev() {
            let path = self.history.snapshot_path(id);
            let name = Name::of(&path);
            let read = History::open(&path, &Unobserved).and_then(|input| {
                let locked = file::open(input, Strictness::Strict).about(&name)?;
                // Trying the secrets also makes new files share this one's Argon2 salt.
                if let Some(secret) = chosen.try_on(&locked.header, backend) {
                    return Err(Failure::new(&name, HistoryFault::OtherSecret(secret)));
                }
                let mut opened = decryptor.unlock(locked).map_err(|error| match error {
                    Error::WrongSecret => Failure::new(&name, HistoryFault::OtherSecret("secret")),
                    error => Failure::new(&name, error),
                })?;
                let snapshot = read_snapshot(&mut opened, id)?;
                console.tell_of_repairs(&name, opened.report().parity);
                Ok(snapshot)
            });
            match read {
                _ if self.args.start_over => break,
                Ok(snapshot) => {
                    // No token is touched for each part. Only the other secrets are tried.
                    let has_delegates = !decryptor.keyring.delegates.is_empty();
                    let keyring = Keyring { delegates: Vec::new(), ..decryptor.keyring };
                    let opens = |header: &Header| match file::try_keyring(header, &keyring, backend)
                    {
                        Err(error) => has_delegates && error.kind() == ErrorKind::WrongSecret,
                        Ok(_) => true,
                    };
                    let wanted = Requirements { layer: self.layer, checksums: None, opens: &opens };
                    return self.build_on(snapshot, Some(&wanted), chosen);
                }
                Err(failure) => match Status::of(&failure) {
                    Status::Damaged => {
                        console.warn(&name, format_args!("passed over: {}", failure.cause()))
                    }
                    Status::WrongSigner => {
                        console.notice(
                            &name,
                            "it is not signed by this key, so everything is stored again",
                        );
                        break;
                    }
                    _ => return Err(failure),
                },
            }
        }
        // With no snapshot to try it on, a mistyped passphrase would go unnoticed.
        if !self.args.start_over
            && !self.history.snapshots.is_empty()
            && let Some(part) = self.history.newest_part()
            && let Ok(examined) = History::examine(&part)
            && let Some(secret) = chosen.try_on(&examined.header, backend)
        {
            return Err(Failure::new(&Name::of(&part), HistoryFault::OtherSecret(secret)));
        }
        Ok(None)
    }

    fn base_from_state(&self, file: &Target, chosen: &Chosen) -> Result<Option<Base>> {
        if self.args.start_over || self.history.snapshots.is_empty() {
            return Ok(None);
        }
        let warn = |why: &str| {
            self.context
                .console
                .warn(&file.name, format_args!("{why}, so everything is stored again"))
        };
        let state = State::read(file)?;
        let Some((Ok(snapshot), state)) =
            state.map(|state| (Snapshot::parse(&state.plaintext), state))
        else {
            warn(if file.existing.is_some() { "it is damaged" } else { "it is missing" });
            return Ok(None);
        };
        if !state.fits(self.history, &snapshot.head.id) {
            let base = self.build_on(snapshot, None, chosen)?;
            warn("its snapshot is gone, damaged or rekeyed");
            return Ok(base);
        }
        if self.history.snapshots.last() != Some(&snapshot.head.id) {
            self.context.console.warn(
                &file.name,
                "the history has a newer snapshot, whose sources cannot be compared with these",
            );
        }
        let State { checksums, plaintext } = state;
        drop(plaintext);
        let wanted =
            Requirements { layer: self.layer, checksums: Some(&checksums), opens: &|_| true };
        self.build_on(snapshot, Some(&wanted), chosen)
    }

    /// Checks the sources against `snapshot`. Its parts are relied on only if they are as `wanted`.
    fn build_on(
        &self,
        snapshot: Snapshot,
        wanted: Option<&Requirements<'_>>,
        chosen: &Chosen,
    ) -> Result<Option<Base>> {
        let mut base = Base::new(snapshot);
        base.check_sources(self.roots, self.survey)?;
        let keys = base.snapshot.head.keys;
        if chosen.digest(keys.salt) != keys {
            let notice = "the keys or the signer have changed, so everything is stored again";
            self.context.console.notice(&self.history.name(), notice);
        } else if let Some(wanted) = wanted.filter(|_| !self.args.full) {
            base.rely_on_parts(self.history, wanted, self.survey.sink);
        }
        Ok(Some(base))
    }
}
