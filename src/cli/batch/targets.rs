//! Choosing each input's output, and refusing any that would lose data.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::listing::{Entry, Listing, SUFFIX, Side};
use super::locations::{Claimant, Locations};
use super::runner::Job;
use super::tally::Tally;
use crate::cli::args::{Inputs, Outputs};
use crate::cli::files::{Content, Policy, Route, Target, parent_of};
use crate::cli::os::{self, FileId, Kind};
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
    secret_files: &HashSet<FileId>,
    tally: &Tally<'_>,
) -> Result<Plan<'a>, Failure> {
    if outputs.rm && inputs.use_stdin() {
        return Err(Usage::Conflict("--rm", "standard input").into());
    }
    let mut excluded = secret_files.clone();
    excluded.extend(outputs.output_dir.as_deref().and_then(|path| os::stat(path).ok()?.id));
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
        if target.path().is_some_and(|path| !locations.claim(path, target.existing, Claimant::File))
        {
            return Err(Failure::new(&target.name, Problem::Collision(entry.place.name())));
        }
        let loss = (target.is_among(secret_files).then_some(Problem::HoldsSecret))
            .or(target.is_among(&input_files).then_some(Problem::OutputIsInput));
        let name = entry.place.name();
        match loss.map(|problem| Failure::new(&target.name, problem)) {
            Some(failure) if outputs.force || given.is_some() => return Err(failure),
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
    secret_files: &HashSet<FileId>,
    tally: &Tally<'_>,
) -> Result<Vec<Job<'a, Target>>, Failure> {
    let mut locations = Locations::default();
    let mut jobs = Vec::new();
    for entry in Listing::new(inputs, Side::Ciphertext, secret_files, tally).entries {
        if tally.passes(check_replaceable(&entry, secret_files)) {
            let (name, path) = (entry.place.name(), entry.place.argument().to_owned());
            if !locations.claim(&path, Some(entry.stat), Claimant::File) {
                return Err(Failure::new(&name, Problem::GivenTwice));
            }
            let target = Target { name, route: Route::File(path), existing: Some(entry.stat) };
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
        locations.claim(&path, None, Claimant::Directory);
        directories.push(path);
    }
    Ok(directories)
}

fn derive(entry: &Entry, side: Side, outputs: &Outputs) -> Result<Target, Failure> {
    let path = match (&entry.place, entry.stat.kind, &outputs.output_dir) {
        (place, _, None) if place.is_stdin() => return Target::stdout(),
        (Place::Path(path), Kind::Regular | Kind::Fifo, _) | (Place::Path(path), _, Some(_)) => {
            path
        }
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
    let mut last_good = PathBuf::new();
    jobs.retain(|Job { target, .. }| match target.path().map(parent_of) {
        Some(directory) if directory != last_good => {
            let checked = check_nearest_directory(directory).map(|()| last_good = directory.into());
            tally.passes(checked.about(&target.name))
        }
        _ => true,
    });
}

/// Whether files can be made in `directory`, once it has been made itself.
fn check_nearest_directory(directory: &Path) -> Result<(), Problem> {
    let nearest = directory.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."));
    os::check_writable(&nearest.join(".")).map_err(Problem::Create)
}

fn check_replaceable(entry: &Entry, secret_files: &HashSet<FileId>) -> Result<(), Failure> {
    let is_regular = |path| os::stat_link(path).is_ok_and(|stat| stat.kind == Kind::Regular);
    let problem = match &entry.place {
        _ if entry.stat.id.is_some_and(|id| secret_files.contains(&id)) => Problem::HoldsSecret,
        Place::Path(path) if is_regular(path) => return Ok(()),
        _ => Problem::NotRegular,
    };
    Err(Failure::new(&entry.place.name(), problem))
}
