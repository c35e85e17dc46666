//! A command's inputs, however many. It first decides what becomes of each, and then acts.

mod decide;
mod job;
mod listing;
mod output;
mod runner;
mod tally;
mod width;

use std::path::PathBuf;

pub(super) use job::Job;
pub(super) use listing::{InputKind, Listing};
pub(super) use tally::{Done, Report, Skip, Tally};

use super::args::{Inputs, Outputs};
use super::commit::Committer;
use super::context::Context;
use super::files::{Content, Policy, Target};
use super::report::Status;
use crate::format::Strictness;
use width::Schedule;

pub(super) struct Batch<'a> {
    inputs: &'a Inputs,
    outputs: &'a Outputs,
    policy: Policy,
    pub tally: Tally<'a>,
    committer: Committer<'a>,
    schedule: Schedule,
    /// How the headers of encrypted inputs are read.
    pub strictness: Strictness,
    /// One of the existing outputs that stay as they are, to try the secrets on.
    pub kept_output: Option<Target>,
    /// The directories to make, even if nothing goes into them.
    directories: Vec<PathBuf>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(
        inputs: &'a Inputs,
        outputs: &'a Outputs,
        content: Content,
        context: &Context<'a>,
    ) -> Self {
        let (policy, tally) = (Policy::new(content, outputs), Tally::new(inputs, context));
        let committer = Committer::new(policy.durability, context.console);
        let schedule =
            if outputs.given().is_some() { Schedule::Joined } else { Schedule::Unsynced };
        let (strictness, directories) = (Strictness::Strict, Vec::new());
        Self {
            inputs,
            outputs,
            policy,
            tally,
            committer,
            schedule,
            strictness,
            kept_output: None,
            directories,
        }
    }

    /// Makes the outputs durable, and sums up. `verb` is what was done, such as "encrypted".
    pub(super) fn finish(self, verb: &str) -> Status {
        // A run that only failed leaves no empty directories behind.
        if !self.tally.has_only_failed() {
            self.tally.passes(self.directories.iter().try_for_each(|it| self.create_directory(it)));
        }
        self.tally.passes(self.committer.finish());
        self.tally.finish(verb)
    }
}
