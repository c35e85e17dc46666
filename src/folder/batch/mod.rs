//! A command's inputs, however many. A [`Plan`] says what becomes of each, and is then run.

mod clashes;
mod decide;
mod listing;
mod lookout;
mod mirror;
mod naming;
mod orphans;
mod outputs;
mod plan;
mod runner;
mod wanted;
mod width;

pub(crate) use decide::{Derivation, Mode};
pub(crate) use listing::Given;
pub(crate) use mirror::{Deletion, Mirror};
pub(crate) use naming::Destination;
pub(crate) use outputs::{Closed, Outputs, Shortfall};
pub(crate) use plan::{Job, Plan};
pub(crate) use runner::{Done, Worker};
pub(crate) use wanted::Wanted;
