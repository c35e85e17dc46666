//! Histories: directories of snapshots and parts, which are written once and never changed.

mod backup;
mod directory;
mod parent;
mod part_writer;
mod parts;
mod prune;
mod restore;
pub(crate) mod snapshot;
mod state;

pub(crate) use backup::{Backup, Changes};
pub(crate) use directory::{History, read_snapshot};
pub(crate) use parent::{ParentSnapshot, Requirements};
pub(crate) use part_writer::PartWriter;
pub(crate) use parts::{Checker, PartCondition, PartReader};
pub(crate) use prune::{PrunePlan, Retention, SnapshotSummary};
pub(crate) use restore::{Order, restore};
pub(crate) use state::State;
