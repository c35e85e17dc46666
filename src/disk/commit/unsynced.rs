//! The names that may not be on disk yet, so that each directory is synced once for all its files.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::disk::parent_of;
use crate::failure::{About, DiskError, Failure, Result};
use crate::name::Name;
use crate::os::{self, Directory};

/// An open file on each file system that is synced as a whole, by its device number.
pub(super) type FileSystems = BTreeMap<u64, File>;

/// Directories are synced early once their paths take this much memory.
const MAX_PATH_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(super) struct Unsynced {
    directories: BTreeSet<PathBuf>,
    created: HashSet<OsString>,
    paths_len: usize,
    file_systems: FileSystems,
    /// A system reports a failed sync only once, and no later one makes up for it.
    failure: Option<(Name, io::Error)>,
}

impl Unsynced {
    /// Creates `path`, which is not a directory now, and any that are missing above it.
    pub(super) fn create_directory(&mut self, path: &Path, mode: u32) -> Result<()> {
        let is_missing = |above: &&Path| {
            !above.as_os_str().is_empty() && !self.has_created(above) && !is_directory_now(above)
        };
        let missing_above: Vec<&Path> = path.ancestors().skip(1).take_while(is_missing).collect();
        for directory in missing_above.into_iter().rev().chain([path]) {
            match Directory::default().create_directory(directory, mode) {
                Err(error)
                    if error.kind() == io::ErrorKind::AlreadyExists
                        && os::is_directory(directory) => {}
                created => created.map_err(DiskError::Create).about(&Name::of(directory))?,
            }
            self.created.insert(directory.into());
            self.directories.extend([directory.into(), parent_of(directory).into()]);
        }
        Ok(())
    }

    pub(super) fn has_created(&self, directory: &Path) -> bool {
        self.created.contains(directory.as_os_str())
    }

    pub(super) fn note<'p>(
        &mut self,
        directories: impl Iterator<Item = &'p Path>,
        file_systems: FileSystems,
    ) {
        for directory in directories {
            if self.directories.insert(directory.into()) {
                self.paths_len += directory.as_os_str().len();
            }
        }
        for (device, file) in file_systems {
            // An older handle hears of more failed writes, so it stays.
            self.file_systems.entry(device).or_insert(file);
        }
        if self.paths_len > MAX_PATH_BYTES {
            // A failure is kept for the sync that ends the command.
            let _ = self.sync();
        }
    }

    pub(super) fn sync(&mut self) -> Result<()> {
        let mut synced_devices = Vec::new();
        self.paths_len = 0;
        for directory in &self.directories {
            if let Err(error) = os::send_directory_to_drive(directory) {
                self.failure.get_or_insert((Name::of(directory), error));
            }
        }
        while let Some(directory) = self.directories.pop_last() {
            let device = match os::stat(&directory) {
                // The directory was removed or renamed since, which is a change to its parent.
                Err(error)
                    if error.kind() == io::ErrorKind::NotFound
                        && self.directories.contains(parent_of(&directory)) =>
                {
                    continue;
                }
                stat => stat.ok().and_then(|stat| stat.device()),
            };
            let synced = match device.and_then(|device| self.file_systems.remove_entry(&device)) {
                Some((device, file)) => {
                    synced_devices.push(device);
                    os::sync_whole_file_system(&file)
                }
                None if device.is_some_and(|device| synced_devices.contains(&device)) => Ok(()),
                None => os::sync_directory(&directory),
            };
            match synced {
                // Nothing was tried, so a later call may still succeed.
                Err(error) if os::is_out_of_descriptors(&error) => {
                    let failure = Failure::new(&Name::of(&directory), DiskError::Sync(error));
                    self.directories.insert(directory);
                    return Err(failure);
                }
                Err(error) => _ = self.failure.get_or_insert((Name::of(&directory), error)),
                Ok(()) => {}
            }
        }
        match &self.failure {
            Some((name, error)) => Err(Failure::new(name, DiskError::Sync(copy_of(error)))),
            None => Ok(()),
        }
    }
}

pub(super) fn copy_of(error: &io::Error) -> io::Error {
    error.raw_os_error().map_or_else(|| error.kind().into(), io::Error::from_raw_os_error)
}

/// FUSE may still remember a directory that was removed under another spelling.
pub(super) fn is_directory_now(path: &Path) -> bool {
    os::refresh_stat(path).is_ok() && os::is_directory(path)
}
