//! The steps of a batch before and after each output, and after the last one.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use super::clashes::report_clashes;
use super::job::Job;
use crate::disk::{
    Change, Committer, ContentKind, Existing, Input, InputSource, InputToRemove, Output, Target,
    WritePolicy, parent_of,
};
use crate::failure::{DiskError, Failure, Result};
use crate::folder::events::Sink;
use crate::name::Name;
use crate::os::{self, Stat};

#[derive(Clone, Copy, Default)]
pub(crate) struct BatchOptions {
    pub skips_existing: bool,
    pub removes_inputs: bool,
    pub preserve: Preserve,
}

/// Which of its input's attributes an output gets.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Preserve {
    #[default]
    Nothing,
    TimeAndMode,
    /// The time and the mode, for a later run to compare. A very recent time is made to differ,
    /// because an edit within the same tick of the clock would leave the input's time as it is.
    ForComparison,
}

#[must_use = "the outputs are durable only after `finish`"]
pub(crate) struct Outputs<'a> {
    pub options: BatchOptions,
    /// The first existing output that was skipped, on which the secrets can be tried.
    pub first_skipped: Option<Target>,
    pub(super) policy: WritePolicy,
    /// The directories to make, even if nothing goes into them. The first is the top.
    pub(super) directories: Vec<PathBuf>,
    /// The outputs that were not there before this run.
    pub(super) new_files: Vec<PathBuf>,
    /// The top directory, as it was when the first output went into it.
    top: OnceLock<Stat>,
    pub(super) committer: Committer<'a>,
    pub(super) sink: &'a dyn Sink,
}

/// An output that has been written.
pub(crate) struct ClosedOutput {
    /// The file that is still to be committed, if the output is a named file.
    pub change: Option<Box<Change>>,
    pub warnings: Vec<OutputWarning>,
}

/// A way in which an output is not quite what was asked for.
pub(crate) enum OutputWarning {
    /// The file system makes no holes in this output.
    FilledHoles(Name),
    /// The output's time or mode could not be set.
    Unpreserved(Failure),
    /// This part of the input's access rights could not be copied.
    LostAccess(String),
    /// The input is removed, but has other hard links.
    LinksRemain,
}

impl<'a> Outputs<'a> {
    pub(super) fn new(policy: WritePolicy, options: BatchOptions, sink: &'a dyn Sink) -> Self {
        Self {
            options,
            first_skipped: None,
            policy,
            directories: Vec::new(),
            new_files: Vec::new(),
            top: OnceLock::new(),
            committer: Committer::new(policy.durability, sink),
            sink,
        }
    }

    fn create_directory(&self, path: &Path) -> Result<()> {
        self.committer.create_directory(path, self.policy.content.directory_mode())
    }

    pub(crate) fn open<'t>(
        &self,
        job: &'t Job<'_, Target>,
        likely_len: Option<u64>,
    ) -> Result<Output<'t>> {
        let output = self.create(job, likely_len)?;
        if self.top.get().is_none()
            && let Some(Ok(top)) = self.directories.first().map(|top| os::stat(top))
        {
            self.top.get_or_init(|| top);
        }
        Ok(output)
    }

    fn create<'t>(&self, job: &'t Job<'_, Target>, likely_len: Option<u64>) -> Result<Output<'t>> {
        if let Some(directory) = &job.output_directory
            && let Ok(output) =
                Output::open_in(Some(directory), &job.target, self.policy, likely_len)
        {
            return Ok(output);
        }
        if !self.directories.is_empty()
            && let Some(path) = job.target.path()
        {
            self.create_directory(parent_of(path))?;
        }
        Output::open(&job.target, self.policy, likely_len)
    }

    /// Closes an output that takes the place of its input, and so gets the input's owner and mode.
    pub(crate) fn replace(
        &self,
        output: Output<'_>,
        input: &Input<'_>,
        keeps_time: bool,
    ) -> Result<ClosedOutput> {
        let lost = output.copy_access(&input.file)?;
        let mut warnings: Vec<_> = lost.into_iter().map(OutputWarning::LostAccess).collect();
        let mut change = output.finish()?.map(Box::new);
        if let Some(change) = &mut change {
            change.existing = Existing::Input(input.stat);
            if let Err(error) = change.preserve(input.stat.modified.filter(|_| keeps_time), None) {
                warnings.push(OutputWarning::Unpreserved(error.into()));
            }
        }
        Ok(ClosedOutput { change, warnings })
    }

    /// Closes an output that has a name of its own, and decides whether its input is to be removed.
    pub(crate) fn close(&self, output: Output<'_>, input: &Input<'_>) -> Result<ClosedOutput> {
        if self.options.removes_inputs && os::is_open_for_writing(&input.file) {
            return Err(Failure::new(&input.name, DiskError::OpenForWriting));
        }
        let name = &output.target.name;
        let mut warnings = Vec::new();
        let Some(mut change) = output.finish()? else {
            return Ok(ClosedOutput { change: None, warnings });
        };
        if change.has_filled_holes() {
            warnings.push(OutputWarning::FilledHoles(name.clone()));
        }
        if self.options.preserve != Preserve::Nothing {
            let mode = os::mode_without_acl(input.source.argument(), input.stat.mode);
            if let Err(error) = change.preserve(self.time_to_preserve(input), Some(mode)) {
                warnings.push(OutputWarning::Unpreserved(Failure::new(name, error)));
            }
        }
        let is_stream = !matches!(input.source, InputSource::File { .. });
        let is_encrypted = self.policy.content != ContentKind::Plaintext;
        change.is_only_copy = is_stream && is_encrypted && self.policy.force;
        if self.options.removes_inputs {
            let path = input.source.argument().into();
            change.removes = Some(InputToRemove { path, stat: input.stat });
            if input.stat.links > 1 {
                warnings.push(OutputWarning::LinksRemain);
            }
        }
        Ok(ClosedOutput { change: Some(change.into()), warnings })
    }

    /// The input's time, or a slightly earlier one if the output may not hold the input's final state.
    fn time_to_preserve(&self, input: &Input<'_>) -> Option<SystemTime> {
        const COARSEST_TICK: Duration = Duration::from_secs(2);
        /// No file system's rounding hides this much, and a restored file still has nearly its true date.
        const MISMATCH: Duration = Duration::new(5, 1);
        let time = input.stat.modified?;
        let is_too_recent = self.options.preserve == Preserve::ForComparison
            && os::time_between(time, input.seen) < COARSEST_TICK;
        if is_too_recent || input.modification().is_some() {
            time.checked_sub(MISMATCH)
        } else {
            Some(time)
        }
    }

    /// Fails if the top directory was moved or replaced during the run, and took outputs with it.
    fn check_top_has_stayed(&self) -> Result<()> {
        let (Some(path), Some(before)) = (self.directories.first(), self.top.get()) else {
            return Ok(());
        };
        let has_stayed = os::stat(path).is_ok_and(|now| {
            now.id == before.id
                || !(os::has_stable_inode_numbers(path) || os::is_on_memory_file_system(path))
        });
        if has_stayed {
            return Ok(());
        }
        let failure =
            Failure::general("was moved or removed during this run, so some outputs are not in it");
        Err(Failure::new(&Name::of(path), failure))
    }

    /// Makes the outputs durable.
    pub(crate) fn finish(self) {
        self.finish_and_tidy(|_| ());
    }

    /// Makes the outputs durable, and only then calls `tidy`, which may remove what they replace.
    pub(crate) fn finish_and_tidy(self, tidy: impl FnOnce(&Committer<'_>)) {
        let Self { sink, committer, .. } = &self;
        sink.report_if_failed(self.check_top_has_stayed());
        // A run that only failed leaves no empty directories behind.
        if !sink.has_only_failed() {
            sink.report_if_failed(
                self.directories.iter().try_for_each(|path| self.create_directory(path)),
            );
        }
        if sink.report_if_failed(committer.finish()) {
            tidy(committer);
            sink.report_if_failed(committer.finish());
        }
        if self.policy.content != ContentKind::Plaintext
            && let [_top, walked @ ..] = &self.directories[..]
        {
            report_clashes(walked, &self.new_files, *sink);
        }
    }
}
