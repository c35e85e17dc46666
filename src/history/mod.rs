//! Histories: directories of snapshots and parts, which are written once and never changed.

mod backup;
mod check;
mod directory;
mod events;
mod parent;
mod parent_search;
mod part_writer;
mod parts;
mod prune;
mod restore;
mod retention;
mod selection;
mod settings;
pub(crate) mod snapshot;
mod state;
mod store;
#[cfg(test)]
mod tests;
mod versions;

pub(crate) use backup::BackupSummary;
pub(crate) use directory::{History, OpenedSnapshot, read_snapshot};
pub(crate) use events::{FullBackupReason, HistoryEvent, HistorySink};
pub(crate) use parts::PartReader;
pub(crate) use restore::{Order, restore};
pub(crate) use retention::{Retention, SnapshotSummary};
pub(crate) use selection::{When, snapshot_id};
pub(crate) use settings::{BackupKeys, BackupSettings, Reuse};
pub(crate) use state::is_state;
pub(crate) use store::Changes;
pub(crate) use versions::VersionTracker;
