//! A line of OpenSSH's `allowed_signers` file: principals, perhaps options, and then a public key.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::error::{Error, KeyError, Result, Role};
use crate::keys::{VerifyingKey, sshsig};

/// Takes a line of an `allowed_signers`, `.pub` or `authorized_keys` file.
pub(crate) fn parse_signer(line: &str) -> Result<VerifyingKey> {
    let plain_key_error = match VerifyingKey::parse(line) {
        Ok(key) => return Ok(key),
        Err(error @ Error::Key(KeyError::UnsuitableType(..)))
            if line.to_ascii_lowercase().contains("cert-authority") =>
        {
            return Err(error);
        }
        Err(error) => error,
    };
    let words = split_unquoted(line, char::is_whitespace);
    let key_start =
        words.iter().position(|word| word.starts_with("AAAA")).and_then(|at| at.checked_sub(1));
    let (principals, options, key) = match key_start.map(|start| words.split_at(start)) {
        Some(([principals], key)) => (principals, "", key),
        Some(([principals, options], key)) => (principals, *options, key),
        _ => return Err(plain_key_error),
    };
    // The first word must be a list of names, and not a marker such as `@revoked`, an option or
    // another key.
    let is_name = !principals.starts_with('@')
        && !principals.contains('=')
        && !principals.starts_with("age1");
    if !is_name || !principals.contains(|letter: char| letter.is_alphanumeric() || letter == '*') {
        return Err(plain_key_error);
    }
    // The principals take the place of the comment, which is how the signer is named.
    VerifyingKey::parse(&key.join(" "))?;
    let key = VerifyingKey::parse(&format!("{} {} {}", key[0], key[1], unquoted(principals)))?;
    for option in split_unquoted(options, |letter| letter == ',') {
        check_option(option)?;
    }
    Ok(key)
}

/// A signature does not say when it was made, so the dates are compared with the present.
fn check_option(option: &str) -> Result<()> {
    let (name, value) = option.split_once('=').unwrap_or((option, ""));
    let value = unquoted(value);
    let what = match &*name.to_ascii_lowercase() {
        "cert-authority" => "a cert-authority line",
        "namespaces" if !pattern_list_matches(value, sshsig::NAMESPACE) => {
            "a key for other namespaces than aegis-enc"
        }
        "valid-after" if Timestamp::now() < parse_time(value)? => "a key that is not valid yet",
        "valid-before" if Timestamp::now() > parse_time(value)? => "a key that has expired",
        "namespaces" | "valid-after" | "valid-before" => return Ok(()),
        _ => "a key with an unknown option",
    };
    Err(Error::Key(KeyError::UnsuitableType(what, Role::Signer)))
}

/// Takes `YYYYMMDD`, perhaps `HHMM`, perhaps `SS`, and then `Z` unless the time is local.
fn parse_time(text: &str) -> Result<Timestamp> {
    const MALFORMED: Error =
        Error::Key(KeyError::UnsuitableType("a key with a malformed date", Role::Signer));
    let upper = text.to_ascii_uppercase();
    let (digits, zone) = match upper.strip_suffix('Z').or(upper.strip_suffix("UTC")) {
        Some(digits) => (digits, TimeZone::UTC),
        None => (&*upper, TimeZone::system()),
    };
    if ![8, 12, 14].contains(&digits.len()) {
        return Err(MALFORMED);
    }
    let time = DateTime::strptime("%Y%m%d%H%M%S", format!("{digits:0<14}")).or(Err(MALFORMED))?;
    // Only the last day of the year 9999 is out of range.
    Ok(zone.to_timestamp(time).unwrap_or(Timestamp::MAX))
}

/// Whether a list of patterns has one that matches `name`, and no negated one that does.
fn pattern_list_matches(patterns: &str, name: &str) -> bool {
    let is_denied =
        |pattern: &str| pattern.strip_prefix('!').is_some_and(|rest| matches(rest, name));
    patterns.split(',').any(|pattern| matches(pattern, name)) && !patterns.split(',').any(is_denied)
}

/// `*` stands for any text, and `?` for one byte.
fn matches(pattern: &str, name: &str) -> bool {
    // Element `len` says whether the pattern so far matches the first `len` bytes of the name.
    let mut reaches: Vec<bool> = (0..=name.len()).map(|len| len == 0).collect();
    for symbol in pattern.bytes() {
        let before = reaches.clone();
        for (len, reached) in reaches.iter_mut().enumerate() {
            *reached = match symbol {
                b'*' => before[..=len].contains(&true),
                _ if len == 0 => false,
                _ => before[len - 1] && (symbol == b'?' || symbol == name.as_bytes()[len - 1]),
            };
        }
    }
    reaches[name.len()]
}

/// Splits `text`, and drops empty pieces. A separator between double quotes does not count.
fn split_unquoted(text: &str, is_separator: fn(char) -> bool) -> Vec<&str> {
    let mut is_quoted = false;
    let splits = |letter: char| {
        is_quoted ^= letter == '"';
        !is_quoted && is_separator(letter)
    };
    text.split(splits).filter(|piece| !piece.is_empty()).collect()
}

fn unquoted(text: &str) -> &str {
    text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text)
}
