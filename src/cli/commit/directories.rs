//! Making output directories, and syncing each once however many files went into it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::cli::location::parent_of;
use crate::cli::os;
use crate::cli::report::{About, Failure, Name, Problem};

/// From this many on, syncing their whole file system is the shorter wait.
const MANY: usize = 32;

/// The directories with entries that may not be on disk yet.
#[derive(Default)]
pub(super) struct Directories(Mutex<BTreeSet<PathBuf>>);

impl Directories {
    pub(super) fn create(&self, path: &Path, mode: u32) -> Result<(), Failure> {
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

    pub(super) fn note_changed(&self, directory: &Path) {
        self.lock().insert(directory.into());
    }

    /// Holds the lock throughout, so that no caller returns while another still syncs for it.
    pub(super) fn sync(&self) -> Result<(), Failure> {
        let mut unsynced = self.lock();
        let (are_many, mut synced_devices) = (unsynced.len() >= MANY, Vec::new());
        while let Some(directory) = unsynced.last() {
            let whole = are_many.then(|| File::open(directory).ok()).flatten();
            let whole = whole.filter(os::can_sync_whole_file_system);
            let device = whole.as_ref().and_then(|it| Some(os::stat_file(it).ok()?.id?.0));
            let synced = match whole.zip(device) {
                Some((_, device)) if synced_devices.contains(&device) => Ok(()),
                Some((directory, device)) => {
                    synced_devices.push(device);
                    os::sync_whole_file_system(&directory)
                }
                None => os::sync_directory(directory),
            };
            synced.map_err(Problem::Sync).about(&Name::of(directory))?;
            unsynced.pop_last();
        }
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
