//! The inputs, all listed before any is read.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf, is_separator};
use std::sync::Arc;

use crate::disk::{FileSet, InputSource, is_temporary};
use crate::failure::{DiskError, Failure, PlanError, SecretError};
use crate::folder::walk::{
    Excludes, InputKind, SUFFIX, Step, Walk, WalkEntry, has_gone, has_suffix, is_clutter,
};
use crate::folder::{BatchEvent, Sink, SkipReason, WalkEvent};
use crate::name::Name;
use crate::os::{Kind, Stat};

/// What the inputs of a batch are found from.
pub(crate) struct InputSpec {
    pub sources: Vec<InputSource>,
    /// Whether a directory stands for the files in it.
    pub is_recursive: bool,
    pub excludes: Excludes,
    /// The files of the secrets in use, which no walk takes and no output replaces.
    pub secret_files: FileSet,
    /// The words that no message may repeat, unless they name a file.
    pub perhaps_passphrases: Vec<OsString>,
    /// An input that was probably meant as the output, if it does not exist.
    pub perhaps_output: Option<PathBuf>,
}

impl InputSpec {
    pub(super) fn are_several(&self) -> bool {
        self.sources.len() > 1 || self.is_recursive
    }
}

pub(crate) struct InputFile {
    pub source: InputSource,
    pub stat: Stat,
    /// The directory of the input, as it would be under `--output-dir`.
    pub(super) directory: Arc<Path>,
}

impl InputFile {
    /// Whether the input can be opened again, and is then read from its start.
    pub(crate) fn is_regular_file(&self) -> bool {
        matches!(self.source, InputSource::File { .. })
    }
}

/// A directory that was given, and walked.
pub(super) struct WalkedRoot {
    pub path: PathBuf,
    /// The name under `--output-dir`, which is empty if the directory stands for its contents.
    pub name: PathBuf,
    /// Whether the directory has no input but clutter.
    pub is_empty: bool,
    /// The files that were skipped because they are named as encrypted ones are.
    pub encrypted: FirstAndCount,
    /// The patterns, as they read from this directory.
    pub excludes: Excludes,
}

/// The first file of some kind, as an example, and how many there are.
#[derive(Clone, Default)]
pub(super) struct FirstAndCount(pub Option<(Name, usize)>);

impl FirstAndCount {
    fn add(&mut self, path: &Path) {
        self.0.get_or_insert_with(|| (Name::of(path), 0)).1 += 1;
    }
}

#[derive(Default)]
pub(super) struct Listing {
    pub entries: Vec<InputFile>,
    /// The directories that were walked, as they would be under `--output-dir`.
    pub directories: Vec<PathBuf>,
    pub roots: Vec<WalkedRoot>,
    /// How many entries came before the first input that failed.
    pub first_gap: Option<usize>,
}

impl Listing {
    /// A walk passes over `excluded`: the secrets' files and the output directory.
    pub(super) fn new(
        given: &InputSpec,
        input_kind: InputKind,
        excluded: &FileSet,
        sink: &dyn Sink,
    ) -> Self {
        let mut lister = Lister { listing: Self::default(), given, input_kind, excluded, sink };
        for source in &given.sources {
            lister.add(source.clone());
        }
        lister.listing
    }

    pub(super) fn files(&self) -> FileSet {
        let mut files = FileSet::with_capacity(self.entries.len());
        for input in &self.entries {
            files.insert(input.source.location(), &input.stat);
        }
        files
    }
}

struct Lister<'a> {
    listing: Listing,
    given: &'a InputSpec,
    input_kind: InputKind,
    excluded: &'a FileSet,
    sink: &'a dyn Sink,
}

impl Lister<'_> {
    fn add(&mut self, mut source: InputSource) {
        let stat = match source.stat() {
            Ok(stat) => stat,
            Err(_) if self.given.perhaps_passphrases.contains(&source.argument().into()) => {
                return self.fail(&Name::Words("cannot open"), SecretError::PassphraseAsArgument);
            }
            Err(error)
                if has_gone(&error)
                    && self.given.perhaps_output.as_deref() == Some(source.argument()) =>
            {
                return self.fail(&source.name(), PlanError::PerhapsOutputName(error));
            }
            Err(error) => return self.fail(&source.name(), DiskError::Open(error)),
        };
        match (stat.kind, &source) {
            (Kind::Directory, InputSource::Path(root)) if self.given.is_recursive => {
                // A `*` may name the output directory by accident. A lone argument cannot.
                if self.given.sources.len() > 1
                    && self.excluded.surely_contains(source.location().path(), &stat)
                {
                    return self.skip(root, SkipReason::OutputDirectory);
                }
                return self.walk(root);
            }
            (Kind::Directory, _) => return self.fail(&source.name(), PlanError::InputIsDirectory),
            (Kind::Regular, InputSource::Path(path)) => {
                source = InputSource::File { path: path.clone(), depth: 0, id: stat.id };
            }
            _ => {}
        }
        self.listing.entries.push(InputFile { source, stat, directory: Path::new("").into() });
    }

    fn fail(&mut self, name: &Name, failure: impl Into<Failure>) {
        self.listing.first_gap.get_or_insert(self.listing.entries.len());
        self.sink.fail(&Failure::new(name, failure));
    }

    fn cannot_open(&mut self, path: &Path, error: io::Error) {
        self.fail(&Name::of(path), DiskError::Open(error));
    }

    fn skip(&self, path: &Path, reason: SkipReason) {
        self.sink.on_batch(&Name::of(path), BatchEvent::Skipped(reason));
    }

    fn walk(&mut self, path: &Path) {
        let top = own_name(path);
        self.listing.directories.push(top.into());
        let mut walk = match Walk::of(path, &self.given.excludes, self.input_kind) {
            Ok(walk) => walk,
            Err(error) => return self.cannot_open(path, error),
        };
        let mut root = WalkedRoot {
            path: path.into(),
            name: top.into(),
            is_empty: true,
            encrypted: FirstAndCount::default(),
            excludes: self.given.excludes.for_source(path),
        };
        let (entries_before, mut has_replacements) = (self.listing.entries.len(), false);
        let mut not_files = FirstAndCount::default();
        let (mut latest_parent, mut directory) = (OsString::new(), Arc::<Path>::from(top));
        while let Some(found) = self.next_found(&mut walk, path) {
            if let Some(reason) = reason_to_skip(&found, self.input_kind, self.excluded) {
                self.sink.check_for_leftover(&found.path);
                match reason {
                    SkipReason::Symlink | SkipReason::Special => not_files.add(&found.path),
                    SkipReason::HasSuffix => root.encrypted.add(&found.path),
                    _ => {}
                }
                self.skip(&found.path, reason);
            } else if found.node.stat.kind == Kind::Directory {
                match walk.enter(&found) {
                    Ok(_) => self.listing.directories.push(top.join(&found.relative)),
                    Err(error) if has_gone(&error) => walk.lose(found),
                    Err(error) => self.cannot_open(&found.path, error),
                }
            } else {
                root.is_empty = root.is_empty && found.relative.iter().any(is_clutter);
                has_replacements |= found.is_replacement;
                let WalkEntry { path, depth, node, relative, .. } = found;
                // The files of one directory share its path.
                let parent = relative.parent().unwrap_or(Path::new(""));
                if parent.as_os_str() != latest_parent {
                    latest_parent = parent.into();
                    directory = top.join(&relative).parent().unwrap_or(top).into();
                }
                let directory = directory.clone();
                let source = InputSource::File { path, depth, id: node.stat.id };
                self.listing.entries.push(InputFile { source, stat: node.stat, directory });
            }
        }
        if has_replacements {
            self.drop_replaced(entries_before);
        }

        let report = |event| self.sink.on_batch(&Name::of(path), event);
        if let Some((first, count)) = not_files.0 {
            report(BatchEvent::SkippedNonFiles { first, count });
        }
        match (self.input_kind, self.listing.entries.len() > entries_before) {
            (InputKind::Plaintext, false) => report(BatchEvent::NoPlaintextFound),
            (InputKind::Plaintext, true) if root.is_empty => report(BatchEvent::OnlyClutterFound),
            (InputKind::Ciphertext, false) => report(BatchEvent::NoCiphertextFound),
            _ => {}
        }
        self.listing.roots.push(root);
    }

    /// The next thing that is in the tree. Every other step on the way there is reported.
    fn next_found(&mut self, walk: &mut Walk, root: &Path) -> Option<WalkEntry> {
        loop {
            match walk.next()? {
                Step::Entry(found) => return Some(*found),
                Step::Excluded(path) => self.skip(&path, SkipReason::Excluded),
                Step::Unreadable(path, error) => self.cannot_open(&path, error),
                Step::Vanished(path) => self.cannot_open(&path, io::ErrorKind::NotFound.into()),
                Step::Displaced(path) => self.fail(&Name::of(&path), DiskError::Changed),
                Step::Restless => self.sink.on_walk(root, WalkEvent::Restless),
            }
        }
    }

    /// Of two entries for one path, from `start` on, keeps the later, which is the file that is there.
    fn drop_replaced(&mut self, start: usize) {
        let (mut found, mut paths) = (self.listing.entries.split_off(start), HashSet::new());
        found.reverse();
        found.retain(|input| paths.insert(input.source.argument().to_owned()));
        self.listing.entries.extend(found.into_iter().rev());
    }
}

fn reason_to_skip(
    found: &WalkEntry,
    input_kind: InputKind,
    excluded: &FileSet,
) -> Option<SkipReason> {
    let (stat, name) = (&found.node.stat, found.name.as_os_str());
    let is_excluded = excluded.surely_contains(&found.path, stat);
    let is_ours = name.as_encoded_bytes().ends_with(SUFFIX.as_bytes());
    match (stat.kind, input_kind) {
        (Kind::Directory, _) => is_excluded.then_some(SkipReason::OutputDirectory),
        (Kind::Regular, _) if is_excluded => Some(SkipReason::Secret),
        (Kind::Regular, _) if is_temporary(name) => Some(SkipReason::Temporary),
        (Kind::Regular, InputKind::Plaintext) => is_ours.then_some(SkipReason::HasSuffix),
        (Kind::Regular, InputKind::Ciphertext) => {
            (!has_suffix(&found.name)).then_some(SkipReason::LacksSuffix)
        }
        (Kind::Symlink, _) => Some(SkipReason::Symlink),
        _ => Some(SkipReason::Special),
    }
}

/// As with `cp -r`, `.`, `..` and `dir/.` stand for their contents, and have no name.
fn own_name(directory: &Path) -> &Path {
    let spelled = directory.to_string_lossy();
    let is_contents =
        spelled.trim_end_matches(is_separator).rsplit(is_separator).next() == Some(".");
    Path::new(directory.file_name().filter(|_| !is_contents).unwrap_or_default())
}
