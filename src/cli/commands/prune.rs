//! `aegis-enc prune`.

use crate::cli::args::Prune;
use crate::cli::context::Context;
use crate::cli::histories::{open_snapshot, snapshot_files};
use crate::cli::opening::{Opening, tell_of_reading};
use crate::cli::report::Status;
use crate::cli::tally::Tally;
use crate::disk::{Committer, Durability, print};
use crate::failure::{Failure, HistoryFault, Result, UsageFault};
use crate::folder::history::{History, Pruning, Summary};
use crate::folder::{Plan, Sink};
use crate::format::Strictness;
use crate::name::Name;
use crate::plural::count;
use crate::size::Size;

pub(crate) fn prune(args: &Prune, context: &Context<'_>) -> Result<Status> {
    let retention = args
        .retention()
        .ok_or(UsageFault::Needs("prune", "a --keep option with a count above 0"))?;
    let _lock = if args.dry_run { None } else { Some(History::lock(&args.directory)?) };
    let (history, tally) = (History::list(&args.directory)?, Tally::new(false, context));
    if history.snapshots.is_empty() {
        return Err(Failure::new(&history.name(), HistoryFault::NoSnapshot));
    }
    for path in &history.others {
        tally.check_for_leftover(path);
    }
    // Without a known signer, planted snapshots could take the places of the real ones.
    let is_signed = |id| {
        History::examine(&history.snapshot_path(id)).is_ok_and(|file| file.header.layout.is_signed)
    };
    if args.trust.signer.is_empty() && history.snapshots.iter().any(is_signed) {
        return Err(UsageFault::Needs("pruning a signed history", "--signer FILE").into());
    }

    let inputs = snapshot_files(&history, &history.snapshots);
    let opening = Opening::new(&inputs, &args.secrets, &args.trust, Strictness::Strict, context)?;
    let (mut plan, mut summaries) = (Plan::read_only(&opening.given(&inputs)?, &tally), Vec::new());
    if let Some(unlocker) = opening.ask(&mut plan)? {
        for mut job in std::mem::take(&mut plan.jobs) {
            match open_snapshot(&unlocker, &mut job) {
                Ok((snapshot, report)) => {
                    tell_of_reading(context.console, &job.entry.place.name(), &report);
                    summaries.push(Summary::from(snapshot));
                }
                Err(failure) => tally.fail(&failure),
            }
        }
    }

    let pruning = Pruning::plan(&history, &summaries, retention, &tally);
    if tally.has_failed() {
        let hint = if summaries.is_empty() || tally.status() != Status::Damaged {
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
        tally.tell(
            &history.name(),
            format_args!(
                "removed {snapshots} and {parts} ({freed}), and kept {}",
                count(pruning.kept, "snapshot")
            ),
        );
    }
    Ok(tally.finish("pruned"))
}
