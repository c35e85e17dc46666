//! Giving each input its output, and refusing whatever would lose data. No file changes here.

use std::collections::HashSet;
use std::mem;
use std::path::{Path, PathBuf};

use super::input_file::{InputFile, InputSpec};
use super::inputs::Inputs;
use super::job::Job;
use super::listing::{Listing, WalkedRoot};
use super::missing::MissingDirectories;
use super::naming::{Destination, Naming};
use super::outputs::{BatchOptions, Outputs, Preserve};
use super::plan::{Plan, check_nearest_directory, check_replaceable};
use crate::disk::{
    CanonicalPath, ContentKind, DirectoryCache, FileSet, InputSource, Target, WritePolicy,
    redirected_files,
};
use crate::failure::{About, DiskError, Failure, PlanError, Result, Status, UsageError};
use crate::folder::events::{BatchEvent, Sink, SkipReason};
use crate::folder::walk::InputKind;
use crate::name::Name;
use crate::os::{self, FileKind};

/// Builds a [`Plan`] from the inputs that its caller chooses.
pub(crate) struct Planner<'p, 'a> {
    spec: &'p InputSpec,
    pub naming: Naming,
    /// The directories that were walked.
    pub roots: Vec<WalkedRoot>,
    /// The existing output directories that the file system stores under another spelling.
    pub respelled_directories: Vec<Target>,
    pub input_files: FileSet,
    /// The locations of the outputs. Any number of directories may merge into one, but a file shares
    /// its location with nothing.
    pub claimed: HashSet<CanonicalPath>,
    redirected: FileSet,
    /// The locations of the output directories.
    pub folders: HashSet<CanonicalPath>,
    jobs: Vec<Job<'a, Target>>,
    outputs: Outputs<'a>,
}

impl<'p, 'a> Planner<'p, 'a> {
    /// Plans to write an output for every input.
    pub(crate) fn plan_all(
        spec: &'p InputSpec,
        destination: Destination,
        options: BatchOptions,
        policy: WritePolicy,
        sink: &'a dyn Sink,
    ) -> Result<Plan<'a>> {
        if options.removes_inputs && spec.sources.iter().any(InputSource::is_stdin) {
            return Err(UsageError::Conflict("--rm", "standard input").into());
        }
        let (mut planner, inputs) = Self::new(spec, destination, options, policy, sink)?;
        let mut cache = DirectoryCache::default();
        for input in inputs {
            let target = planner.naming.target_of(&input, &mut cache);
            if let Some(target) = planner.claim(&input, target)? {
                planner.add_or_skip(input, target)?;
            }
        }
        Ok(planner.finish())
    }

    /// Lists the inputs, and plans the directories of their outputs.
    pub(crate) fn new(
        spec: &'p InputSpec,
        destination: Destination,
        options: BatchOptions,
        policy: WritePolicy,
        sink: &'a dyn Sink,
    ) -> Result<(Self, Vec<InputFile>)> {
        let decrypts = policy.content == ContentKind::Plaintext;
        let input_kind = if decrypts { InputKind::Ciphertext } else { InputKind::Plaintext };
        let mut excluded = spec.secret_files.clone();
        if let Destination::Under(top) = &destination {
            excluded.insert_path(top);
        }
        let mut listing = Listing::new(spec, input_kind, &excluded, sink);
        let naming = Naming::new(destination, input_kind)?;
        let mut planner = Self {
            spec,
            roots: mem::take(&mut listing.roots),
            respelled_directories: Vec::new(),
            input_files: listing.file_set(input_kind, naming.is_joined()),
            naming,
            claimed: HashSet::with_capacity(listing.files.len() + listing.directories.len()),
            redirected: redirected_files(),
            folders: HashSet::new(),
            jobs: Vec::with_capacity(listing.files.len()),
            outputs: Outputs::new(policy, options, sink),
        };
        if let Some(top) = planner.naming.top().map(PathBuf::from) {
            planner.plan_directories(&top, &mut listing)?;
        }
        if planner.naming.is_joined() {
            // A joined output must not go on past an input that is missing from it.
            listing.files.truncate(listing.first_gap.unwrap_or(usize::MAX));
        }
        Ok((planner, listing.files))
    }

    fn plan_directories(&mut self, top: &Path, listing: &mut Listing) -> Result<()> {
        check_nearest_directory(top).about(&Name::of(top))?;
        self.naming.drop_displaced_directories(listing);
        self.outputs.directories.push(top.into());
        let mut missing = MissingDirectories::default();
        if os::kind_at(top).is_none() {
            missing.insert(top);
        }
        for relative in &listing.directories {
            if relative.as_os_str().is_empty() {
                continue;
            }
            let path = top.join(relative);
            if let Some(location) = missing.insert_if_parent_is_missing(&path) {
                self.claimed.insert(location);
            } else {
                let exists = self.plan_directory(&path, relative, &listing.directories)?;
                if !exists {
                    missing.insert(&path);
                }
            }
            self.outputs.directories.push(path);
        }
        self.naming.missing_directories = missing.into();
        self.folders = self.claimed.clone();
        for root in &self.roots {
            if let Some((first, count)) = root.encrypted.clone().0 {
                let event = BatchEvent::SkippedEncrypted { first, count };
                self.outputs.sink.on_batch(&Name::of(&root.path), event);
            }
        }
        Ok(())
    }

    /// Returns whether the directory exists.
    fn plan_directory(&mut self, path: &Path, relative: &Path, walked: &[PathBuf]) -> Result<bool> {
        let target = Target::derived(path.into())?;
        let exists = target.existing.is_some();
        if target.kind().is_some_and(|kind| kind != FileKind::Directory) {
            return Err(Failure::new(&target.name, DiskError::InTheWay));
        }
        self.claimed.insert(target.location.clone());
        // If the source has the stored spelling too, both of its directories share the stored one.
        let stored =
            relative.with_file_name(target.location.path().file_name().unwrap_or_default());
        if stored != relative && !walked.contains(&stored) {
            self.respelled_directories.push(target);
        }
        Ok(exists)
    }

    /// Reserves an output's location for its input. Returns `None` if the input has failed.
    pub(crate) fn claim(
        &mut self,
        input: &InputFile,
        target: Result<Target>,
    ) -> Result<Option<Target>> {
        let sink = self.outputs.sink;
        let target = match target {
            Ok(target) => target,
            Err(failure) if failure.status() == Status::Usage && !self.spec.are_several() => {
                return Err(failure);
            }
            Err(failure) => {
                sink.fail(&failure);
                return Ok(None);
            }
        };
        self.check_options(input, &target)?;
        if target.is_terminal() {
            sink.on_terminal();
        }
        if target.path().is_some() {
            // A mirror that is never tidied may hold both a folder and the old output of a file of
            // that name. Decrypting the mirror fails only that file.
            if self.naming.input_kind == InputKind::Ciphertext
                && self.folders.contains(&target.location)
            {
                sink.fail(&Failure::new(
                    &input.source.name(),
                    PlanError::FolderHasName(target.name),
                ));
                return Ok(None);
            }
            if !self.claimed.insert(target.location.clone()) {
                return Err(Failure::new(
                    &target.name,
                    Failure::general(format!(
                        "would be the output of two inputs, one of them {}",
                        input.source.name()
                    ))
                    .with_hint("give them in separate runs, with different outputs"),
                ));
            }
        }
        Ok(Some(target))
    }

    fn add_or_skip(&mut self, input: InputFile, target: Target) -> Result<()> {
        let is_skipped =
            self.outputs.options.skips_existing && target.kind() == Some(FileKind::Regular);
        // An existing output is skipped even if it is also an input, as it is when `*` names the
        // outputs of an earlier run.
        let is_harmless =
            is_skipped && !self.naming.is_joined() && self.loss_from(&target).is_some();
        if !is_harmless {
            let is_usable = self.check_loses_nothing(&input, &target)?
                && self.outputs.sink.report_if_failed(self.naming.check_spelling(&input, &target));
            if !is_usable {
                return Ok(());
            }
        }
        if is_skipped {
            self.skip_existing(&input, target);
        } else {
            self.add_job(input, target);
        }
        Ok(())
    }

    /// Returns whether writing `target` from `input` is safe. If it is not, that has been reported.
    pub(crate) fn check_loses_nothing(&self, input: &InputFile, target: &Target) -> Result<bool> {
        let sink = self.outputs.sink;
        if let Some(failure) = self.loss_from(target) {
            if self.outputs.policy.force || self.naming.is_joined() {
                return Err(failure);
            }
            sink.fail(&failure);
            return Ok(false);
        }
        let InputSource::File { path, depth, .. } = &input.source else { return Ok(true) };
        if *depth == 0
            && self.redirected.may_contain(&CanonicalPath::following_links(path), &input.stat)
        {
            sink.fail(&Failure::new(&input.source.name(), PlanError::InputIsRedirected));
            return Ok(false);
        }
        // A walk may well find the run's own log, so that is no failure. But the shell may have
        // emptied the file, so it must not replace an older output.
        let would_replace = target.kind() == Some(FileKind::Regular) && self.outputs.policy.force;
        if would_replace && self.redirected.may_contain_path(path, &input.stat) {
            sink.on_batch(&input.source.name(), BatchEvent::RedirectedInput);
            return Ok(false);
        }
        Ok(true)
    }

    /// The failure to give if writing `target` would destroy a secret's file or an input.
    fn loss_from(&self, target: &Target) -> Option<Failure> {
        if target.is_in_set(&self.spec.secret_files) {
            return Some(Failure::new(&target.name, PlanError::HoldsSecret));
        }
        target.check_apart_from(&self.input_files).err()
    }

    fn skip_existing(&mut self, input: &InputFile, target: Target) {
        let sink = self.outputs.sink;
        let name = input.source.name();
        if self.outputs.options.removes_inputs {
            sink.on_batch(&name, BatchEvent::NotRemoved);
        }
        if input.stat.kind == FileKind::Regular
            && target.existing.is_some_and(|output| input.stat.is_newer_than(&output))
        {
            sink.on_batch(&name, BatchEvent::NewerThanOutput);
        }
        sink.on_batch(&name, BatchEvent::Skipped(SkipReason::OutputExists));
        self.outputs.first_skipped.get_or_insert(target);
    }

    pub(crate) fn add_job(&mut self, input: InputFile, target: Target) {
        self.jobs.push(Job::new(input, target.refreshed()));
    }

    pub(crate) fn finish(self) -> Plan<'a> {
        let Self { spec, naming, mut jobs, mut outputs, .. } = self;
        let sink = outputs.sink;
        jobs.retain(|Job { input, target, .. }| {
            sink.report_if_failed(target.check_existing(outputs.policy.force))
                && (!outputs.options.removes_inputs
                    || sink.report_if_failed(check_replaceable(input, &spec.secret_files)))
        });
        if naming.top().is_some() && naming.input_kind == InputKind::Plaintext {
            let new_jobs =
                jobs.iter().filter(|job| job.target.existing.is_none() && may_clash(&job.input));
            outputs.new_files =
                new_jobs.filter_map(|job| Some(job.target.path()?.into())).collect();
        }
        Plan::new(
            Inputs { jobs, sink, are_joined: naming.is_joined() },
            outputs,
            &naming.missing_directories,
        )
    }

    fn check_options(&self, input: &InputFile, target: &Target) -> Result<(), UsageError> {
        let Outputs { options, policy, .. } = &self.outputs;
        let preserves = options.preserve != Preserve::Nothing;
        if preserves && input.stat.kind != FileKind::Regular {
            return Err(UsageError::Conflict("--preserve", "an input that is not a regular file"));
        }
        if target.path().is_some() {
            return Ok(());
        }
        for (is_set, option) in [
            (preserves, "--preserve"),
            (policy.is_sparse, "--sparse"),
            (options.removes_inputs, "--rm"),
            (options.skips_existing, "--skip-existing"),
        ] {
            if is_set {
                let other = "an output that is not a regular file given by name";
                return Err(UsageError::Conflict(option, other));
            }
        }
        if target.is_terminal() && policy.content == ContentKind::Ciphertext && !policy.force {
            return Err(UsageError::BinaryToTerminal);
        }
        Ok(())
    }
}

/// Whether the directory of an input's output may hold a folder with the input's own name.
fn may_clash(input: &InputFile) -> bool {
    let name = input.source.walked_path().and_then(os::split_last_name);
    match input.directory.output_names.get().zip(name) {
        Some((names, (_, name))) => !names.certainly_lacks(name.as_os_str()),
        None => true,
    }
}
