//! `aegis-enc prune`.

use crate::cli::args::Prune;
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, report_reading};
use crate::cli::histories::{open_snapshots, snapshot_files};
use crate::cli::reporter::Reporter;
use crate::disk::print;
use crate::failure::{Result, Status, UsageError};
use crate::folder::Sink;
use crate::format::Strictness;
use crate::history::{History, SnapshotSummary};
use crate::name::Name;
use crate::plural::count;
use crate::size::Size;

pub(crate) fn prune(args: &Prune, context: &Context<'_>) -> Result<Status> {
    let retention = args
        .retention()
        .ok_or(UsageError::Needs("prune", "a --keep option with a count above 0"))?;
    let directory = &args.directory;
    let history =
        if args.dry_run { History::list(directory)? } else { History::lock_and_list(directory)? };
    history.check_has_snapshot()?;
    let reporter = &Reporter::new(false, context);
    for path in &history.others {
        reporter.check_for_leftover(path);
    }
    // Without a known signer, planted snapshots could take the places of the real ones.
    if args.trust.signer.is_empty() && history.is_signed() {
        return Err(UsageError::Needs("pruning a signed history", "--signer FILE").into());
    }

    let summaries = read_summaries(args, &history, reporter)?;
    let plan = history.plan_prune(&summaries, retention, reporter);
    if reporter.has_failed() {
        let mut message = String::from("nothing was removed");
        if !summaries.is_empty() && reporter.status() == Status::Damaged {
            message +=
                "\nhint: if a snapshot that is named above cannot be mended, delete its file";
        }
        context.console.damage(&history.name(), message);
    } else if args.dry_run {
        let paths = plan.snapshots.iter().chain(&plan.parts);
        print(paths.map(|path| format!("remove {}\n", Name::of(path))).collect::<String>())?;
    } else {
        let freed = Size(history.prune(&plan, reporter)?);
        let snapshots = count(plan.snapshots.len(), "snapshot");
        let parts = count(plan.parts.len(), "part");
        let kept = count(plan.kept, "snapshot");
        reporter.inform(
            &history.name(),
            format!("removed {snapshots} and {parts} ({freed}), and kept {kept}"),
        );
    }
    Ok(reporter.finish("pruned"))
}

fn read_summaries(
    args: &Prune,
    history: &History,
    reporter: &Reporter<'_>,
) -> Result<Vec<SnapshotSummary>> {
    let context = &reporter.context;
    let files = snapshot_files(std::slice::from_ref(history));
    let setup =
        DecryptionSetup::new(&files, &args.secrets, &args.trust, Strictness::Strict, context)?;
    let mut inputs = setup.list(&files, reporter)?;
    let mut summaries = Vec::new();
    if let Some(opener) = setup.ask(&mut inputs)? {
        for opened in open_snapshots(&opener, inputs.jobs, reporter) {
            report_reading(context.console, &opened.name, &opened.report);
            summaries.push(SnapshotSummary::from(opened.snapshot));
        }
    }
    Ok(summaries)
}
