//! `--delete`: finding and removing the encrypted files whose input is gone.
//!
//! Whatever is in doubt stays. A file goes only if every source that could have written it is
//! known to lack its input, both when the run decides and at the moment of removal.

use std::collections::{BTreeSet, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::exclude::Patterns;
use super::listing::{InputKind, Root, SUFFIX, has_suffix};
use super::tally::Tally;
use crate::cli::commit::Committer;
use crate::cli::location::{FileSet, Location, fold};
use crate::cli::os::{self, Kind, Stat};
use crate::cli::report::{Failure, Name, Result};

#[derive(Default)]
pub(super) struct Orphans {
    /// Each source, with its own output directory.
    sources: Vec<(Root, PathBuf)>,
    patterns: Patterns,
    /// The files, as they were at the time beside each.
    pub files: Vec<(PathBuf, Stat, SystemTime)>,
    /// The other encrypted files that this run does not write, such as those that are excluded.
    pub spared: Vec<PathBuf>,
}

impl Orphans {
    pub(super) fn new(top: &Path, roots: Vec<Root>, patterns: Patterns) -> Self {
        let mirrors: Vec<PathBuf> = roots.iter().map(|root| top.join(&root.name)).collect();
        Self { sources: roots.into_iter().zip(mirrors).collect(), patterns, ..Self::default() }
    }

    /// In a source, a file named *.aegis may be the only copy of what was once beside it.
    pub(super) fn check_apart(&self, top: &Path, arguments: &[PathBuf]) -> Result<()> {
        if arguments.iter().any(|it| is_same_place(it, top)) {
            return Err(Failure::new(&Name::of(top), Failure::MirrorHoldsSource));
        }
        for (_, mirror) in &self.sources {
            let place = Location::behind(mirror);
            let holds = |(root, _): &(Root, PathBuf)| {
                Location::behind(&root.path).path().starts_with(place.path())
            };
            if self
                .sources
                .iter()
                .any(|source| holds(source) || is_same_place(&source.0.path, mirror))
            {
                return Err(Failure::new(&Name::of(mirror), Failure::MirrorHoldsSource));
            }
        }
        Ok(())
    }

    /// `outputs` are the places of this run's outputs, and `in_use` its inputs and secrets.
    pub(super) fn find(
        &mut self,
        outputs: &HashSet<Location>,
        in_use: [&FileSet; 2],
        tally: &Tally<'_>,
    ) {
        let (mut files, mut spared) = (Vec::new(), Vec::new());
        // A mirror inside another is covered by that one's walk.
        let mirrors: BTreeSet<&PathBuf> = self.sources.iter().map(|(_, mirror)| mirror).collect();
        let is_outermost =
            |it: &&&PathBuf| !mirrors.iter().any(|other| other != *it && it.starts_with(other));
        for mirror in mirrors.iter().filter(is_outermost).filter(|it| it.is_dir()) {
            for found in WalkDir::new(mirror).min_depth(1).sort_by_file_name() {
                let found = match found {
                    Ok(found) => found,
                    Err(error) => {
                        // What cannot be read, such as lost+found, is only not tidied.
                        let name = Name::of(error.path().unwrap_or(mirror));
                        tally
                            .context
                            .console
                            .warn(&name, "cannot be read, so nothing in it is removed");
                        continue;
                    }
                };
                let (path, location) = (found.path(), Location::as_spelled(found.path()));
                tally.warn_if_leftover(path);
                if !outputs.contains(&location)
                    && let (Ok(Some(stat)), seen) = (os::current_stat(path), SystemTime::now())
                    && stat.kind == Kind::Regular
                    && !in_use.iter().any(|files| files.contains(&location, &stat))
                {
                    if self.has_no_input(path) {
                        files.push((path.to_owned(), stat, seen));
                    } else if has_suffix(path) {
                        spared.push(path.to_owned());
                    }
                }
            }
        }
        (self.files, self.spared) = (files, spared);
    }

    /// Each source that `path` could be an output of, with the path below that source.
    fn counterparts<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a Root, &'a Path)> {
        self.sources
            .iter()
            .filter_map(move |(root, mirror)| Some((root, path.strip_prefix(mirror).ok()?)))
    }

    fn has_no_input(&self, output: &Path) -> bool {
        let stem = output.file_stem().filter(|_| output.extension() == Some(SUFFIX[1..].as_ref()));
        let Some(stem) = stem.filter(|it| *it != "." && *it != "..") else { return false };
        let is_gone = |(root, rest): (&Root, &Path)| {
            // An empty source is more likely a disk that is not mounted.
            !root.is_empty
                && !self.patterns.exclude_on_the_way(
                    &rest.with_added_extension(&SUFFIX[1..]),
                    false,
                    InputKind::Ciphertext,
                )
                && is_no_input(&root.path, rest)
        };
        self.counterparts(&output.with_file_name(stem)).all(is_gone)
    }

    /// Removes the files, and then the directories that this has emptied and no source has.
    pub(super) fn remove(&self, committer: &Committer<'_>, tally: &Tally<'_>) {
        let mut directories = BTreeSet::<&Path>::new();
        for (path, stat, seen) in &self.files {
            let is_unwanted = || {
                self.sources.iter().all(|(root, _)| root.path.is_dir()) && self.has_no_input(path)
            };
            match committer.remove(path, *stat, *seen, is_unwanted) {
                Ok(true) => {
                    tally.count_removed();
                    tally.tell(&Name::of(path), "removed: its input is gone");
                    if self.counterparts(path).any(|(root, rest)| root.path.join(rest).is_file()) {
                        let warning = "removed; the source's file of this name is not mirrored";
                        tally.context.console.warn(&Name::of(path), warning);
                    }
                    directories.extend(path.parent());
                }
                Ok(false) => {}
                Err(failure) => tally.fail(&failure),
            }
        }
        while let Some(directory) = directories.pop_last() {
            let is_wanted = |(root, rest): (&Root, &Path)| {
                root.path.join(rest).is_dir() && !is_respelled(&root.path, rest)
            };
            if !self.counterparts(directory).any(is_wanted) && committer.remove_if_empty(directory)
            {
                directories.extend(directory.parent());
            }
        }
    }
}

fn is_same_place(one: &Path, other: &Path) -> bool {
    Location::behind(one) == Location::behind(other)
        || os::stat(one).is_ok_and(|one| os::stat(other).is_ok_and(|it| it.id == one.id))
}

/// Whether `root` surely has no file at `rest`. A link or special file there counts as one, and so
/// does a link on the way, which may lead to a disk that is unplugged.
fn is_no_input(root: &Path, rest: &Path) -> bool {
    if rest.ancestors().any(|it| !it.as_os_str().is_empty() && root.join(it).is_symlink()) {
        return false;
    }
    match os::stat_link(&root.join(rest)) {
        Ok(stat) => stat.kind == Kind::Directory || is_respelled(root, rest),
        Err(error) => matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory),
    }
}

/// Whether `rest` leads to something only because the source ignores case.
fn is_respelled(root: &Path, rest: &Path) -> bool {
    let stored = Location::of(&root.join(rest));
    let mut names = rest.iter().rev().zip(stored.path().iter().rev());
    !stored.path().ends_with(rest) && names.all(|(name, stored)| fold(name) == fold(stored))
}
