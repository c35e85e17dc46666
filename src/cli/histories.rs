//! Opening a history's snapshots, and describing them.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::cli::args::InputArgs;
use crate::cli::decryption::FileOpener;
use crate::failure::{Failure, Result};
use crate::folder::{Job, Sink};
use crate::history::snapshot::RunId;
use crate::history::{History, OpenedSnapshot, read_snapshot, snapshot_id};
use crate::plural::count;

/// The files of all the snapshots that `histories` list, to be opened as any inputs are.
pub(crate) fn snapshot_files(histories: &[History]) -> InputArgs {
    InputArgs::of(histories.iter().flat_map(|history| history.snapshot_paths()).collect())
}

/// Reads the snapshot that is the input of `job`.
pub(crate) fn open_snapshot<'a>(
    opener: &FileOpener<'a>,
    job: &mut Job<'a>,
) -> Result<OpenedSnapshot> {
    let id = snapshot_id(job.input.source.argument()).expect("the job was made from an ID");
    let mut read = || {
        let mut opened = opener.open(job)?;
        let snapshot = read_snapshot(&mut opened, &id)?;
        Ok(OpenedSnapshot {
            snapshot,
            name: job.name(),
            stored_len: job.input.stat.len,
            report: opened.report(),
        })
    };
    read().map_err(|failure: Failure| Failure::OfSnapshot(failure.into()))
}

/// Reads the snapshots one at a time. Those that fail are reported, and left out.
pub(crate) fn open_snapshots<'a>(
    opener: &FileOpener<'a>,
    jobs: impl IntoIterator<Item = Job<'a>>,
    sink: &dyn Sink,
) -> impl Iterator<Item = OpenedSnapshot> {
    jobs.into_iter().filter_map(|mut job| {
        open_snapshot(opener, &mut job).inspect_err(|failure| sink.fail(failure)).ok()
    })
}

pub(crate) fn local_time(id: &RunId) -> String {
    TimeZone::system().to_datetime(id.time).strftime("%F %T").to_string()
}

/// When a snapshot was made, and how long ago, so that one that is too old stands out.
pub(crate) fn describe_age(id: &RunId) -> String {
    let age = match usize::try_from(Timestamp::now().duration_since(id.time).as_secs()) {
        Err(_) => "which is in the future".into(),
        Ok(seconds @ ..7200) => count(seconds / 60, "minute") + " ago",
        Ok(seconds @ ..172_800) => count(seconds / 3600, "hour") + " ago",
        Ok(seconds) => count(seconds / 86_400, "day") + " ago",
    };
    format!("this snapshot is of {}, {age}", local_time(id))
}
