//! What `pack` is given, and which of the things in it belong in the archive.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use crate::archive::is_overlong_path;
use crate::disk::{CanonicalPath, FileSet, is_temporary};
use crate::failure::{About, DiskError, Failure, Result, UsageError};
use crate::folder::walk::{Excludes, InputKind, Step, Walk, WalkEntry, has_gone, is_empty_source};
use crate::folder::{PackEvent, Sink, WalkEvent};
use crate::name::Name;
use crate::os::{self, Directory, Kind, Node};

/// A path that was given.
pub(crate) struct SourceRoot {
    pub given: PathBuf,
    pub(in crate::folder) real: PathBuf,
    /// The name of the root in the archive.
    pub stored: Vec<u8>,
    pub node: Node,
}

impl SourceRoot {
    pub(crate) fn all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let mut roots = Vec::new();
        for given in paths {
            roots.push(Self::new(given).map_err(DiskError::Open).about(&Name::of(given))?);
        }
        let mut sorted: Vec<(Vec<&[u8]>, &Self)> = roots
            .iter()
            .map(|root| (crate::archive::components(&root.stored).collect(), root))
            .collect();
        sorted.sort_by(|one, other| one.0.cmp(&other.0));
        match sorted.windows(2).find(|pair| pair[1].0.starts_with(&pair[0].0)) {
            Some([(_, outer), (_, inner)]) => Err(Failure::new(
                &Name::of(&inner.given),
                UsageError::Overlap(Name::of(&outer.given)),
            )),
            _ => Ok(roots),
        }
    }

    /// A source that is a symbolic link is followed, because a link alone is no backup.
    fn new(given: &Path) -> io::Result<Self> {
        let real = if given.is_symlink() { fs::canonicalize(given)? } else { given.into() };
        let node = Directory::default().look(&real)?;
        Ok(Self { given: given.into(), real, stored: stored_name(given), node })
    }

    /// The path that tells this source from any other, from whichever directory it is named.
    pub(crate) fn absolute(&self) -> io::Result<PathBuf> {
        if self.given.components().any(|name| name == Component::ParentDir) {
            return fs::canonicalize(&self.given);
        }
        Ok(std::path::absolute(&self.given)?.components().collect())
    }

    pub(crate) fn location(&self) -> CanonicalPath {
        CanonicalPath::of(&self.real)
    }

    /// The root itself, as a walk would find it.
    pub(in crate::folder) fn as_found(&self) -> WalkEntry {
        WalkEntry {
            parent: Directory::default(),
            name: self.real.clone(),
            relative: PathBuf::new(),
            path: self.given.clone(),
            depth: 0,
            node: self.node,
            is_replacement: false,
        }
    }

    /// The name in the archive of something that is `relative` to this root.
    pub(crate) fn stored_name_of(&self, relative: &Path) -> Vec<u8> {
        let top = Some(&self.stored[..]).filter(|top| *top != b".");
        let names: Vec<&[u8]> =
            top.into_iter().chain(relative.iter().map(|name| name.as_encoded_bytes())).collect();
        if names.is_empty() { b".".into() } else { names.join(&b'/') }
    }
}

/// As in tar, a name loses its leading `/`, and all up to its last `..`.
pub(in crate::folder) fn stored_name(path: &Path) -> Vec<u8> {
    let kept = path.components().rev().map_while(|component| match component {
        Component::Normal(name) => Some(name.as_encoded_bytes()),
        _ => None,
    });
    let mut names: Vec<&[u8]> = kept.collect();
    names.reverse();
    if names.is_empty() { b".".into() } else { names.join(&b'/') }
}

/// Something that belongs in the archive.
pub(crate) struct SourceEntry<'a> {
    pub found: &'a WalkEntry,
    pub stored: Vec<u8>,
    /// The directory itself, if it is one that could be opened.
    pub directory: Option<Directory>,
}

/// Takes a member. The outer error ends the walk, and the inner one says that it could not be opened.
type Visit<'a> = &'a mut dyn FnMut(SourceEntry<'_>) -> Result<io::Result<()>>;

pub(crate) struct SourceScanner<'a> {
    pub excludes: Excludes,
    pub stays_on_file_system: bool,
    /// The archive, under each name that it has or may get; or a history and its state.
    pub outputs: FileSet,
    pub sink: &'a dyn Sink,
}

impl SourceScanner<'_> {
    /// Whether `root` is a directory with nothing worth packing, as a missing disk's mount point is.
    pub(crate) fn is_empty(&self, root: &SourceRoot) -> bool {
        let device = root.node.stat.device().filter(|_| self.stays_on_file_system);
        root.node.stat.kind == Kind::Directory
            && is_empty_source(&root.given, &self.excludes, &self.outputs, device)
    }

    /// Whether `root` is empty, or is something that is never packed.
    pub(crate) fn has_nothing(&self, root: &SourceRoot) -> bool {
        self.is_empty(root)
            || !matches!(root.node.stat.kind, Kind::Directory | Kind::Regular | Kind::Symlink)
    }

    /// Whether a source that was not empty at the start has been removed or emptied since.
    pub(crate) fn is_gone(&self, root: &SourceRoot) -> bool {
        os::kind_at(&root.real) != Some(root.node.stat.kind) || self.is_empty(root)
    }

    /// Gives each member to `visit`, and reports what is left out. Returns the stored names of all
    /// that could not be opened.
    pub(crate) fn run(&self, root: &SourceRoot, visit: Visit<'_>) -> Result<Vec<Vec<u8>>> {
        let mut unreadable = Vec::new();
        let mut cannot_open = |path: &Path, error: io::Error| {
            self.sink.fail(&Failure::new(&Name::of(path), DiskError::Open(error)));
            unreadable.push(root.stored_name_of(path.strip_prefix(&root.given).unwrap_or(path)));
        };
        let top = root.as_found();
        let mut contents = None;
        let taken = self.take(&top, root, visit, || {
            let directory = top.parent.enter(&top.name)?;
            contents = Some(Walk::new(
                directory.clone(),
                &top.path,
                &self.excludes,
                InputKind::Plaintext,
            )?);
            Ok(directory)
        })?;
        if let Err(error) = taken {
            cannot_open(&top.path, error);
        }
        let Some(mut walk) = contents else { return Ok(unreadable) };
        while let Some(step) = walk.next() {
            match step {
                Step::Entry(found) => {
                    match self.take(&found, root, visit, || walk.enter(&found))? {
                        Ok(()) => {}
                        Err(error) if has_gone(&error) => walk.lose(*found),
                        Err(error) => cannot_open(&found.path, error),
                    }
                }
                Step::Excluded(path) => self.sink.on_pack(&path, PackEvent::Excluded),
                Step::Unreadable(path, error) => cannot_open(&path, error),
                Step::Vanished(path) => self.sink.on_pack(&path, PackEvent::Vanished),
                Step::Displaced(path) => self.sink.on_pack(&path, PackEvent::Displaced),
                Step::Restless => self.sink.on_walk(&root.given, WalkEvent::Restless),
            }
        }
        Ok(unreadable)
    }

    /// Visits one thing, unless it is left out. `enter` makes a directory's contents come next.
    fn take(
        &self,
        found: &WalkEntry,
        root: &SourceRoot,
        visit: Visit<'_>,
        enter: impl FnOnce() -> io::Result<Directory>,
    ) -> Result<io::Result<()>> {
        let (stat, path) = (found.node.stat, &found.path);
        let member = |directory| SourceEntry {
            found,
            stored: root.stored_name_of(&found.relative),
            directory,
        };
        match stat.kind {
            Kind::Regular | Kind::Directory if self.outputs.surely_contains(path, &stat) => {
                self.sink.on_pack(path, PackEvent::IsTheArchive);
            }
            Kind::Regular if is_temporary(found.name.as_os_str()) => {
                self.sink.on_pack(path, PackEvent::Temporary);
            }
            Kind::Regular | Kind::Symlink => return visit(member(None)),
            Kind::Directory
                if self.stays_on_file_system && stat.device() != root.node.stat.device() =>
            {
                self.sink.on_pack(path, PackEvent::OtherFileSystem);
                return visit(member(None));
            }
            // Nothing below could be stored, and each entry would only repeat the failure.
            Kind::Directory if is_overlong_path(&root.stored_name_of(&found.relative)) => {
                return visit(member(None));
            }
            Kind::Directory => {
                return match enter() {
                    Ok(directory) => visit(member(Some(directory))),
                    Err(error) if has_gone(&error) => Ok(Err(error)),
                    Err(error) => visit(member(None)).map(|_| Err(error)),
                };
            }
            _ => self.sink.on_pack(path, PackEvent::Special),
        }
        Ok(Ok(()))
    }
}
