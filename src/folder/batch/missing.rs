//! The output directories that do not exist yet. Nothing in them needs to be looked up.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use crate::disk::{CanonicalPath, DirectoryNames};

struct MissingDirectory {
    location: CanonicalPath,
    /// The outermost missing directory that this one is, or lies in.
    outermost: Arc<Path>,
}

#[derive(Default)]
pub(super) struct MissingDirectories(HashMap<OsString, MissingDirectory>);

impl MissingDirectories {
    /// Adds a directory whose parent is not known to be missing.
    pub(super) fn insert(&mut self, path: &Path) {
        let location = CanonicalPath::of_directory(path);
        self.0.insert(path.into(), MissingDirectory { location, outermost: path.into() });
    }

    /// Adds a directory if its parent is missing, and then returns its location.
    pub(super) fn insert_if_parent_is_missing(&mut self, path: &Path) -> Option<CanonicalPath> {
        let parent = self.0.get(path.parent()?.as_os_str())?;
        let location = parent.location.join(path.file_name()?.as_ref());
        let outermost = parent.outermost.clone();
        self.0.insert(path.into(), MissingDirectory { location: location.clone(), outermost });
        Some(location)
    }

    /// The names in `directory`, which is listed unless it is missing.
    pub(super) fn names_in(&self, directory: &Path) -> DirectoryNames {
        match self.0.get(directory.as_os_str()) {
            Some(missing) => DirectoryNames::empty(missing.location.path()),
            None => DirectoryNames::list(directory),
        }
    }

    /// The first directory that must be made on the way to `directory`, or else `directory` itself.
    pub(super) fn first_to_make<'a>(&'a self, directory: &'a Path) -> &'a Path {
        self.0.get(directory.as_os_str()).map_or(directory, |missing| &missing.outermost)
    }
}
