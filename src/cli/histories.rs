//! From an argument to a history's snapshots.

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::cli::args::{InputArgs, When};
use crate::cli::decryption::FileOpener;
use crate::disk::parent_of;
use crate::failure::{About, Failure, HistoryError, Result, UsageError};
use crate::folder::Job;
use crate::history::snapshot::{RunId, Snapshot};
use crate::history::{History, read_snapshot};
use crate::name::Name;
use crate::plural::count;
use crate::{file, os};

/// The history that `path` is, or whose snapshot's file it is. It has only the snapshots that were
/// asked for, and at least one. Returns `None` for any other file.
pub(crate) fn find_history(path: &Path, at: Option<&When>) -> Result<Option<History>> {
    let name = Name::of(path);
    if path == "-" || !os::is_directory(path) {
        let id = snapshot_id(path).filter(|_| os::stat(path).is_ok());
        // A path that leads nowhere is left to fail as any missing input does.
        if at.is_some() && (path == "-" || os::stat(path).is_ok()) {
            return Err(Failure::new(&name, UsageError::Needs("--at", "a history's directory")));
        }
        let Some(id) = id else { return Ok(None) };
        let mut history = History::empty(parent_of(path));
        history.snapshots.push(id);
        return Ok(Some(history));
    }
    let mut history = History::list(path)?;
    if history.snapshots.is_empty() {
        return Err(Failure::new(&name, HistoryError::NoSnapshot));
    }
    if let Some(when) = at {
        history.snapshots = vec![choose(&history.snapshots, when).about(&name)?];
    }
    Ok(Some(history))
}

fn choose(snapshots: &[RunId], when: &When) -> Result<RunId> {
    let chosen = match when {
        When::By(time) => snapshots.iter().rfind(|id| id.time <= *time),
        When::IdStart(start) => {
            let mut fitting = snapshots.iter().filter(|id| id.to_string().starts_with(start));
            let first = fitting.next();
            if fitting.next().is_some() {
                return Err(UsageError::AtSeveral.into());
            }
            first
        }
    };
    Ok(*chosen.ok_or(HistoryError::NoneAt)?)
}

pub(crate) fn snapshot_id(path: &Path) -> Option<RunId> {
    RunId::of_snapshot(path.file_name()?.to_str()?)
}

/// The files of some of a history's snapshots, to be opened as any inputs are.
pub(crate) fn snapshot_files(history: &History, ids: &[RunId]) -> InputArgs {
    InputArgs::of(ids.iter().map(|id| history.snapshot_path(id)).collect())
}

/// Reads the snapshot that is the input of `job`, and says what reading it has passed over.
pub(crate) fn open_snapshot<'a>(
    opener: &FileOpener<'a>,
    job: &mut Job<'a, ()>,
) -> Result<(Snapshot, file::ReadReport)> {
    let id = snapshot_id(job.input.source.argument()).expect("the job was made from an ID");
    let read = opener
        .open(job)
        .and_then(|mut opened| Ok((read_snapshot(&mut opened, &id)?, opened.report())));
    read.map_err(|failure| Failure::OfSnapshot(failure.into()))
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
