//! What the commands that write files do around each output.

use std::path::PathBuf;

use super::job::Job;
use super::runner::{Runner, Schedule};
use super::tally::{Done, Report, Tally};
use crate::cli::args::{Outputs, Threads};
use crate::cli::commit::{Committer, Durability, Original};
use crate::cli::files::{Content, Input, Output, Policy, Target};
use crate::cli::location::parent_of;
use crate::cli::place::Place;
use crate::cli::report::Failure;

pub(crate) struct Delivery<'a> {
    tally: &'a Tally<'a>,
    policy: Policy,
    removes_inputs: bool,
    is_joined: bool,
    /// The directories to make, even if nothing goes into them.
    to_create: Vec<PathBuf>,
    committer: Committer<'a>,
}

impl<'a> Delivery<'a> {
    /// For outputs that take their inputs' places.
    pub(crate) fn in_place(policy: Policy, tally: &'a Tally<'a>) -> Self {
        let committer = Committer::new(policy.durability, tally.context.console);
        Self {
            tally,
            policy,
            removes_inputs: false,
            is_joined: false,
            to_create: Vec::new(),
            committer,
        }
    }

    pub(crate) fn new(
        outputs: &Outputs,
        policy: Policy,
        to_create: Vec<PathBuf>,
        tally: &'a Tally<'a>,
    ) -> Self {
        let (removes_inputs, is_joined) = (outputs.rm, outputs.given().is_some());
        Self { removes_inputs, is_joined, to_create, ..Self::in_place(policy, tally) }
    }

    pub(crate) fn runner(&self, jobs: &[Job<'_, Target>], threads: Threads) -> Runner<'_> {
        let schedule = match jobs.first().and_then(|job| job.target.path()) {
            _ if self.is_joined => Schedule::Joined,
            _ if self.policy.durability == Durability::Unsynced => Schedule::Unsynced,
            Some(path) if jobs.len() > 1 && Committer::gains_by_grouping(parent_of(path)) => {
                Schedule::SyncGroups
            }
            _ => Schedule::SyncEach,
        };
        Runner {
            schedule,
            threads,
            most_read: u64::MAX,
            committer: &self.committer,
            tally: self.tally,
        }
    }

    pub(crate) fn open<'t>(
        &self,
        target: &'t Target,
        likely_len: Option<u64>,
    ) -> Result<Output<'t>, Failure> {
        if let Some(path) = target.path().filter(|_| !self.to_create.is_empty()) {
            self.committer
                .create_directory(parent_of(path), self.policy.content.directory_mode())?;
        }
        Output::open(target, self.policy, likely_len)
    }

    /// Ends an output of `encrypt` or `decrypt`, and says what is to become of its input.
    pub(crate) fn close(
        &self,
        output: Output<'_>,
        input: &Input<'_>,
        mut report: Report,
    ) -> Result<Done, Failure> {
        let name = &output.target.name;
        let Some(mut change) = output.finish()? else { return Ok(Done::Processed(report, None)) };
        let is_stream = !matches!(input.place, Place::File { .. });
        change.is_only_copy =
            is_stream && self.policy.force && self.policy.content != Content::Plaintext;
        report.outcome = if self.removes_inputs {
            change.removes =
                Some(Original { path: input.place.argument().into(), stat: input.stat });
            if input.stat.links > 1 {
                report.warnings.push("removed, but its other hard links remain".into());
            }
            format!("wrote {name}, and removed the input")
        } else if input.place.is_stdin() {
            format!("wrote {name}")
        } else {
            format!("wrote {name}, and kept the input")
        };
        Ok(Done::Processed(report, Some(change.into())))
    }

    /// A run that only failed leaves no empty directories behind.
    pub(crate) fn finish(self) {
        if !self.tally.has_only_failed() {
            let mode = self.policy.content.directory_mode();
            let create = |directory: &PathBuf| self.committer.create_directory(directory, mode);
            self.tally.passes(self.to_create.iter().try_for_each(create));
        }
        self.tally.passes(self.committer.finish());
    }
}
