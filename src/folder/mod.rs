//! Many files at once: the walk, batches, packing, restoring and comparing.
//!
//! This module knows no terminal. It takes plain values, and tells a [`Sink`] what happens.

mod acl_text;
mod batch;
mod compare;
mod events;
mod pack;
mod print;
mod restore;
#[cfg(test)]
mod tests;
mod walk;

pub(crate) use batch::{
    BatchOptions, ClosedOutput, Destination, InputFile, InputSpec, Inputs, Job, JobOutcome, Naming,
    OutputWarning, Outputs, Plan, Planner, Preserve, ReadFn, WalkedRoot, WriteFn,
};
pub(crate) use compare::{Difference, Inventory, StoredEntry};
pub(crate) use events::{
    BatchEvent, MetadataLoss, PackEvent, RestoreEvent, Sink, SkipReason, WalkEvent,
};
pub(crate) use pack::{
    Added, ArchiveFile, Attempt, KeyDetector, PackSettings, PackSummary, Packer, SourceEntry,
    SourceFile, SourcePath, SourceRoot, SourceScanner, Store,
};
pub(crate) use print::{ContentPrinter, write_after_hole};
pub(crate) use restore::{OnExisting, Ownership, RestoreOptions, Restorer, relay};
pub(crate) use walk::{
    Excludes, InputKind, PatternWarning, SUFFIX, Step, Walk, WalkEntry, has_gone, has_suffix,
    is_clutter,
};
