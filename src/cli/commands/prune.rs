//! `aegis-enc prune`.

use std::collections::BTreeSet;

use serde_json::json;

use crate::cli::args::{InputArgs, Prune};
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, report_reading};
use crate::cli::histories::{OpenHistory, ask_for_snapshots, describe_group, short_id};
use crate::cli::messages::{Console, json_line};
use crate::cli::reporter::Reporter;
use crate::disk::print;
use crate::failure::{About, Result, Status, UsageError};
use crate::folder::Sink;
use crate::format::Strictness;
use crate::history::snapshot::RunId;
use crate::history::{History, KeepReason, PrunePlan, PruneSurvey, choose_by_id};
use crate::name::Name;
use crate::plural::count;
use crate::size::Size;

pub(crate) fn prune(args: &Prune, context: &Context<'_>) -> Result<Status> {
    // Counts that are all zero are more likely a script's mistake than meant.
    if args.retention().is_none() && args.drop.is_empty() {
        return Err(UsageError::Needs(
            "prune",
            "a rule such as --keep-daily 30, with a count above 0, or --drop ID",
        )
        .into());
    }
    let directory = &args.directory;
    let history =
        if args.dry_run { History::list(directory)? } else { History::lock_and_list(directory)? };
    history.check_has_snapshot()?;
    let reporter = &Reporter::for_history(context);
    for path in &history.others {
        reporter.check_for_leftover(path);
    }
    let dropped = args.drop.iter().map(|start| choose_by_id(&history.snapshots, start));
    let dropped: BTreeSet<RunId> = dropped.collect::<Result<_>>().about(&history.name())?;

    let Some(plan) = make_plan(args, &history, &dropped, reporter)? else {
        context.console.damage(&history.name(), "nothing was removed");
        return Ok(reporter.finish("pruned"));
    };
    explain(&plan, &history, context.console);
    if !args.dry_run {
        let freed = Size(plan.carry_out(&history, reporter)?);
        let snapshots = count(plan.snapshots.len(), "snapshot");
        let parts = count(plan.parts.len(), "part");
        let kept = count(plan.kept.len(), "snapshot");
        reporter.inform(
            &history.name(),
            format!("removed {snapshots} and {parts} ({freed}), and kept {kept}"),
        );
    }
    if args.json {
        print(history.snapshots.iter().map(|id| json_verdict(id, &plan)).collect::<String>())?;
    } else if args.dry_run && plan.snapshots.is_empty() && plan.parts.is_empty() {
        reporter.inform(&history.name(), "nothing would be removed");
    } else if args.dry_run {
        let paths = plan.snapshots.iter().chain(&plan.parts);
        print(paths.map(|path| format!("remove {}\n", Name::of(path))).collect::<String>())?;
    }
    Ok(reporter.finish("pruned"))
}

/// Returns `None` if nothing may be removed. The reasons have then been reported.
fn make_plan(
    args: &Prune,
    history: &History,
    dropped: &BTreeSet<RunId>,
    reporter: &Reporter<'_>,
) -> Result<Option<PrunePlan>> {
    // A renamed snapshot may need any part.
    for failure in history.renamed_failures() {
        reporter.fail(&failure);
    }
    if reporter.has_failed() {
        return Ok(None);
    }
    let others: Vec<RunId> =
        history.snapshots.iter().filter(|id| !dropped.contains(id)).copied().collect();
    // Without a known signer, anyone who has once read a snapshot could plant others in its series.
    if args.trust.signer.is_empty() && others.iter().any(|id| history.is_signed(id)) {
        return Err(UsageError::Needs("pruning a signed history", "--signer FILE").into());
    }
    let inputs = InputArgs::of(vec![history.directory.clone()]);
    let setup = DecryptionSetup::new(
        &inputs,
        &args.secrets,
        &args.trust,
        Strictness::Strict,
        &reporter.context,
    )?;
    let opener = ask_for_snapshots(setup, history, &others)?;
    let open = OpenHistory::new(history, &opener, reporter, 1, false);

    let mut survey = PruneSurvey::default();
    for opened in open.open_all(&others)? {
        report_reading(reporter.context.console, &opened.name, &opened.report);
        survey.add(opened.snapshot);
    }
    // If a dropped snapshot does not open, its parts go later, as those that no snapshot names.
    for opened in open.reader.read_backwards(&Vec::from_iter(dropped.iter().copied()))?.flatten() {
        survey.add(opened.snapshot);
    }
    let mut plan = survey.plan(history, args.retention(), dropped, reporter);
    if !reporter.has_failed() {
        let damaged = plan.check_only_copies(&open.reader);
        for part in damaged.iter().filter(|_| !args.dry_run) {
            open.reader.mark_part(part);
        }
    }
    Ok((!reporter.has_failed()).then_some(plan))
}

/// Tells of the snapshots that stay though the user's rules would not keep them.
fn explain(plan: &PrunePlan, history: &History, console: &Console) {
    for group in plan.groups.iter().filter(|_| plan.groups.len() > 1) {
        let Some(newest) = group.last() else { continue };
        let kept = group.iter().filter(|header| plan.kept.contains_key(&header.id)).count();
        let total = count(group.len(), "snapshot");
        let last = short_id(&newest.id, &history.snapshots);
        let notice =
            format!("keeping {kept} of {total} of {}, up to {last}", describe_group(newest));
        console.notice(&history.name(), notice);
    }
    for (id, reasons) in &plan.kept {
        let why = match reasons.first() {
            Some(KeepReason::BeforeMassChange) => {
                "most of its files are gone or different in the next snapshot"
            }
            Some(KeepReason::MassChange) => {
                "most of the previous snapshot's files are gone or different in it"
            }
            Some(KeepReason::LastGoodCopy) => {
                "it has the last good copy of something that could not be read later"
            }
            _ => continue,
        };
        console.notice(&Name::of(&history.snapshot_path(id)), format_args!("kept, because {why}"));
    }
}

fn json_verdict(id: &RunId, plan: &PrunePlan) -> String {
    let reasons: Vec<&str> = plan.kept.get(id).into_iter().flatten().map(reason_name).collect();
    json_line(
        &json!({"id": id.to_string(), "keep": plan.kept.contains_key(id), "reasons": reasons}),
    )
}

fn reason_name(reason: &KeepReason) -> &'static str {
    match reason {
        KeepReason::Newest => "newest",
        KeepReason::Future => "future",
        KeepReason::Last => "last",
        KeepReason::Within => "within",
        KeepReason::Hourly => "hourly",
        KeepReason::Daily => "daily",
        KeepReason::Weekly => "weekly",
        KeepReason::Monthly => "monthly",
        KeepReason::Yearly => "yearly",
        KeepReason::Oldest => "oldest",
        KeepReason::BeforeMassChange => "before-mass-change",
        KeepReason::MassChange => "mass-change",
        KeepReason::LastGoodCopy => "last-good-copy",
        KeepReason::NotDropped => "not-dropped",
    }
}
