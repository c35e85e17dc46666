//! The name that a file has before its real one, where it cannot do without.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{io, process};

use crate::disk::parent_of;
use crate::failure::DiskError;
use crate::name::Name;
use crate::os::{self, Directory, SignalSafePath};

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
pub(crate) fn is_own_temporary_name(name: &OsStr) -> bool {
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
    needs_removal: bool,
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
        let raw = SignalSafePath::new(directory, &path);
        let created =
            os::with_undo_list(|list| create(&path).inspect(|_| list.temporary_files.push(raw)))?;
        Ok((created, Self { directory: directory.clone(), path, needs_removal: true }))
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Puts the file in the place of the one at `path`.
    ///
    /// On CIFS, a rename over an open file can remove that file and then fail. The new file is then
    /// the only copy, so it takes the free name, or else is kept under another.
    pub(super) fn replace(&mut self, path: &Path) -> Result<(), DiskError> {
        let Err(error) = self.rename_over(path) else { return Ok(()) };
        if matches!(os::current_stat_in(&self.directory, path), Ok(Some(_))) {
            let is_busy = cfg!(unix) && error.kind() == io::ErrorKind::ResourceBusy;
            return Err(if is_busy { DiskError::MountPoint } else { DiskError::Create(error) });
        }
        if self.rename_to_new(path).is_ok() {
            return Ok(());
        }
        if matches!(os::current_stat_in(&self.directory, &self.path), Ok(None)) {
            return Err(DiskError::Create(error));
        }
        Err(DiskError::OnlyCopy { error, kept_as: self.keep() })
    }

    /// Leaves the file on disk, and returns its last name. Later runs take a temporary name for
    /// litter, so the file gets an ordinary one if that can be done.
    fn keep(&mut self) -> Name {
        let temporary = self.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let ordinary = temporary.replace(PREFIX, "recovered-");
        let is_renamed = self.rename_to_new(&self.path.with_file_name(&ordinary)).is_ok();
        self.needs_removal = false;
        Name::of(if is_renamed { ordinary } else { temporary }.as_ref())
    }

    fn rename_over(&mut self, path: &Path) -> io::Result<()> {
        self.directory.rename(&self.path, path).map(|()| self.needs_removal = false)
    }

    /// Fails with `AlreadyExists` rather than replace anything.
    pub(super) fn rename_to_new(&mut self, path: &Path) -> io::Result<()> {
        let is_lacking = |error: &io::Error| error.kind() != io::ErrorKind::AlreadyExists;
        match self.directory.rename_without_replacing(&self.path, path) {
            Err(error) if is_lacking(&error) => {}
            renamed => return renamed.map(|()| self.needs_removal = false),
        }
        match self.directory.hard_link(&self.path, &self.directory, path) {
            Err(error) if is_lacking(&error) => {}
            linked => return linked.and_then(|()| self.remove()),
        }
        // On FAT, looking first is all that can be done. The caller's lock keeps our own runs out.
        match self.directory.metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => self.rename_over(path),
            found => found.and(Err(io::ErrorKind::AlreadyExists.into())),
        }
    }

    fn remove(&mut self) -> io::Result<()> {
        self.directory.remove_file(&self.path).map(|()| self.needs_removal = false)
    }
}

impl Drop for TemporaryName {
    fn drop(&mut self) {
        if self.needs_removal {
            let _ = self.remove();
        }
        os::with_undo_list(|list| list.temporary_files.retain(|other| !other.is(&self.path)));
    }
}
