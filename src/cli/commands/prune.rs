//! `aegis-enc prune`.

use crate::cli::args::Prune;
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, report_reading};
use crate::cli::histories::{open_snapshot, snapshot_files};
use crate::cli::messages::Status;
use crate::cli::reporter::Reporter;
use crate::disk::{Committer, Durability, print};
use crate::failure::{Failure, HistoryError, Result, UsageError};
use crate::folder::{Plan, Sink};
use crate::format::Strictness;
use crate::history::{History, PrunePlan, SnapshotSummary};
use crate::name::Name;
use crate::plural::count;
use crate::size::Size;

pub(crate) fn prune(args: &Prune, context: &Context<'_>) -> Result<Status> {
    let retention = args
        .retention()
        .ok_or(UsageError::Needs("prune", "a --keep option with a count above 0"))?;
    let _lock = if args.dry_run { None } else { Some(History::lock(&args.directory)?) };
    let (history, reporter) = (History::list(&args.directory)?, Reporter::new(false, context));
    if history.snapshots.is_empty() {
        return Err(Failure::new(&history.name(), HistoryError::NoSnapshot));
    }
    for path in &history.others {
        reporter.check_for_leftover(path);
    }
    // Without a known signer, planted snapshots could take the places of the real ones.
    let is_signed = |id| {
        History::read_info(&history.snapshot_path(id))
            .is_ok_and(|file| file.header.layout.is_signed)
    };
    if args.trust.signer.is_empty() && history.snapshots.iter().any(is_signed) {
        return Err(UsageError::Needs("pruning a signed history", "--signer FILE").into());
    }

    let inputs = snapshot_files(&history, &history.snapshots);
    let setup =
        DecryptionSetup::new(&inputs, &args.secrets, &args.trust, Strictness::Strict, context)?;
    let (mut plan, mut summaries) =
        (Plan::read_only(&setup.given(&inputs)?, &reporter), Vec::new());
    if let Some(opener) = setup.ask(&mut plan)? {
        for mut job in std::mem::take(&mut plan.jobs) {
            match open_snapshot(&opener, &mut job) {
                Ok((snapshot, report)) => {
                    report_reading(context.console, &job.input.source.name(), &report);
                    summaries.push(SnapshotSummary::from(snapshot));
                }
                Err(failure) => reporter.fail(&failure),
            }
        }
    }

    let pruning = PrunePlan::plan(&history, &summaries, retention, &reporter);
    if reporter.has_failed() {
        let hint = if summaries.is_empty() || reporter.status() != Status::Damaged {
            ""
        } else {
            "\nhint: if a snapshot that is named above cannot be mended, delete its file"
        };
        context.console.damage(&history.name(), format_args!("nothing was removed{hint}"));
    } else if args.dry_run {
        let paths = pruning.snapshots.iter().chain(&pruning.parts);
        print(paths.map(|path| format!("remove {}\n", Name::of(path))).collect::<String>())?;
    } else {
        let freed =
            Size(pruning.run(&history, &Committer::new(Durability::Synced, context.console))?);
        let (snapshots, parts) =
            (count(pruning.snapshots.len(), "snapshot"), count(pruning.parts.len(), "part"));
        reporter.inform(
            &history.name(),
            format_args!(
                "removed {snapshots} and {parts} ({freed}), and kept {}",
                count(pruning.kept, "snapshot")
            ),
        );
    }
    Ok(reporter.finish("pruned"))
}
