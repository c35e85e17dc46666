//! `aegis-enc backup`.

use std::io::IoSliceMut;
use std::time::Instant;

use serde_json::json;

use crate::archive::{components, exceeds_path_limits};
use crate::cli::args::{Backup, KeySource};
use crate::cli::context::Context;
use crate::cli::exec::{Producer, check_program};
use crate::cli::messages::json_line;
use crate::cli::reporter::Reporter;
use crate::cli::secrets::{KeyFiles, NewSecrets, SecretReader};
use crate::disk::{FileSet, InputSource, Target, print};
use crate::failure::{About, DiskError, Failure, PlanError, Result, Status, UsageError};
use crate::folder::{Sink, SourceRoot};
use crate::history::{
    BackupSettings, BackupSummary, BackupTarget, Changes, History, Outcome, Sources, StatePolicy,
};
use crate::name::{Name, escape_bytes};
use crate::os;
use crate::size::Size;
use crate::source;

pub(crate) fn backup(args: &Backup, context: &Context<'_>) -> Result<Status> {
    let started = Instant::now();
    let packing = &args.packing;
    let encryption = &packing.encryption;
    let can_read_history = encryption.secrets.are_given()
        || !encryption.has_public_keys()
        || args.reading_key.is_some();
    let excludes = packing.excludes(&args.paths, context.console)?;
    let roots = SourceRoot::all(&args.paths)?;
    let stream_name = stream_name(args)?;
    let reporter = &Reporter::for_history(context);
    let mut target = open_target(args, can_read_history, reporter)?;

    let (secrets, mut secret_reader) = NewSecrets::for_encryption(encryption, false, context)?;
    check_state(args, &roots, &secret_reader.files)?;
    let mut keys = secrets.ask(&secret_reader)?;
    if let Some(path) = args.reading_key.as_ref().filter(|_| !target.history.snapshots.is_empty()) {
        keys.keyring = KeyFiles::read(&[KeySource::File(path)], &mut secret_reader)?
            .into_keyring(&secret_reader)?;
    }

    let settings = BackupSettings {
        excludes,
        stays_on_file_system: packing.one_file_system,
        secret_files: encryption.secrets.file_set(),
        can_read_history,
        host: args.host.clone().map(String::into_bytes),
        is_full: args.full,
        starts_over: args.start_over,
        trusts_all_snapshots: args.trust_unsigned,
        trusts_times: args.trust_times,
        layer: packing.parity,
        options: packing.options(keys.signer.clone(), context.backend),
        level: packing.level,
        durability: packing.durability(),
        is_dry_run: args.dry_run,
    };
    let read = &mut program_output(args, &secret_reader);
    let sources = stream_name.map_or(Sources::Paths(&roots), |name| Sources::Stream { name, read });
    let summary = target.backup(sources, &settings, &mut keys, reporter)?;

    let status = reporter.finish("backed up");
    report(&summary, &target.history, reporter)?;
    if args.json {
        print(json_report(&summary, started))?;
    }
    Ok(if summary.is_complete { status } else { Status::Incomplete })
}

/// The name that the output of `--exec` gets, if that is the source.
fn stream_name(args: &Backup) -> Result<Option<&[u8]>> {
    let Some(name) = args.name.as_ref().map(|name| name.as_encoded_bytes()) else {
        return Ok(None);
    };
    check_program(&args.exec)?;
    let names: Vec<&[u8]> = components(name).collect();
    let is_plain = !names.is_empty()
        && names.join(&b'/') == name
        && names.iter().all(|name| os::file_name(name).is_some());
    if !is_plain || exceeds_path_limits(name) {
        return Err(UsageError::Needs("--name", "a plain file name, such as shop.sql").into());
    }
    Ok(Some(name))
}

/// Reads the output of `--exec`. The program starts with the first read, after every refusal.
fn program_output<'a>(
    args: &'a Backup,
    secret_reader: &'a SecretReader<'a>,
) -> impl FnMut(&mut [u8]) -> Result<usize> {
    let mut started: Option<Producer<'a>> = None;
    move |buffer| {
        let producer = match &mut started {
            Some(producer) => producer,
            none => none.insert(Producer::start(
                &args.exec,
                &InputSource::Program((&args.exec[0]).into()),
                secret_reader,
            )?),
        };
        let read = source::fill(producer, &mut [IoSliceMut::new(buffer)], 1);
        read.map_err(|error| {
            producer.failure.take().unwrap_or(Failure::new(&producer.input.name, error))
        })
    }
}

/// Locks the history, and makes the checks that need no secret.
fn open_target<'a>(
    args: &'a Backup,
    can_read_history: bool,
    reporter: &'a Reporter<'a>,
) -> Result<BackupTarget<'a>> {
    for path in args.paths.iter().chain(&args.state) {
        BackupTarget::check_outside(&args.to, path)?;
    }
    let state_policy = match &args.state {
        Some(path) if Target::explicit(path)?.path().is_none() => {
            return Err(UsageError::Needs("--state", "a regular file").into());
        }
        Some(path) => StatePolicy::Given(path),
        None if can_read_history => StatePolicy::DefaultIfPossible,
        None => StatePolicy::DefaultRequired,
    };
    let target = BackupTarget::open(&args.to, state_policy, args.dry_run, reporter)?;
    if !args.start_over {
        target.check_present()?;
    }
    os::check_nearest_writable(&args.to).map_err(DiskError::Create).about(&Name::of(&args.to))?;
    for path in &target.history.others {
        reporter.check_for_leftover(path);
    }
    for failure in target.history.renamed_failures() {
        reporter.context.console.warn_of(&failure);
    }
    Ok(target)
}

/// Refuses a state that would take the place of a secret or of a source.
fn check_state(args: &Backup, roots: &[SourceRoot], secret_files: &FileSet) -> Result<()> {
    let Some(path) = &args.state else { return Ok(()) };
    let state = Target::explicit(path)?;
    if state.is_in_set(secret_files) {
        Err(Failure::new(&state.name, PlanError::HoldsSecret))
    } else if roots.iter().any(|root| state.may_be(root.location(), &root.node.stat)) {
        Err(Failure::new(&state.name, PlanError::OutputIsInput))
    } else {
        Ok(())
    }
}

fn report(summary: &BackupSummary, history: &History, reporter: &Reporter<'_>) -> Result<()> {
    let Changes { new, changed, gone } = summary.changes;
    let (name, text) = match &summary.outcome {
        Outcome::Unchanged => {
            (history.name(), "nothing has changed, so nothing was written".into())
        }
        Outcome::Written { id, added_len } => {
            let text =
                format!("{new} new, {changed} changed, {gone} gone; added {}", Size(*added_len));
            (Name::of(&history.snapshot_path(id)), text)
        }
        Outcome::WouldWrite { id, files } => {
            let lines: String =
                files.iter().map(|file| format!("pack {}\n", escape_bytes(file))).collect();
            return print(format!("{lines}write {}\n", Name::of(&history.snapshot_path(id))));
        }
    };
    if summary.is_complete {
        reporter.inform(&name, text);
    } else {
        let text = format!("{text}; not everything could be read, so the snapshot is incomplete");
        reporter.context.console.damage(&name, text);
    }
    Ok(())
}

fn json_report(summary: &BackupSummary, started: Instant) -> String {
    let Changes { new, changed, gone } = summary.changes;
    let (snapshot, added) = match &summary.outcome {
        Outcome::Written { id, added_len } => (Some(id.to_string()), *added_len),
        _ => (None, 0),
    };
    let seconds = started.elapsed().as_millis() as f64 / 1000.0;
    json_line(&json!({
        "snapshot": snapshot, "complete": summary.is_complete, "new": new, "changed": changed, "gone": gone,
        "added": added, "seconds": seconds,
    }))
}
