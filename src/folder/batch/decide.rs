//! Deciding what becomes of each input, and refusing what would lose data. No file changes here.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::listing::{InputFile, InputSpec, Listing};
use super::mirror::{Deletion, Mirror};
use super::naming::{Destination, Naming};
use super::orphans::Orphans;
use super::outputs::Outputs;
use super::plan::{Job, Plan, check_nearest_directory, check_replaceable};
use super::prefetcher::Prefetcher;
use super::wanted::Inspection;
use crate::disk::{
    CanonicalPath, ContentKind, FileSet, InputSource, Target, WritePolicy, redirected_files,
};
use crate::failure::{About, DiskError, Failure, PlanError, Result, UsageError};
use crate::folder::walk::InputKind;
use crate::folder::{BatchEvent, Sink, SkipReason};
use crate::name::Name;
use crate::os::Kind;

pub(crate) enum Mode {
    /// Each input gets a new output.
    Derive(BatchOptions),
    /// Only the outputs that are out of date are written.
    Mirror(Box<Mirror>),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct BatchOptions {
    pub skips_existing: bool,
    pub removes_inputs: bool,
    /// Whether each output gets its input's time and mode.
    pub preserves: bool,
}

impl Mode {
    pub(crate) fn mirror(&self) -> Option<&Mirror> {
        if let Self::Mirror(mirror) = self { Some(mirror) } else { None }
    }

    pub(crate) fn removes_inputs(&self) -> bool {
        matches!(self, Self::Derive(BatchOptions { removes_inputs: true, .. }))
    }

    pub(super) fn preserves(&self) -> bool {
        matches!(self, Self::Mirror(_) | Self::Derive(BatchOptions { preserves: true, .. }))
    }

    fn skips_existing(&self) -> bool {
        matches!(self, Self::Derive(BatchOptions { skips_existing: true, .. }))
    }
}

impl<'a> Plan<'a, Target> {
    /// Plans to write an output for each input.
    pub(crate) fn to_outputs(
        given: &InputSpec,
        destination: Destination,
        mode: Mode,
        policy: WritePolicy,
        sink: &'a dyn Sink,
    ) -> Result<Self> {
        if mode.removes_inputs() && given.sources.iter().any(InputSource::is_stdin) {
            return Err(UsageError::Conflict("--rm", "standard input").into());
        }
        let decrypts = policy.content == ContentKind::Plaintext;
        let input_kind = if decrypts { InputKind::Ciphertext } else { InputKind::Plaintext };
        let naming = Naming { destination, input_kind };
        let mut excluded = given.secret_files.clone();
        if let Some(top) = naming.top() {
            excluded.insert_path(top);
        }
        let listing = Listing::new(given, input_kind, &excluded, sink);
        let planner = Planner {
            given,
            naming: &naming,
            input_files: listing.files(),
            redirected: redirected_files(),
            taken: HashSet::with_capacity(listing.entries.len() + listing.directories.len()),
            folders: HashSet::new(),
            jobs: Vec::new(),
            outputs: Outputs { mode, ..Outputs::new(policy, sink) },
        };
        planner.plan(listing)
    }
}

struct Planner<'p, 'a> {
    given: &'p InputSpec,
    naming: &'p Naming,
    input_files: FileSet,
    redirected: FileSet,
    /// The places of the outputs. Any number of directories may merge into one, but a file shares
    /// its place with nothing.
    taken: HashSet<CanonicalPath>,
    /// The places of the directories that decrypting will make.
    folders: HashSet<CanonicalPath>,
    jobs: Vec<Job<'a, Target>>,
    outputs: Outputs<'a>,
}

impl<'a> Planner<'_, 'a> {
    fn plan(mut self, mut listing: Listing) -> Result<Plan<'a, Target>> {
        if let Some(top) = self.naming.top() {
            self.plan_tree(top, &mut listing)?;
        }
        let mut joined = None;
        if let Destination::Given(path) = &self.naming.destination {
            joined = Some(Target::given(path)?);
            // A joined output must not go on past an input that is missing from it.
            listing.entries.truncate(listing.first_gap.unwrap_or(usize::MAX));
        }
        let inspected = self.outputs.mode.mirror().filter(|mirror| !mirror.rewrites_all);
        let wanted = inspected.map(|mirror| mirror.wanted.clone());
        let are_joined = joined.is_some();
        let prefetcher = Prefetcher { naming: self.naming.clone(), joined, wanted };
        prefetcher.for_each(listing.entries, |input, status| match status {
            Ok((target, inspection)) => self.decide(input, target, inspection),
            Err(failure)
                if matches!(failure.cause(), Failure::Usage(_)) && !self.given.are_several() =>
            {
                Err(failure)
            }
            Err(failure) => {
                self.outputs.sink.fail(&failure);
                Ok(())
            }
        })?;
        self.survey_mirror();

        let Self { given, naming, mut jobs, mut outputs, .. } = self;
        jobs.retain(|Job { input, target, .. }| {
            outputs.sink.report_if_failed(target.check_existing(outputs.policy.force))
                && (!outputs.mode.removes_inputs()
                    || outputs.sink.report_if_failed(check_replaceable(input, &given.secret_files)))
        });
        if naming.top().is_some() && naming.input_kind == InputKind::Plaintext {
            let new = jobs.iter().filter(|job| job.target.existing.is_none());
            outputs.new_files = new.filter_map(|job| Some(job.target.path()?.into())).collect();
        }
        Ok(Plan::checked(jobs, outputs, are_joined))
    }

    /// Plans the directories under `top`.
    fn plan_tree(&mut self, top: &Path, listing: &mut Listing) -> Result<()> {
        check_nearest_directory(top).about(&Name::of(top))?;
        self.naming.drop_displaced_directories(listing);
        self.outputs.directories.push(top.into());
        for relative in listing.directories.iter().filter(|path| !path.as_os_str().is_empty()) {
            self.plan_directory(top.join(relative), relative, &listing.directories)?;
        }
        if self.naming.input_kind == InputKind::Ciphertext {
            self.folders = self.taken.clone();
        }
        for root in &listing.roots {
            if let Some((first, count)) = root.encrypted.clone().0 {
                let event = BatchEvent::SkippedEncrypted { first, count };
                self.outputs.sink.on_batch(&Name::of(&root.path), event);
            }
        }
        if let Mode::Mirror(mirror) = &mut self.outputs.mode {
            let roots = std::mem::take(&mut listing.roots);
            mirror.orphans = Orphans::new(top, roots);
            if mirror.deletion != Deletion::Never {
                mirror.orphans.check_apart(top, &self.given.sources)?;
            }
        }
        Ok(())
    }

    fn plan_directory(&mut self, path: PathBuf, relative: &Path, walked: &[PathBuf]) -> Result<()> {
        let target = Target::derived(path.clone())?;
        if target.kind().is_some_and(|kind| kind != Kind::Directory) {
            return Err(Failure::new(&target.name, DiskError::InTheWay));
        }
        // A directory that is stored under another spelling is renamed, unless the source has that
        // spelling too, so that both share it.
        if let Mode::Mirror(mirror) = &mut self.outputs.mode
            && let Some(name) = target.location.path().file_name()
            && let stored = relative.with_file_name(name)
            && stored != relative
            && !walked.contains(&stored)
        {
            mirror.note_spelling(&target);
        }
        self.taken.insert(target.location);
        self.outputs.directories.push(path);
        Ok(())
    }

    /// Makes a job of one input, or skips it, or fails it.
    fn decide(
        &mut self,
        input: InputFile,
        target: Target,
        inspection: Option<Inspection>,
    ) -> Result<()> {
        let (sink, name) = (self.outputs.sink, input.source.name());
        let is_given = matches!(self.naming.destination, Destination::Given(_));
        self.check_options(&input, &target)?;
        if target.is_terminal() {
            sink.on_terminal();
        }
        if target.path().is_some() {
            // A mirror made without `--delete` may hold both a folder and the old output of a file
            // of that name. Decrypting the mirror fails that file.
            if self.folders.contains(&target.location) {
                sink.fail(&Failure::new(&name, PlanError::FolderHasName(target.name)));
                return Ok(());
            }
            if !self.taken.insert(target.location.clone()) {
                return Err(Failure::new(&target.name, PlanError::Collision(name)));
            }
        }

        let loss = self.what_would_be_lost(&target);
        // A walk may well find the run's own log, so only a named input is refused.
        if loss.is_none()
            && let InputSource::File { path, depth: 0, .. } = &input.source
            && self.redirected.may_contain(&CanonicalPath::behind(path), &input.stat)
        {
            sink.fail(&Failure::new(&name, PlanError::InputIsRedirected));
            return Ok(());
        }
        if loss.is_none()
            && !is_given
            // A mirror's input is never removed, so another spelling is only an older name.
            && self.outputs.mode.mirror().is_none()
            && !sink.report_if_failed(self.naming.check_spelling(&input, &target))
        {
            return Ok(());
        }
        match loss {
            Some(failure) if self.outputs.policy.force || is_given => return Err(failure),
            // An existing output is skipped even if it is also an input, as it is when `*` names
            // an earlier run's outputs.
            _ if self.outputs.mode.skips_existing() && target.kind() == Some(Kind::Regular) => {
                self.skip_existing(&input, target);
            }
            Some(failure) => sink.fail(&failure),
            None => self.add_if_needed(input, target, inspection)?,
        }
        Ok(())
    }

    fn what_would_be_lost(&self, target: &Target) -> Option<Failure> {
        if target.is_among(&self.given.secret_files) {
            return Some(Failure::new(&target.name, PlanError::HoldsSecret));
        }
        target.check_apart_from(&self.input_files).err()
    }

    fn skip_existing(&mut self, input: &InputFile, target: Target) {
        let (sink, name) = (self.outputs.sink, input.source.name());
        if self.outputs.mode.removes_inputs() {
            sink.on_batch(&name, BatchEvent::NotRemoved);
        }
        if input.stat.kind == Kind::Regular
            && target.existing.is_some_and(|output| input.stat.is_newer_than(&output))
        {
            sink.on_batch(&name, BatchEvent::NewerThanOutput);
        }
        sink.on_batch(&name, BatchEvent::Skipped(SkipReason::OutputExists));
        self.outputs.kept.get_or_insert(target);
    }

    fn add_if_needed(
        &mut self,
        input: InputFile,
        mut target: Target,
        mut inspection: Option<Inspection>,
    ) -> Result<()> {
        let sink = self.outputs.sink;
        if let Mode::Mirror(mirror) = &mut self.outputs.mode {
            if !matches!(self.naming.destination, Destination::Given(_))
                && let Some(stored) = mirror.as_stored(&target)?
            {
                inspection = mirror.wanted.inspect(&[(&input, &stored)]).remove(0);
                target = stored;
            }
            if !mirror.rewrites_all {
                if mirror.keeps(&target, inspection) {
                    sink.on_batch(&input.source.name(), BatchEvent::Skipped(SkipReason::Current));
                } else if sink.report_if_failed(check_not_plain(&target)) {
                    self.jobs.push(Job::new(input, target.refreshed()));
                }
                return Ok(());
            }
        }
        self.jobs.push(Job::new(input, target.refreshed()));
        Ok(())
    }

    /// Decides what can be decided only once all of a mirror's outputs have been seen.
    fn survey_mirror(&mut self) {
        let Mode::Mirror(mirror) = &mut self.outputs.mode else { return };
        let sink = self.outputs.sink;
        if let Some(name) = &mirror.for_other_keys {
            sink.on_batch(name, BatchEvent::HasOtherKeys);
        }
        // Files whose input is gone can also show which secret the mirror is under.
        if mirror.deletion != Deletion::Never || mirror.sample.is_none() {
            mirror.orphans.find(&self.taken, [&self.input_files, &self.given.secret_files], sink);
            mirror.sample_orphans();
        }
    }

    fn check_options(&self, input: &InputFile, target: &Target) -> Result<(), UsageError> {
        let Outputs { mode, policy, .. } = &self.outputs;
        let is_mirror = mode.mirror().is_some();
        let preserving = if is_mirror { "--update" } else { "--preserve" };
        if mode.preserves() && input.stat.kind != Kind::Regular
            || is_mirror && !input.is_regular_file()
        {
            return Err(UsageError::Conflict(preserving, "an input that is not a regular file"));
        }
        if target.path().is_some() {
            return Ok(());
        }
        for (is_set, option) in [
            (mode.preserves(), preserving),
            (policy.is_sparse, "--sparse"),
            (mode.removes_inputs(), "--rm"),
            (mode.skips_existing(), "--skip-existing"),
        ] {
            if is_set {
                return Err(UsageError::Conflict(
                    option,
                    "an output that is not a regular file given by name",
                ));
            }
        }
        if target.is_terminal() && policy.content == ContentKind::Ciphertext && !policy.force {
            return Err(UsageError::BinaryToTerminal);
        }
        Ok(())
    }
}

/// A mirror replaces files without being told to, so it must know them for outputs.
fn check_not_plain(target: &Target) -> Result<()> {
    if target.holds_plain_data()? {
        Err(Failure::new(&target.name, PlanError::PlainOutput))
    } else {
        Ok(())
    }
}
