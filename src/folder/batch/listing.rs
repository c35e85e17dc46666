//! The inputs, all listed before any is read.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf, is_separator};
use std::sync::Arc;

use super::input_file::{InputDirectory, InputFile, InputSpec};
use crate::disk::{CanonicalPath, FileSet, InputSource, is_temporary};
use crate::failure::{DiskError, Failure, PlanError, SecretError};
use crate::folder::walk::{
    Excludes, InputKind, SUFFIX, Step, Walk, WalkEntry, has_gone, has_suffix, is_clutter,
};
use crate::folder::{BatchEvent, Sink, SkipReason, WalkEvent};
use crate::name::Name;
use crate::os::{self, FileKind};

/// A directory that the user has named, and that has been walked.
pub(crate) struct WalkedRoot {
    pub path: PathBuf,
    /// The directory's name in the tree of outputs. The name is empty for `.`, which stands for its contents.
    pub name: PathBuf,
    /// Whether the directory has no input but clutter.
    pub is_empty: bool,
    /// The files that were skipped because they are named as encrypted files are.
    pub(super) encrypted: FirstAndCount,
    /// The patterns, as they apply inside this directory.
    pub excludes: Excludes,
}

/// The first file of some kind, as an example, and how many such files there are.
#[derive(Clone, Default)]
pub(super) struct FirstAndCount(pub Option<(Name, usize)>);

impl FirstAndCount {
    fn add(&mut self, path: &Path) {
        self.0.get_or_insert_with(|| (Name::of(path), 0)).1 += 1;
    }
}

#[derive(Default)]
pub(super) struct Listing {
    pub files: Vec<InputFile>,
    /// The directories that were walked, by their paths in the tree of outputs.
    pub directories: Vec<PathBuf>,
    pub roots: Vec<WalkedRoot>,
    /// How many entries came before the first input that failed.
    pub first_gap: Option<usize>,
}

impl Listing {
    /// A walk passes over `excluded`: the secrets' files and the output directory.
    pub(super) fn new(
        spec: &InputSpec,
        input_kind: InputKind,
        excluded: &FileSet,
        sink: &dyn Sink,
    ) -> Self {
        let mut lister = Lister { listing: Self::default(), spec, input_kind, excluded, sink };
        for source in &spec.sources {
            lister.add(source.clone());
        }
        lister.listing
    }

    /// The inputs, in a set that recognises any of them that an output would replace.
    pub(super) fn file_set(&self, input_kind: InputKind, is_joined: bool) -> FileSet {
        // Working out locations is slow. A walked file needs one only if its name could be a derived
        // output's, which is so only if it has the suffix and outputs can have that too.
        let has_suffix_twice = |input: &InputFile| {
            let path = input.source.argument().as_os_str().as_encoded_bytes();
            let stem = os::path_from_bytes(&path[..path.len().saturating_sub(SUFFIX.len())]);
            stem.is_none_or(has_suffix)
        };
        let outputs_may_have_suffix =
            input_kind == InputKind::Plaintext || self.files.iter().any(has_suffix_twice);
        let has_named_input = self.files.iter().any(|input| input.source.walked_path().is_none());
        let mut files = FileSet::with_capacity(self.files.len());
        for input in &self.files {
            let may_be_output = is_joined
                || has_named_input
                || outputs_may_have_suffix && has_suffix(input.source.argument());
            let location =
                if may_be_output { input.source.location() } else { CanonicalPath::default() };
            files.insert(location, &input.stat);
        }
        files
    }
}

struct Lister<'a> {
    listing: Listing,
    spec: &'a InputSpec,
    input_kind: InputKind,
    excluded: &'a FileSet,
    sink: &'a dyn Sink,
}

/// The lister's notes on the tree that it is walking.
struct TreeState {
    root: WalkedRoot,
    non_files: FirstAndCount,
    has_replacements: bool,
    /// The directories from the top down to the one that the latest entry was in.
    directories: Vec<Arc<InputDirectory>>,
}

impl TreeState {
    /// The directory that `entry` is in. All the files of a directory share this value.
    fn parent_of(&mut self, entry: &WalkEntry) -> &Arc<InputDirectory> {
        self.directories.truncate(entry.depth);
        // A later pass of the walk yields new files without the directories above them.
        if entry.is_from_later_pass {
            let mut path = self.root.path.clone();
            self.directories.truncate(1);
            for name in entry.relative.iter().take(entry.depth - 1) {
                path.push(name);
                let parent = &self.directories[self.directories.len() - 1];
                let stat = os::stat_link(&path).unwrap_or(entry.node.stat);
                self.directories.push(parent.child(name.as_ref(), &stat).into());
            }
        }
        &self.directories[self.directories.len() - 1]
    }
}

impl Lister<'_> {
    fn add(&mut self, mut source: InputSource) {
        let stat = match source.stat() {
            Ok(stat) => stat,
            Err(_) if self.spec.possible_passphrases.contains(&source.argument().into()) => {
                return self
                    .fail(&Name::Description("cannot open"), SecretError::PassphraseAsArgument);
            }
            Err(error)
                if has_gone(&error)
                    && self.spec.possible_output.as_deref() == Some(source.argument()) =>
            {
                return self.fail(&source.name(), PlanError::PerhapsOutputName(error));
            }
            Err(error) => return self.fail(&source.name(), DiskError::Open(error)),
        };
        match (stat.kind, &source) {
            (FileKind::Directory, InputSource::Path(root)) if self.spec.is_recursive => {
                // A `*` may name the output directory by accident. A lone argument cannot.
                if self.spec.sources.len() > 1
                    && self.excluded.certainly_contains(source.location().path(), &stat)
                {
                    return self.skip(root, SkipReason::OutputDirectory);
                }
                return self.walk(root);
            }
            (FileKind::Directory, _) => {
                return self.fail(&source.name(), PlanError::InputIsDirectory);
            }
            (FileKind::Regular, InputSource::Path(path)) => {
                source = InputSource::File { path: path.clone(), depth: 0, id: stat.id };
            }
            _ => {}
        }
        self.listing.files.push(InputFile {
            source,
            stat,
            directory: InputDirectory::top(Path::new("")).into(),
        });
    }

    fn fail(&mut self, name: &Name, failure: impl Into<Failure>) {
        self.listing.first_gap.get_or_insert(self.listing.files.len());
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
        let walk = match Walk::of(path, &self.spec.excludes, self.input_kind) {
            Ok(walk) => walk,
            Err(error) => return self.cannot_open(path, error),
        };
        let mut tree = TreeState {
            root: WalkedRoot {
                path: path.into(),
                name: top.into(),
                is_empty: true,
                encrypted: FirstAndCount::default(),
                excludes: self.spec.excludes.for_source(path),
            },
            non_files: FirstAndCount::default(),
            has_replacements: false,
            directories: Vec::from([Arc::new(InputDirectory::top(top))]),
        };
        let first_file = self.listing.files.len();
        let excluded = self.excluded;
        let is_included =
            |entry: &WalkEntry| !excluded.certainly_contains(&entry.path, &entry.node.stat);
        for step in walk.entering_only(is_included) {
            match step {
                Step::Entry(entry) => self.add_walked(*entry, &mut tree),
                Step::Excluded(path) => self.skip(&path, SkipReason::Excluded),
                Step::Unreadable(path, error) => self.cannot_open(&path, error),
                Step::Vanished(path) => self.cannot_open(&path, io::ErrorKind::NotFound.into()),
                Step::Displaced(path) => self.fail(&Name::of(&path), DiskError::Changed),
                Step::StillChanging => self.sink.on_walk(path, WalkEvent::StillChanging),
            }
        }
        if tree.has_replacements {
            self.drop_replaced(first_file);
        }

        let report = |event| self.sink.on_batch(&Name::of(path), event);
        if let Some((first, count)) = tree.non_files.0 {
            report(BatchEvent::SkippedNonFiles { first, count });
        }
        match (self.input_kind, self.listing.files.len() > first_file) {
            (InputKind::Plaintext, false) => report(BatchEvent::NoPlaintextFound),
            (InputKind::Plaintext, true) if tree.root.is_empty => {
                report(BatchEvent::OnlyClutterFound)
            }
            (InputKind::Ciphertext, false) => report(BatchEvent::NoCiphertextFound),
            _ => {}
        }
        self.listing.roots.push(tree.root);
    }

    fn add_walked(&mut self, entry: WalkEntry, tree: &mut TreeState) {
        if let Some(reason) = reason_to_skip(&entry, self.input_kind, self.excluded) {
            self.sink.check_for_leftover(&entry.path);
            match reason {
                SkipReason::Symlink | SkipReason::Special => tree.non_files.add(&entry.path),
                SkipReason::HasSuffix => tree.root.encrypted.add(&entry.path),
                _ => {}
            }
            self.skip(&entry.path, reason);
        } else if entry.directory.is_some() {
            let directory = tree.parent_of(&entry).child(&entry.name, &entry.node.stat);
            self.listing.directories.push(directory.relative.clone());
            tree.directories.push(directory.into());
        } else if entry.node.stat.kind == FileKind::Regular {
            tree.root.is_empty = tree.root.is_empty && entry.relative.iter().any(is_clutter);
            tree.has_replacements |= entry.is_replacement;
            let directory = tree.parent_of(&entry).clone();
            let stat = entry.node.stat;
            let source = InputSource::File { path: entry.path, depth: entry.depth, id: stat.id };
            self.listing.files.push(InputFile { source, stat, directory });
        }
    }

    /// Where two of the files from `start` on have one path, keeps the later, which has replaced the earlier.
    fn drop_replaced(&mut self, start: usize) {
        let mut files = self.listing.files.split_off(start);
        let mut paths = HashSet::new();
        files.reverse();
        files.retain(|input| paths.insert(input.source.argument().to_owned()));
        self.listing.files.extend(files.into_iter().rev());
    }
}

fn reason_to_skip(
    entry: &WalkEntry,
    input_kind: InputKind,
    excluded: &FileSet,
) -> Option<SkipReason> {
    let stat = &entry.node.stat;
    let name = entry.name.as_os_str();
    let is_excluded = excluded.certainly_contains(&entry.path, stat);
    let is_ours = name.as_encoded_bytes().ends_with(SUFFIX.as_bytes());
    match (stat.kind, input_kind) {
        (FileKind::Directory, _) => is_excluded.then_some(SkipReason::OutputDirectory),
        (FileKind::Regular, _) if is_excluded => Some(SkipReason::Secret),
        (FileKind::Regular, _) if is_temporary(name) => Some(SkipReason::Temporary),
        (FileKind::Regular, InputKind::Plaintext) => is_ours.then_some(SkipReason::HasSuffix),
        (FileKind::Regular, InputKind::Ciphertext) => {
            (!has_suffix(&entry.name)).then_some(SkipReason::LacksSuffix)
        }
        (FileKind::Symlink, _) => Some(SkipReason::Symlink),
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
