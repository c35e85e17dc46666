//! What we need to know about a file.

use std::time::SystemTime;

/// The same for every name of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId(pub u64, pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(windows, allow(dead_code))]
pub(crate) enum Kind {
    Regular,
    Directory,
    Symlink,
    Block,
    Fifo,
    /// A character device or socket.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stat {
    pub kind: Kind,
    /// `None` where writing cannot disturb reading, as on a terminal or socket.
    pub id: Option<FileId>,
    pub len: u64,
    pub links: u64,
    /// Whether its mode lets everyone read it.
    pub is_public: bool,
    pub modified: Option<SystemTime>,
    /// The inode's ctime, which cannot be set back.
    pub changed: (i64, i64),
}
