//! What `encrypt` and `decrypt` do around each output: its directory, its sync, and `--rm`.

use std::fs;
use std::path::PathBuf;

use super::runner::Schedule;
use super::tally::Tally;
use crate::cli::args::{Inputs, Outputs};
use crate::cli::files::{Directories, Durability, Input, Output, Policy, Target, parent_of};
use crate::cli::report::{About, Console, Failure, Problem};

pub(crate) struct Delivery {
    policy: Policy,
    removes_inputs: bool,
    /// Otherwise each directory is synced once, at the end.
    syncs_each: bool,
    is_joined: bool,
    to_create: Vec<PathBuf>,
    directories: Directories,
}

impl Delivery {
    pub(crate) fn new(
        (inputs, outputs): (&Inputs, &Outputs),
        policy: Policy,
        to_create: Vec<PathBuf>,
    ) -> Self {
        Self {
            policy,
            removes_inputs: outputs.rm,
            syncs_each: outputs.rm || !inputs.are_several(),
            is_joined: outputs.given().is_some(),
            to_create,
            directories: Directories::default(),
        }
    }

    pub(crate) fn schedule(&self) -> Schedule {
        if self.is_joined {
            Schedule::Joined
        } else {
            Schedule::Independent(self.policy.durability)
        }
    }

    pub(crate) fn open<'t>(
        &self,
        target: &'t Target,
        likely_len: Option<u64>,
    ) -> Result<Output<'t>, Failure> {
        if let Some(path) = target.path().filter(|_| !self.to_create.is_empty()) {
            self.directories.create(parent_of(path), self.policy.content.directory_mode())?;
        }
        Output::open(target, self.policy, likely_len)
    }

    /// Returns what happened, in words.
    pub(crate) fn commit(
        &self,
        output: Output<'_>,
        input: &Input<'_>,
        console: &Console,
    ) -> Result<String, Failure> {
        let target = output.target;
        output.commit(&self.directories)?;
        if self.syncs_each {
            self.sync()?;
        }
        if self.removes_inputs {
            input.place.check_unchanged(input.stat).about(&input.name)?;
            fs::remove_file(input.place.argument()).map_err(Problem::Remove).about(&input.name)?;
            if input.stat.links > 1 {
                console.warn(&input.name, "warning: removed, but its other hard links remain");
            }
        }
        Ok(match (target.path(), input.place.is_stdin(), self.removes_inputs) {
            (None, ..) => String::new(),
            (_, true, _) => format!("wrote {}", target.name),
            (_, _, true) => format!("wrote {}, and removed the input", target.name),
            (_, _, false) => format!("wrote {}, and kept the input", target.name),
        })
    }

    /// A run that only failed leaves no empty directories behind.
    pub(crate) fn finish(self, tally: &Tally<'_>) {
        if !tally.has_only_failed() {
            let mode = self.policy.content.directory_mode();
            tally
                .passes(self.to_create.iter().try_for_each(|it| self.directories.create(it, mode)));
        }
        tally.passes(self.sync());
    }

    fn sync(&self) -> Result<(), Failure> {
        if self.policy.durability == Durability::Synced { self.directories.sync() } else { Ok(()) }
    }
}
