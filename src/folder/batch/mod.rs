//! A command's inputs, however many. A [`Plan`] says what becomes of each, and is then run.

mod clashes;
mod concurrency;
mod decide;
mod listing;
mod mirror;
mod naming;
mod orphans;
mod outputs;
mod plan;
mod prefetcher;
mod runner;
mod wanted;

pub(crate) use decide::{BatchOptions, Mode};
pub(crate) use listing::InputSpec;
pub(crate) use mirror::{Deletion, Mirror};
pub(crate) use naming::Destination;
pub(crate) use outputs::{ClosedOutput, OutputWarning, Outputs};
pub(crate) use plan::{Job, Plan};
pub(crate) use runner::{JobOutcome, Worker};
pub(crate) use wanted::OutputSpec;
