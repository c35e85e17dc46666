//! `aegis-enc pack`.

use std::path::{Path, PathBuf};

use super::encrypt::{comparer_for_replacing, replacement_warnings};
use crate::cli::args::Pack;
use crate::cli::context::Context;
use crate::cli::messages::Work;
use crate::cli::reporter::Reporter;
use crate::cli::secrets::NewSecrets;
use crate::disk::{ContentKind, FileSet, Target, WritePolicy, print};
use crate::failure::{Failure, Result, Status, UsageError};
use crate::folder::{
    ArchiveFile, KeyDetector, PackSettings, PackSummary, SUFFIX, Sink, SourceRoot,
};
use crate::key_files::holds_key;
use crate::name::{Name, escape_bytes};
use crate::plural::entries;

pub(crate) fn pack(args: &Pack, context: &Context<'_>) -> Result<Status> {
    let packing = &args.packing;
    let excludes = packing.excludes(&args.paths, context.console)?;
    let (secrets, secret_reader) = NewSecrets::for_encryption(&packing.encryption, false, context)?;
    let roots = SourceRoot::all(&args.paths)?;
    let target = checked_target(args, &roots, &secret_reader.files)?;
    let reporter = &Reporter::new(false, context);
    let archive = ArchiveFile::new(&target, &roots, excludes, packing.one_file_system, reporter)?;
    if args.dry_run {
        let names = archive.stored_names();
        let lines: String =
            names.iter().map(|name| format!("pack {}\n", escape_bytes(name))).collect();
        print(format!("{lines}write {}\n", target.name))?;
        return Ok(reporter.finish("packed"));
    }

    let keys = secrets.ask(&secret_reader)?;
    let recipients = &keys.recipients()?;
    let comparer = comparer_for_replacing(recipients, keys.signer.as_ref(), context.backend);
    let losses = replacement_warnings(&target, &comparer);
    let contains_key = &|contents: &[u8]| holds_key(contents, recipients);
    context.console.progress.start(Work::UnknownBytes);
    let summary = archive.write(PackSettings {
        recipients,
        options: packing.options(keys.signer, context.backend),
        level: packing.level,
        policy: WritePolicy::new(ContentKind::Ciphertext, packing.durability(), args.force),
        key_detector: KeyDetector { files: packing.encryption.secrets.file_set(), contains_key },
    })?;
    report(&summary, &losses, &roots[0], reporter);
    Ok(reporter.finish("packed"))
}

fn checked_target(args: &Pack, roots: &[SourceRoot], secret_files: &FileSet) -> Result<Target> {
    let target = match args.output.as_deref().or(args.stdout.then_some(Path::new("-"))) {
        Some(path) => Target::explicit(path)?,
        None => Target::derived(default_name(&args.paths)?)?.refreshed(),
    };
    ArchiveFile::check_target(&target, roots, secret_files)?;
    if target.is_terminal() && !args.force && !args.dry_run {
        return Err(Failure::new(&target.name, UsageError::BinaryToTerminal));
    }
    target.check_existing(args.force)?;
    Ok(target)
}

fn default_name(paths: &[PathBuf]) -> Result<PathBuf> {
    let [path] = paths else {
        return Err(UsageError::Needs("packing several paths", "-o PATH or -c").into());
    };
    let Some(name) = path.file_name() else {
        return Err(Failure::new(&Name::of(path), UsageError::NoArchiveName));
    };
    let mut name = name.to_owned();
    name.push(format!(".tar.zst{SUFFIX}"));
    Ok(path.with_file_name(name))
}

/// `losses` are the warnings that apply if the old archive has been replaced.
fn report(
    summary: &PackSummary,
    losses: &[String],
    first_root: &SourceRoot,
    reporter: &Reporter<'_>,
) {
    let console = reporter.context.console;
    let packed = entries(summary.entries, summary.len);
    if reporter.has_failed() {
        return console
            .damage(&summary.name, format_args!("wrote {packed}, but not all could be packed"));
    }
    for loss in losses {
        console.warn(&Name::of(&first_root.given), loss);
    }
    reporter.inform(&summary.name, format_args!("wrote {packed}"));
}
