//! Telling whether two paths lead to one place, on file systems that ignore case too.
//!
//! Inode numbers are not enough. A file that is yet to be made has none, and FUSE gives each
//! spelling of a name its own.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;

use super::name_index::{DirectoryNames, name_index, parent_of};
use crate::os;

/// A path with no links among its directories, and each name spelled as the file system stores it.
/// A location has only one spelling, so it is compared as bytes, which is several times faster.
/// The default is the unknown location of a pipe or descriptor.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct CanonicalPath(OsString);

impl CanonicalPath {
    /// The location of the name `path`, even if that name is a link or does not exist.
    pub(crate) fn of(path: &Path) -> Self {
        let mut index = name_index();
        let name = path.file_name().unwrap_or_default();
        let directory = index.resolve(parent_of(path));
        Self(index.join_stored(directory, name).into())
    }

    /// The location of a name that is known not to exist, or that was read from its directory.
    pub(crate) fn as_spelled(path: &Path) -> Self {
        let directory = name_index().resolve(parent_of(path));
        Self(os::join([&directory, path.file_name().unwrap_or_default().as_ref()]).into())
    }

    /// The location that the names in `directory` get their own locations from.
    pub(crate) fn of_directory(directory: &Path) -> Self {
        Self(name_index().resolve(directory).into())
    }

    /// The location of `name` in this directory, which must not have it in another spelling.
    pub(crate) fn join(&self, name: &Path) -> Self {
        Self(os::join([self.path(), name]).into())
    }

    /// The location of `name` in a listed directory, which has that name exactly or not at all.
    pub(super) fn in_listed(directory: &DirectoryNames, name: &Path) -> Self {
        Self(os::join([&directory.location, name]).into())
    }

    /// The location of the file that `path` leads to.
    pub(crate) fn following_links(path: &Path) -> Self {
        os::real_path(path).map_or_else(|_| Self::of(path), |real| Self::of(&real))
    }

    /// The location of an open file, where the system can tell it.
    pub(crate) fn of_open(file: &File) -> Option<Self> {
        os::path_of(file).ok().map(|path| Self::of(&path))
    }

    pub(crate) fn path(&self) -> &Path {
        Path::new(&self.0)
    }
}
