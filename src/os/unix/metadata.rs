//! Reading and setting the metadata that an archive keeps: owner, mode and extended attributes.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::Path;

use rustix::io::Errno;
use uzers::{Groups, Users, UsersCache};
use xattr::FileExt;

use super::directory::{Directory, is_too_long};
use crate::os::stat::Owner;

pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// This machine's users and groups.
#[derive(Default)]
pub(crate) struct Accounts(UsersCache);

impl Accounts {
    pub(crate) fn owner(&self, uid: u32, gid: u32) -> Owner {
        let user = self.0.get_user_by_uid(uid).map(|user| user.name().as_bytes().into());
        let group = self.0.get_group_by_gid(gid).map(|group| group.name().as_bytes().into());
        Owner { uid, gid, user: user.unwrap_or_default(), group: group.unwrap_or_default() }
    }

    pub(crate) fn user_named(&self, name: &[u8]) -> Option<u32> {
        self.0.get_user_by_name(OsStr::from_bytes(name)).map(|user| user.uid())
    }

    pub(crate) fn group_named(&self, name: &[u8]) -> Option<u32> {
        self.0.get_group_by_name(OsStr::from_bytes(name)).map(|group| group.gid())
    }
}

pub(crate) fn set_owner(file: &File, uid: u32, gid: u32) -> io::Result<()> {
    // `fchown` takes this number to mean "no change", which would leave root as the owner.
    if uid == u32::MAX || gid == u32::MAX {
        return Err(Errno::INVAL.into());
    }
    fchown(file, Some(uid), Some(gid))
}

pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

pub(crate) fn attribute_names(file: &File) -> io::Result<Vec<OsString>> {
    match file.list_xattr() {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(Vec::new()),
        names => Ok(names?.collect()),
    }
}

pub(crate) fn attribute(file: &File, name: &OsStr) -> io::Result<Option<Vec<u8>>> {
    file.get_xattr(name)
}

/// An attribute of the file that `path` leads to.
pub(crate) fn attribute_at(path: &Path, name: &str) -> io::Result<Option<Vec<u8>>> {
    if is_too_long(path) {
        return Directory::default().open_file(path)?.0.get_xattr(name);
    }
    // Most files lack the attribute, and asking only for its length saves the kernel from
    // allocating a buffer.
    #[cfg(target_os = "linux")]
    if rustix::fs::getxattr(path, name, &mut [0_u8; 0]) == Err(Errno::NODATA) {
        return Ok(None);
    }
    xattr::get_deref(path, name)
}

pub(crate) fn remove_attribute(file: &File, name: &str) -> io::Result<()> {
    file.remove_xattr(name)
}

pub(crate) fn set_attribute(file: &File, name: &[u8], value: &[u8]) -> io::Result<()> {
    file.set_xattr(OsStr::from_bytes(name), value)
}
