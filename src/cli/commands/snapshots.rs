//! The commands that go through all of a history's snapshots: `list --snapshots` and `verify`.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::time::Instant;

use serde_json::json;

use crate::archive::{Parents, Selection};
use crate::cli::archives::RequestedPaths;
use crate::cli::args::{List, Verify};
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, check_stdout, report_reading};
use crate::cli::histories::{find_history, local_time, open_snapshot, snapshot_files};
use crate::cli::messages::{Status, json_line};
use crate::cli::reporter::{JobReport, ReportStyle, Reporter};
use crate::disk::{Target, print};
use crate::failure::{Failure, HistoryError, RestoreError, Result, UsageError, VerifyError};
use crate::folder::{Plan, Sink};
use crate::format::Strictness;
use crate::history::snapshot::{ItemKind, Snapshot};
use crate::history::{Checker, History, PartCondition, PartReader};
use crate::name::Name;
use crate::plural::count;
use crate::size::Size;

pub(super) fn list_snapshots(args: &List, context: &Context<'_>) -> Result<Status> {
    let input = &args.input;
    let history = find_history(&input.archive, None)?
        .ok_or(UsageError::Needs("--snapshots", "a history's directory"))?;
    if input.excludes(context.console)?.has_patterns() {
        return Err(UsageError::Conflict("--snapshots", "--exclude").into());
    }
    let (inputs, reporter) =
        (snapshot_files(&history, &history.snapshots), Reporter::new(false, context));
    let setup =
        DecryptionSetup::new(&inputs, &input.secrets, &input.trust, Strictness::Strict, context)?;
    let mut plan = Plan::read_only(&setup.given(&inputs)?, &reporter);
    check_stdout(&Target::stdout()?, &plan, &setup.secret_reader)?;
    let Some(opener) = setup.ask(&mut plan)? else { return Ok(reporter.finish("listed")) };

    let requested = RequestedPaths::new(&input.paths);
    let paths = requested.spellings();
    let (mut selection, hashing) =
        (Selection::new(&paths, None, Parents::Unwanted), RandomState::new());
    let mut last_version = hashing.build_hasher().finish();
    for mut job in std::mem::take(&mut plan.jobs) {
        let (snapshot, report) = match open_snapshot(&opener, &mut job) {
            Ok(opened) => opened,
            Err(failure) => {
                reporter.fail(&failure);
                continue;
            }
        };
        report_reading(context.console, &job.input.source.name(), &report);
        if !paths.is_empty() {
            let version = version_of(&snapshot, &mut selection, &hashing);
            if std::mem::replace(&mut last_version, version) == version {
                continue;
            }
        }
        print(line(&snapshot, args.json))?;
    }
    for path in requested.unmet(&selection) {
        reporter.fail(&Failure::new(&Name::stored(path), RestoreError::NotInArchive));
    }
    Ok(reporter.finish("listed"))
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
    let setup =
        DecryptionSetup::new(&inputs, &args.secrets, &args.trust, Strictness::Strict, context)?;
    let reporter =
        &Reporter::with_style(ReportStyle { is_batch: true, prints_json: args.json }, context);
    let mut plan = Plan::read_only(&setup.given(&inputs)?, reporter);
    if args.json {
        check_stdout(&Target::stdout()?, &plan, &setup.secret_reader)?;
    }
    let Some(opener) = setup.ask(&mut plan)? else { return Ok(reporter.finish("verified")) };
    reporter.expect_work(None);

    let mut jobs = std::mem::take(&mut plan.jobs);
    for history in histories {
        let mut checker =
            Checker::new(PartReader { history, decryptor: &opener.keys.decryptor, sink: reporter });
        let own: HashSet<_> =
            history.snapshots.iter().map(|id| history.snapshot_path(id)).collect();
        let mut named = HashSet::new();
        for mut job in jobs.extract_if(.., |job| own.contains(job.input.source.argument())) {
            let (name, started) = (job.input.source.name(), Instant::now());
            let (snapshot, read) = match open_snapshot(&opener, &mut job) {
                Ok(opened) => opened,
                Err(failure) => {
                    reporter.fail(&failure);
                    continue;
                }
            };
            for (name, part, condition) in checker.read_new_parts(&snapshot) {
                match condition {
                    PartCondition::Sound => reporter.record(
                        &name,
                        &JobReport::new(part.plaintext_len, None),
                        started.elapsed(),
                    ),
                    PartCondition::Repaired(health) => {
                        reporter.fail(&Failure::new(&name, VerifyError::on_parity(health)))
                    }
                    PartCondition::Unavailable => {}
                    PartCondition::Damaged => {
                        reporter.fail(&Failure::new(&name, HistoryError::Damaged))
                    }
                }
            }
            let lost = checker.lost_files(&snapshot);
            for item in lost.iter().filter(|item| named.insert(item.path.clone())) {
                console.damage(&Name::stored(&item.path), "lost");
            }
            if !lost.is_empty() {
                reporter.fail(&Failure::new(&name, HistoryError::LacksFiles(lost.len())));
            } else if !checker.has_read_all_of(&snapshot) {
                reporter.fail(&Failure::new(&name, HistoryError::Unchecked));
            } else if let Some(health) = read.losses() {
                reporter.fail(&Failure::new(&name, VerifyError::on_parity(health)));
            } else {
                let mut report = JobReport::new(job.input.stat.len, None);
                if !snapshot.is_complete() {
                    // An old gap would otherwise fail every run with --strict, until it is pruned.
                    let is_newest = history.snapshots.last() == Some(&snapshot.head.id);
                    let messages =
                        if is_newest { &mut report.warnings } else { &mut report.notices };
                    messages.push(
                        "it is intact, but lacks what could not be read when it was made".into(),
                    );
                }
                reporter.record(&name, &report, started.elapsed());
            }
        }
    }
    Ok(reporter.finish("verified"))
}
