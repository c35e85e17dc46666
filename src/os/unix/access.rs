//! Giving a new file the owner, mode, access list and other attributes of the one it replaces.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

use xattr::FileExt;

use super::metadata::attribute_names;
use crate::os::acl::AclKind;
use crate::os::attributes::CAPABILITIES;

/// The kernel derives these from the contents, which have changed.
const CONTENT_DERIVED_ATTRIBUTES: [&str; 3] = [CAPABILITIES, "security.evm", "security.ima"];

/// Copies the access rights of `original`, so that nobody may do more with `copy` than with
/// `original`. Returns a description of each thing that could not be copied.
pub(crate) fn copy_access(original: &File, copy: &File) -> io::Result<Vec<String>> {
    let old_metadata = original.metadata()?;
    let mut lost = Vec::new();
    // Only root may change a file's owner, so the group is set in a separate call that can still
    // succeed.
    let _ = fchown(copy, None, Some(old_metadata.gid()));
    let _ = fchown(copy, Some(old_metadata.uid()), None);
    let keeps_group = copy.metadata()?.gid() == old_metadata.gid();

    let mut mode = old_metadata.mode();
    // `rclone mount` fails this call for every file. The file may have an ACL that keeps someone out,
    // so only its owner keeps access.
    let names = attribute_names(original).unwrap_or_else(|_| {
        mode &= !0o077;
        lost.push("its ACL and attributes, which cannot be read".into());
        Vec::new()
    });
    // The new file may have inherited an access list from its directory.
    if let Ok(Some(_)) = copy.get_xattr(AclKind::Access.attribute()) {
        copy.remove_xattr(AclKind::Access.attribute())?;
    }
    for name in &names {
        if CONTENT_DERIVED_ATTRIBUTES.iter().any(|derived| name == derived) {
            continue;
        }
        let value = original.get_xattr(name);
        match value.and_then(|value| copy.set_xattr(name, &value.unwrap_or_default())) {
            Ok(()) => {}
            // The `system.` attributes are the ACLs. Without its ACL, the same mode could grant
            // more access, so this failure is fatal.
            Err(error) if name.as_encoded_bytes().starts_with(b"system.") => return Err(error),
            Err(_) => {
                lost.push(format!("its attribute {}", name.as_encoded_bytes().escape_ascii()))
            }
        }
    }

    if !keeps_group {
        // The members of the new group counted as "others" before, so they get no more than others
        // do.
        mode &= !0o2070 | (mode & 0o007) << 3;
        lost.push("its group".into());
    }
    // A file system without modes refuses `chmod` even if the mode would stay the same.
    if copy.metadata()?.mode() != mode {
        copy.set_permissions(Permissions::from_mode(mode))?;
    }
    Ok(lost)
}
