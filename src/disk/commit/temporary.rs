//! The name that a file has before its real one, where it cannot do without.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{io, process};

use crate::disk::parent_of;
use crate::os::{self, Directory, RawPath};

/// The writer's process number follows this prefix, and then a random number.
const PREFIX: &str = ".aegis-tmp-";

pub(crate) fn is_temporary(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
}

/// Whether `name` is a temporary one whose writer is not running on this machine.
pub(crate) fn is_abandoned(name: &OsStr) -> bool {
    let writer = || name.to_str()?.strip_prefix(PREFIX)?.split_once('-')?.0.parse().ok();
    // We look before we write, so our own number was some earlier run's, as in a container.
    is_temporary(name) && !writer().is_some_and(|id| id != process::id() && os::is_running(id))
}

/// Whether `name` is exactly as we would make it, and so surely is not the user's.
pub(crate) fn is_made_by_us(name: &OsStr) -> bool {
    let numbers = name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.split_once('-'));
    numbers.is_some_and(|(process, random)| {
        process.parse::<u32>().is_ok()
            && random.len() == 12
            && u64::from_str_radix(random, 16).is_ok()
    })
}

/// A name that is removed on drop, or when a signal ends the program.
///
/// The tempfile crate would make the path absolute, which fails under an ancestor that we may not
/// search.
pub(super) struct TemporaryName {
    directory: Directory,
    path: PathBuf,
    is_gone: bool,
}

impl TemporaryName {
    /// `create` must refuse a name that is taken.
    pub(super) fn beside<T>(
        directory: &Directory,
        path: &Path,
        create: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<(T, Self)> {
        let name = format!("{PREFIX}{}-{:012x}", process::id(), getrandom::u64()? >> 16);
        let path = parent_of(path).join(name);
        let raw = RawPath::new(directory, &path);
        let created =
            os::with_undo_list(|list| create(&path).inspect(|_| list.temporary_files.push(raw)))?;
        Ok((created, Self { directory: directory.clone(), path, is_gone: false }))
    }

    pub(super) fn rename_over(&mut self, path: &Path) -> io::Result<()> {
        self.directory.rename(&self.path, path).map(|()| self.is_gone = true)
    }

    /// Fails with `AlreadyExists` rather than replace anything.
    pub(super) fn rename_to_new(&mut self, path: &Path) -> io::Result<()> {
        let is_lacking = |error: &io::Error| error.kind() != io::ErrorKind::AlreadyExists;
        match self.directory.rename_without_replacing(&self.path, path) {
            Err(error) if is_lacking(&error) => {}
            renamed => return renamed.map(|()| self.is_gone = true),
        }
        match self.directory.hard_link(&self.path, &self.directory, path) {
            Err(error) if is_lacking(&error) => {}
            linked => return linked.and_then(|()| self.remove()),
        }
        // On FAT, looking first is all that can be done. The caller's lock keeps our own runs out.
        match self.directory.look(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => self.rename_over(path),
            found => found.and(Err(io::ErrorKind::AlreadyExists.into())),
        }
    }

    fn remove(&mut self) -> io::Result<()> {
        self.directory.remove_file(&self.path).map(|()| self.is_gone = true)
    }
}

impl Drop for TemporaryName {
    fn drop(&mut self) {
        if !self.is_gone {
            let _ = self.remove();
        }
        os::with_undo_list(|list| list.temporary_files.retain(|other| !other.is(&self.path)));
    }
}
