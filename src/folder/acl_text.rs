//! Access lists as tar stores them: lines such as `user:NAME:rw-:NUMBER`.
//!
//! GNU tar goes by the name, and passes over the number that star and bsdtar add.

use crate::archive::{ACCESS_ACL, DEFAULT_ACL};
use crate::os::{Accounts, Acl, AclKind, Grantee, Rule};

const LETTERS: [(u8, u16); 3] = [(b'r', 4), (b'w', 2), (b'x', 1)];

/// The name under which an entry holds a list of this kind.
pub(super) fn key(kind: AclKind) -> &'static [u8] {
    match kind {
        AclKind::Access => ACCESS_ACL,
        AclKind::Default => DEFAULT_ACL,
    }
}

pub(super) fn format(acl: &Acl, accounts: &Accounts) -> Vec<u8> {
    let mut text = String::new();
    for rule in &acl.0 {
        let (tag, named) = match rule.grantee {
            Grantee::Owner => ("user", None),
            Grantee::User(id) => ("user", Some((accounts.owner(id, 0).user, id))),
            Grantee::OwningGroup => ("group", None),
            Grantee::Group(id) => ("group", Some((accounts.owner(0, id).group, id))),
            Grantee::Mask => ("mask", None),
            Grantee::Others => ("other", None),
        };
        let letter = |(letter, bit): (u8, u16)| {
            if rule.permissions & bit == 0 { '-' } else { letter.into() }
        };
        let letters = String::from_iter(LETTERS.map(letter));
        text += &match named {
            None => format!("{tag}::{letters}\n"),
            Some((name, id)) if is_plain(&name) => {
                format!("{tag}:{}:{letters}:{id}\n", name.escape_ascii())
            }
            Some((_, id)) => format!("{tag}:{id}:{letters}\n"),
        };
    }
    text.into_bytes()
}

/// Whether a name needs no escapes, and cannot be taken for a number.
fn is_plain(name: &[u8]) -> bool {
    name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte))
        && !name.iter().all(u8::is_ascii_digit)
}

/// Returns the rules that can be understood here, and whether that is all of them. Without
/// `accounts` no name is looked up.
pub(super) fn parse(text: &[u8], accounts: Option<&Accounts>) -> (Acl, bool) {
    let (mut options, mut is_whole) = (Vec::new(), true);
    for line in text.split(|byte| b"\n,\0".contains(byte)) {
        let line = line.split(|byte| *byte == b'#').next().unwrap_or_default().trim_ascii();
        if !line.is_empty() {
            match parse_rule(line, accounts) {
                Some(rule) => options.push(rule),
                None => is_whole = false,
            }
        }
    }
    (Acl(options), is_whole)
}

fn parse_rule(line: &[u8], accounts: Option<&Accounts>) -> Option<Rule> {
    let mut fields = line.split(|byte| *byte == b':');
    let (tag, name, letters) = (fields.next()?, fields.next()?, fields.next()?);
    let number = |digits: &[u8]| str::from_utf8(digits).ok()?.parse().ok();
    let stated = fields.next().and_then(number).or_else(|| number(name));
    let grantee = match (tag, name) {
        (b"user", b"") => Grantee::Owner,
        (b"user", _) => {
            Grantee::User(accounts.and_then(|known| known.user_named(name)).or(stated)?)
        }
        (b"group", b"") => Grantee::OwningGroup,
        (b"group", _) => {
            Grantee::Group(accounts.and_then(|known| known.group_named(name)).or(stated)?)
        }
        (b"mask", b"") => Grantee::Mask,
        (b"other", b"") => Grantee::Others,
        _ => return None,
    };
    let granted = LETTERS.iter().filter(|(letter, _)| letters.contains(letter));
    Some(Rule { grantee, permissions: granted.map(|(_, bit)| bit).sum() })
}
