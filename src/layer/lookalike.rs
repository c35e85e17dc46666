//! Guessing what a file is, or what has happened to it, when it does not start with our magic
//! bytes.

use encoding_rs::UTF_8;

use crate::error::{Error, ForeignFormat, HeaderError};
use crate::format::MAGIC;

/// `start` is a file's first bytes.
pub(super) fn identify(start: &[u8], otherwise: ForeignFormat) -> Error {
    let (text, ..) = UTF_8.decode(start);
    if let Some(age) = ForeignFormat::detect_age(text.as_bytes()) {
        return Error::Foreign(age);
    }
    let starts = |marks: &[&str]| marks.iter().any(|mark| text.trim_start().starts_with(mark));
    // Decoding the file as text turns the magic's first byte into some other character.
    let after_first = text.char_indices().nth(1).map_or("", |(at, _)| &text[at..]);
    let has_our_name = after_first.starts_with("AEGIS\r") || after_first.starts_with("AEGIS\n");
    Error::Foreign(match start {
        [] => ForeignFormat::Empty,
        _ if MAGIC.starts_with(start) => return Error::Header(HeaderError::Cut),
        _ if starts(&["Salted__", "U2FsdGVkX1"]) => ForeignFormat::OpenSsl,
        _ if starts(&["-----BEGIN PGP "]) => ForeignFormat::OpenPgp,
        // These packets start an encrypted message. Each is followed by its length and version.
        [0x8c | 0xc3, _, 4..=6, ..]
        | [0x84 | 0xc1, _, 3 | 6, ..]
        | [0x85 | 0xc1, _, _, 3 | 6, ..] => ForeignFormat::OpenPgp,
        _ if has_our_name && (start[0] == b'?' || start[1] != b'A') => ForeignFormat::ReEncoded,
        [0x89, b'A', b'E', b'G', b'I', b'S', b'\n', 1, ..]
        | [0x89, b'A', b'E', b'G', b'I', b'S', b'\r', b'\r', b'\n', ..]
        | [0x09, b'A', b'E', b'G', b'I', b'S', ..] => ForeignFormat::TextMode,
        _ => otherwise,
    })
}
