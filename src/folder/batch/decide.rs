//! Deciding what becomes of each input, and refusing what would lose data. No file changes here.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::Batch;
use super::job::Job;
use super::listing::{Entry, Listing};
use super::mirror::{Deletion, Freshness, Mirror, read_ahead};
use super::orphans::Orphans;
use super::tally::{Skip, Tally};
use super::width::Schedule;
use crate::disk::{
    Content, Durability, FileSet, Input, Location, Place, Route, Target, fold, gains_by_grouping,
    parent_of,
};
use crate::error::{Error, Lookalike};
use crate::failure::{About, DiskFault, Failure, PlanFault, Result, UsageFault};
use crate::folder::walk::{InputKind, SUFFIX, has_suffix};
use crate::name::Name;
use crate::os::{self, Kind};
use crate::plural::count;

impl<'a> Batch<'a> {
    /// Jobs that each write an output. An error ends the command before anything is written. What
    /// concerns one input alone is tallied.
    pub(crate) fn decide(&mut self, secret_files: &FileSet) -> Result<Vec<Job<'a, Target>>> {
        let (inputs, outputs, tally) = (self.inputs, self.outputs, &self.tally);
        if outputs.rm && inputs.use_stdin() {
            return Err(UsageFault::Conflict("--rm", "standard input").into());
        }
        let mut excluded = secret_files.clone();
        if let Some((top, Ok(stat))) = outputs.output_dir.as_deref().map(|it| (it, os::stat(it))) {
            excluded.insert(Location::behind(top), &stat);
        }
        let mut listing = Listing::new(inputs, self.input_kind(), &excluded, tally)?;
        let input_files = listing.files();

        // Any number of directories may merge into one, but a file shares its place with nothing.
        let mut taken = HashSet::new();
        if let Some(top) = &outputs.output_dir {
            self.drop_displaced_directories(&mut listing);
            self.directories =
                output_directories(top, &listing.directories, &mut taken, self.mirror.as_mut())?;
            for root in &listing.roots {
                let (one, several) = ("named as an encrypted file", "files named *.aegis");
                root.encrypted.warn_skipped(&root.path, one, several, tally);
            }
            if let Some(mirror) = &mut self.mirror {
                mirror.orphans = Orphans::new(top, listing.roots, listing.excludes);
                if mirror.deletion != Deletion::Never {
                    mirror.orphans.check_apart(top, &inputs.files)?;
                }
            }
        }
        let folders =
            if self.input_kind() == InputKind::Ciphertext { taken.clone() } else { HashSet::new() };
        let given = outputs.given().map(Target::given).transpose()?;
        if let (Some(_), Some(gap)) = (&given, listing.first_gap) {
            listing.entries.truncate(gap);
        }
        if self.mirror.is_some() && !outputs.force {
            let dated = |it: &Entry| self.output_path(it).zip(it.stat.modified);
            read_ahead(listing.entries.iter().filter_map(dated).collect());
        }
        let (mut jobs, mut unchecked) = (Vec::new(), Vec::new());
        for entry in listing.entries {
            let target = match given.clone().map_or_else(|| self.derive(&entry), Ok) {
                Ok(target) => target,
                Err(failure)
                    if matches!(failure.cause(), Failure::Usage(_)) && !inputs.are_several() =>
                {
                    return Err(failure);
                }
                Err(failure) => {
                    tally.fail(&failure);
                    continue;
                }
            };
            self.check_options(&entry, &target)?;
            if target.is_terminal() {
                tally.context.console.progress.mute();
            }
            let name = entry.place.name();
            // A mirror that is never tidied keeps the output of a file that has become a folder.
            if target.path().is_some() && folders.contains(&target.location) {
                tally.fail(&Failure::new(&name, PlanFault::FolderHasName(target.name)));
                continue;
            }
            if target.path().is_some() && !taken.insert(target.location.clone()) {
                return Err(Failure::new(&target.name, PlanFault::Collision(name)));
            }
            let loss = (target
                .is_among(secret_files)
                .then_some(Failure::Plan(PlanFault::HoldsSecret)))
            .or(target.is_among(&input_files).then_some(Failure::Plan(PlanFault::OutputIsInput)));
            match loss.map(|failure| Failure::new(&target.name, failure)) {
                Some(failure) if self.policy.force || given.is_some() => return Err(failure),
                // A mirror's input is never removed, so another spelling is only an older name.
                None if given.is_none()
                    && self.mirror.is_none()
                    && !tally.passes(self.check_spelling(&entry, &target)) => {}
                // An earlier run's output is among the inputs when `*` names them.
                _ if outputs.skip_existing && target.kind() == Some(Kind::Regular) => {
                    if outputs.rm {
                        let warning = "not removed, because this run did not write its output";
                        tally.context.console.warn(&name, warning);
                    }
                    if target.existing.is_some_and(|output| {
                        entry.stat.is_newer_than(&output) && entry.stat.kind == Kind::Regular
                    }) {
                        tally
                            .context
                            .console
                            .warn(&name, "skipped, though it is newer than its output");
                    }
                    tally.skip(&name, Skip::OutputExists);
                    self.kept_output.get_or_insert(target);
                }
                Some(failure) => tally.fail(&failure),
                None => match &mut self.mirror {
                    Some(mirror) => {
                        let target =
                            if given.is_some() { target } else { mirror.as_stored(target)? };
                        match if outputs.force {
                            Freshness::Stale
                        } else {
                            mirror.judge(&entry, &target)
                        } {
                            Freshness::Current => tally.skip(&name, Skip::Current),
                            Freshness::Unchecked => unchecked.push(Job::new(entry, target)),
                            Freshness::Stale
                                if outputs.force || tally.passes(check_not_plain(&target)) =>
                            {
                                jobs.push(Job::new(entry, target.refreshed()));
                            }
                            Freshness::Stale => {}
                        }
                    }
                    None => jobs.push(Job::new(entry, target.refreshed())),
                },
            }
        }
        if let Some(mirror) = &mut self.mirror {
            // These go first, since once the marked ones are new, nothing shows the change of keys.
            jobs.splice(..0, settle_unchecked(mirror, unchecked, tally));
        }
        // Files whose input is gone can also show which secret the mirror is under.
        if let Some(mirror) =
            self.mirror.as_mut().filter(|it| it.deletion != Deletion::Never || it.sample.is_none())
        {
            mirror.orphans.find(&taken, [&input_files, secret_files], tally);
            mirror.sample_orphans();
        }
        jobs.retain(|Job { entry, target, .. }| {
            tally.passes(target.check_existing(self.policy.force))
                && (!outputs.rm || tally.passes(check_replaceable(entry, secret_files)))
        });
        if outputs.output_dir.is_some() && self.input_kind() == InputKind::Plaintext {
            let new = jobs.iter().filter(|job| job.target.existing.is_none());
            self.new_outputs = new.filter_map(|job| Some(job.target.path()?.into())).collect();
        }
        Ok(self.check_directories(jobs))
    }

    /// Jobs that write no file.
    pub(crate) fn list(&self, secrets: &FileSet) -> Result<Vec<Job<'a, ()>>> {
        let listing = Listing::new(self.inputs, InputKind::Ciphertext, secrets, &self.tally)?;
        Ok(listing.entries.into_iter().map(|entry| Job::new(entry, ())).collect())
    }

    /// Jobs whose output takes the input's place.
    pub(crate) fn decide_in_place(&mut self, secrets: &FileSet) -> Result<Vec<Job<'a, Target>>> {
        let (mut taken, mut jobs) = (HashSet::new(), Vec::new());
        for entry in Listing::new(self.inputs, InputKind::Ciphertext, secrets, &self.tally)?.entries
        {
            if self.tally.passes(check_replaceable(&entry, secrets)) {
                let target = Target::in_place(entry.place.argument(), entry.stat);
                if !taken.insert(target.location.clone()) {
                    return Err(Failure::new(&target.name, PlanFault::GivenTwice));
                }
                jobs.push(Job::new(entry, target));
            }
        }
        Ok(self.check_directories(jobs))
    }

    /// A directory with no input in it gives way to a file that needs its name. A mirror keeps such
    /// a directory if something foreign lies in it, and must restore all the same.
    fn drop_displaced_directories(&self, Listing { entries, directories, .. }: &mut Listing) {
        let folded = |path: &Path| fold(path.as_os_str());
        let mut in_use = HashSet::new();
        for entry in entries.iter() {
            for directory in entry.directory.ancestors() {
                if !in_use.insert(directory) {
                    break;
                }
            }
        }
        let unused = directories.iter().filter(|it| !in_use.contains(it.as_path()));
        let unused: HashSet<_> = unused.map(|it| folded(it)).collect();
        if !unused.is_empty() && self.input_kind() == InputKind::Ciphertext {
            let output =
                |it: &Entry| Some(it.directory.join(self.output_name(it.place.argument())?));
            let outputs = entries.iter().filter_map(output).map(|it| folded(&it));
            let displaced: HashSet<_> = outputs.filter(|it| unused.contains(it)).collect();
            if !displaced.is_empty() {
                directories.retain(|it| !it.ancestors().any(|it| displaced.contains(&folded(it))));
            }
        }
    }

    fn input_kind(&self) -> InputKind {
        let decrypts = self.policy.content == Content::Plaintext;
        if decrypts { InputKind::Ciphertext } else { InputKind::Plaintext }
    }

    fn derive(&self, entry: &Entry) -> Result<Target> {
        let (place, top) = (&entry.place, &self.outputs.output_dir);
        match place {
            _ if place.is_stdin() && top.is_none() => return Target::stdout(),
            Place::Program(_) => return Target::stdout(),
            Place::File { .. } => {}
            Place::Path(_) if entry.stat.kind == Kind::Fifo || top.is_some() => {}
            _ => return Err(Failure::new(&place.name(), UsageFault::NoOutputName)),
        }
        Target::derived(self.output_path(entry).ok_or_else(|| why_unnamed(entry))?)
    }

    fn output_path(&self, entry: &Entry) -> Option<PathBuf> {
        let input = entry.place.argument();
        let name = self.output_name(input)?;
        Some(match &self.outputs.output_dir {
            Some(top) => top.join(&entry.directory).join(name),
            None => input.with_file_name(name),
        })
    }

    fn output_name(&self, input: &Path) -> Option<OsString> {
        if self.input_kind() == InputKind::Plaintext {
            return Some([input.file_name()?, SUFFIX.as_ref()].into_iter().collect());
        }
        let stem = input.file_stem().filter(|stem| *stem != "." && *stem != "..")?;
        input.extension()?;
        has_suffix(input).then(|| stem.into())
    }

    /// Where names ignore case, the file at an output's name may be the output of another input,
    /// which an earlier run may even have removed. Only the spelling that it is stored under tells.
    fn check_spelling(&self, entry: &Entry, target: &Target) -> Result<()> {
        let (stored, input) = (target.location.path(), entry.place.argument());
        let is_mirrored = self.outputs.output_dir.is_some();
        let parents = if is_mirrored { &entry.directory } else { Path::new("") };
        let is_own = |input: &Path| {
            self.output_name(input).is_some_and(|it| stored.ends_with(parents.join(it)))
        };
        match target.path().and(target.existing) {
            Some(_) if !is_own(input) && !is_own(Location::of(input).path()) => {
                Err(Failure::new(&target.name, PlanFault::OtherSpelling(Name::of(stored))))
            }
            _ => Ok(()),
        }
    }

    fn check_options(&self, entry: &Entry, target: &Target) -> Result<()> {
        const NO_FILE: &str = "an output that is not a regular file given by name";
        let preserving = if self.mirror.is_some() { "--update" } else { "--preserve" };
        let refuses_terminal = self.policy.content == Content::Ciphertext && !self.policy.force;
        match target.route {
            _ if self.preserves() && entry.stat.kind != Kind::Regular
                || self.mirror.is_some() && !entry.is_regular_file() =>
            {
                Err(Failure::Usage(UsageFault::Conflict(
                    preserving,
                    "an input that is not a regular file",
                )))
            }
            Route::File(_) => Ok(()),
            _ if self.preserves() => Err(Failure::Usage(UsageFault::Conflict(preserving, NO_FILE))),
            _ if self.policy.is_sparse => {
                Err(Failure::Usage(UsageFault::Conflict("--sparse", NO_FILE)))
            }
            _ if self.outputs.rm => Err(Failure::Usage(UsageFault::Conflict("--rm", NO_FILE))),
            _ if self.outputs.skip_existing => {
                Err(Failure::Usage(UsageFault::Conflict("--skip-existing", NO_FILE)))
            }
            _ if target.is_terminal() && refuses_terminal => {
                Err(Failure::Usage(UsageFault::BinaryToTerminal))
            }
            _ => Ok(()),
        }
    }

    /// Drops the jobs whose output could not be made, and sees how the rest are best synced.
    fn check_directories(&mut self, mut jobs: Vec<Job<'a, Target>>) -> Vec<Job<'a, Target>> {
        /// A directory may be huge, and a run for one file must stay quick.
        const MOST_SEARCHED: usize = 4096;
        let mut good = BTreeSet::<PathBuf>::new();
        jobs.retain(|Job { target, .. }| match target.path().map(parent_of) {
            Some(directory) if !good.contains(directory) => {
                let will_be_made =
                    good.contains(parent_of(directory)) && os::kind_at(directory).is_none();
                (will_be_made
                    || self.tally.passes(check_nearest_directory(directory).about(&target.name)))
                    && good.insert(directory.into())
            }
            _ => true,
        });
        for entries in good.iter().flat_map(fs::read_dir) {
            let paths = entries.take(MOST_SEARCHED).map_while(|entry| Some(entry.ok()?.path()));
            paths.for_each(|path| self.tally.warn_if_leftover(&path));
        }
        if self.schedule == Schedule::Unsynced && self.policy.durability == Durability::Synced {
            let groups = jobs.len() > 1 && good.first().is_some_and(|it| gains_by_grouping(it));
            self.schedule = if groups { Schedule::SyncGroups } else { Schedule::SyncEach };
        }
        jobs
    }
}

/// An input that cannot be given an output's name may be another program's file altogether.
fn why_unnamed(entry: &Entry) -> Failure {
    use Lookalike::{Age, AgePassphrase, OpenPgp, OpenSsl};
    let peeked = entry.is_regular_file().then(|| Input::peek(&entry.place).err()).flatten();
    let foreign = peeked.filter(|it| {
        matches!(
            it.cause(),
            Failure::Library(Error::Foreign(Age | AgePassphrase | OpenPgp | OpenSsl))
        )
    });
    foreign.unwrap_or_else(|| Failure::new(&entry.place.name(), UsageFault::NoSuffix))
}

fn output_directories(
    top: &Path,
    walked: &[PathBuf],
    taken: &mut HashSet<Location>,
    mut mirror: Option<&mut Mirror>,
) -> Result<Vec<PathBuf>> {
    check_nearest_directory(top).about(&Name::of(top))?;
    let mut directories = vec![top.to_owned()];
    for relative in walked.iter().filter(|path| !path.as_os_str().is_empty()) {
        let path = top.join(relative);
        let target = Target::derived(path.clone())?;
        if target.kind().is_some_and(|kind| kind != Kind::Directory) {
            return Err(Failure::new(&target.name, DiskFault::InTheWay));
        }
        // Two of the source's directories may share one, which then keeps the spelling it has.
        let stored = target.location.path().file_name().map(|it| relative.with_file_name(it));
        if let Some(mirror) = mirror
            .as_mut()
            .filter(|_| stored.is_some_and(|it| it != *relative && !walked.contains(&it)))
        {
            mirror.note_spelling(&target);
        }
        taken.insert(target.location);
        directories.push(path);
    }
    Ok(directories)
}

/// Returns those of the unmarked outputs that must be written again, and tells of the keys.
fn settle_unchecked<'a>(
    mirror: &mut Mirror,
    unchecked: Vec<Job<'a, Target>>,
    tally: &Tally<'_>,
) -> Vec<Job<'a, Target>> {
    let console = tally.context.console;
    if let Some(name) = &mirror.for_other_keys {
        console.notice(name, "it is marked for other keys than those given, so every output that is not marked for these is written again");
        let rewritten: HashSet<&Location> =
            unchecked.iter().map(|job| &job.target.location).collect();
        mirror.forget_modes(|target| rewritten.contains(&target.location));
        return unchecked
            .into_iter()
            .map(|job| Job::new(job.entry, job.target.refreshed()))
            .collect();
    }
    if let Some(first) = unchecked.first() {
        let outputs = count(unchecked.len(), "output");
        console.notice(
            &first.target.name,
            format_args!("the keys of {outputs} such as this cannot be checked until one run with --force marks them"),
        );
    }
    for job in unchecked {
        tally.skip(&job.entry.place.name(), Skip::Current);
    }
    Vec::new()
}

/// `--update` replaces files without being told to, so it must know them for outputs.
fn check_not_plain(target: &Target) -> Result<()> {
    if target.holds_plain_data()? {
        Err(Failure::new(&target.name, PlanFault::PlainOutput))
    } else {
        Ok(())
    }
}

fn check_nearest_directory(directory: &Path) -> Result<()> {
    Ok(os::check_nearest_writable(directory).map_err(DiskFault::Create)?)
}

fn check_replaceable(entry: &Entry, secret_files: &FileSet) -> Result<()> {
    let is_regular = |path| os::stat_link(path).is_ok_and(|stat| stat.kind == Kind::Regular);
    let failure = match &entry.place {
        place if secret_files.contains(&place.location(), &entry.stat) => {
            Failure::Plan(PlanFault::HoldsSecret)
        }
        Place::File { path, .. } if is_regular(path) => return Ok(()),
        _ => Failure::Plan(PlanFault::NotRegular),
    };
    Err(Failure::new(&entry.place.name(), failure))
}
