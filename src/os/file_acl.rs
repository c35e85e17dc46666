//! Reading and setting the ACL of a file.

use std::fs::File;
use std::io;
use std::path::Path;

use super::acl::{Acl, AclKind, GROUP_BITS};
use super::system::{attribute_at, set_attribute};

impl Acl {
    pub(crate) fn set(self, file: &File, kind: AclKind) -> io::Result<()> {
        // macOS would store the attribute but not enforce it.
        if !cfg!(target_os = "linux") {
            return Err(io::ErrorKind::Unsupported.into());
        }
        set_attribute(file, kind.attribute().as_bytes(), &self.into_attribute())
    }
}

/// The mode for a copy that will have no ACL, given that the original at `path` has `mode`.
pub(crate) fn mode_without_acl(path: &Path, mode: u32) -> u32 {
    if mode & 0o077 == 0 {
        return mode;
    }
    match attribute_at(path, AclKind::Access.attribute()) {
        Ok(None) => mode,
        Ok(Some(value)) => {
            Acl::from_attribute(&value).unwrap_or(Acl(Vec::new())).mode_without(mode)
        }
        Err(error) if error.kind() == io::ErrorKind::Unsupported => mode,
        Err(_) => mode & !GROUP_BITS,
    }
}
