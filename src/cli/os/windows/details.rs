//! Windows has none of an archive's owners and attributes, and its holes are not looked for.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::ops::Range;

use crate::archive::Owner;

pub(crate) fn is_root() -> bool {
    false
}

#[derive(Default)]
pub(crate) struct Accounts(());

impl Accounts {
    pub(crate) fn owner(&self, uid: u32, gid: u32) -> Owner {
        Owner { uid, gid, ..Owner::default() }
    }

    pub(crate) fn ids(&self, owner: &Owner) -> (u32, u32) {
        (owner.uid, owner.gid)
    }
}

pub(crate) fn set_owner_and_mode(
    file: &File,
    _owner: Option<(u32, u32)>,
    mode: u32,
) -> io::Result<()> {
    // On a folder, the read-only attribute means something else.
    if file.metadata()?.is_dir() { Ok(()) } else { super::set_permission_bits(file, mode) }
}

pub(crate) fn attribute_names(_file: &File) -> io::Result<Vec<OsString>> {
    Ok(Vec::new())
}

pub(crate) fn attribute(_file: &File, _name: &OsStr) -> io::Result<Option<Vec<u8>>> {
    Ok(None)
}

pub(crate) fn set_attribute(_file: &File, _name: &[u8], _value: &[u8]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn next_data(_file: &File, _offset: u64) -> io::Result<Option<Range<u64>>> {
    Err(io::ErrorKind::Unsupported.into())
}
