//! Working on many files of one directory through a handle, which saves resolving each file's path.
//!
//! Network and FUSE file systems need extra calls on each path to get past their caches, so this is
//! used only on local ones.

use std::ffi::OsString;
use std::path::Path;

use crate::os::{self, Directory};

/// An open directory on a local file system.
#[derive(Clone)]
pub(crate) struct LocalDirectory {
    pub(super) handle: Directory,
    pub(super) device: Option<u64>,
}

/// Keeps the directory of the latest file open, since the next file is probably in it too.
#[derive(Default)]
pub(crate) struct DirectoryCache {
    path: OsString,
    /// The directory is `None` if it is not local.
    directory: Option<LocalDirectory>,
}

impl DirectoryCache {
    /// The directory that holds `file`, unless it is missing, unreadable or not local.
    pub(crate) fn parent_of(&mut self, file: &Path) -> Option<&LocalDirectory> {
        let (parent, _) = os::split_last_name(file)?;
        if parent.as_os_str() != self.path {
            *self = Self::default();
            let handle = Directory::open_path(parent).ok()?;
            self.path = parent.into();
            if os::is_on_local_file_system(&*handle.file().ok()?) {
                self.directory =
                    Some(LocalDirectory { device: handle.stat().ok()?.device(), handle });
            }
        }
        self.directory.as_ref()
    }
}
