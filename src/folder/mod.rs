//! Many files at once: one walk, batches and mirrors, packing, restoring, comparing and histories.
//!
//! This module knows no option, message or terminal. It takes plain values, and tells a [`Sink`]
//! what happens.

mod acl_text;
mod batch;
mod compare;
mod events;
mod pack;
mod restore;
mod walk;

pub(crate) use batch::{
    BatchOptions, ClosedOutput, Deletion, Destination, InputSpec, Job, JobOutcome, Mirror, Mode,
    OutputSpec, OutputWarning, Outputs, Plan, Worker,
};
pub(crate) use compare::{Difference, Inventory, StoredEntry};
pub(crate) use events::{
    BatchEvent, MetadataLoss, PackEvent, PartEvent, RestoreEvent, Sink, SkipReason, WalkEvent,
};
pub(crate) use pack::{
    Added, KeyDetector, Packer, SourceEntry, SourceFile, SourceRoot, SourceScanner, Store,
};
pub(crate) use restore::{OnExisting, RestoreOptions, Restorer, relay};
pub(crate) use walk::{Excludes, InputKind, PatternWarning, SUFFIX, is_clutter};
