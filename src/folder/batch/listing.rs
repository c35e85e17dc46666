//! The inputs, all listed before any is read.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf, is_separator};
use std::sync::Arc;

use crate::disk::{FileSet, Place, is_temporary};
use crate::failure::{DiskFault, Failure, PlanFault, SecretFault};
use crate::folder::walk::{
    Excludes, Found, InputKind, SUFFIX, Step, Walk, has_gone, has_suffix, is_clutter,
};
use crate::folder::{BatchEvent, Sink, Skip, WalkEvent};
use crate::name::Name;
use crate::os::{Kind, Stat};

/// What the inputs of a batch are found from.
pub(crate) struct Given {
    pub places: Vec<Place>,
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

impl Given {
    pub(super) fn are_several(&self) -> bool {
        self.places.len() > 1 || self.is_recursive
    }
}

pub(crate) struct Entry {
    pub place: Place,
    pub stat: Stat,
    /// The directory of the input, as it would be under `--output-dir`.
    pub(super) directory: Arc<Path>,
}

impl Entry {
    /// Whether the input can be opened again, and is then read from its start.
    pub(crate) fn is_regular_file(&self) -> bool {
        matches!(self.place, Place::File { .. })
    }
}

/// A directory that was given, and walked.
pub(super) struct Root {
    pub path: PathBuf,
    /// The name under `--output-dir`, which is empty if the directory stands for its contents.
    pub name: PathBuf,
    /// Whether the directory has no input but clutter.
    pub is_empty: bool,
    /// The files that were skipped because they are named as encrypted ones are.
    pub encrypted: Sampled,
    /// The patterns, as they read from this directory.
    pub excludes: Excludes,
}

/// The first file of some kind, as an example, and how many there are.
#[derive(Clone, Default)]
pub(super) struct Sampled(pub Option<(Name, usize)>);

impl Sampled {
    fn add(&mut self, path: &Path) {
        self.0.get_or_insert_with(|| (Name::of(path), 0)).1 += 1;
    }
}

#[derive(Default)]
pub(super) struct Listing {
    pub entries: Vec<Entry>,
    /// The directories that were walked, as they would be under `--output-dir`.
    pub directories: Vec<PathBuf>,
    pub roots: Vec<Root>,
    /// How many entries came before the first input that failed.
    pub first_gap: Option<usize>,
}

impl Listing {
    /// A walk passes over `excluded`: the secrets' files and the output directory.
    pub(super) fn new(
        given: &Given,
        input_kind: InputKind,
        excluded: &FileSet,
        sink: &dyn Sink,
    ) -> Self {
        let mut lister = Lister { listing: Self::default(), given, input_kind, excluded, sink };
        for place in &given.places {
            lister.add(place.clone());
        }
        lister.listing
    }

    pub(super) fn files(&self) -> FileSet {
        let mut files = FileSet::with_capacity(self.entries.len());
        for entry in &self.entries {
            files.insert(entry.place.location(), &entry.stat);
        }
        files
    }
}

struct Lister<'a> {
    listing: Listing,
    given: &'a Given,
    input_kind: InputKind,
    excluded: &'a FileSet,
    sink: &'a dyn Sink,
}

impl Lister<'_> {
    fn add(&mut self, mut place: Place) {
        let stat = match place.stat() {
            Ok(stat) => stat,
            Err(_) if self.given.perhaps_passphrases.contains(&place.argument().into()) => {
                return self.fail(&Name::Words("cannot open"), SecretFault::PassphraseAsArgument);
            }
            Err(error)
                if has_gone(&error)
                    && self.given.perhaps_output.as_deref() == Some(place.argument()) =>
            {
                return self.fail(&place.name(), PlanFault::PerhapsOutputName(error));
            }
            Err(error) => return self.fail(&place.name(), DiskFault::Open(error)),
        };
        match (stat.kind, &place) {
            (Kind::Directory, Place::Path(root)) if self.given.is_recursive => {
                // A `*` may name the output directory by accident. A lone argument cannot.
                if self.given.places.len() > 1
                    && self.excluded.surely_contains(place.location().path(), &stat)
                {
                    return self.skip(root, Skip::OutputDirectory);
                }
                return self.walk(root);
            }
            (Kind::Directory, _) => return self.fail(&place.name(), PlanFault::InputIsDirectory),
            (Kind::Regular, Place::Path(path)) => {
                place = Place::File { path: path.clone(), depth: 0, id: stat.id };
            }
            _ => {}
        }
        self.listing.entries.push(Entry { place, stat, directory: Path::new("").into() });
    }

    fn fail(&mut self, name: &Name, failure: impl Into<Failure>) {
        self.listing.first_gap.get_or_insert(self.listing.entries.len());
        self.sink.fail(&Failure::new(name, failure));
    }

    fn cannot_open(&mut self, path: &Path, error: io::Error) {
        self.fail(&Name::of(path), DiskFault::Open(error));
    }

    fn skip(&self, path: &Path, reason: Skip) {
        self.sink.on_batch(&Name::of(path), BatchEvent::Skipped(reason));
    }

    fn walk(&mut self, path: &Path) {
        let top = own_name(path);
        self.listing.directories.push(top.into());
        let mut walk = match Walk::of(path, &self.given.excludes, self.input_kind) {
            Ok(walk) => walk,
            Err(error) => return self.cannot_open(path, error),
        };
        let mut root = Root {
            path: path.into(),
            name: top.into(),
            is_empty: true,
            encrypted: Sampled::default(),
            excludes: self.given.excludes.for_source(path),
        };
        let (entries_before, mut has_replacements) = (self.listing.entries.len(), false);
        let mut not_files = Sampled::default();
        let (mut latest_parent, mut directory) = (OsString::new(), Arc::<Path>::from(top));
        while let Some(found) = self.next_found(&mut walk, path) {
            if let Some(reason) = reason_to_skip(&found, self.input_kind, self.excluded) {
                self.sink.check_for_leftover(&found.path);
                match reason {
                    Skip::Symlink | Skip::Special => not_files.add(&found.path),
                    Skip::HasSuffix => root.encrypted.add(&found.path),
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
                let Found { path, depth, node, relative, .. } = found;
                // The files of one directory share its path.
                let parent = relative.parent().unwrap_or(Path::new(""));
                if parent.as_os_str() != latest_parent {
                    latest_parent = parent.into();
                    directory = top.join(&relative).parent().unwrap_or(top).into();
                }
                let directory = directory.clone();
                let place = Place::File { path, depth, id: node.stat.id };
                self.listing.entries.push(Entry { place, stat: node.stat, directory });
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
    fn next_found(&mut self, walk: &mut Walk, root: &Path) -> Option<Found> {
        loop {
            match walk.next()? {
                Step::Found(found) => return Some(*found),
                Step::Excluded(path) => self.skip(&path, Skip::Excluded),
                Step::Unreadable(path, error) => self.cannot_open(&path, error),
                Step::Vanished(path) => self.cannot_open(&path, io::ErrorKind::NotFound.into()),
                Step::Displaced(path) => self.fail(&Name::of(&path), DiskFault::Changed),
                Step::Restless => self.sink.on_walk(root, WalkEvent::Restless),
            }
        }
    }

    /// Of two entries for one path, from `start` on, keeps the later, which is the file that is there.
    fn drop_replaced(&mut self, start: usize) {
        let (mut found, mut paths) = (self.listing.entries.split_off(start), HashSet::new());
        found.reverse();
        found.retain(|entry| paths.insert(entry.place.argument().to_owned()));
        self.listing.entries.extend(found.into_iter().rev());
    }
}

fn reason_to_skip(found: &Found, input_kind: InputKind, excluded: &FileSet) -> Option<Skip> {
    let (stat, name) = (&found.node.stat, found.name.as_os_str());
    let is_excluded = excluded.surely_contains(&found.path, stat);
    let is_ours = name.as_encoded_bytes().ends_with(SUFFIX.as_bytes());
    match (stat.kind, input_kind) {
        (Kind::Directory, _) => is_excluded.then_some(Skip::OutputDirectory),
        (Kind::Regular, _) if is_excluded => Some(Skip::Secret),
        (Kind::Regular, _) if is_temporary(name) => Some(Skip::Temporary),
        (Kind::Regular, InputKind::Plaintext) => is_ours.then_some(Skip::HasSuffix),
        (Kind::Regular, InputKind::Ciphertext) => {
            (!has_suffix(&found.name)).then_some(Skip::LacksSuffix)
        }
        (Kind::Symlink, _) => Some(Skip::Symlink),
        _ => Some(Skip::Special),
    }
}

/// As with `cp -r`, `.`, `..` and `dir/.` stand for their contents, and have no name.
fn own_name(directory: &Path) -> &Path {
    let spelled = directory.to_string_lossy();
    let is_contents =
        spelled.trim_end_matches(is_separator).rsplit(is_separator).next() == Some(".");
    Path::new(directory.file_name().filter(|_| !is_contents).unwrap_or_default())
}
