//! A command's inputs, however many. [`Inputs`] are only read, and a [`Plan`] gives each an output.

mod clashes;
mod concurrency;
mod input_file;
mod inputs;
mod job;
mod listing;
mod missing;
mod naming;
mod outputs;
mod plan;
mod planner;
mod runner;

pub(crate) use input_file::{InputFile, InputSpec};
pub(crate) use inputs::{Inputs, ReadFn};
pub(crate) use job::{Job, JobOutcome};
pub(crate) use listing::WalkedRoot;
pub(crate) use naming::{Destination, Naming};
pub(crate) use outputs::{BatchOptions, ClosedOutput, OutputWarning, Outputs, Preserve};
pub(crate) use plan::{Plan, WriteFn};
pub(crate) use planner::Planner;
