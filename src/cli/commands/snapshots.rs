//! `aegis-enc list --snapshots`.

use serde_json::json;

use crate::archive::{Parents, Selection};
use crate::cli::archives::RequestedPaths;
use crate::cli::args::List;
use crate::cli::context::Context;
use crate::cli::decryption::{DecryptionSetup, check_stdout, report_reading};
use crate::cli::histories::{local_time, open_snapshots, snapshot_files};
use crate::cli::messages::json_line;
use crate::cli::reporter::Reporter;
use crate::disk::{Target, print};
use crate::failure::{Failure, RestoreError, Result, Status, UsageError};
use crate::folder::Sink;
use crate::format::Strictness;
use crate::history::snapshot::Snapshot;
use crate::history::{History, VersionTracker};
use crate::name::Name;
use crate::plural::count;
use crate::size::Size;

pub(super) fn list_snapshots(args: &List, context: &Context<'_>) -> Result<Status> {
    let input = &args.input;
    let history = History::find(&input.archive, None)?
        .ok_or(UsageError::Needs("--snapshots", "a history's directory"))?;
    if input.excludes(context.console)?.has_patterns() {
        return Err(UsageError::Conflict("--snapshots", "--exclude").into());
    }
    let files = snapshot_files(&[history]);
    let reporter = &Reporter::new(false, context);
    let setup =
        DecryptionSetup::new(&files, &input.secrets, &input.trust, Strictness::Strict, context)?;
    let mut inputs = setup.list(&files, reporter)?;
    check_stdout(&Target::stdout()?, &inputs, &setup.secret_reader)?;
    let Some(opener) = setup.ask(&mut inputs)? else { return Ok(reporter.finish("listed")) };

    let requested = RequestedPaths::new(&input.paths);
    let paths = requested.spellings();
    let mut selection = Selection::new(&paths, None, Parents::Unwanted);
    let mut versions = VersionTracker::new();
    for opened in open_snapshots(&opener, inputs.jobs, reporter) {
        report_reading(context.console, &opened.name, &opened.report);
        if paths.is_empty() || versions.has_changed(&opened.snapshot, &mut selection) {
            print(line(&opened.snapshot, args.json))?;
        }
    }
    for path in requested.not_found(&selection) {
        reporter.fail(&Failure::new(&Name::stored(path), RestoreError::NotInArchive));
    }
    Ok(reporter.finish("listed"))
}

fn line(snapshot: &Snapshot, is_json: bool) -> String {
    let id = snapshot.head.id;
    let (files, size) = snapshot.totals();
    let added = snapshot.added_len();
    let complete = snapshot.is_complete();
    if is_json {
        let time = id.time.as_second();
        let id = id.to_string();
        return json_line(
            &json!({"id": id, "time": time, "files": files, "size": size, "added": added, "complete": complete}),
        );
    }
    let time = local_time(&id);
    let mark = if complete { "" } else { ", incomplete" };
    format!("{id}  {time}  {}, {}, added {}{mark}\n", count(files, "file"), Size(size), Size(added))
}
