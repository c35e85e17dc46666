//! Making output directories, and syncing each once however many files went into it.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::cli::os;
use crate::cli::report::{About, Failure, Name, Problem};

pub(crate) fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The directories with entries that may not be on disk yet.
#[derive(Default)]
pub(crate) struct Directories(Mutex<BTreeSet<PathBuf>>);

impl Directories {
    pub(crate) fn create(&self, path: &Path, mode: u32) -> Result<(), Failure> {
        if path.is_dir() {
            return Ok(());
        }
        let mut unsynced = self.lock();
        let is_missing = |path: &&Path| !path.as_os_str().is_empty() && !path.is_dir();
        let missing: Vec<&Path> = path.ancestors().take_while(is_missing).collect();
        for directory in missing.into_iter().rev() {
            match os::create_directory(directory, mode) {
                Err(error)
                    if error.kind() == io::ErrorKind::AlreadyExists && directory.is_dir() => {}
                created => created.map_err(Problem::Create).about(&Name::of(directory))?,
            }
            unsynced.extend([directory.into(), parent_of(directory).into()]);
        }
        Ok(())
    }

    pub(super) fn note_entry(&self, path: &Path) {
        self.lock().insert(parent_of(path).into());
    }

    /// Holds the lock throughout, so that no caller returns while another still syncs for it.
    pub(crate) fn sync(&self) -> Result<(), Failure> {
        let mut unsynced = self.lock();
        while let Some(directory) = unsynced.last() {
            os::sync_directory(directory).map_err(Problem::Sync).about(&Name::of(directory))?;
            unsynced.pop_last();
        }
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
