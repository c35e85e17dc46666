//! Extended attributes and ACLs, set and read without the `attr` and `acl` packages.

use std::collections::BTreeMap;
use std::path::Path;

use rustix::fs::{XattrFlags, lgetxattr, llistxattr, lsetxattr};
use rustix::io::Errno;

use crate::sandbox::skip;

/// The attribute in which Linux keeps a file's own ACL.
pub const ACCESS_ACL: &str = "system.posix_acl_access";
/// The attribute in which Linux keeps the ACL that a folder passes on to new files.
pub const DEFAULT_ACL: &str = "system.posix_acl_default";

/// Linux allows no longer value, and no longer list of names.
const MAX_LEN: usize = 64 << 10;

#[track_caller]
pub fn set_attribute(path: &Path, name: &str, value: &[u8]) {
    lsetxattr(path, name, value, XattrFlags::empty()).unwrap();
}

/// Sets the attribute. If that needs root or another file system, says that the test is skipped.
#[track_caller]
pub fn can_set_attribute(path: &Path, name: &str, value: &[u8]) -> bool {
    match lsetxattr(path, name, value, XattrFlags::empty()) {
        Ok(()) => true,
        Err(error @ (Errno::PERM | Errno::NOTSUP)) => {
            skip(&format!("the attribute {name} cannot be set here: {error}"));
            false
        }
        Err(error) => panic!("cannot set {name} on {path:?}: {error}"),
    }
}

/// The file's attributes and ACLs by name, apart from the label that SELinux gives every file.
pub fn attributes(path: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut buffer = vec![0; MAX_LEN];
    let names_len: usize = match llistxattr(path, &mut buffer[..]) {
        Err(Errno::NOTSUP) => 0,
        result => result.unwrap(),
    };
    let names = String::from_utf8(buffer[..names_len].to_vec()).unwrap();
    let mut attributes = BTreeMap::new();
    for name in names.split_terminator('\0').filter(|name| *name != "security.selinux") {
        let value_len = lgetxattr(path, name, &mut buffer[..]).unwrap();
        attributes.insert(name.to_owned(), buffer[..value_len].to_vec());
    }
    attributes
}

/// The value of an ACL's attribute, from text such as `u::rw,u:1234:r,g::-,m::r,o::-`.
/// Linux takes only a whole list, with numeric IDs, in the order of that example.
pub fn acl(text: &str) -> Vec<u8> {
    const VERSION: u32 = 2;
    const NO_ID: u32 = u32::MAX;
    let mut value = VERSION.to_le_bytes().to_vec();
    for entry in text.split(',') {
        let fields: Vec<&str> = entry.split(':').collect();
        let [class, id, letters] = fields[..] else { panic!("{entry} is no ACL entry") };
        let tag: u16 = match (class, id) {
            ("u", "") => 0x01,
            ("u", _) => 0x02,
            ("g", "") => 0x04,
            ("g", _) => 0x08,
            ("m", "") => 0x10,
            ("o", "") => 0x20,
            _ => panic!("{entry} is no ACL entry"),
        };
        let bit = |letter: char| u16::from(letters.contains(letter));
        let permissions: u16 = 4 * bit('r') + 2 * bit('w') + bit('x');
        let id: u32 = if id.is_empty() { NO_ID } else { id.parse().unwrap() };
        value.extend(tag.to_le_bytes());
        value.extend(permissions.to_le_bytes());
        value.extend(id.to_le_bytes());
    }
    value
}
