//! A command's inputs, however many. It first decides what becomes of each, and then acts.

mod clashes;
mod decide;
mod job;
mod listing;
mod mirror;
mod orphans;
mod output;
mod runner;
mod tally;
mod width;

use std::path::PathBuf;

pub(crate) use job::Job;
pub(crate) use listing::Listing;
pub(crate) use mirror::{Deletion, Mirror, Wanted};
pub(crate) use tally::{Done, Report, Skip, Tally};

use crate::cli::args::{Inputs, Outputs};
use crate::cli::context::Context;
use crate::cli::report::Status;
use crate::disk::{Committer, Content, Policy, Target, print};
use crate::failure::{Failure, PlanFault, Result};
use crate::format::Strictness;
use crate::name::Name;
use width::Schedule;

pub(crate) struct Batch<'a> {
    inputs: &'a Inputs,
    pub outputs: &'a Outputs,
    pub policy: Policy,
    pub tally: Tally<'a>,
    committer: Committer<'a>,
    schedule: Schedule,
    /// How the headers of encrypted inputs are read.
    pub strictness: Strictness,
    /// One of the existing outputs that stay as they are, to try the secrets on.
    pub kept_output: Option<Target>,
    /// Set under `--update`.
    pub mirror: Option<Mirror>,
    /// The directories to make, even if nothing goes into them.
    directories: Vec<PathBuf>,
    /// The outputs that were not there before this run.
    new_outputs: Vec<PathBuf>,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(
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
            mirror: None,
            directories,
            new_outputs: Vec::new(),
        }
    }

    /// Lists what `jobs` would write and remove, and changes nothing.
    pub(crate) fn dry_run(self, jobs: &[Job<'_, Target>], verb: &str) -> Result<Status> {
        let mut lines = String::new();
        for Job { entry, target, .. } in jobs {
            lines += &format!("write {}\n", target.name);
            if self.outputs.rm {
                lines += &format!("remove {}\n", entry.place.name());
            }
            self.tally.count_one(entry.stat.len, Status::Done);
        }
        for (path, ..) in self.mirror_to_prune().iter().flat_map(|it| &it.orphans.files) {
            lines += &format!("remove {}\n", Name::of(path));
            self.tally.count_removed();
        }
        print(lines).map(|()| self.tally.finish(&format!("would be {verb}")))
    }

    /// Makes the outputs durable, tidies a mirror, and sums up. `verb` is what was done, such as
    /// "encrypted".
    pub(crate) fn finish(self, verb: &str) -> Status {
        let (tally, committer) = (&self.tally, &self.committer);
        // A run that only failed leaves no empty directories behind.
        if !tally.has_only_failed() {
            tally.passes(self.directories.iter().try_for_each(|it| self.create_directory(it)));
        }
        // A renamed file's new output is on disk before its old one goes.
        if tally.passes(committer.finish())
            && let Some(mirror) = &self.mirror
        {
            // Removal comes first, since it goes by the names as they are stored now.
            if let Some(mirror) = self.mirror_to_prune() {
                mirror.orphans.remove(committer, tally);
            }
            mirror.touch_up(committer).into_iter().for_each(|result| _ = tally.passes(result));
            tally.passes(committer.finish());
        }
        self.warn_of_clashes();
        tally.finish(verb)
    }

    /// The mirror, if `--delete` was given and may go ahead.
    fn mirror_to_prune(&self) -> Option<&Mirror> {
        let mirror = self.mirror.as_ref()?;
        let Deletion::UpTo(most) = mirror.deletion else { return None };
        if self.tally.has_failed() {
            self.tally
                .context
                .console
                .say("--delete removes nothing, because something has failed");
            return None;
        } else if mirror.orphans.files.len() > most {
            self.tally
                .fail(&Failure::Plan(PlanFault::TooManyRemovals(mirror.orphans.files.len(), most)));
            return None;
        }
        Some(mirror)
    }
}
