//! The commands that go through all of a history's snapshots: `list --snapshots` and `verify`.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::time::Instant;

use serde_json::json;

use crate::archive::snapshot::{ItemKind, Snapshot};
use crate::archive::{Parents, Selection};
use crate::cli::archives::Asked;
use crate::cli::args::{List, Verify};
use crate::cli::context::Context;
use crate::cli::histories::{find_history, local_time, open_snapshot, snapshot_files};
use crate::cli::opening::{Opening, check_stdout, tell_of_reading};
use crate::cli::report::{Status, json_line};
use crate::cli::tally::{Report, Style, Tally};
use crate::disk::{Target, print};
use crate::failure::{Failure, HistoryFault, RestoreFault, Result, UsageFault, Verdict};
use crate::folder::history::{Auditor, Condition, History, PartReader};
use crate::folder::{Plan, Sink};
use crate::format::Strictness;
use crate::name::Name;
use crate::plural::count;
use crate::size::Size;

pub(super) fn list_snapshots(args: &List, context: &Context<'_>) -> Result<Status> {
    let input = &args.input;
    let history = find_history(&input.archive, None)?
        .ok_or(UsageFault::Needs("--snapshots", "a history's directory"))?;
    if input.excludes(context.console)?.has_patterns() {
        return Err(UsageFault::Conflict("--snapshots", "--exclude").into());
    }
    let (inputs, tally) =
        (snapshot_files(&history, &history.snapshots), Tally::new(false, context));
    let opening = Opening::new(&inputs, &input.secrets, &input.trust, Strictness::Strict, context)?;
    let mut plan = Plan::read_only(&opening.given(&inputs)?, &tally);
    check_stdout(&Target::stdout()?, &plan, &opening.sources)?;
    let Some(unlocker) = opening.ask(&mut plan)? else { return Ok(tally.finish("listed")) };

    let asked = Asked::new(&input.paths);
    let paths = asked.spellings();
    let (mut selection, hashing) =
        (Selection::new(&paths, None, Parents::Unwanted), RandomState::new());
    let mut last_version = hashing.build_hasher().finish();
    for mut job in std::mem::take(&mut plan.jobs) {
        let (snapshot, report) = match open_snapshot(&unlocker, &mut job) {
            Ok(opened) => opened,
            Err(failure) => {
                tally.fail(&failure);
                continue;
            }
        };
        tell_of_reading(context.console, &job.entry.place.name(), &report);
        if !paths.is_empty() {
            let version = version_of(&snapshot, &mut selection, &hashing);
            if std::mem::replace(&mut last_version, version) == version {
                continue;
            }
        }
        print(line(&snapshot, args.json))?;
    }
    for path in asked.unmet(&selection) {
        tally.fail(&Failure::new(&Name::stored(path), RestoreFault::NotInArchive));
    }
    Ok(tally.finish("listed"))
}

/// A number that changes whenever a restore of the selected paths would.
fn version_of(snapshot: &Snapshot, selection: &mut Selection<'_>, hashing: &RandomState) -> u64 {
    let wanted: Vec<_> =
        snapshot.items.iter().filter(|item| selection.admits(&item.entry())).collect();
    // A hard link has the contents of its target, which may lie elsewhere.
    let links = wanted.iter().filter(|item| item.kind == ItemKind::HardLink);
    let targets: HashSet<&[u8]> = links.map(|link| &*link.link).collect();
    let mut hasher = hashing.build_hasher();
    for item in snapshot.items.iter().filter(|item| targets.contains(&*item.path)).chain(wanted) {
        item.as_restored().hash(&mut hasher);
    }
    hasher.finish()
}

/// The number of files, under each of their names, and their size.
fn totals(snapshot: &Snapshot) -> (usize, u64) {
    let files = snapshot
        .items
        .iter()
        .filter(|item| matches!(item.kind, ItemKind::File | ItemKind::HardLink));
    (files.clone().count(), files.fold(0, |sum, item| item.size.saturating_add(sum)))
}

fn line(snapshot: &Snapshot, is_json: bool) -> String {
    let (id, (files, size)) = (snapshot.head.id, totals(snapshot));
    let (added, complete) = (snapshot.added_len(), snapshot.is_complete());
    if is_json {
        let (id, time) = (id.to_string(), id.time.as_second());
        return json_line(
            &json!({"id": id, "time": time, "files": files, "size": size, "added": added, "complete": complete}),
        );
    }
    let (time, mark) = (local_time(&id), if complete { "" } else { ", incomplete" });
    format!("{id}  {time}  {}, {}, added {}{mark}\n", count(files, "file"), Size(size), Size(added))
}

/// Checks every snapshot, every part that one needs, and every file's hash.
pub(super) fn verify_histories(
    args: &Verify,
    histories: &[History],
    context: &Context<'_>,
) -> Result<Status> {
    let (console, mut inputs) = (context.console, args.inputs.clone());
    inputs.files = histories
        .iter()
        .flat_map(|history| snapshot_files(history, &history.snapshots).files)
        .collect();
    let opening = Opening::new(&inputs, &args.secrets, &args.trust, Strictness::Strict, context)?;
    let tally = &Tally::with_style(Style { is_batch: true, prints_json: args.json }, context);
    let mut plan = Plan::read_only(&opening.given(&inputs)?, tally);
    if args.json {
        check_stdout(&Target::stdout()?, &plan, &opening.sources)?;
    }
    let Some(unlocker) = opening.ask(&mut plan)? else { return Ok(tally.finish("verified")) };
    tally.expect_work(None);

    let mut jobs = std::mem::take(&mut plan.jobs);
    for history in histories {
        let mut auditor = Auditor::new(PartReader {
            history,
            decryptor: &unlocker.opener.decryptor,
            sink: tally,
        });
        let own: HashSet<_> =
            history.snapshots.iter().map(|id| history.snapshot_path(id)).collect();
        let mut named = HashSet::new();
        for mut job in jobs.extract_if(.., |job| own.contains(job.entry.place.argument())) {
            let (name, started) = (job.entry.place.name(), Instant::now());
            let (snapshot, read) = match open_snapshot(&unlocker, &mut job) {
                Ok(opened) => opened,
                Err(failure) => {
                    tally.fail(&failure);
                    continue;
                }
            };
            for (name, part, condition) in auditor.read_new_parts(&snapshot) {
                match condition {
                    Condition::Sound => tally.record(
                        &name,
                        &Report::new(part.plaintext_len, None),
                        started.elapsed(),
                    ),
                    Condition::Repaired(health) => {
                        tally.fail(&Failure::new(&name, Verdict::on_parity(health)))
                    }
                    Condition::Unavailable => {}
                    Condition::Damaged => tally.fail(&Failure::new(&name, HistoryFault::Damaged)),
                }
            }
            let lost = auditor.lost_files(&snapshot);
            for item in lost.iter().filter(|item| named.insert(item.path.clone())) {
                console.damage(&Name::stored(&item.path), "lost");
            }
            if !lost.is_empty() {
                tally.fail(&Failure::new(&name, HistoryFault::LacksFiles(lost.len())));
            } else if !auditor.has_read_all_of(&snapshot) {
                tally.fail(&Failure::new(&name, HistoryFault::Unchecked));
            } else if let Some(health) = read.losses() {
                tally.fail(&Failure::new(&name, Verdict::on_parity(health)));
            } else {
                let mut report = Report::new(job.entry.stat.len, None);
                if !snapshot.is_complete() {
                    // An old gap would otherwise fail every run with --strict, until it is pruned.
                    let is_newest = history.snapshots.last() == Some(&snapshot.head.id);
                    let messages =
                        if is_newest { &mut report.warnings } else { &mut report.notices };
                    messages.push(
                        "it is intact, but lacks what could not be read when it was made".into(),
                    );
                }
                tally.record(&name, &report, started.elapsed());
            }
        }
    }
    Ok(tally.finish("verified"))
}
