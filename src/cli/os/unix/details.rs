//! What an archive keeps of a file beyond its contents: owner, mode, attributes and holes.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, fchown};

use rustix::fs::{SeekFrom, seek};
use rustix::io::Errno;
use uzers::{Groups, Users, UsersCache};
use xattr::FileExt;

use crate::archive::Owner;

pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// This machine's users and groups.
#[derive(Default)]
pub(crate) struct Accounts(UsersCache);

impl Accounts {
    pub(crate) fn owner(&self, uid: u32, gid: u32) -> Owner {
        let user = self.0.get_user_by_uid(uid).map(|it| it.name().as_bytes().into());
        let group = self.0.get_group_by_gid(gid).map(|it| it.name().as_bytes().into());
        Owner { uid, gid, user: user.unwrap_or_default(), group: group.unwrap_or_default() }
    }

    /// As in tar, a name that is known here counts for more than its number.
    pub(crate) fn ids(&self, owner: &Owner) -> (u32, u32) {
        let user = self.0.get_user_by_name(OsStr::from_bytes(&owner.user));
        let group = self.0.get_group_by_name(OsStr::from_bytes(&owner.group));
        (user.map_or(owner.uid, |it| it.uid()), group.map_or(owner.gid, |it| it.gid()))
    }
}

/// The set-id bits are kept only along with the owner.
pub(crate) fn set_owner_and_mode(
    file: &File,
    owner: Option<(u32, u32)>,
    mode: u32,
) -> io::Result<()> {
    match owner {
        // To the system, this number means no change, which would leave root the owner.
        Some((u32::MAX, _) | (_, u32::MAX)) => Err(Errno::INVAL.into()),
        Some((uid, gid)) => fchown(file, Some(uid), Some(gid))
            .and_then(|()| file.set_permissions(Permissions::from_mode(mode))),
        None => super::set_mode(file, mode & 0o1777),
    }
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

pub(crate) fn set_attribute(file: &File, name: &[u8], value: &[u8]) -> io::Result<()> {
    file.set_xattr(OsStr::from_bytes(name), value)
}

/// The first run of data from `offset` on, or `None` if there is only a hole.
pub(crate) fn next_data(file: &File, offset: u64) -> io::Result<Option<Range<u64>>> {
    match seek(file, SeekFrom::Data(offset)) {
        Err(Errno::NXIO) => Ok(None),
        start => Ok(Some(start?..seek(file, SeekFrom::Hole(start?))?)),
    }
}
