//! Giving a new file the owner, mode, access list and other attributes of the one it replaces.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

use xattr::FileExt;

use crate::os::{AclKind, CAPABILITIES};

/// The kernel derives these from the contents, which have changed.
const DERIVED: [&str; 3] = [CAPABILITIES, "security.evm", "security.ima"];

/// Nobody may do more with `copy` than with `original`. Returns what could not be kept, in words.
pub(crate) fn copy_access(original: &File, copy: &File) -> io::Result<Vec<String>> {
    let (was, mut lost) = (original.metadata()?, Vec::new());
    // Only root may give a file away, so each of the two can fail by itself.
    let _ = fchown(copy, None, Some(was.gid()));
    let _ = fchown(copy, Some(was.uid()), None);
    let keeps_group = copy.metadata()?.gid() == was.gid();

    let names = super::attribute_names(original)?;
    // The new file may have inherited an access list from its directory.
    if let Ok(Some(_)) = copy.get_xattr(AclKind::Access.attribute()) {
        copy.remove_xattr(AclKind::Access.attribute())?;
    }
    for name in names.iter().filter(|name| !DERIVED.iter().any(|derived| name == derived)) {
        let value = original.get_xattr(name);
        match value.and_then(|value| copy.set_xattr(name, &value.unwrap_or_default())) {
            Ok(()) => {}
            // The `system.` attributes are the access lists.
            // Without its list, a mode means something wider.
            Err(error) if name.as_encoded_bytes().starts_with(b"system.") => return Err(error),
            Err(_) => {
                lost.push(format!("its attribute {}", name.as_encoded_bytes().escape_ascii()))
            }
        }
    }

    let mut mode = was.mode();
    if !keeps_group {
        // The new group's members get no more than they had as outsiders.
        mode &= !0o2070 | (mode & 0o007) << 3;
        lost.push("its group".into());
    }
    // File systems without modes refuse even a change to the same one.
    if copy.metadata()?.mode() != mode {
        copy.set_permissions(Permissions::from_mode(mode))?;
    }
    Ok(lost)
}
