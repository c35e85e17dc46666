//! One run of `backup`: find the parent, store what the history lacks, and write the snapshot last.

mod basis;
mod catalog;
mod changes;
mod contents;
pub(super) mod cutter;
mod listing;
mod mounts;
mod parent;
pub(super) mod parent_choice;
mod parent_search;
mod part_writer;
mod pipeline;
mod refusals;
mod reliance;
mod run;
mod settings;
mod store;
mod target;
mod times;

pub(crate) use changes::Changes;
pub(crate) use run::{BackupSummary, Outcome};
pub(crate) use settings::{BackupKeys, BackupSettings, Sources};
pub(crate) use target::{BackupTarget, StatePolicy};
