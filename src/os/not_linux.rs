//! Fallbacks for the features in `linux.rs`. Outputs get a temporary name, and the kernel is given
//! no hints.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;

use super::system::Directory;

pub(crate) fn create_tmpfile(_directory: &Directory, _path: &Path, _mode: u32) -> Option<File> {
    None
}

pub(crate) fn link_tmpfile(_file: &File, _directory: &Directory, _path: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn benefits_from_preallocation(_file: &File) -> bool {
    false
}

pub(crate) fn preallocate(_file: &File, _bytes: Range<u64>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// A wrong answer about holes would lose data, so the system is not asked. APFS has reported holes
/// where there was data, and when macOS is asked from inside a run of data, it skips to the next
/// run.
pub(crate) fn next_data_extent(_file: &File, _offset: u64) -> io::Result<Option<Range<u64>>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn refresh_stat(_path: &Path) -> io::Result<()> {
    Ok(())
}

pub(crate) fn advise_sequential_reads(_file: &File) {}

pub(crate) fn drop_from_cache(_file: &File) {}

pub(crate) fn start_writeback(_file: &File, _bytes: Range<u64>) {}

pub(crate) fn raise_descriptor_limit(_wanted: usize) {}

pub(crate) fn grow_descriptor_table(_count: usize) {}

pub(crate) fn has_stable_inode_numbers(_path: &Path) -> bool {
    false
}

pub(crate) fn is_on_memory_file_system(_path: &Path) -> bool {
    false
}

pub(crate) fn is_open_for_writing(_file: &File) -> bool {
    false
}

pub(crate) fn is_on_local_file_system(_file: &File) -> bool {
    false
}

pub(crate) fn prefetch(_file: &File, _len: u64) {}

pub(crate) fn is_mount_root(_directory: &File) -> bool {
    false
}
