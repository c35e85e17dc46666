//! The inputs, all listed before any is read.

use std::io;
use std::path::{Path, PathBuf, is_separator};

use walkdir::WalkDir;

use super::exclude::Patterns;
use super::tally::{Skip, Tally};
use crate::cli::args::{Inputs, follows_passphrase_flag};
use crate::cli::commit::is_temporary;
use crate::cli::location::{FileSet, Location};
use crate::cli::os::{self, Kind, Stat};
use crate::cli::place::Place;
use crate::cli::report::{Failure, Name, Result};

pub(crate) const SUFFIX: &str = ".aegis";

/// What a command reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum InputKind {
    Plaintext,
    Ciphertext,
}

pub(crate) struct Entry {
    pub place: Place,
    pub stat: Stat,
    /// Its directory, as it would be under `--output-dir`.
    pub(super) directory: PathBuf,
}

impl Entry {
    /// Whether it can be opened again, and then starts at its start.
    pub(crate) fn is_regular_file(&self) -> bool {
        matches!(self.place, Place::File { .. })
    }
}

/// A directory that was given, and walked.
pub(super) struct Root {
    pub path: PathBuf,
    /// Its name under `--output-dir`, which is empty if it stands for its contents.
    pub name: PathBuf,
    pub is_empty: bool,
}

#[derive(Default)]
pub(crate) struct Listing {
    pub entries: Vec<Entry>,
    /// Those that were walked, as they would be under `--output-dir`.
    pub(super) directories: Vec<PathBuf>,
    pub(super) roots: Vec<Root>,
    pub(super) patterns: Patterns,
    /// How many entries came before the first input that failed.
    pub(super) first_gap: Option<usize>,
}

impl Listing {
    /// A walk passes over `excluded`: the secrets' files and the output directory.
    pub(crate) fn new(
        inputs: &Inputs,
        input_kind: InputKind,
        excluded: &FileSet,
        tally: &Tally<'_>,
    ) -> Result<Self> {
        let (mut listing, patterns) = (Self::default(), Patterns::new(&inputs.exclude)?);
        for place in inputs.places() {
            match (place.stat(), &place) {
                (Ok(stat @ Stat { kind: Kind::Directory, .. }), Place::Path(root))
                    if inputs.recursive =>
                {
                    // A `*` may name the output directory by accident. A lone argument cannot.
                    if inputs.files.len() > 1 && excluded.contains(&place.location(), &stat) {
                        tally.skip(&place.name(), Skip::OutputDirectory);
                    } else {
                        listing.walk(root, input_kind, excluded, &patterns, tally);
                    }
                }
                (Ok(Stat { kind: Kind::Directory, .. }), _) => {
                    listing.fail(&place.name(), Failure::InputIsDirectory, tally);
                }
                (Ok(stat @ Stat { kind: Kind::Regular, id, .. }), Place::Path(path)) => {
                    let place = Place::File { path: path.clone(), depth: 0, id };
                    listing.entries.push(Entry { place, stat, directory: PathBuf::new() });
                }
                (Ok(stat), _) => {
                    listing.entries.push(Entry { place, stat, directory: PathBuf::new() });
                }
                (Err(_), _) if follows_passphrase_flag(place.argument().as_os_str()) => {
                    listing.fail(&Name::Words("cannot open"), Failure::PassphraseAsArgument, tally);
                }
                (Err(error), _) => listing.fail(&place.name(), Failure::Open(error), tally),
            }
        }
        Ok(Self { patterns, ..listing })
    }

    pub(crate) fn files(&self) -> FileSet {
        let mut files = FileSet::default();
        self.entries.iter().for_each(|entry| files.insert(entry.place.location(), &entry.stat));
        files
    }

    fn fail(&mut self, name: &Name, failure: Failure, tally: &Tally<'_>) {
        self.first_gap.get_or_insert(self.entries.len());
        tally.fail(&Failure::new(name, failure));
    }

    fn walk(
        &mut self,
        root: &Path,
        input_kind: InputKind,
        excluded: &FileSet,
        patterns: &Patterns,
        tally: &Tally<'_>,
    ) {
        let (top, found_before, mut not_files) = (own_name(root), self.entries.len(), Vec::new());
        self.directories.push(top.into());
        let mut walk = WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
        while let Some(found) = walk.next() {
            let found = match found {
                Ok(found) => found,
                Err(error) => {
                    let path = error.path().unwrap_or(root);
                    let below_root = path.strip_prefix(root).unwrap_or(path);
                    // The walk opens a directory before we can tell it not to.
                    if error.depth() > 0 && patterns.exclude(below_root, true, input_kind) {
                        continue;
                    }
                    let name = Name::of(path);
                    let cause = error.into_io_error().unwrap_or(io::ErrorKind::Other.into());
                    self.fail(&name, Failure::Open(cause), tally);
                    continue;
                }
            };
            let (path, mirrored) = (found.path(), top.join(found.relative_path()));
            if patterns.exclude(found.relative_path(), found.file_type().is_dir(), input_kind) {
                tally.skip(&Name::of(path), Skip::Excluded);
                if found.file_type().is_dir() {
                    walk.skip_current_dir();
                }
                continue;
            }
            match os::stat_link(path) {
                Err(error) => self.fail(&Name::of(path), Failure::Open(error), tally),
                Ok(stat) => match reason_to_skip(path, &stat, input_kind, excluded) {
                    Some(reason) => {
                        tally.warn_if_leftover(path);
                        if matches!(reason, Skip::Symlink | Skip::Special) {
                            not_files.push(Name::of(path));
                        }
                        tally.skip(&Name::of(path), reason);
                        if found.file_type().is_dir() {
                            walk.skip_current_dir();
                        }
                    }
                    None if stat.kind == Kind::Directory => self.directories.push(mirrored),
                    None => {
                        let directory = mirrored.parent().unwrap_or(top).into();
                        self.entries.push(Entry {
                            place: Place::File {
                                path: path.into(),
                                depth: found.depth(),
                                id: stat.id,
                            },
                            stat,
                            directory,
                        });
                    }
                },
            }
        }
        let warn = |message: &str| tally.context.console.warn(&Name::of(root), message);
        match &not_files[..] {
            [] => {}
            [only] => warn(&format!("skipped {only}, which is a symbolic link or special file")),
            [first, ..] => warn(&format!(
                "skipped {} symbolic links or special files, such as {first}; -v lists them",
                not_files.len()
            )),
        }
        let is_empty = self.entries.len() == found_before;
        self.roots.push(Root { path: root.into(), name: top.into(), is_empty });
        if is_empty {
            warn(match input_kind {
                InputKind::Plaintext => "no file to encrypt was found in it",
                InputKind::Ciphertext => "no file named *.aegis was found in it",
            });
        }
    }
}

/// Readers take the suffix in any case, because FAT and some programs change the case of names.
pub(super) fn has_suffix(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    name[name.len().saturating_sub(SUFFIX.len())..].eq_ignore_ascii_case(SUFFIX.as_bytes())
}

fn reason_to_skip(
    path: &Path,
    stat: &Stat,
    input_kind: InputKind,
    excluded: &FileSet,
) -> Option<Skip> {
    let is_excluded = excluded.contains(&Location::as_spelled(path), stat);
    let is_ours = path.as_os_str().as_encoded_bytes().ends_with(SUFFIX.as_bytes());
    match (stat.kind, input_kind) {
        (Kind::Directory, _) => is_excluded.then_some(Skip::OutputDirectory),
        (Kind::Regular, _) if is_excluded => Some(Skip::Secret),
        (Kind::Regular, _) if path.file_name().is_some_and(is_temporary) => Some(Skip::Temporary),
        (Kind::Regular, InputKind::Plaintext) => is_ours.then_some(Skip::HasSuffix),
        (Kind::Regular, InputKind::Ciphertext) => (!has_suffix(path)).then_some(Skip::LacksSuffix),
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
