//! Questions about a path that are answered in the same way on every operating system.

use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::extras::{has_stable_inode_numbers, refresh_stat};
use super::stat::{FileKind, Stat};
use super::system::{Directory, stat, stat_link};

impl Stat {
    /// Whether `later` shows the same output at `path` as `self` did at the time `seen`. Our own
    /// links and renames change the ctime, so unlike [`Self::is_unchanged`], this ignores the
    /// ctime.
    pub(crate) fn is_same_output(&self, later: &Self, seen: SystemTime, path: &Path) -> bool {
        const COARSEST_RESOLUTION: Duration = Duration::from_secs(3);
        if self.kind != later.kind || self.len != later.len || self.modified != later.modified {
            return false;
        }
        if self.id == later.id {
            return true;
        }
        // FAT and FUSE give a file a new inode number once it has left the cache. On such a file
        // system, a new number counts as a change only if the file was so recently modified that a
        // coarse timestamp might not tell two versions apart.
        let age = self.modified.and_then(|modified| seen.duration_since(modified).ok());
        age.is_some_and(|age| age > COARSEST_RESOLUTION) && !has_stable_inode_numbers(path)
    }
}

/// Whether `path` leads to a directory. Unlike `Path::is_dir`, this takes a path of any length.
pub(crate) fn is_directory(path: &Path) -> bool {
    stat(path).is_ok_and(|stat| stat.kind == FileKind::Directory)
}

/// The kind of the file at `path`, if there is one. A symlink is not followed.
pub(crate) fn kind_at(path: &Path) -> Option<FileKind> {
    stat_link(path).ok().map(|stat| stat.kind)
}

/// The metadata at `path`, bypassing a network file system's cache. A symlink is not followed.
pub(crate) fn current_stat(path: &Path) -> io::Result<Option<Stat>> {
    missing_is_none(refresh_stat(path).and_then(|()| stat_link(path)))
}

pub(crate) fn missing_is_none(stat: io::Result<Stat>) -> io::Result<Option<Stat>> {
    match stat {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        stat => stat.map(Some),
    }
}

/// Like [`current_stat`], for a `path` that is relative to `directory`.
pub(crate) fn current_stat_in(directory: &Directory, path: &Path) -> io::Result<Option<Stat>> {
    if directory.is_working_directory() {
        current_stat(path)
    } else {
        missing_is_none(directory.metadata(path).map(|node| node.stat))
    }
}
