//! What a batch does before and after each output, and after the last.

use std::path::{Path, PathBuf};

use super::clashes::report_clashes;
use super::decide::{BatchOptions, Mode};
use super::mirror::{Deletion, time_to_preserve};
use super::orphans::Orphans;
use crate::disk::{
    Change, Committer, ContentKind, Existing, Input, InputSource, InputToRemove, Output, Target,
    WritePolicy, parent_of,
};
use crate::failure::{DiskError, Failure, PlanError, Result};
use crate::folder::{BatchEvent, Sink};
use crate::name::Name;
use crate::os;

pub(crate) struct Outputs<'a> {
    pub mode: Mode,
    /// One of the existing outputs that were skipped, to try the secrets on.
    pub kept: Option<Target>,
    pub(super) policy: WritePolicy,
    /// The directories to make, even if nothing goes into them. The first is the top.
    pub(super) directories: Vec<PathBuf>,
    /// The outputs that were not there before this run.
    pub(super) new_files: Vec<PathBuf>,
    pub(super) committer: Committer<'a>,
    pub(super) sink: &'a dyn Sink,
}

/// An output that has been written.
pub(crate) struct ClosedOutput {
    /// What is still to be committed, if the output is a named file.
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
    pub(super) fn new(policy: WritePolicy, sink: &'a dyn Sink) -> Self {
        Self {
            mode: Mode::Derive(BatchOptions::default()),
            kept: None,
            policy,
            directories: Vec::new(),
            new_files: Vec::new(),
            committer: Committer::new(policy.durability, sink),
            sink,
        }
    }

    fn create_directory(&self, path: &Path) -> Result<()> {
        self.committer.create_directory(path, self.policy.content.directory_mode())
    }

    pub(crate) fn open<'t>(
        &self,
        target: &'t Target,
        likely_len: Option<u64>,
    ) -> Result<Output<'t>> {
        if !self.directories.is_empty()
            && let Some(path) = target.path()
        {
            self.create_directory(parent_of(path))?;
        }
        Output::open(target, self.policy, likely_len)
    }

    /// Ends an output that takes the place of its input, and gets the input's owner and mode.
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
            if let Err(fault) = change.preserve(input.stat.modified.filter(|_| keeps_time), None) {
                warnings.push(OutputWarning::Unpreserved(fault.into()));
            }
        }
        Ok(ClosedOutput { change, warnings })
    }

    /// Ends an output that has a name of its own, and says what is to become of its input.
    pub(crate) fn close(&self, output: Output<'_>, input: &Input<'_>) -> Result<ClosedOutput> {
        if self.mode.removes_inputs() && os::is_open_for_writing(&input.file) {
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
        if self.mode.preserves() {
            let mode = os::mode_without_acl(input.source.argument(), input.stat.mode);
            let time = time_to_preserve(input, self.mode.mirror().is_some());
            if let Err(fault) = change.preserve(time, Some(mode)) {
                warnings.push(OutputWarning::Unpreserved(Failure::new(name, fault)));
            }
        }
        let is_stream = !matches!(input.source, InputSource::File { .. });
        let is_encrypted = self.policy.content != ContentKind::Plaintext;
        change.is_only_copy = is_stream && is_encrypted && self.policy.force;
        if self.mode.removes_inputs() {
            change.removes =
                Some(InputToRemove { path: input.source.argument().into(), stat: input.stat });
            if input.stat.links > 1 {
                warnings.push(OutputWarning::LinksRemain);
            }
        }
        Ok(ClosedOutput { change: Some(change.into()), warnings })
    }

    /// Makes the outputs durable, and tidies a mirror.
    pub(crate) fn finish(self) {
        let Self { sink, committer, .. } = &self;
        // A run that only failed leaves no empty directories behind.
        if !sink.has_only_failed() {
            sink.report_if_failed(
                self.directories.iter().try_for_each(|path| self.create_directory(path)),
            );
        }
        // A renamed file's new output is on disk before its old one goes.
        if sink.report_if_failed(committer.finish())
            && let Some(mirror) = self.mode.mirror()
        {
            // Removal comes first, since it goes by the names as they are stored now.
            if let Some(orphans) = self.orphans_to_remove() {
                orphans.remove(committer, *sink);
            }
            mirror.touch_up(committer, *sink);
            sink.report_if_failed(committer.finish());
        }
        if self.policy.content != ContentKind::Plaintext
            && let [_top, walked @ ..] = &self.directories[..]
        {
            report_clashes(walked, &self.new_files, *sink);
        }
    }

    /// The files that [`Self::finish`] would remove from a mirror.
    pub(crate) fn removals(&self) -> Vec<&Path> {
        let files = self.orphans_to_remove().map_or(&[][..], |orphans| &orphans.files);
        files.iter().map(|(path, ..)| &**path).collect()
    }

    fn orphans_to_remove(&self) -> Option<&Orphans> {
        let mirror = self.mode.mirror()?;
        let Deletion::UpTo(most) = mirror.deletion else { return None };
        let count = mirror.orphans.files.len();
        if self.sink.has_failed() {
            self.sink.on_batch(&Name::Words("the mirror"), BatchEvent::RemovalsCancelled);
            None
        } else if count > most {
            self.sink.fail(&PlanError::TooManyRemovals(count, most).into());
            None
        } else {
            Some(&mirror.orphans)
        }
    }
}
