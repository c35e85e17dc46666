//! Telling whether two paths are one place, though neither may exist yet.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::cli::files::parent_of;
use crate::cli::os::{FileId, Stat};

#[derive(Default)]
pub(super) struct Locations {
    resolved: HashMap<PathBuf, PathBuf>,
    paths: HashMap<PathBuf, Claimant>,
    /// Catches the spellings of a file system that ignores case.
    files: HashMap<FileId, Claimant>,
}

/// Any number of directories may merge into one, but a file shares its place with nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Claimant {
    File,
    Directory,
}

impl Locations {
    /// False if the place was taken.
    pub(super) fn claim(&mut self, path: &Path, existing: Option<Stat>, by: Claimant) -> bool {
        let location = self.resolve(parent_of(path)).join(path.file_name().unwrap_or_default());
        let only_name = existing.filter(|stat| stat.links == 1).and_then(|stat| stat.id);
        let earlier =
            [self.paths.insert(location, by), only_name.and_then(|id| self.files.insert(id, by))];
        earlier
            .into_iter()
            .flatten()
            .all(|it| (it, by) == (Claimant::Directory, Claimant::Directory))
    }

    fn resolve(&mut self, directory: &Path) -> PathBuf {
        if let Some(known) = self.resolved.get(directory) {
            return known.clone();
        }
        let resolved = match (directory.canonicalize(), directory.file_name()) {
            (Ok(resolved), _) => resolved,
            (Err(_), Some(name)) => self.resolve(parent_of(directory)).join(name),
            (Err(_), None) => directory.into(),
        };
        self.resolved.insert(directory.into(), resolved.clone());
        resolved
    }
}
