//! From the arguments to a list of checked jobs, and running them.

mod delivery;
mod listing;
mod locations;
mod runner;
mod tally;
mod targets;

pub(super) use delivery::Delivery;
pub(super) use listing::{Listing, Side};
pub(super) use runner::{Job, Schedule, run};
pub(super) use tally::{Done, Tally};
pub(super) use targets::{in_place, plan};
