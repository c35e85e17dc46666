//! Access lists as tar stores them: lines such as `user:NAME:rw-:NUMBER`.
//!
//! GNU tar uses the name, and ignores the number that star and bsdtar add.

use crate::archive::{ACCESS_ACL, DEFAULT_ACL};
use crate::os::{Accounts, Acl, AclEntry, AclKind, AclTag};

const PERMISSION_LETTERS: [(u8, u16); 3] = [(b'r', 4), (b'w', 2), (b'x', 1)];

/// The attribute name under which an archive entry holds an ACL of this kind.
pub(super) fn key(kind: AclKind) -> &'static [u8] {
    match kind {
        AclKind::Access => ACCESS_ACL,
        AclKind::Default => DEFAULT_ACL,
    }
}

pub(super) fn format(acl: &Acl, accounts: &Accounts) -> Vec<u8> {
    let mut text = String::new();
    for entry in &acl.0 {
        let (keyword, named) = match entry.tag {
            AclTag::Owner => ("user", None),
            AclTag::User(id) => ("user", Some((accounts.owner(id, 0).user, id))),
            AclTag::OwningGroup => ("group", None),
            AclTag::Group(id) => ("group", Some((accounts.owner(0, id).group, id))),
            AclTag::Mask => ("mask", None),
            AclTag::Others => ("other", None),
        };
        let letter = |(letter, bit): (u8, u16)| {
            if entry.permissions & bit == 0 { '-' } else { letter.into() }
        };
        let letters = String::from_iter(PERMISSION_LETTERS.map(letter));
        text += &match named {
            None => format!("{keyword}::{letters}\n"),
            Some((name, id)) if is_plain(&name) => {
                format!("{keyword}:{}:{letters}:{id}\n", name.escape_ascii())
            }
            Some((_, id)) => format!("{keyword}:{id}:{letters}\n"),
        };
    }
    text.into_bytes()
}

/// Whether a name needs no escapes, and cannot be taken for a number.
fn is_plain(name: &[u8]) -> bool {
    name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte))
        && !name.iter().all(u8::is_ascii_digit)
}

/// Returns the ACL entries that could be parsed and resolved, and whether all of them could.
/// Without `accounts`, no name is looked up.
pub(super) fn parse(text: &[u8], accounts: Option<&Accounts>) -> (Acl, bool) {
    let mut entries = Vec::new();
    let mut is_complete = true;
    for line in text.split(|byte| b"\n,\0".contains(byte)) {
        let line = line.split(|byte| *byte == b'#').next().unwrap_or_default().trim_ascii();
        if !line.is_empty() {
            match parse_entry(line, accounts) {
                Some(entry) => entries.push(entry),
                None => is_complete = false,
            }
        }
    }
    (Acl(entries), is_complete)
}

fn parse_entry(line: &[u8], accounts: Option<&Accounts>) -> Option<AclEntry> {
    let mut fields = line.split(|byte| *byte == b':');
    let keyword = fields.next()?;
    let name = fields.next()?;
    let letters = fields.next()?;
    let number = |digits: &[u8]| str::from_utf8(digits).ok()?.parse().ok();
    let stored_id = fields.next().and_then(number).or_else(|| number(name));
    let tag = match (keyword, name) {
        (b"user", b"") => AclTag::Owner,
        (b"user", _) => {
            AclTag::User(accounts.and_then(|accounts| accounts.user_named(name)).or(stored_id)?)
        }
        (b"group", b"") => AclTag::OwningGroup,
        (b"group", _) => {
            AclTag::Group(accounts.and_then(|accounts| accounts.group_named(name)).or(stored_id)?)
        }
        (b"mask", b"") => AclTag::Mask,
        (b"other", b"") => AclTag::Others,
        _ => return None,
    };
    let granted = PERMISSION_LETTERS.iter().filter(|(letter, _)| letters.contains(letter));
    Some(AclEntry { tag, permissions: granted.map(|(_, bit)| bit).sum() })
}
