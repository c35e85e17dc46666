//! Finding what to pack: each directory before its contents, in the order of their names' bytes.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::{fs, io, vec};

use crate::cli::batch::{InputKind, Patterns, Tally};
use crate::cli::commit::is_temporary;
use crate::cli::os::{self, Directory, FileId, Kind, Node};
use crate::cli::report::{About, Failure, Name, Result, Verbosity};

/// A path that was given.
pub(crate) struct Root {
    pub given: PathBuf,
    real: PathBuf,
    /// Its name in the archive.
    stored: Vec<u8>,
    pub node: Node,
}

impl Root {
    pub(crate) fn all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let root = |given: &PathBuf| {
            // An archive of nothing but a link is no backup, so a lone one is followed.
            let real = if paths.len() == 1 && given.is_symlink() {
                fs::canonicalize(given)?
            } else {
                given.clone()
            };
            let node = Directory::default().look(&real)?;
            Ok(Self { given: given.clone(), real, stored: stored_name(given), node })
        };
        let roots = paths.iter().map(|it| root(it).map_err(Failure::Open).about(&Name::of(it)));
        let roots = roots.collect::<Result<Vec<_>>>()?;
        let mut sorted: Vec<(Vec<&[u8]>, &Self)> =
            roots.iter().map(|it| (crate::archive::components(&it.stored).collect(), it)).collect();
        sorted.sort_by(|one, other| one.0.cmp(&other.0));
        match sorted.windows(2).find(|pair| pair[1].0.starts_with(&pair[0].0)) {
            Some([(_, outer), (_, inner)]) => {
                Err(Failure::new(&Name::of(&inner.given), Failure::Overlap(Name::of(&outer.given))))
            }
            _ => Ok(roots),
        }
    }
}

/// As in tar, a name loses its leading `/`, and all up to its last `..`.
fn stored_name(path: &Path) -> Vec<u8> {
    let kept = path.components().rev().map_while(|it| match it {
        Component::Normal(name) => Some(name.as_encoded_bytes()),
        _ => None,
    });
    let mut names: Vec<&[u8]> = kept.collect();
    names.reverse();
    if names.is_empty() { b".".into() } else { names.join(&b'/') }
}

/// Something to pack: `name` in `parent`, which is `path` to the user.
pub(super) struct Found<'a> {
    pub parent: &'a Directory,
    pub name: &'a Path,
    pub path: &'a Path,
    pub stored: &'a [u8],
    pub node: Node,
    /// Itself, if it is a directory that could be opened.
    pub directory: Option<&'a Directory>,
}

/// A directory that is being walked.
struct Level {
    directory: Directory,
    names: vec::IntoIter<OsString>,
    path: PathBuf,
    stored: Vec<u8>,
}

pub(crate) struct Walk<'a> {
    pub patterns: Patterns,
    pub stays_on_file_system: bool,
    /// The archive, under each name that it has or may get.
    pub outputs: Vec<FileId>,
    pub tally: &'a Tally<'a>,
}

impl Walk<'_> {
    /// Gives each thing's name in the archive to `visit`.
    pub(crate) fn names(&self, root: &Root, mut visit: impl FnMut(&[u8])) -> Result<()> {
        self.run(root, &mut |found| {
            visit(found.stored);
            Ok(())
        })
    }

    /// What cannot be read is tallied. An error of `visit` ends the walk.
    pub(super) fn run(
        &self,
        root: &Root,
        visit: &mut dyn FnMut(Found<'_>) -> Result<()>,
    ) -> Result<()> {
        let (parent, Root { given: path, real: name, stored, node }) =
            (&Directory::default(), root);
        let top = Found { parent, name, path, stored, node: *node, directory: None };
        let mut levels = Vec::from_iter(self.step(top, root, visit)?);
        while let Some(level) = levels.last_mut() {
            let Some(name) = level.names.next() else {
                levels.pop();
                continue;
            };
            let (parent, name, path) =
                (&level.directory, Path::new(&name), &level.path.join(&name));
            let above: &[u8] =
                if level.stored == b"." { b"" } else { &[&level.stored[..], b"/"].concat() };
            let stored = &[above, name.as_os_str().as_encoded_bytes()].concat();
            let node = parent.look(name);
            let is_directory = node.as_ref().is_ok_and(|it| it.stat.kind == Kind::Directory);
            let below_root = path.strip_prefix(&root.given).unwrap_or(name);
            match node {
                _ if self.patterns.exclude(below_root, is_directory, InputKind::Plaintext) => {
                    self.mention(path, "skipped: it is excluded");
                }
                Err(error) => self.cannot_open(path, error),
                Ok(node) => {
                    let next = self.step(
                        Found { parent, name, path, stored, node, directory: None },
                        root,
                        visit,
                    )?;
                    levels.extend(next);
                }
            }
        }
        Ok(())
    }

    /// Visits one thing, unless it is left out. Returns its contents if they are to be walked.
    fn step(
        &self,
        found: Found<'_>,
        root: &Root,
        visit: &mut dyn FnMut(Found<'_>) -> Result<()>,
    ) -> Result<Option<Level>> {
        let (stat, path, stored) = (found.node.stat, found.path, found.stored);
        match stat.kind {
            Kind::Regular if stat.id.is_some_and(|id| self.outputs.contains(&id)) => {
                self.mention(path, "skipped: it is the archive");
            }
            Kind::Regular if is_temporary(found.name.as_os_str()) => {
                self.warn(path, "left out: it is named as our temporary files are");
            }
            Kind::Regular | Kind::Symlink => visit(found)?,
            Kind::Directory
                if self.stays_on_file_system && stat.device() != root.node.stat.device() =>
            {
                self.mention(path, "its contents are skipped: it is another file system");
                visit(found)?;
            }
            Kind::Directory => {
                let opened = found.parent.enter(found.name).and_then(|it| Ok((it.names()?, it)));
                let opened = opened.map_err(|error| self.cannot_open(path, error)).ok();
                visit(Found { directory: opened.as_ref().map(|it| &it.1), ..found })?;
                return Ok(opened.map(|(mut names, directory)| {
                    names.sort_unstable();
                    Level {
                        directory,
                        names: names.into_iter(),
                        path: path.into(),
                        stored: stored.into(),
                    }
                }));
            }
            _ => self.warn(path, "left out: it is a socket, device or FIFO"),
        }
        Ok(None)
    }

    pub(super) fn cannot_open(&self, path: &Path, error: io::Error) {
        match os::missing_is_none(Err(error)) {
            Ok(_) => self.warn(path, "left out: it was removed during the walk"),
            Err(error) => self.tally.fail(&Failure::new(&Name::of(path), Failure::Open(error))),
        }
    }

    pub(super) fn warn(&self, path: &Path, warning: impl std::fmt::Display) {
        self.tally.context.console.warn(&Name::of(path), warning);
    }

    pub(super) fn mention(&self, path: &Path, what: &str) {
        if self.tally.context.console.verbosity == Verbosity::Verbose {
            self.tally.tell(&Name::of(path), what);
        }
    }
}
