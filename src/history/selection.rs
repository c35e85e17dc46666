//! Finding the snapshots that a path and an `--at` value select.

use std::path::Path;

use jiff::Timestamp;

use super::directory::History;
use super::snapshot::RunId;
use crate::disk::parent_of;
use crate::failure::{About, Failure, HistoryError, Result, UsageError};
use crate::name::Name;
use crate::os;

/// Names one snapshot of a history.
#[derive(Clone)]
pub(crate) enum When {
    /// The newest at or before this time.
    By(Timestamp),
    IdStart(String),
}

impl History {
    /// Finds the history for `path`, which is a history's directory or one snapshot's file. The
    /// result lists only the snapshots that were asked for, and at least one. Returns `None` for
    /// any other file.
    pub(crate) fn find(path: &Path, at: Option<&When>) -> Result<Option<Self>> {
        let name = Name::of(path);
        if path == "-" || !os::is_directory(path) {
            // A path that leads nowhere is left to fail as any missing input does.
            if path != "-" && os::stat(path).is_err() {
                return Ok(None);
            }
            if at.is_some() {
                return Err(Failure::new(
                    &name,
                    UsageError::Needs("--at", "a history's directory"),
                ));
            }
            let Some(id) = snapshot_id(path) else { return Ok(None) };
            let mut history = Self::empty(parent_of(path));
            history.snapshots.push(id);
            return Ok(Some(history));
        }
        let mut history = Self::list(path)?;
        history.check_has_snapshot()?;
        if let Some(when) = at {
            history.snapshots = vec![choose(&history.snapshots, when).about(&name)?];
        }
        Ok(Some(history))
    }

    pub(crate) fn check_has_snapshot(&self) -> Result<()> {
        if self.snapshots.is_empty() {
            return Err(Failure::new(&self.name(), HistoryError::NoSnapshot));
        }
        Ok(())
    }

    /// Adds this history to `histories`. Selections from one directory are merged, because they
    /// share parts.
    pub(crate) fn merge_into(self, histories: &mut Vec<Self>) {
        match histories.iter_mut().find(|known| known.directory == self.directory) {
            Some(known) => {
                known.snapshots.extend(self.snapshots);
                known.snapshots.sort_unstable();
                known.snapshots.dedup();
            }
            None => histories.push(self),
        }
    }
}

pub(super) fn choose(snapshots: &[RunId], when: &When) -> Result<RunId> {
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

/// The ID in the name of a snapshot's file.
pub(crate) fn snapshot_id(path: &Path) -> Option<RunId> {
    RunId::of_snapshot(path.file_name()?.to_str()?)
}
