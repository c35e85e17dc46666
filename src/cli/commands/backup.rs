//! `aegis-enc backup`.

use crate::cli::args::{Backup, KeySource};
use crate::cli::context::Context;
use crate::cli::reporter::Reporter;
use crate::cli::secrets::{KeyFiles, NewSecrets};
use crate::disk::{FileSet, Target, print};
use crate::failure::{About, DiskError, Failure, PlanError, Result, Status, UsageError};
use crate::folder::{Sink, SourceRoot};
use crate::history::{BackupSettings, BackupSummary, Changes, History, Reuse};
use crate::name::{Name, escape_bytes};
use crate::os;
use crate::size::Size;

pub(crate) fn backup(args: &Backup, context: &Context<'_>) -> Result<Status> {
    let packing = &args.packing;
    let encryption = &packing.encryption;
    let can_read_history = encryption.secrets.are_given()
        || !encryption.has_public_keys()
        || args.reading_key.is_some();
    if !can_read_history && args.state.is_none() {
        return Err(UsageError::Needs("a backup to public keys alone", "--state FILE").into());
    }
    let excludes = packing.excludes(&args.paths, context.console)?;
    let (secrets, mut secret_reader) = NewSecrets::for_encryption(encryption, false, context)?;
    let roots = SourceRoot::all(&args.paths)?;
    let state_file = check_paths(args, &roots, &secret_reader.files)?;
    let mut keys = secrets.ask(&secret_reader)?;

    let reporter = &Reporter::new(false, context);
    let durability = packing.durability();
    let history = if args.dry_run {
        History::list_if_present(&args.to)?
    } else {
        History::create(&args.to, durability)?
    };
    for path in &history.others {
        reporter.check_for_leftover(path);
    }
    if let Some(path) = args.reading_key.as_ref().filter(|_| !history.snapshots.is_empty()) {
        keys.keyring = KeyFiles::read(&[KeySource::File(path)], &mut secret_reader)?
            .into_keyring(&secret_reader)?;
    }
    let settings = BackupSettings {
        roots: &roots,
        excludes,
        stays_on_file_system: packing.one_file_system,
        secret_files: encryption.secrets.file_set(),
        state_file,
        can_read_history,
        reuse: reuse(args),
        options: packing.options(keys.signer.clone(), context.backend),
        level: packing.level,
        durability,
        is_dry_run: args.dry_run,
    };
    let summary = history.backup(&settings, &mut keys, reporter)?;
    context.console.progress.finish();
    report(summary, &history, reporter)?;
    Ok(reporter.finish("backed up"))
}

fn reuse(args: &Backup) -> Reuse {
    if args.start_over {
        Reuse::Nothing
    } else if args.full {
        Reuse::ChecksOnly
    } else {
        Reuse::Contents
    }
}

/// Checks the paths before any prompt, and returns the state's file.
fn check_paths(
    args: &Backup,
    roots: &[SourceRoot],
    secret_files: &FileSet,
) -> Result<Option<Target>> {
    for path in args.paths.iter().chain(&args.state) {
        History::check_outside(&args.to, path)?;
    }
    os::check_nearest_writable(&args.to).map_err(DiskError::Create).about(&Name::of(&args.to))?;
    let Some(path) = &args.state else { return Ok(None) };
    let state = Target::explicit(path)?;
    if state.path().is_none() {
        return Err(UsageError::Needs("--state", "a regular file").into());
    } else if state.is_in_set(secret_files) {
        return Err(Failure::new(&state.name, PlanError::HoldsSecret));
    } else if roots.iter().any(|root| state.may_be(root.location(), &root.node.stat)) {
        return Err(Failure::new(&state.name, PlanError::OutputIsInput));
    }
    Ok(Some(state))
}

fn report(summary: BackupSummary, history: &History, reporter: &Reporter<'_>) -> Result<()> {
    match summary {
        BackupSummary::Unchanged => {
            reporter.inform(&history.name(), "nothing has changed, so nothing was written")
        }
        BackupSummary::WouldWrite { snapshot, files } => {
            let lines: String =
                files.iter().map(|file| format!("pack {}\n", escape_bytes(file))).collect();
            print(format!("{lines}write {snapshot}\n"))?;
        }
        BackupSummary::Written { snapshot, changes: Changes { new, changed, gone }, added_len } => {
            let text =
                format!("{new} new, {changed} changed, {gone} gone; added {}", Size(added_len));
            if reporter.has_failed() {
                let text = format!("{text}, but not all could be read, so it is marked incomplete");
                reporter.context.console.damage(&snapshot, text);
            } else {
                reporter.inform(&snapshot, text);
            }
        }
    }
    Ok(())
}
