//! The inputs, all listed before any is read.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf, is_separator};

use super::tally::{Skip, Tally};
use crate::cli::args::{Inputs, follows_passphrase_flag};
use crate::disk::{FileSet, Place, is_temporary};
use crate::failure::{DiskFault, Failure, PlanFault, Result, SecretFault};
use crate::folder::walk::{
    Excludes, Found, InputKind, SUFFIX, Step, Walk, has_gone, has_suffix, is_clutter,
};
use crate::name::Name;
use crate::os::{Kind, Stat};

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
    /// Whether it has no input but clutter.
    pub is_empty: bool,
    /// The files that were skipped because they are named as encrypted ones are.
    pub encrypted: Sampled,
}

/// How many files of some kind there are, and the first as an example.
#[derive(Default)]
pub(super) struct Sampled {
    first: Option<Name>,
    count: usize,
}

impl Sampled {
    fn add(&mut self, path: &Path) {
        self.first.get_or_insert_with(|| Name::of(path));
        self.count += 1;
    }

    /// `one` and `several` say what kind they are.
    pub(super) fn warn_skipped(&self, root: &Path, one: &str, several: &str, tally: &Tally<'_>) {
        let warning = match (&self.first, self.count) {
            (None, _) => return,
            (Some(only), 1) => format!("skipped {only}, which is {one}"),
            (Some(first), count) => {
                format!("skipped {count} {several}, such as {first}; -v lists them")
            }
        };
        tally.context.console.warn(&Name::of(root), warning);
    }
}

#[derive(Default)]
pub(crate) struct Listing {
    pub entries: Vec<Entry>,
    /// Those that were walked, as they would be under `--output-dir`.
    pub(super) directories: Vec<PathBuf>,
    pub(super) roots: Vec<Root>,
    pub(super) excludes: Excludes,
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
        let (mut listing, excludes) = (Self::default(), inputs.excludes()?);
        for place in inputs.places() {
            match (place.stat(), &place) {
                (Ok(stat @ Stat { kind: Kind::Directory, .. }), Place::Path(root))
                    if inputs.recursive =>
                {
                    // A `*` may name the output directory by accident. A lone argument cannot.
                    if inputs.files.len() > 1 && excluded.contains(&place.location(), &stat) {
                        tally.skip(&place.name(), Skip::OutputDirectory);
                    } else {
                        listing.walk(root, input_kind, excluded, &excludes, tally);
                    }
                }
                (Ok(Stat { kind: Kind::Directory, .. }), _) => {
                    listing.fail(&place.name(), Failure::Plan(PlanFault::InputIsDirectory), tally);
                }
                (Ok(stat @ Stat { kind: Kind::Regular, id, .. }), Place::Path(path)) => {
                    let place = Place::File { path: path.clone(), depth: 0, id };
                    listing.entries.push(Entry { place, stat, directory: PathBuf::new() });
                }
                (Ok(stat), _) => {
                    listing.entries.push(Entry { place, stat, directory: PathBuf::new() });
                }
                (Err(_), _) if follows_passphrase_flag(place.argument().as_os_str()) => {
                    listing.fail(
                        &Name::Words("cannot open"),
                        Failure::Secret(SecretFault::PassphraseAsArgument),
                        tally,
                    );
                }
                (Err(error), _) => {
                    listing.fail(&place.name(), Failure::Disk(DiskFault::Open(error)), tally)
                }
            }
        }
        let roots: Vec<&Path> = listing.roots.iter().map(|root| &*root.path).collect();
        tally.warn_of_misdirected(&excludes, &roots);
        Ok(Self { excludes, ..listing })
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
        excludes: &Excludes,
        tally: &Tally<'_>,
    ) {
        let top = own_name(root);
        self.directories.push(top.into());
        let mut walk = match Walk::of(root, excludes, input_kind) {
            Ok(walk) => walk,
            Err(error) => {
                return self.fail(&Name::of(root), Failure::Disk(DiskFault::Open(error)), tally);
            }
        };
        let (mut not_files, mut encrypted, mut is_empty) =
            (Sampled::default(), Sampled::default(), true);
        let (found_before, mut has_replacements) = (self.entries.len(), false);
        while let Some(step) = walk.next() {
            match step {
                Step::Excluded(path) => tally.skip(&Name::of(&path), Skip::Excluded),
                Step::Unreadable(path, error) => {
                    self.fail(&Name::of(&path), Failure::Disk(DiskFault::Open(error)), tally)
                }
                Step::Vanished(path) => {
                    self.fail(
                        &Name::of(&path),
                        Failure::Disk(DiskFault::Open(io::ErrorKind::NotFound.into())),
                        tally,
                    );
                }
                Step::Displaced(path) => {
                    self.fail(&Name::of(&path), Failure::Disk(DiskFault::Changed), tally)
                }
                Step::Restless => tally.warn_restless(root),
                Step::Found(found) => match reason_to_skip(&found, input_kind, excluded) {
                    Some(reason) => {
                        tally.warn_if_leftover(&found.path);
                        match reason {
                            Skip::Symlink | Skip::Special => not_files.add(&found.path),
                            Skip::HasSuffix => encrypted.add(&found.path),
                            _ => {}
                        }
                        tally.skip(&Name::of(&found.path), reason);
                    }
                    None if found.node.stat.kind == Kind::Directory => match walk.enter(&found) {
                        Ok(_) => self.directories.push(top.join(&found.relative)),
                        Err(error) if has_gone(&error) => walk.lose(*found),
                        Err(error) => self.fail(
                            &Name::of(&found.path),
                            Failure::Disk(DiskFault::Open(error)),
                            tally,
                        ),
                    },
                    None => {
                        is_empty = is_empty && found.relative.iter().any(is_clutter);
                        has_replacements |= found.is_replacement;
                        let Found { path, depth, node, relative, .. } = *found;
                        let directory = top.join(relative).parent().unwrap_or(top).into();
                        let place = Place::File { path, depth, id: node.stat.id };
                        self.entries.push(Entry { place, stat: node.stat, directory });
                    }
                },
            }
        }
        if has_replacements {
            // Of two entries for one path, the later is the file that is there.
            let (mut found, mut paths) = (self.entries.split_off(found_before), HashSet::new());
            found.reverse();
            found.retain(|entry| paths.insert(entry.place.argument().to_owned()));
            self.entries.extend(found.into_iter().rev());
        }
        not_files.warn_skipped(
            root,
            "a symbolic link or special file",
            "symbolic links or special files",
            tally,
        );
        self.roots.push(Root { path: root.into(), name: top.into(), is_empty, encrypted });
        let warning = match (input_kind, self.entries.len() > found_before) {
            (InputKind::Plaintext, false) => "no file to encrypt was found in it",
            (InputKind::Plaintext, true) if is_empty => "it holds only what systems leave behind",
            (InputKind::Ciphertext, false) => "no file named *.aegis was found in it",
            _ => return,
        };
        tally.context.console.warn(&Name::of(root), warning);
    }
}

fn reason_to_skip(found: &Found, input_kind: InputKind, excluded: &FileSet) -> Option<Skip> {
    let (stat, name) = (&found.node.stat, found.name.as_os_str());
    let is_excluded = excluded.contains_path(&found.path, stat);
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
