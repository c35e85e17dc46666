//! Finding and removing the encrypted files whose input is gone.
//!
//! A file is removed only if every source that could have written it is
//! known to lack its input, both when the run decides and at the moment of removal.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::events::{MirrorEvent, MirrorSink};
use crate::disk::{CanonicalPath, Committer, DirEntry, FileSet, InputSource, fold};
use crate::failure::{Failure, Result, UsageError};
use crate::folder::{Excludes, InputKind, SUFFIX, Step, Walk, WalkedRoot, has_gone, has_suffix};
use crate::name::Name;
use crate::os::{self, FileKind, Stat};

/// An output whose input is gone, as it was at the time `seen`.
struct Orphan {
    path: PathBuf,
    stat: Stat,
    seen: SystemTime,
}

#[derive(Default)]
pub(super) struct Orphans {
    /// Each output directory that belongs to sources, with those sources.
    mirrors: BTreeMap<PathBuf, Vec<WalkedRoot>>,
    files: Vec<Orphan>,
    /// The other encrypted files that this run does not write, such as those that are excluded.
    pub spared: Vec<PathBuf>,
}

impl Orphans {
    pub(super) fn new(top: &Path, roots: Vec<WalkedRoot>) -> Self {
        let mut mirrors: BTreeMap<PathBuf, Vec<WalkedRoot>> = BTreeMap::new();
        for root in roots {
            mirrors.entry(top.join(&root.name)).or_default().push(root);
        }
        Self { mirrors, ..Self::default() }
    }

    /// Refuses a mirror that is a source or holds one. In a source, a file named *.aegis may be the
    /// only copy of a file that was encrypted in place, and it would look like an orphan.
    pub(super) fn check_apart(&self, top: &Path, given: &[InputSource]) -> Result<()> {
        let is_in_set = |path: &Path, files: &FileSet| {
            os::stat(path)
                .is_ok_and(|stat| files.may_contain(&CanonicalPath::following_links(path), &stat))
        };
        if is_in_set(top, &file_set_of(given.iter().map(InputSource::argument))) {
            return Err(Failure::new(&Name::of(top), UsageError::MirrorHoldsSource));
        }
        let roots = self.mirrors.values().flatten();
        let sources: Vec<CanonicalPath> =
            roots.map(|root| CanonicalPath::following_links(&root.path)).collect();
        let holders: BTreeSet<&Path> =
            sources.iter().flat_map(|source| source.path().ancestors()).collect();
        let holders = file_set_of(holders.into_iter());
        match self.mirrors.keys().find(|mirror| is_in_set(mirror, &holders)) {
            Some(mirror) => Err(Failure::new(&Name::of(mirror), UsageError::MirrorHoldsSource)),
            None => Ok(()),
        }
    }

    /// `is_output` recognises this run's output files, and `in_use` are its inputs and secrets.
    pub(super) fn find(
        &mut self,
        is_output: &dyn Fn(&Path) -> bool,
        in_use: [&FileSet; 2],
        sink: &dyn MirrorSink,
    ) {
        // A mirror inside another is covered by that one's walk.
        let is_inner = |mirror: &Path| {
            mirror.ancestors().skip(1).any(|above| self.mirrors.contains_key(above))
        };
        let outermost =
            self.mirrors.keys().filter(|mirror| !is_inner(mirror) && os::is_directory(mirror));
        let mut files = Vec::new();
        let mut spared = Vec::new();
        for path in outermost.flat_map(|mirror| other_files(mirror, is_output, sink)) {
            let Ok(Some(stat)) = os::current_stat(&path) else { continue };
            let seen = SystemTime::now();
            if stat.kind != FileKind::Regular
                || in_use.iter().any(|set| set.may_contain_path(&path, &stat))
            {
                continue;
            }
            if self.has_no_input(&path) {
                files.push(Orphan { path, stat, seen });
            } else if has_suffix(&path) {
                spared.push(path);
            }
        }
        self.files = files;
        self.spared = spared;
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|orphan| orphan.path.as_path())
    }

    /// Each source that `path` could be an output of, with the path below that source.
    fn counterparts<'a>(&'a self, path: &'a Path) -> Vec<(&'a WalkedRoot, &'a Path)> {
        let mut counterparts = Vec::new();
        for (mirror, roots) in
            path.ancestors().filter_map(|above| self.mirrors.get_key_value(above))
        {
            if let Ok(rest) = path.strip_prefix(mirror) {
                counterparts.extend(roots.iter().map(|root| (root, rest)));
            }
        }
        counterparts
    }

    fn has_no_input(&self, output: &Path) -> bool {
        let stem = output.file_stem().filter(|_| output.extension() == Some(SUFFIX[1..].as_ref()));
        let Some(stem) = stem.filter(|stem| *stem != "." && *stem != "..") else { return false };
        let is_gone = |(root, rest): (&WalkedRoot, &Path)| {
            // An empty source is more likely a disk that is not mounted.
            !root.is_empty
                && !root.excludes.matches_path_or_ancestor(
                    rest,
                    false,
                    InputKind::Plaintext,
                    Path::new(""),
                )
                && !root.excludes.is_in_cache(&root.path, rest)
                && os::is_directory(&root.path)
                && is_no_input(&root.path, rest)
                && !is_encrypted_in_place(&root.path, rest)
        };
        self.counterparts(&output.with_file_name(stem)).into_iter().all(is_gone)
    }

    /// Removes the files, and then the directories that this has emptied and no source has.
    pub(super) fn remove(&self, committer: &Committer<'_>, sink: &dyn MirrorSink) {
        let mut directories = BTreeSet::<&Path>::new();
        for Orphan { path, stat, seen } in &self.files {
            match committer.remove(&DirEntry::at(path), *stat, *seen, || self.has_no_input(path)) {
                Ok(true) => {
                    sink.on_mirror(&Name::of(path), MirrorEvent::Removed);
                    directories.extend(path.parent());
                }
                Ok(false) => {}
                Err(failure) => sink.fail(&failure),
            }
        }
        while let Some(directory) = directories.pop_last() {
            let is_wanted = |(root, rest): (&WalkedRoot, &Path)| {
                os::is_directory(&root.path.join(rest)) && !is_respelled(&root.path, rest)
            };
            if !self.counterparts(directory).into_iter().any(is_wanted)
                && committer.remove_if_empty(directory)
            {
                directories.extend(directory.parent());
            }
        }
    }
}

fn file_set_of<'a>(paths: impl Iterator<Item = &'a Path>) -> FileSet {
    let mut sources = FileSet::default();
    for path in paths {
        sources.insert_path(path);
    }
    sources
}

/// The regular files under `mirror` that are not outputs of this run.
fn other_files(
    mirror: &Path,
    is_output: &dyn Fn(&Path) -> bool,
    sink: &dyn MirrorSink,
) -> Vec<PathBuf> {
    // A directory that cannot be read, such as lost+found, is not tidied, but fails nothing.
    let warn = |path: &Path| sink.on_mirror(&Name::of(path), MirrorEvent::NotTidied);
    let mut files = Vec::new();
    let Ok(walk) = Walk::of(mirror, &Excludes::default(), InputKind::Ciphertext) else {
        warn(mirror);
        return files;
    };
    for step in walk.ignoring(is_output) {
        match step {
            Step::Entry(entry) if entry.node.stat.kind != FileKind::Directory => {
                sink.check_for_leftover(&entry.path);
                files.push(entry.path);
            }
            Step::Unreadable(path, _) => warn(&path),
            _ => {}
        }
    }
    files
}

/// Whether `root` surely has no file at `rest`. A link or special file there counts as one, and so
/// does a link on the way, which may lead to a disk that is unplugged.
fn is_no_input(root: &Path, rest: &Path) -> bool {
    let is_link = |step: &Path| os::kind_at(&root.join(step)) == Some(FileKind::Symlink);
    if rest.ancestors().any(|step| !step.as_os_str().is_empty() && is_link(step)) {
        return false;
    }
    match os::stat_link(&root.join(rest)) {
        Ok(stat) => stat.kind == FileKind::Directory || is_respelled(root, rest),
        Err(error) => has_gone(&error),
    }
}

/// A mirror skips the source's own encrypted files, so the old output is then the mirror's only copy.
fn is_encrypted_in_place(root: &Path, rest: &Path) -> bool {
    os::kind_at(&root.join(rest).with_added_extension(&SUFFIX[1..])) == Some(FileKind::Regular)
}

/// Whether `rest` leads to something only because the source ignores case.
fn is_respelled(root: &Path, rest: &Path) -> bool {
    let stored = CanonicalPath::of(&root.join(rest));
    let mut names = rest.iter().rev().zip(stored.path().iter().rev());
    !stored.path().ends_with(rest) && names.all(|(name, stored)| fold(name) == fold(stored))
}
