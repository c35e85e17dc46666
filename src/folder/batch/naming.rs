//! Which name each input's output gets.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::listing::{Entry, Listing};
use crate::disk::{Input, Location, Place, Target, fold};
use crate::error::{Error, Lookalike};
use crate::failure::{Failure, PlanFault, Result, UsageFault};
use crate::folder::walk::{InputKind, SUFFIX, has_suffix};
use crate::name::Name;
use crate::os::{self, Kind};

#[derive(Clone)]
pub(crate) enum Destination {
    /// Each output goes beside its input.
    Beside,
    /// The outputs form a tree under this directory.
    Under(PathBuf),
    /// All the outputs go to this one path, one after another.
    Given(PathBuf),
}

#[derive(Clone)]
pub(super) struct Naming {
    pub destination: Destination,
    pub input_kind: InputKind,
}

impl Naming {
    /// The top of the outputs' tree, if they form one.
    pub(super) fn top(&self) -> Option<&Path> {
        if let Destination::Under(top) = &self.destination { Some(top) } else { None }
    }

    pub(super) fn derive(&self, entry: &Entry) -> Result<Target> {
        let (place, has_top) = (&entry.place, self.top().is_some());
        match place {
            _ if place.is_stdin() && !has_top => return Target::stdout(),
            Place::Program(_) => return Target::stdout(),
            Place::File { .. } => {}
            Place::Path(_) if entry.stat.kind == Kind::Fifo || has_top => {}
            _ => return Err(Failure::new(&place.name(), UsageFault::NoOutputName)),
        }
        Target::derived(self.output_path(entry).ok_or_else(|| why_unnamed(entry))?)
    }

    pub(super) fn output_path(&self, entry: &Entry) -> Option<PathBuf> {
        let input = entry.place.argument();
        let name = self.output_name(input)?;
        Some(match self.top() {
            Some(top) => os::join([top, &entry.directory, name.as_ref()]),
            None => input.with_file_name(name),
        })
    }

    fn output_name(&self, input: &Path) -> Option<OsString> {
        if self.input_kind == InputKind::Plaintext {
            return Some([input.file_name()?, SUFFIX.as_ref()].join(OsStr::new("")));
        }
        let stem = input.file_stem().filter(|stem| *stem != "." && *stem != "..")?;
        (input.extension().is_some() && has_suffix(input)).then(|| stem.into())
    }

    /// Where names ignore case, the file at an output's name may be the output of another input,
    /// which an earlier run may even have removed. Only the spelling that it is stored under tells.
    pub(super) fn check_spelling(&self, entry: &Entry, target: &Target) -> Result<()> {
        let (stored, input) = (target.location.path(), entry.place.argument());
        let parents = if self.top().is_some() { &*entry.directory } else { Path::new("") };
        let is_output_of = |input: &Path| {
            self.output_name(input).is_some_and(|name| stored.ends_with(parents.join(name)))
        };
        let exists = target.path().is_some() && target.existing.is_some();
        if exists && !is_output_of(input) && !is_output_of(Location::of(input).path()) {
            return Err(Failure::new(&target.name, PlanFault::OtherSpelling(Name::of(stored))));
        }
        Ok(())
    }

    /// A directory with no input in it gives way to a file that needs its name. A mirror keeps such
    /// a directory if something foreign lies in it, and must restore all the same.
    pub(super) fn drop_displaced_directories(&self, listing: &mut Listing) {
        if self.input_kind == InputKind::Plaintext {
            return;
        }
        let folded = |path: &Path| fold(path.as_os_str());
        let mut in_use = HashSet::new();
        for entry in &listing.entries {
            for directory in entry.directory.ancestors() {
                if !in_use.insert(directory) {
                    break;
                }
            }
        }
        let unused = listing.directories.iter().filter(|path| !in_use.contains(path.as_path()));
        let unused: HashSet<String> = unused.map(|path| folded(path)).collect();
        if unused.is_empty() {
            return;
        }
        let mut displaced = HashSet::new();
        for entry in &listing.entries {
            if let Some(name) = self.output_name(entry.place.argument()) {
                displaced.extend(unused.get(&folded(&entry.directory.join(name))));
            }
        }
        if !displaced.is_empty() {
            let is_displaced = |path: &Path| displaced.contains(&folded(path));
            listing.directories.retain(|path| !path.ancestors().any(is_displaced));
        }
    }
}

/// An input that cannot be given an output's name may be another program's file altogether.
fn why_unnamed(entry: &Entry) -> Failure {
    use Lookalike::{Age, AgePassphrase, OpenPgp, OpenSsl};
    if entry.is_regular_file()
        && let Err(failure) = Input::peek(&entry.place)
        && let Failure::Library(Error::Foreign(Age | AgePassphrase | OpenPgp | OpenSsl)) =
            failure.cause()
    {
        return failure;
    }
    Failure::new(&entry.place.name(), UsageFault::NoSuffix)
}
