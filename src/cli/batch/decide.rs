//! Deciding what becomes of each input, and refusing what would lose data. No file changes here.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::job::Job;
use super::listing::{Entry, Listing, SUFFIX, Side};
use super::tally::Tally;
use crate::cli::args::{Inputs, Outputs};
use crate::cli::files::{Content, Policy, Route, Target};
use crate::cli::location::{FileSet, Location, parent_of};
use crate::cli::os::{self, Kind};
use crate::cli::place::Place;
use crate::cli::report::{About, Failure, Name, Problem, Usage};

pub(crate) struct Plan<'a> {
    pub jobs: Vec<Job<'a, Target>>,
    /// To be made even if nothing goes into them.
    pub directories: Vec<PathBuf>,
}

/// An error ends the command before anything is written. What concerns one input alone is tallied.
pub(crate) fn plan<'a>(
    (inputs, outputs): (&Inputs, &Outputs),
    (side, policy): (Side, Policy),
    secret_files: &FileSet,
    tally: &Tally<'_>,
) -> Result<Plan<'a>, Failure> {
    if outputs.rm && inputs.use_stdin() {
        return Err(Usage::Conflict("--rm", "standard input").into());
    }
    let mut excluded = secret_files.clone();
    if let Some((top, Ok(stat))) = outputs.output_dir.as_deref().map(|it| (it, os::stat(it))) {
        excluded.insert(Location::behind(top), &stat);
    }
    let mut listing = Listing::new(inputs, side, &excluded, tally);
    let input_files = listing.files();

    let mut locations = Locations::default();
    let directories = match &outputs.output_dir {
        Some(top) => output_directories(top, &listing.directories, &mut locations)?,
        None => Vec::new(),
    };
    let given = outputs.given().map(Target::given).transpose()?;
    if let (Some(_), Some(gap)) = (&given, listing.first_gap) {
        listing.entries.truncate(gap);
    }
    let mut jobs = Vec::new();
    for entry in listing.entries {
        let target = match given.clone().map_or_else(|| derive(&entry, side, outputs), Ok) {
            Ok(target) => target,
            Err(failure @ Failure { problem: Problem::Usage(_), .. }) if !inputs.are_several() => {
                return Err(failure);
            }
            Err(failure) => {
                tally.fail(&failure);
                continue;
            }
        };
        check_options(&target, outputs, policy)?;
        if target.is_terminal() {
            tally.context.console.progress.mute();
        }
        if target.path().is_some() && !locations.claim(&target.location, Claimant::File) {
            return Err(Failure::new(&target.name, Problem::Collision(entry.place.name())));
        }
        let loss = (target.is_among(secret_files).then_some(Problem::HoldsSecret))
            .or(target.is_among(&input_files).then_some(Problem::OutputIsInput));
        let name = entry.place.name();
        match loss.map(|problem| Failure::new(&target.name, problem)) {
            Some(failure) if outputs.force || given.is_some() => return Err(failure),
            None if given.is_none()
                && !tally.passes(check_spelling(&entry, &target, side, outputs)) => {}
            // An earlier run's output is among the inputs when `*` names them.
            _ if outputs.skip_existing && target.kind() == Some(Kind::Regular) => {
                if outputs.rm {
                    let warning = "warning: not removed, because this run did not write its output";
                    tally.context.console.warn(&name, warning);
                }
                tally.skip(&name, "its output exists");
            }
            Some(failure) => tally.fail(&failure),
            None => jobs.push(Job::new(entry, target)),
        }
    }
    jobs.retain(|Job { entry, target, .. }| {
        tally.passes(check_existing(target, policy))
            && (!outputs.rm || tally.passes(check_replaceable(entry, secret_files)))
    });
    check_directories(&mut jobs, tally);
    Ok(Plan { jobs, directories })
}

/// Jobs whose output takes the input's place.
pub(crate) fn in_place<'a>(
    inputs: &Inputs,
    secret_files: &FileSet,
    tally: &Tally<'_>,
) -> Result<Vec<Job<'a, Target>>, Failure> {
    let mut locations = Locations::default();
    let mut jobs = Vec::new();
    for entry in Listing::new(inputs, Side::Ciphertext, secret_files, tally).entries {
        if tally.passes(check_replaceable(&entry, secret_files)) {
            let target = Target::in_place(entry.place.argument(), entry.stat);
            if !locations.claim(&target.location, Claimant::File) {
                return Err(Failure::new(&target.name, Problem::GivenTwice));
            }
            jobs.push(Job::new(entry, target));
        }
    }
    check_directories(&mut jobs, tally);
    Ok(jobs)
}

fn output_directories(
    top: &Path,
    walked: &[PathBuf],
    locations: &mut Locations,
) -> Result<Vec<PathBuf>, Failure> {
    check_nearest_directory(top).about(&Name::of(top))?;
    let mut directories = vec![top.to_owned()];
    for path in walked.iter().filter(|path| !path.as_os_str().is_empty()).map(|it| top.join(it)) {
        let target = Target::derived(path.clone())?;
        if target.kind().is_some_and(|kind| kind != Kind::Directory) {
            return Err(Failure::new(&target.name, Problem::InTheWay));
        }
        locations.claim(&target.location, Claimant::Directory);
        directories.push(path);
    }
    Ok(directories)
}

fn derive(entry: &Entry, side: Side, outputs: &Outputs) -> Result<Target, Failure> {
    let path = match (&entry.place, entry.stat.kind, &outputs.output_dir) {
        (place, _, None) if place.is_stdin() => return Target::stdout(),
        (Place::File { path, .. }, ..)
        | (Place::Path(path), Kind::Fifo, _)
        | (Place::Path(path), _, Some(_)) => path,
        (place, ..) => return Err(Failure::new(&place.name(), Usage::NoOutputName)),
    };
    let name = output_name(path, side).ok_or(Usage::NoSuffix).about(&entry.place.name())?;
    Target::derived(match &outputs.output_dir {
        Some(top) => top.join(&entry.directory).join(name),
        None => path.with_file_name(name),
    })
}

fn output_name(input: &Path, side: Side) -> Option<OsString> {
    let mut name = input.file_name()?.to_owned();
    if side == Side::Plaintext {
        name.push(SUFFIX);
        return Some(name);
    }
    let stem = input.file_stem().filter(|stem| *stem != "." && *stem != "..")?;
    (input.extension()? == &SUFFIX[1..]).then(|| stem.into())
}

/// Where names ignore case, the file at an output's name may be the output of another input, which
/// an earlier run may even have removed. Only the spelling that it is stored under tells.
fn check_spelling(
    entry: &Entry,
    target: &Target,
    side: Side,
    outputs: &Outputs,
) -> Result<(), Failure> {
    let (Some(_), Some(_)) = (target.path(), target.existing) else { return Ok(()) };
    let stored = target.location.path();
    let directory = if outputs.output_dir.is_some() { &entry.directory } else { Path::new("") };
    let input = Location::of(entry.place.argument());
    let is_own =
        |input| output_name(input, side).is_some_and(|it| stored.ends_with(directory.join(it)));
    if is_own(entry.place.argument()) || is_own(input.path()) {
        return Ok(());
    }
    Err(Failure::new(&target.name, Problem::OtherSpelling(Name::of(stored))))
}

fn check_options(target: &Target, outputs: &Outputs, policy: Policy) -> Result<(), Usage> {
    const NO_FILE: &str = "an output that is not a regular file given by name";
    match target.route {
        Route::File(_) => Ok(()),
        _ if outputs.rm => Err(Usage::Conflict("--rm", NO_FILE)),
        _ if outputs.skip_existing => Err(Usage::Conflict("--skip-existing", NO_FILE)),
        _ if target.is_terminal() && policy.content == Content::Ciphertext && !policy.force => {
            Err(Usage::BinaryToTerminal)
        }
        _ => Ok(()),
    }
}

fn check_existing(target: &Target, policy: Policy) -> Result<(), Failure> {
    let problem = match (&target.route, target.kind()) {
        (Route::File(_), Some(Kind::Regular)) if !policy.force => Problem::Exists,
        (Route::File(_), Some(kind)) if kind != Kind::Regular => Problem::InTheWay,
        (Route::Device(_), Some(Kind::Block)) if !policy.force => Problem::BlockDevice,
        _ => return Ok(()),
    };
    Err(Failure::new(&target.name, problem))
}

/// Drops the jobs whose output could not be made.
fn check_directories(jobs: &mut Vec<Job<'_, Target>>, tally: &Tally<'_>) {
    /// A directory may be huge, and a run for one file must stay quick.
    const MOST_SEARCHED: usize = 4096;
    let mut good = BTreeSet::new();
    jobs.retain(|Job { target, .. }| match target.path().map(parent_of) {
        Some(directory) if !good.contains(directory) => {
            let checked =
                check_nearest_directory(directory).map(|()| _ = good.insert(directory.to_owned()));
            tally.passes(checked.about(&target.name))
        }
        _ => true,
    });
    for entries in good.iter().flat_map(fs::read_dir) {
        entries
            .take(MOST_SEARCHED)
            .map_while(Result::ok)
            .for_each(|it| tally.warn_if_leftover(&it.path()));
    }
}

/// Whether files can be made in `directory`, once it has been made itself.
fn check_nearest_directory(directory: &Path) -> Result<(), Problem> {
    let nearest = directory.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."));
    os::check_writable(&nearest.join(".")).map_err(Problem::Create)
}

fn check_replaceable(entry: &Entry, secret_files: &FileSet) -> Result<(), Failure> {
    let is_regular = |path| os::stat_link(path).is_ok_and(|stat| stat.kind == Kind::Regular);
    let problem = match &entry.place {
        place if secret_files.contains(&place.location(), &entry.stat) => Problem::HoldsSecret,
        Place::File { path, .. } if is_regular(path) => return Ok(()),
        _ => Problem::NotRegular,
    };
    Err(Failure::new(&entry.place.name(), problem))
}

/// The places that outputs will take.
#[derive(Default)]
struct Locations(HashMap<Location, Claimant>);

/// Any number of directories may merge into one, but a file shares its place with nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Claimant {
    File,
    Directory,
}

impl Locations {
    /// False if the place was taken.
    fn claim(&mut self, location: &Location, by: Claimant) -> bool {
        let earlier = self.0.insert(location.clone(), by);
        earlier.is_none_or(|it| (it, by) == (Claimant::Directory, Claimant::Directory))
    }
}
