//! The changes that write no new file.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::group::Committer;
use super::lock::NameLock;
use super::temporary::TemporaryName;
use crate::disk::parent_of;
use crate::failure::{About, DiskError, Result};
use crate::name::Name;
use crate::os::{self, Directory, Stat};

/// A name in an open directory.
#[derive(Clone)]
pub(crate) struct DirEntry {
    pub parent: Directory,
    pub name: PathBuf,
    /// As the user would name it.
    pub path: PathBuf,
}

impl DirEntry {
    pub(crate) fn at(path: &Path) -> Self {
        Self { parent: Directory::default(), name: path.into(), path: path.into() }
    }

    pub(crate) fn current_stat(&self) -> io::Result<Option<Stat>> {
        os::current_stat_in(&self.parent, &self.name)
    }
}

impl Committer<'_> {
    /// Removes a file if it is as it was at the time `seen`, and `is_unwanted` still holds. Returns
    /// whether it did.
    pub(crate) fn remove(
        &self,
        dir_entry: &DirEntry,
        was: Stat,
        seen: SystemTime,
        is_unwanted: impl FnOnce() -> bool,
    ) -> Result<bool> {
        let remove = || {
            let _lock = NameLock::wait_for(&[&dir_entry.path], self.observer)?;
            let now = dir_entry.current_stat()?;
            if now.is_some_and(|now| was.is_same_output(&now, seen, &dir_entry.path))
                && is_unwanted()
            {
                dir_entry.parent.remove_file(&dir_entry.name).map(|()| true)
            } else {
                Ok(false)
            }
        };
        self.note_changed(parent_of(&dir_entry.path));
        remove().map_err(DiskError::Remove).about(&Name::of(&dir_entry.path))
    }

    /// Has `create` make a link in the spot's directory, under the name that it is given. If that
    /// replaces `old`, the spot holds one or the other at every moment.
    pub(crate) fn link(
        &self,
        dir_entry: &DirEntry,
        old: Option<(Stat, SystemTime)>,
        create: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<()> {
        self.note_changed(parent_of(&dir_entry.path));
        let Some((was, seen)) = old else {
            return Ok(create(&dir_entry.name).map_err(DiskError::Create)?);
        };
        let _lock =
            NameLock::wait_for(&[&dir_entry.path], self.observer).map_err(DiskError::Create)?;
        let now = dir_entry.current_stat().map_err(DiskError::Create)?;
        if now.is_some_and(|now| !was.is_same_output(&now, seen, &dir_entry.path)) {
            return Err(DiskError::ModifiedConcurrently.into());
        }
        let linked = TemporaryName::beside(&dir_entry.parent, &dir_entry.name, create);
        let ((), mut name) = linked.map_err(DiskError::Create)?;
        Ok(name.replace(&dir_entry.name)?)
    }

    /// Removes a directory if it is empty, and returns whether it did.
    pub(crate) fn remove_if_empty(&self, directory: &Path) -> bool {
        self.note_changed(parent_of(directory));
        Directory::default().remove_directory(directory).is_ok()
    }

    /// Makes the file system store a name as `path` spells it, where it takes both for the same.
    ///
    /// Some take a direct rename for nothing to do, or for a file that replaces itself. So this
    /// goes through a third name. If it is killed there, the next run mends the mirror.
    pub(crate) fn respell(&self, path: &Path, stored: &Path) -> Result<()> {
        let respell = || -> io::Result<()> {
            let _lock = NameLock::wait_for(&[path], self.observer)?;
            let between = path.with_file_name(format!("renamed-{:016x}.aegis", getrandom::u64()?));
            Directory::default().rename(stored, &between)?;
            Directory::default().rename(&between, path)
        };
        self.note_changed(parent_of(path));
        match respell() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            respelled => respelled.map_err(DiskError::Rename).about(&Name::of(path)),
        }
    }
}
