//! Which name each input's output gets.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::listing::{InputFile, Listing};
use crate::disk::{CanonicalPath, Input, InputSource, Target, fold};
use crate::error::{Error, Lookalike};
use crate::failure::{Failure, PlanError, Result, UsageError};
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

    pub(super) fn derive(&self, input: &InputFile) -> Result<Target> {
        let (source, has_top) = (&input.source, self.top().is_some());
        match source {
            _ if source.is_stdin() && !has_top => return Target::stdout(),
            InputSource::Program(_) => return Target::stdout(),
            InputSource::File { .. } => {}
            InputSource::Path(_) if input.stat.kind == Kind::Fifo || has_top => {}
            _ => return Err(Failure::new(&source.name(), UsageError::NoOutputName)),
        }
        Target::derived(self.output_path(input).ok_or_else(|| why_unnamed(input))?)
    }

    pub(super) fn output_path(&self, input: &InputFile) -> Option<PathBuf> {
        let input_path = input.source.argument();
        let name = self.output_name(input_path)?;
        Some(match self.top() {
            Some(top) => os::join([top, &input.directory, name.as_ref()]),
            None => input_path.with_file_name(name),
        })
    }

    fn output_name(&self, input_path: &Path) -> Option<OsString> {
        if self.input_kind == InputKind::Plaintext {
            return Some([input_path.file_name()?, SUFFIX.as_ref()].join(OsStr::new("")));
        }
        let stem = input_path.file_stem().filter(|stem| *stem != "." && *stem != "..")?;
        (input_path.extension().is_some() && has_suffix(input_path)).then(|| stem.into())
    }

    /// Where names ignore case, the file at an output's name may be the output of another input,
    /// which an earlier run may even have removed. Only the spelling that it is stored under tells.
    pub(super) fn check_spelling(&self, input: &InputFile, target: &Target) -> Result<()> {
        let (stored, input_path) = (target.location.path(), input.source.argument());
        let parents = if self.top().is_some() { &*input.directory } else { Path::new("") };
        let is_output_of = |input_path: &Path| {
            self.output_name(input_path).is_some_and(|name| stored.ends_with(parents.join(name)))
        };
        let exists = target.path().is_some() && target.existing.is_some();
        if exists
            && !is_output_of(input_path)
            && !is_output_of(CanonicalPath::of(input_path).path())
        {
            return Err(Failure::new(&target.name, PlanError::OtherSpelling(Name::of(stored))));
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
        for input in &listing.entries {
            for directory in input.directory.ancestors() {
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
        for input in &listing.entries {
            if let Some(name) = self.output_name(input.source.argument()) {
                displaced.extend(unused.get(&folded(&input.directory.join(name))));
            }
        }
        if !displaced.is_empty() {
            let is_displaced = |path: &Path| displaced.contains(&folded(path));
            listing.directories.retain(|path| !path.ancestors().any(is_displaced));
        }
    }
}

/// An input that cannot be given an output's name may be another program's file altogether.
fn why_unnamed(input: &InputFile) -> Failure {
    use Lookalike::{Age, AgePassphrase, OpenPgp, OpenSsl};
    if input.is_regular_file()
        && let Err(failure) = Input::peek(&input.source)
        && let Failure::Library(Error::Foreign(Age | AgePassphrase | OpenPgp | OpenSsl)) =
            failure.cause()
    {
        return failure;
    }
    Failure::new(&input.source.name(), UsageError::NoSuffix)
}
