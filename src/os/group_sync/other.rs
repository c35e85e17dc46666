//! The fallback for systems on which each file must be synced separately.

use std::fs::File;
use std::io;
use std::path::Path;

pub(crate) fn can_sync_whole_file_system(_file: &File) -> bool {
    false
}

pub(crate) fn sync_whole_file_system(_file: &File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn send_to_drive(_file: &File) -> io::Result<()> {
    Ok(())
}

pub(crate) fn send_directory_to_drive(_path: &Path) -> io::Result<()> {
    Ok(())
}
