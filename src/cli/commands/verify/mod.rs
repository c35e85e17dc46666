//! `aegis-enc verify`.

mod against;
mod file;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::PathBuf;

use crate::cli::archives::input_of;
use crate::cli::args::{VERIFY_EXAMPLES, Verify};
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, FileOpener, check_stdout};
use crate::cli::histories::{OpenHistory, find_history};
use crate::cli::reporter::{ReportStyle, Reporter};
use crate::disk::{CanonicalPath, Target, parent_of};
use crate::failure::{Result, Status, UsageError};
use crate::folder::{Inputs, Sink};
use crate::format::Strictness;
use crate::history::snapshot::RunId;
use crate::history::{History, snapshot_id};
use against::verify_against;
use file::verify_file;

pub(crate) fn verify(args: &Verify, context: &Context<'_>) -> Result<Status> {
    args.inputs.check(Some(VERIFY_EXAMPLES))?;
    if let Some(option) = args
        .snapshot
        .choosing_option()
        .filter(|_| args.inputs.recursive || args.inputs.files.is_empty())
    {
        return Err(UsageError::Needs(option, "a history's directory, without --recursive").into());
    }
    if !args.against.is_empty() {
        return verify_against(args, context);
    }
    let mut files = args.inputs.clone();
    files.files = with_histories_expanded(args)?;
    let has_snapshot = files.files.iter().any(|path| snapshot_id(path).is_some());
    let style = ReportStyle {
        is_batch: files.are_several() || has_snapshot,
        prints_json: args.json,
        ..ReportStyle::default()
    };
    let reporter = &Reporter::with_style(style, context);
    let setup =
        DecryptionSetup::new(&files, &args.secrets, &args.trust, Strictness::ListDamage, context)?;
    let mut inputs = setup.list(&files, reporter)?;
    if args.json {
        check_stdout(&Target::stdout()?, &inputs, &setup.secret_reader)?;
    }
    if let Some(opener) = &setup.ask(&mut inputs)? {
        check_histories(args, &mut inputs, opener, reporter)?;
        reporter.read_all(inputs, args.threads.get(), &|job, threads| {
            verify_file(opener, job, &mut io::sink(), threads)
        });
    }
    Ok(reporter.finish("verified"))
}

/// The inputs, with each history replaced by its snapshots. If one snapshot is to be chosen, the one
/// that the names suggest stands in until the secrets are known.
fn with_histories_expanded(args: &Verify) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for path in &args.inputs.files {
        if args.snapshot.choosing_option().is_some() {
            paths.extend(
                input_of(path, find_history(path, &args.snapshot)?.as_ref(), &args.snapshot)?.files,
            );
        } else if let Some(history) = History::at_directory(path).filter(|_| !args.inputs.recursive)
        {
            paths.extend(history.snapshot_paths());
        } else {
            paths.push(path.clone());
        }
    }
    Ok(paths)
}

/// Checks the snapshots among `inputs` against their parts, and takes all those files out of `inputs`.
fn check_histories(
    args: &Verify,
    inputs: &mut Inputs<'_>,
    opener: &FileOpener<'_>,
    reporter: &Reporter<'_>,
) -> Result<()> {
    let mut snapshots: BTreeMap<PathBuf, Vec<RunId>> = BTreeMap::new();
    inputs.jobs.retain(|job| {
        let path = job.input.source.argument();
        let id = snapshot_id(path).filter(|_| job.input.is_regular_file());
        id.inspect(|id| snapshots.entry(parent_of(path).into()).or_default().push(*id)).is_none()
    });
    let mut checked_parts: HashSet<CanonicalPath> = HashSet::new();
    for (directory, mut ids) in snapshots {
        reporter.expect_work(None);
        ids.sort_unstable();
        ids.dedup();
        let history = History::list(&directory).unwrap_or_else(|_| History::empty(&directory));
        let open = OpenHistory::new(
            &history,
            opener,
            reporter,
            args.threads.get().for_cpus(),
            args.snapshot.trust_unsigned,
        );
        let parts = if args.snapshot.choosing_option().is_some() {
            let chosen =
                open.open_chosen(&args.snapshot).inspect_err(|failure| reporter.fail(failure));
            open.reader.check(chosen.into_iter())
        } else {
            open.reader.check(open.open_all(&ids)?)
        };
        checked_parts.extend(parts.iter().map(|path| CanonicalPath::of(path)));
    }
    if !checked_parts.is_empty() {
        inputs.jobs.retain(|job| !checked_parts.contains(&job.input.source.location()));
    }
    Ok(())
}
