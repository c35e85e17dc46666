//! Many files at once: one walk, batches and mirrors, packing, restoring, comparing and histories.
//!
//! This module knows no option, message or terminal. It takes plain values, and tells a [`Sink`]
//! what happens.

mod acl_text;
mod batch;
mod compare;
mod events;
pub(crate) mod history;
mod pack;
mod restore;
mod walk;

pub(crate) use batch::{Closed, Deletion, Derivation, Destination, Done, Given, Job, Mirror, Mode};
pub(crate) use batch::{Outputs, Plan, Shortfall, Wanted, Worker};
pub(crate) use compare::{Difference, Held, Inventory};
pub(crate) use events::{
    BatchEvent, Loss, PackEvent, PartEvent, RestoreEvent, Sink, Skip, WalkEvent,
};
pub(crate) use pack::{OwnSecrets, Packer, Root, Survey};
pub(crate) use restore::{OnExisting, Restorer, Rules, relay};
pub(crate) use walk::{Doubt, Excludes, InputKind, SUFFIX, is_clutter};
