//! Histories: directories of snapshots and parts, which are written once and never changed.

mod backup;
mod check;
mod directory;
mod events;
mod index;
mod input;
mod matching;
mod own_files;
mod parts;
mod path_set;
mod prune;
mod reader;
mod restore;
mod retention;
mod search;
mod selection;
pub(crate) mod snapshot;
mod state;
#[cfg(test)]
mod tests;
mod versions;

pub(crate) use backup::{
    BackupKeys, BackupSettings, BackupSummary, BackupTarget, Changes, Outcome, Sources, StatePolicy,
};
pub(crate) use directory::{History, lock_histories_among, snapshot_id};
pub(crate) use events::{FullBackupReason, HistoryEvent, HistorySink};
pub(crate) use index::{SnapshotIndex, SnapshotInfo, Trust};
pub(crate) use own_files::OwnFiles;
pub(crate) use prune::{PrunePlan, PruneSurvey};
pub(crate) use reader::{HistoryReader, OpenedSnapshot};
pub(crate) use restore::{OpenExisting, Order, RestoreSettings, restore};
pub(crate) use retention::{KeepReason, Retention};
pub(crate) use search::{FoundVersion, FoundVersions, Matches, PathTest};
pub(crate) use selection::{Choice, When, choose, choose_by_id, choose_by_name};
pub(crate) use state::is_state;
pub(crate) use versions::{Change, Version, Versions};
