//! `aegis-enc backup`.

use std::path::Path;

use crate::api::Decryptor;
use crate::cli::args::{self, KeySource};
use crate::cli::context::Context;
use crate::cli::messages::{Console, Status, Work};
use crate::cli::packing::{check_sources, secret_files};
use crate::cli::reporter::Reporter;
use crate::cli::secrets::{EncryptionKeys, KeyFiles, NewSecrets, SecretReader, holds_key};
use crate::disk::{
    CanonicalPath, Committer, ContentKind, FileSet, NoObserver, Target, parent_of, print,
};
use crate::error::{Error, ErrorKind};
use crate::failure::{
    About, DiskError, Failure, HistoryError, PackError, PlanError, Result, UsageError,
};
use crate::file::{self, Layer};
use crate::folder::{KeyDetector, Packer, Sink, SourceRoot, SourceScanner, is_clutter};
use crate::format::{Header, Strictness};
use crate::history::snapshot::{RunId, Snapshot, SnapshotHeader, SourcePath};
use crate::history::{
    Backup, Changes, History, ParentSnapshot, PartWriter, Requirements, State, read_snapshot,
};
use crate::keys::Keyring;
use crate::name::{Name, escape_bytes};
use crate::size::Size;
use crate::{kdf, os};

pub(crate) fn backup(args: &args::Backup, context: &Context<'_>) -> Result<Status> {
    let (packing, console) = (&args.packing, context.console);
    let can_open = packing.encryption.secrets.are_given()
        || !packing.encryption.has_public_keys()
        || args.reading_key.is_some();
    if !can_open && args.state.is_none() {
        return Err(UsageError::Needs("a backup to public keys alone", "--state FILE").into());
    }
    let excludes = packing.excludes(context.console)?;
    let (secrets, mut secret_reader) =
        NewSecrets::for_encryption(&packing.encryption, false, context)?;
    let roots = SourceRoot::all(&args.paths)?;
    let state_file = check_places(args, &roots, &secret_reader)?;
    let (reporter, durability) = (&Reporter::new(false, context), packing.durability());
    let mut chosen = secrets.ask(&secret_reader)?;

    let mut _lock = None;
    if !args.dry_run {
        let committer = Committer::new(durability, console);
        committer.create_directory(&args.to, ContentKind::Ciphertext.directory_mode())?;
        committer.finish()?;
        _lock = Some(History::lock(&args.to)?);
    }
    let exists = os::kind_at(&args.to).is_some();
    let history = if exists { History::list(&args.to)? } else { History::empty(&args.to) };
    for path in &history.others {
        reporter.check_for_leftover(path);
    }
    if let Some(path) = args.reading_key.as_ref().filter(|_| !history.snapshots.is_empty()) {
        chosen.keyring = KeyFiles::read(&[KeySource::File(path)], &mut secret_reader)?
            .into_keyring(&secret_reader)?;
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
    let scanner = SourceScanner {
        excludes,
        stays_on_file_system: packing.one_file_system,
        outputs,
        sink: reporter,
    };

    let layer = packing.layer();
    let search =
        Search { args, history: &history, roots: &roots, scanner: &scanner, layer, context };
    let parent = match &state_file {
        Some(state_file) if !can_open => search.base_from_state(state_file, &chosen)?,
        _ => search.base_from_history(&mut chosen)?,
    };
    let knows_newest = history.snapshots.is_empty()
        || parent.as_ref().is_some_and(|parent| parent.is_newest_in(&history));
    if !knows_newest
        && !args.start_over
        && let Some(root) = roots.iter().find(|root| scanner.has_nothing(root))
    {
        return Err(Failure::new(&Name::of(&root.given), HistoryError::SourcePerhapsEmptied));
    }
    let with_contents = check_sources(&roots, &scanner, console);
    let head = new_head(history.next_id()?, &roots, &chosen)?;
    let options = packing.options(chosen.signer.clone(), context.backend);
    let part_writer = PartWriter {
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
        parent.as_ref(),
        (!args.dry_run).then_some(&part_writer),
        state_directory,
    )?;
    let are_in = &|contents: &[u8]| holds_key(contents, &part_writer.recipients);
    let mut packer = Packer::new(
        store,
        &scanner,
        KeyDetector { files: secret_files(&packing.encryption.secrets), are_in },
    );
    for root in &roots {
        packer.add(root)?;
    }
    if let Some(root) = with_contents.into_iter().find(|root| scanner.is_gone(root)) {
        return Err(Failure::new(&Name::of(&root.given), PackError::SourceGone));
    }

    let (store, name) = (packer.store, Name::of(&history.snapshot_path(&head.id)));
    console.progress.finish();
    if store.is_needless() {
        reporter.inform(&history.name(), "nothing has changed, so nothing was written");
    } else if args.dry_run {
        let lines = store.unstored.iter().map(|stored| format!("pack {}\n", escape_bytes(stored)));
        print(format!("{}write {name}\n", lines.collect::<String>()))?;
    } else {
        let Changes { new, changed, gone } = store.changes;
        let (state, added_len) = store.commit(&part_writer)?;
        let summary =
            format!("{new} new, {changed} changed, {gone} gone; added {}", Size(added_len));
        if reporter.has_failed() {
            console.damage(
                &name,
                format_args!("{summary}, but not all could be read, so it is marked incomplete"),
            );
        } else {
            reporter.inform(&name, summary);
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
    Ok(reporter.finish("backed up"))
}

/// Checks what can be checked before a prompt, and returns the state's file.
fn check_places(
    args: &args::Backup,
    roots: &[SourceRoot],
    secret_reader: &SecretReader<'_>,
) -> Result<Option<Target>> {
    let directory = CanonicalPath::behind(&args.to);
    for path in roots.iter().map(|root| &root.given).chain(&args.state) {
        if path.starts_with(&args.to)
            && args.to != Path::new(".")
            && !path.iter().any(|name| name == "..")
            || CanonicalPath::behind(path).path().starts_with(directory.path())
        {
            return Err(Failure::new(&Name::of(path), UsageError::InHistory));
        }
    }
    os::check_nearest_writable(&args.to).map_err(DiskError::Create).about(&Name::of(&args.to))?;
    let Some(path) = &args.state else { return Ok(None) };
    let state = Target::given(path)?;
    if state.path().is_none() {
        return Err(UsageError::Needs("--state", "a regular file").into());
    } else if state.is_among(&secret_reader.files) {
        return Err(Failure::new(&state.name, PlanError::HoldsSecret));
    } else if roots.iter().any(|root| state.may_be(root.location(), &root.node.stat)) {
        return Err(Failure::new(&state.name, PlanError::OutputIsInput));
    }
    Ok(Some(state))
}

/// A history inside a source is left out of it, along with whatever else its directory holds.
fn warn_of_other_files(history: &History, roots: &[SourceRoot], console: &Console) {
    let directory = CanonicalPath::behind(&history.directory);
    let is_in_source =
        |root: &SourceRoot| directory.path().starts_with(CanonicalPath::behind(&root.given).path());
    if let Some(other) =
        history.others.iter().find(|path| !path.file_name().is_some_and(is_clutter))
        && roots.iter().any(is_in_source)
    {
        console.warn(&Name::of(other), "left out, as is all else in the history's directory\nhint: give --to a directory of its own");
    }
}

fn new_head(id: RunId, roots: &[SourceRoot], chosen: &EncryptionKeys) -> Result<SnapshotHeader> {
    let (mut sources, mut salt) = (Vec::new(), [0; 32]);
    for root in roots {
        let absolute = root.absolute().map_err(DiskError::Open).about(&Name::of(&root.given))?;
        sources.push(SourcePath {
            absolute: absolute.into_os_string().into_encoded_bytes(),
            stored: root.stored.clone(),
        });
    }
    kdf::fill_random(&mut salt)?;
    Ok(SnapshotHeader { id, sources, keys: chosen.digest(salt) })
}

/// The search for the snapshot to build on. Without one, everything is stored.
struct Search<'a> {
    args: &'a args::Backup,
    history: &'a History,
    roots: &'a [SourceRoot],
    scanner: &'a SourceScanner<'a>,
    layer: Layer,
    context: &'a Context<'a>,
}

impl Search<'_> {
    /// Takes the newest snapshot that is not damaged.
    fn base_from_history(&self, chosen: &mut EncryptionKeys) -> Result<Option<ParentSnapshot>> {
        let Context { console, backend, .. } = *self.context;
        let mut decryptor = Decryptor { keyring: chosen.keyring.clone(), backend: Some(backend) };
        decryptor.keyring.signers.keys.extend(chosen.signer.as_ref().map(|key| key.public.clone()));
        for id in self.history.snapshots.iter().rev() {
            let path = self.history.snapshot_path(id);
            let name = Name::of(&path);
            let read = History::open(&path, &NoObserver).and_then(|input| {
                let locked = file::open(input, Strictness::Strict).about(&name)?;
                // Trying the secrets also makes new files share this one's Argon2 salt.
                if let Some(secret) = chosen.try_on(&locked.header, backend) {
                    return Err(Failure::new(&name, HistoryError::OtherSecret(secret)));
                }
                let mut opened = decryptor.unlock(locked).map_err(|error| match error {
                    Error::WrongSecret => Failure::new(&name, HistoryError::OtherSecret("secret")),
                    error => Failure::new(&name, error),
                })?;
                let snapshot = read_snapshot(&mut opened, id)?;
                console.report_repairs(&name, opened.report().parity);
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
            && let Ok(info) = History::read_info(&part)
            && let Some(secret) = chosen.try_on(&info.header, backend)
        {
            return Err(Failure::new(&Name::of(&part), HistoryError::OtherSecret(secret)));
        }
        Ok(None)
    }

    fn base_from_state(
        &self,
        file: &Target,
        chosen: &EncryptionKeys,
    ) -> Result<Option<ParentSnapshot>> {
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
            let parent = self.build_on(snapshot, None, chosen)?;
            warn("its snapshot is gone, damaged or rekeyed");
            return Ok(parent);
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
        chosen: &EncryptionKeys,
    ) -> Result<Option<ParentSnapshot>> {
        let mut parent = ParentSnapshot::new(snapshot);
        parent.check_sources(self.roots, self.scanner)?;
        let keys = parent.snapshot.head.keys;
        if chosen.digest(keys.salt) != keys {
            let notice = "the keys or the signer have changed, so everything is stored again";
            self.context.console.notice(&self.history.name(), notice);
        } else if let Some(wanted) = wanted.filter(|_| !self.args.full) {
            parent.rely_on_parts(self.history, wanted, self.scanner.sink);
        }
        Ok(Some(parent))
    }
}
