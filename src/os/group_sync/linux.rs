//! Syncing many files with a single wait for the disk. On Linux, `syncfs` writes out a whole file
//! system.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::LazyLock;

use super::extras::{BTRFS, EXT4, TMPFS, XFS, is_on};

/// Whether `syncfs` is known to be durable and to report errors on this file system. The call never
/// reaches a FUSE server, and before Linux 5.17 it dropped the errors of a file system's journal.
/// tmpfs has nothing to sync, so a thread for each file's sync would only cost time there.
pub(crate) fn can_sync_whole_file_system(file: &File) -> bool {
    static REPORTS_ERRORS: LazyLock<bool> = LazyLock::new(|| {
        let release = rustix::system::uname().release().to_string_lossy().into_owned();
        let numbers = release.split(['.', '-']).map_while(|number| number.parse::<u32>().ok());
        numbers.ge([5, 17])
    });
    *REPORTS_ERRORS && is_on(&[EXT4, XFS, BTRFS, TMPFS], file)
}

/// Reports any write that has failed on this file system since `file` was opened.
pub(crate) fn sync_whole_file_system(file: &File) -> io::Result<()> {
    rustix::fs::syncfs(file)?;
    // Without a journal, ext4 writes its last blocks after it has flushed the disk's cache, so the
    // cache must be flushed again.
    file.sync_all()
}

/// `syncfs` covers every file, so nothing needs to be sent beforehand.
pub(crate) fn send_to_drive(_file: &File) -> io::Result<()> {
    Ok(())
}

pub(crate) fn send_directory_to_drive(_path: &Path) -> io::Result<()> {
    Ok(())
}
