//! The metadata that an archive stores for one file.

use crate::os::{Owner, Time};

/// The longest path, link target or owner's name.
const MAX_NAME_LEN: usize = 32 << 10;
/// The maximum number of components in a path.
const MAX_DEPTH: usize = 1024;
/// The maximum number of runs of data in one sparse file.
pub(crate) const MAX_EXTENTS: usize = 1 << 20;

/// The numbers are tar's type flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum EntryKind {
    #[default]
    File = b'0',
    HardLink = b'1',
    Symlink = b'2',
    Directory = b'5',
    /// A device, a FIFO or an unknown type, which we neither pack nor unpack.
    Special = b'6',
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Entry {
    /// The path as stored, without a trailing `/`. The path may be absolute or contain `..`.
    pub path: Vec<u8>,
    pub kind: EntryKind,
    /// A link's target.
    pub link: Vec<u8>,
    /// A file's length, holes included.
    pub size: u64,
    pub mode: u32,
    pub modified: Time,
    pub owner: Owner,
    /// Extended attributes and access lists, as names and values. The index leaves these out.
    pub attributes: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Entry {
    pub(crate) fn has_overlong_name(&self) -> bool {
        exceeds_name_limits(self.names())
    }

    pub(super) fn names(&self) -> [&[u8]; 4] {
        [&self.path, &self.link, &self.owner.user, &self.owner.group]
    }
}

/// `names` are a path, a link's target, a user's name and a group's name.
pub(crate) fn exceeds_name_limits(names: [&[u8]; 4]) -> bool {
    names.iter().any(|name| name.len() > MAX_NAME_LEN) || components(names[0]).count() > MAX_DEPTH
}

pub(crate) fn exceeds_path_limits(path: &[u8]) -> bool {
    exceeds_name_limits([path, b"", b"", b""])
}

pub(crate) fn exceeds_twice_the_path_limits(path: &[u8]) -> bool {
    path.len() > 2 * MAX_NAME_LEN || components(path).count() > 2 * MAX_DEPTH
}

/// The names in a path, without the empty ones and `.`.
pub(crate) fn components(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> + Clone {
    path.split(|byte| *byte == b'/').filter(|name| !matches!(name, [] | [b'.']))
}
