//! Syncing many files with a single wait for the disk.
//!
//! On macOS, `fsync` only sends a file to the drive. The slow `F_FULLFSYNC` then empties the
//! drive's cache, and Apple's fcntl(2) promises that this covers all that was sent to the drive
//! before.

use std::fs::File;
use std::io;
use std::path::Path;

pub(crate) fn can_sync_whole_file_system(file: &File) -> bool {
    let Ok(file_system) = rustix::fs::fstatfs(file) else { return false };
    let name = file_system.f_fstypename.map(|letter| letter as u8);
    name.starts_with(b"apfs\0") || name.starts_with(b"hfs\0")
}

/// Covers only the files and directories that have been sent to the drive.
pub(crate) fn sync_whole_file_system(file: &File) -> io::Result<()> {
    Ok(rustix::fs::fcntl_fullfsync(file)?)
}

pub(crate) fn send_to_drive(file: &File) -> io::Result<()> {
    Ok(rustix::fs::fsync(file)?)
}

pub(crate) fn send_directory_to_drive(path: &Path) -> io::Result<()> {
    match super::system::open_directory(path) {
        Ok(directory) if can_sync_whole_file_system(&directory) => send_to_drive(&directory),
        // On any other file system, each directory is synced separately.
        Ok(_) => Ok(()),
        // A directory that is gone or write-only cannot be sent.
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied
            ) =>
        {
            Ok(())
        }
        Err(error) => Err(error),
    }
}
