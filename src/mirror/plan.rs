//! Deciding which of a mirror's outputs are written again, and tidying those that are not.

use std::ffi::OsStr;
use std::mem;
use std::path::{Path, PathBuf};

use super::events::{MirrorEvent, MirrorSink};
use super::orphans::Orphans;
use super::output_spec::{Inspection, OutputSpec, header_at};
use super::prefetcher::{OutputStatus, Prefetcher};
use super::samples::Samples;
use crate::disk::{CanonicalPath, Committer, Target, WritePolicy, fold};
use crate::failure::{About, DiskError, Failure, PlanError, Result, UsageError};
use crate::folder::{
    BatchEvent, BatchOptions, Destination, InputFile, InputSpec, Plan, Planner, Preserve,
    SkipReason,
};
use crate::name::Name;
use crate::os;

/// Whether the outputs whose input is gone are removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Deletion {
    Never,
    /// If there are more such outputs than this, all of them stay.
    UpTo(usize),
}

pub(crate) struct MirrorSettings {
    pub wanted: OutputSpec,
    pub deletion: Deletion,
    /// Whether every output is written again, current or not.
    pub rewrites_all: bool,
}

/// The facts that planning has learnt about a mirror's existing outputs.
pub(crate) struct Mirror<'a> {
    settings: MirrorSettings,
    sink: &'a dyn MirrorSink,
    pub samples: Samples,
    /// The first output that is not known to have the keys, the signer and the cost that are wanted.
    first_with_other_keys: Option<Name>,
    /// The current outputs whose input has a new mode, each with that mode.
    new_modes: Vec<(Target, u32)>,
    /// The outputs and directories that are stored under another spelling, each with that spelling.
    respellings: Vec<(PathBuf, PathBuf)>,
    orphans: Orphans,
}

impl<'a> Mirror<'a> {
    /// Returns the mirror, and the jobs for its outputs that are out of date. No file is changed.
    pub(crate) fn plan(
        spec: &InputSpec,
        destination: Destination,
        policy: WritePolicy,
        settings: MirrorSettings,
        sink: &'a dyn MirrorSink,
    ) -> Result<(Self, Plan<'a>)> {
        // A mirror replaces its outputs without being told to.
        let policy = WritePolicy { force: true, ..policy };
        let options = BatchOptions { preserve: Preserve::ForComparison, ..BatchOptions::default() };
        let (mut planner, inputs) = Planner::new(spec, destination, options, policy, sink)?;
        let roots = mem::take(&mut planner.roots);
        let mut orphans = Orphans::default();
        if let Some(top) = planner.naming.top() {
            orphans = Orphans::new(top, roots);
            if settings.deletion != Deletion::Never {
                orphans.check_apart(top, &spec.sources)?;
            }
        }
        let prefetcher = Prefetcher {
            naming: planner.naming.clone(),
            wanted: (!settings.rewrites_all).then(|| settings.wanted.clone()),
        };
        let mut mirror = Self {
            settings,
            sink,
            samples: Samples::default(),
            first_with_other_keys: None,
            new_modes: Vec::new(),
            respellings: Vec::new(),
            orphans,
        };
        for directory in &planner.respelled_directories {
            mirror.note_spelling(directory);
        }
        prefetcher.for_each(inputs, |input, status| mirror.decide(&mut planner, input, status))?;

        if let Some(name) = &mirror.first_with_other_keys {
            sink.on_mirror(name, MirrorEvent::HasOtherKeys);
        }
        // Outputs whose input is gone can also show which secret the mirror is under.
        if mirror.settings.deletion != Deletion::Never || mirror.samples.is_empty() {
            let is_output = |path: &Path| {
                let location = CanonicalPath::as_spelled(path);
                planner.claimed.contains(&location) && !planner.folders.contains(&location)
            };
            mirror.orphans.find(&is_output, [&planner.input_files, &spec.secret_files], sink);
            mirror.sample_orphans();
        }
        Ok((mirror, planner.finish()))
    }

    /// Makes a job of one input, or skips it, or fails it.
    fn decide(
        &mut self,
        planner: &mut Planner<'_, '_>,
        input: InputFile,
        status: OutputStatus,
    ) -> Result<()> {
        let OutputStatus { target, mut inspection } = status;
        if let Ok(target) = &target {
            check_mirrorable(&input, target)?;
        }
        let Some(mut target) = planner.claim(&input, target)? else { return Ok(()) };
        if !planner.check_loses_nothing(&input, &target)? {
            return Ok(());
        }
        if !planner.naming.is_joined()
            && let Some(stored) = self.as_stored(&target)?
        {
            inspection = self.settings.wanted.inspect(&[(&input, &stored)]).remove(0);
            target = stored;
        }
        if self.settings.rewrites_all {
            planner.add_job(input, target);
        } else if inspection.is_some_and(|inspection| self.keep_if_current(&target, inspection)) {
            self.sink.on_batch(&input.source.name(), BatchEvent::Skipped(SkipReason::Current));
        } else if self.sink.report_if_failed(check_not_plain(&target)) {
            planner.add_job(input, target);
        }
        Ok(())
    }

    /// Returns whether an output is current. If it is, a new mode is noted for [`Self::tidy`].
    fn keep_if_current(&mut self, target: &Target, inspection: Inspection) -> bool {
        let Some(path) = target.path() else { return false };
        let Inspection { header, has_wanted_keys, mode_if_current } = inspection;
        let has_wanted_cost = self.settings.wanted.has_cost_of(&header);
        self.samples.consider(path, &header, has_wanted_keys, has_wanted_cost);
        if !has_wanted_keys {
            self.first_with_other_keys.get_or_insert_with(|| Name::of(path));
            return false;
        }
        let Some(mode) = mode_if_current else { return false };
        if target.existing.is_some_and(|output| output.mode != mode) {
            self.new_modes.push((target.clone(), mode));
        }
        self.samples.add_kept(path, header);
        true
    }

    /// Takes a sample from the mirror's other files, if no input has an output.
    fn sample_orphans(&mut self) {
        for path in self.orphans.paths().chain(self.orphans.spared.iter().map(PathBuf::as_path)) {
            if !self.samples.is_empty() {
                return;
            }
            if let Some(header) = header_at(path) {
                self.samples.consider(path, &header, false, false);
            }
        }
    }

    /// Notes an output whose input has been renamed to another case, where the mirror ignores case.
    fn note_spelling(&mut self, target: &Target) {
        let stored = target.location.path();
        if let Some(name) = target.path().and_then(Path::file_name)
            && stored.file_name().is_some_and(|stored| is_other_spelling(name, stored))
            && target.existing.is_some()
        {
            self.respellings.push((stored.with_file_name(name), stored.into()));
        }
    }

    /// The target as it is spelled on disk, if that differs. [`Self::tidy`] renames it afterwards.
    ///
    /// FUSE has a cache for each spelling, so after a write through another spelling, readers could
    /// still get the old bytes.
    fn as_stored(&mut self, target: &Target) -> Result<Option<Target>> {
        let path = target.path().unwrap_or(Path::new(""));
        let stored = target.location.path();
        // Nearly every output is spelled as it is stored, and comparing bytes shows that soonest.
        if stored.as_os_str().as_encoded_bytes().ends_with(path.as_os_str().as_encoded_bytes()) {
            return Ok(None);
        }
        self.note_spelling(target);
        let mut names = path.iter().rev().zip(stored.iter().rev());
        let differs = names.any(|(name, stored)| is_other_spelling(name, stored));
        if differs { Target::derived(stored.into()).map(Some) } else { Ok(None) }
    }

    /// The files that [`Self::tidy`] would remove.
    pub(crate) fn removals(&self) -> Vec<&Path> {
        if self.may_remove() { self.orphans.paths().collect() } else { Vec::new() }
    }

    /// If deletion was asked for and must not happen, this reports why.
    fn may_remove(&self) -> bool {
        let Deletion::UpTo(limit) = self.settings.deletion else { return false };
        let count = self.orphans.paths().count();
        if self.sink.has_failed() {
            self.sink.on_mirror(&Name::Description("the mirror"), MirrorEvent::RemovalsCancelled);
            return false;
        }
        if count > limit {
            self.sink.fail(&PlanError::TooManyRemovals(count, limit).into());
            return false;
        }
        true
    }

    /// Removes the orphans, and makes the changes that need no new file. The new outputs must be on
    /// disk by now, because an orphan may be the old output of a file that was renamed.
    pub(crate) fn tidy(&self, committer: &Committer<'_>) {
        // Removal comes first, since it goes by the names as they are stored now.
        if self.may_remove() {
            self.orphans.remove(committer, self.sink);
        }
        for (target, mode) in &self.new_modes {
            let set = target.open_existing().and_then(|file| os::set_permission_bits(&file, *mode));
            self.sink.report_if_failed(set.map_err(DiskError::Preserve).about(&target.name));
        }
        // Directories were noted first and from the top down, so they are renamed last.
        for (path, stored) in self.respellings.iter().rev() {
            self.sink.report_if_failed(committer.respell(path, stored));
        }
    }
}

pub(super) fn is_other_spelling(name: &OsStr, other: &OsStr) -> bool {
    name != other && fold(name) == fold(other)
}

fn check_mirrorable(input: &InputFile, target: &Target) -> Result<()> {
    let obstacle = if !input.is_regular_file() {
        "an input that is not a regular file"
    } else if target.path().is_none() {
        "an output that is not a regular file given by name"
    } else {
        return Ok(());
    };
    Err(UsageError::Conflict("--update", obstacle).into())
}

/// A mirror replaces files without being told to, so it replaces only encrypted ones.
fn check_not_plain(target: &Target) -> Result<()> {
    if target.holds_plain_data()? {
        return Err(Failure::new(&target.name, PlanError::PlainOutput));
    }
    Ok(())
}
