//! Windows has none of an archive's owners and attributes.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::Path;

use crate::os::Owner;

pub(crate) fn is_root() -> bool {
    false
}

#[derive(Default)]
pub(crate) struct Accounts(());

impl Accounts {
    pub(crate) fn owner(&self, uid: u32, gid: u32) -> Owner {
        Owner { uid, gid, ..Owner::default() }
    }

    pub(crate) fn user_named(&self, _name: &[u8]) -> Option<u32> {
        None
    }

    pub(crate) fn group_named(&self, _name: &[u8]) -> Option<u32> {
        None
    }
}

pub(crate) fn set_owner(_file: &File, _uid: u32, _gid: u32) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    // On a folder, the read-only attribute means something else.
    if file.metadata()?.is_dir() { Ok(()) } else { super::set_permission_bits(file, mode) }
}

pub(crate) fn attribute_names(_file: &File) -> io::Result<Vec<OsString>> {
    Ok(Vec::new())
}

pub(crate) fn attribute(_file: &File, _name: &OsStr) -> io::Result<Option<Vec<u8>>> {
    Ok(None)
}

pub(crate) fn attribute_at(_path: &Path, _name: &str) -> io::Result<Option<Vec<u8>>> {
    Ok(None)
}

pub(crate) fn remove_attribute(_file: &File, _name: &str) -> io::Result<()> {
    Ok(())
}

pub(crate) fn set_attribute(_file: &File, _name: &[u8], _value: &[u8]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
