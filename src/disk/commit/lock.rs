//! Keeps our other runs away from a name between checking it and changing it.
//!
//! The lock is on one byte of the name's directory, chosen by the name. So it needs no lock file,
//! ends with its process, outlasts a rename, and is apart from `flock FILE` and `flock DIR`.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{io, thread};

use sha2::{Digest, Sha256};

use crate::disk::{CanonicalPath, Observer, fold, parent_of};

use crate::os;

/// A lock is held for a few system calls, so a longer wait means that its holder has been stopped.
const LONG_WAIT: Duration = Duration::from_secs(2);

/// A lock on some names, which is released on drop.
pub(super) struct NameLock {
    _held: Vec<File>,
}

impl NameLock {
    /// Takes all of the names or none, so that no two runs can wait for each other.
    pub(super) fn wait_for(paths: &[&Path], observer: &dyn Observer) -> io::Result<Self> {
        let names: Vec<CanonicalPath> = paths.iter().map(|path| CanonicalPath::of(path)).collect();
        let started = Instant::now();
        let mut unreported = paths.last();
        loop {
            if let Some(lock) = Self::try_take(&names)? {
                return Ok(lock);
            }
            if let Some(path) = unreported.take_if(|_| started.elapsed() > LONG_WAIT) {
                observer.on_wait(path);
            }
            pause(started)?;
        }
    }

    fn try_take(names: &[CanonicalPath]) -> io::Result<Option<Self>> {
        let mut held = Vec::new();
        let mut claims = Vec::new();
        for path in names.iter().map(CanonicalPath::path) {
            let directory = match os::open_directory(parent_of(path)) {
                Ok(directory) => directory,
                Err(error) if os::is_out_of_descriptors(&error) => return Err(error),
                // A write-only directory cannot be opened, so it cannot be locked. The checks still run.
                Err(_) => continue,
            };
            let hash = Sha256::digest(fold(path.file_name().unwrap_or_default()));
            let byte = i32::from_be_bytes([hash[0] & 0x3f, hash[1], hash[2], hash[3]]);
            // A second claim on a byte that we hold would wait for ourselves.
            let claim = (os::stat_file(&directory).ok().and_then(|stat| stat.id), byte);
            if !claims.contains(&claim) {
                let Some(lock) = os::try_lock_byte(directory, byte) else { return Ok(None) };
                held.push(lock);
                claims.push(claim);
            }
        }
        Ok(Some(Self { _held: held }))
    }
}

/// A claim on a whole directory, for the runs that ask for one. The claim is released on drop.
pub(crate) struct DirectoryLock {
    _held: File,
}

impl DirectoryLock {
    /// Returns `None` if another run has the directory.
    pub(crate) fn take(directory: &Path) -> io::Result<Option<Self>> {
        /// No name's byte is this high.
        const BYTE: i32 = 1 << 30;
        const MAX_WAIT: Duration = Duration::from_millis(300);
        let started = Instant::now();
        loop {
            if let Some(held) = os::try_lock_byte(os::open_directory(directory)?, BYTE) {
                return Ok(Some(Self { _held: held }));
            }
            if started.elapsed() > MAX_WAIT {
                return Ok(None);
            }
            pause(started)?;
        }
    }
}

/// Two runs can each see the other's lock, and both release their own. Random pauses let one go first.
fn pause(started: Instant) -> io::Result<()> {
    let longest = started.elapsed().clamp(Duration::from_millis(1), LONG_WAIT / 20);
    thread::sleep(longest.mul_f64(f64::from(getrandom::u32()?) / f64::from(u32::MAX)));
    Ok(())
}
