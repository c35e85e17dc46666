//! Many files at once: one walk, batches and mirrors, packing and restoring.

mod acl_text;
mod batch;
mod pack;
mod restore;
mod walk;

pub(crate) use batch::{Batch, Deletion, Done, Job, Listing, Mirror, Report, Skip, Tally, Wanted};
pub(crate) use pack::{Packer, Root, Survey};
pub(crate) use restore::{OnExisting, Restorer, Rules, relay};
pub(crate) use walk::{Excludes, InputKind, SUFFIX};
