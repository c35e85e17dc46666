//! Which name each input's output gets.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::input_file::InputFile;
use super::listing::Listing;
use super::missing::MissingDirectories;
use crate::disk::{CanonicalPath, DirectoryCache, Input, InputSource, Target, fold, parent_of};
use crate::error::{Error, ForeignFormat};
use crate::failure::{Failure, Result, UsageError};
use crate::folder::walk::{InputKind, SUFFIX, has_suffix};
use crate::name::Name;
use crate::os::{self, FileKind};

#[derive(Clone)]
pub(crate) enum Destination {
    /// Each output goes beside its input.
    Beside,
    /// The outputs form a tree under this directory.
    Under(PathBuf),
    /// All the outputs go to this one path, one after another.
    Explicit(PathBuf),
}

#[derive(Clone)]
pub(crate) struct Naming {
    destination: Destination,
    /// The one output of all the inputs, if they are joined.
    joined: Option<Target>,
    pub(super) input_kind: InputKind,
    pub(super) missing_directories: Arc<MissingDirectories>,
}

impl Naming {
    pub(super) fn new(destination: Destination, input_kind: InputKind) -> Result<Self> {
        let joined = match &destination {
            Destination::Explicit(path) => Some(Target::explicit(path)?),
            Destination::Beside | Destination::Under(_) => None,
        };
        Ok(Self { destination, joined, input_kind, missing_directories: Arc::default() })
    }

    /// The top of the outputs' tree, if they form one.
    pub(crate) fn top(&self) -> Option<&Path> {
        if let Destination::Under(top) = &self.destination { Some(top) } else { None }
    }

    /// Whether all the inputs go to one output that the user has named.
    pub(crate) fn is_joined(&self) -> bool {
        self.joined.is_some()
    }

    pub(crate) fn target_of(
        &self,
        input: &InputFile,
        cache: &mut DirectoryCache,
    ) -> Result<Target> {
        if let Some(joined) = &self.joined {
            return Ok(joined.clone());
        }
        let source = &input.source;
        let has_top = self.top().is_some();
        match source {
            _ if source.is_stdin() && !has_top => return Target::stdout(),
            InputSource::Program(_) => return Target::stdout(),
            InputSource::File { .. } => {}
            InputSource::Path(_) if input.stat.kind == FileKind::Fifo || has_top => {}
            _ => return Err(Failure::new(&source.name(), UsageError::NoOutputName)),
        }
        let path = self.output_path(input).ok_or_else(|| why_unnamed(input))?;
        // A directory may be huge, so it is not listed for the sake of a file that was named.
        if source.walked_path().is_none() {
            return Target::derived(path);
        }
        let names = input
            .directory
            .output_names
            .get_or_init(|| self.missing_directories.names_in(parent_of(&path)));
        Target::derived_in(names, cache, path)
    }

    fn output_path(&self, input: &InputFile) -> Option<PathBuf> {
        let input_path = input.source.argument();
        let name = self.output_name(input_path)?;
        Some(match self.top() {
            Some(top) => os::join([top, &input.directory.relative, name.as_ref()]),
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
    /// which an earlier run may even have removed. Only its stored spelling shows whose it is.
    pub(super) fn check_spelling(&self, input: &InputFile, target: &Target) -> Result<()> {
        if target.path().is_none() || target.existing.is_none() || self.is_joined() {
            return Ok(());
        }
        let stored = target.location.path();
        let input_path = input.source.argument();
        let parents = if self.top().is_some() { &*input.directory.relative } else { Path::new("") };
        let is_output_of = |input_path: &Path| {
            self.output_name(input_path).is_some_and(|name| stored.ends_with(parents.join(name)))
        };
        if !is_output_of(input_path) && !is_output_of(CanonicalPath::of(input_path).path()) {
            return Err(Failure::new(
                &target.name,
                Failure::general(format!(
                    "is taken by {}, which this file system treats as the same name",
                    Name::of(stored)
                ))
                .with_hint("rename the input, or the old output if it is this input's"),
            ));
        }
        Ok(())
    }

    /// Leaves out each directory that holds no input, if a decrypted file needs its name. A mirror
    /// keeps such a directory while a foreign file lies in it, and must be restorable all the same.
    pub(super) fn drop_displaced_directories(&self, listing: &mut Listing) {
        if self.input_kind == InputKind::Plaintext {
            return;
        }
        let folded = |path: &Path| fold(path.as_os_str());
        let mut in_use = HashSet::new();
        for input in &listing.files {
            for directory in input.directory.relative.ancestors() {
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
        for input in &listing.files {
            if let Some(name) = self.output_name(input.source.argument()) {
                displaced.extend(unused.get(&folded(&input.directory.relative.join(name))));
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
    use ForeignFormat::{Age, AgePassphrase, OpenPgp, OpenSsl};
    if input.is_regular_file()
        && let Err(failure) = Input::peek(&input.source)
        && let Failure::Library(Error::Foreign(Age | AgePassphrase | OpenPgp | OpenSsl)) =
            failure.cause()
    {
        return failure;
    }
    Failure::new(&input.source.name(), UsageError::NoSuffix)
}
