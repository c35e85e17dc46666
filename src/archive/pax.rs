//! pax's extended header: records of the form `LENGTH KEY=VALUE`, and the values in them.
//!
//! The `tar` crate splits records at line ends, which a name or an attribute may hold.

use crate::os::Time;

pub(super) const ATTRIBUTE: &[u8] = b"SCHILY.xattr.";
/// An entry holds its access lists among its attributes, under the keys of their records.
pub(super) const ACL: &[u8] = b"SCHILY.acl.";
pub(crate) const ACCESS_ACL: &[u8] = b"SCHILY.acl.access";
pub(crate) const DEFAULT_ACL: &[u8] = b"SCHILY.acl.default";
const BILLION: u32 = 1_000_000_000;

pub(super) fn push_record(records: &mut Vec<u8>, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
    let rest = [b" ", key.as_ref(), b"=", value.as_ref(), b"\n"].concat();
    // The length counts its own digits.
    let with_digits_of = |len: usize| rest.len() + len.to_string().len();
    records.extend(with_digits_of(with_digits_of(rest.len())).to_string().bytes().chain(rest));
}

/// Takes a key and its value from the start of `records`.
pub(super) fn take_record<'a>(records: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let digits = memchr::memchr(b' ', records)?;
    let record = records.split_off(..usize::try_from(number(&records[..digits])?).ok()?)?;
    let pair = record.get(digits + 1..)?.strip_suffix(b"\n")?;
    memchr::memchr(b'=', pair).map(|at| (&pair[..at], &pair[at + 1..]))
}

pub(super) fn number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

pub(super) fn format_time(Time { seconds, nanoseconds }: Time) -> String {
    match (seconds, nanoseconds) {
        (_, 0) => seconds.to_string(),
        (0.., _) => format!("{seconds}.{nanoseconds:09}"),
        _ => format!("-{}.{:09}", -(seconds + 1), BILLION - nanoseconds),
    }
}

pub(super) fn parse_time(text: &[u8]) -> Option<Time> {
    let text = str::from_utf8(text).ok()?;
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let seconds: i64 = whole.parse().ok()?;
    let nanoseconds: u32 = format!("{fraction:0<9.9}").parse().ok()?;
    if whole.starts_with('-') && nanoseconds > 0 {
        return Some(Time { seconds: seconds.checked_sub(1)?, nanoseconds: BILLION - nanoseconds });
    }
    Some(Time { seconds, nanoseconds })
}

/// A key cannot hold `=`, so an attribute's name is escaped as in a URL.
pub(super) fn attribute_key(name: &[u8]) -> Vec<u8> {
    if name.starts_with(ACL) {
        return name.into();
    }
    let escape = |byte: &u8| match byte {
        b'%' | b'=' => format!("%{byte:02X}").into_bytes(),
        _ => vec![*byte],
    };
    [ATTRIBUTE.into(), name.iter().flat_map(escape).collect::<Vec<u8>>()].concat()
}

pub(super) fn attribute_name(mut escaped: &[u8]) -> Vec<u8> {
    let mut name = Vec::new();
    while let Some(&byte) = escaped.split_off_first() {
        let hex = escaped.get(..2).filter(|_| byte == b'%');
        let decoded = hex.and_then(|hex| base16ct::mixed::decode_vec(hex).ok());
        escaped = &escaped[if decoded.is_some() { 2 } else { 0 }..];
        name.extend(decoded.unwrap_or(vec![byte]));
    }
    name
}
