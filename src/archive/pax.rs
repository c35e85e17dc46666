//! pax's extended header: records of the form `LENGTH KEY=VALUE`, and the values in them.
//!
//! The `tar` crate splits records at newlines, but a name or an attribute may contain a newline.
//! Records are therefore parsed here.

use crate::os::Time;

pub(super) const ATTRIBUTE_PREFIX: &[u8] = b"SCHILY.xattr.";
/// The prefix of the keys of ACL records. An `Entry` holds its ACLs among its attributes, under
/// those keys.
pub(super) const ACL_PREFIX: &[u8] = b"SCHILY.acl.";
pub(crate) const ACCESS_ACL: &[u8] = b"SCHILY.acl.access";
pub(crate) const DEFAULT_ACL: &[u8] = b"SCHILY.acl.default";
const NANOSECONDS_PER_SECOND: u32 = 1_000_000_000;

pub(super) fn push_record(records: &mut Vec<u8>, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
    let rest = [b" ", key.as_ref(), b"=", value.as_ref(), b"\n"].concat();
    // The length includes its own digits, and adding them can make the length one digit longer.
    let with_digits_of = |len: usize| rest.len() + len.to_string().len();
    let len = with_digits_of(with_digits_of(rest.len()));
    records.extend(len.to_string().bytes());
    records.extend(rest);
}

/// Takes a key and its value from the start of `records`.
pub(super) fn take_record<'a>(records: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let space = memchr::memchr(b' ', records)?;
    let len = usize::try_from(parse_number(&records[..space])?).ok()?;
    let record = records.split_off(..len)?;
    let pair = record.get(space + 1..)?.strip_suffix(b"\n")?;
    let equals = memchr::memchr(b'=', pair)?;
    Some((&pair[..equals], &pair[equals + 1..]))
}

pub(super) fn parse_number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

pub(super) fn format_time(Time { seconds, nanoseconds }: Time) -> String {
    match (seconds, nanoseconds) {
        (_, 0) => seconds.to_string(),
        (0.., _) => format!("{seconds}.{nanoseconds:09}"),
        _ => format!("-{}.{:09}", -(seconds + 1), NANOSECONDS_PER_SECOND - nanoseconds),
    }
}

pub(super) fn parse_time(text: &[u8]) -> Option<Time> {
    let text = str::from_utf8(text).ok()?;
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let seconds: i64 = whole.parse().ok()?;
    let nanoseconds: u32 = format!("{fraction:0<9.9}").parse().ok()?;
    if whole.starts_with('-') && nanoseconds > 0 {
        return Some(Time {
            seconds: seconds.checked_sub(1)?,
            nanoseconds: NANOSECONDS_PER_SECOND - nanoseconds,
        });
    }
    Some(Time { seconds, nanoseconds })
}

/// A key cannot hold `=`, so an attribute's name is escaped as in a URL.
pub(super) fn attribute_key(name: &[u8]) -> Vec<u8> {
    if name.starts_with(ACL_PREFIX) {
        return name.into();
    }
    let mut key = ATTRIBUTE_PREFIX.to_vec();
    for &byte in name {
        match byte {
            b'%' | b'=' => key.extend(format!("%{byte:02X}").bytes()),
            _ => key.push(byte),
        }
    }
    key
}

pub(super) fn attribute_name(mut escaped: &[u8]) -> Vec<u8> {
    let mut name = Vec::new();
    while let Some(&byte) = escaped.split_off_first() {
        if byte == b'%'
            && let Some(hex) = escaped.get(..2)
            && let Ok(decoded) = base16ct::mixed::decode_vec(hex)
        {
            name.extend(decoded);
            escaped = &escaped[2..];
        } else {
            name.push(byte);
        }
    }
    name
}
