//! The changes that write no new file.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::SystemTime;

use super::group::Committer;
use super::lock::NameLock;
use super::temporary::TemporaryName;
use crate::cli::location::parent_of;
use crate::cli::os::{self, Directory, Stat};
use crate::cli::report::{About, Failure, Name, Result};

impl Committer<'_> {
    /// Removes a file if it is as it was at the time `seen`, and `is_unwanted` still holds. Returns
    /// whether it did.
    pub(crate) fn remove(
        &self,
        path: &Path,
        was: Stat,
        seen: SystemTime,
        is_unwanted: impl FnOnce() -> bool,
    ) -> Result<bool> {
        let remove = || {
            let _lock = NameLock::wait_for(&[path], self.console)?;
            let is_same =
                os::current_stat(path)?.is_some_and(|now| was.has_same_contents(&now, seen, path));
            if is_same && is_unwanted() {
                Directory::default().remove_file(path).map(|()| true)
            } else {
                Ok(false)
            }
        };
        self.note_changed(parent_of(path));
        remove().map_err(Failure::Remove).about(&Name::of(path))
    }

    /// Has `create` make a link called `name` in `directory`, which is `path` to the user. If it
    /// `replaces` something, the name leads to one or the other at every moment.
    pub(crate) fn link(
        &self,
        (directory, name): (&Directory, &Path),
        path: &Path,
        replaces: bool,
        create: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<()> {
        self.note_changed(parent_of(path));
        if !replaces {
            return create(name);
        }
        let _lock = NameLock::wait_for(&[path], self.console)?;
        TemporaryName::beside(directory, name, create)?.1.rename_over(name)
    }

    /// Removes a directory if it is empty, and returns whether it did.
    pub(crate) fn remove_if_empty(&self, directory: &Path) -> bool {
        self.note_changed(parent_of(directory));
        fs::remove_dir(directory).is_ok()
    }

    /// Makes the file system store a name as `path` spells it, where it takes both for the same.
    ///
    /// Some take a direct rename for nothing to do, or for a file that replaces itself. So this
    /// goes through a third name. If it is killed there, the next run mends the mirror.
    pub(crate) fn respell(&self, path: &Path, stored: &Path) -> Result<()> {
        let respell = || -> io::Result<()> {
            let _lock = NameLock::wait_for(&[path], self.console)?;
            let between = path.with_file_name(format!("renamed-{:016x}.aegis", getrandom::u64()?));
            fs::rename(stored, &between).and_then(|()| fs::rename(&between, path))
        };
        self.note_changed(parent_of(path));
        match respell() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            respelled => respelled.map_err(Failure::Rename).about(&Name::of(path)),
        }
    }
}
