//! Windows has no Unix owners or extended attributes, and its only mode is the read-only flag.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::Path;

use super::raw;
use crate::os::stat::Owner;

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
    if file.metadata()?.is_dir() { Ok(()) } else { set_permission_bits(file, mode) }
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

/// Makes `file` read-only unless `mode` lets its owner write.
pub(crate) fn set_permission_bits(file: &File, mode: u32) -> io::Result<()> {
    let mut permissions = file.metadata()?.permissions();
    let is_read_only = mode & 0o200 == 0;
    if permissions.readonly() == is_read_only {
        return Ok(());
    }
    permissions.set_readonly(is_read_only);
    raw::reopen_for_attributes(file)?.set_permissions(permissions)
}
