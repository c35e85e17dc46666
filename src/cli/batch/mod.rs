//! From the arguments to a list of checked jobs, and running them.

mod decide;
mod delivery;
mod job;
mod listing;
mod runner;
mod tally;
mod width;

pub(super) use decide::{in_place, plan};
pub(super) use delivery::Delivery;
pub(super) use job::Job;
pub(super) use listing::{Listing, Side};
pub(super) use runner::{Runner, Schedule};
pub(super) use tally::{Done, Report, Tally};
