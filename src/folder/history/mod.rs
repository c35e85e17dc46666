//! Histories: directories of snapshots and parts, which are written once and never changed.

mod backup;
mod base;
mod directory;
mod parts;
mod prune;
mod restore;
mod sealer;
mod state;

pub(crate) use backup::{Backup, Changes};
pub(crate) use base::{Base, Requirements};
pub(crate) use directory::{History, read_snapshot};
pub(crate) use parts::{Auditor, Condition, PartReader};
pub(crate) use prune::{Pruning, Retention, Summary};
pub(crate) use restore::{Order, restore};
pub(crate) use sealer::Sealer;
pub(crate) use state::State;
