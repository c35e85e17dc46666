//! Naming the accident behind a file that lacks our magic.

use super::header::MAGIC;
use crate::fault::{Damage, Lookalike};

/// `start` is a file's first bytes, and `text` the same with any UTF-16 narrowed and no byte
/// order mark or leading white space.
pub(crate) fn lookalike(start: &[u8], text: &[u8]) -> Damage {
    let is_utf16 = matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    // Where our name stands, after whatever became of the magic's first byte.
    let name_at = text.windows(5).take(4).position(|window| window == b"AEGIS");
    let name_ends_line = name_at.filter(|at| matches!(text.get(at + 5), Some(b'\r' | b'\n')));
    Damage::Foreign(match start {
        [] => Lookalike::Empty,
        _ if MAGIC.starts_with(start) => return Damage::HeaderCut,
        _ if text.starts_with(b"age-encryption.org/") || text.starts_with(b"-----BEGIN AGE ") => {
            Lookalike::Age
        }
        _ if text.starts_with(b"Salted__") || text.starts_with(b"U2FsdGVkX1") => Lookalike::OpenSsl,
        _ if text.starts_with(b"-----BEGIN PGP ") => Lookalike::OpenPgp,
        // The packets that start an encrypted message, each with its version.
        [0x8c | 0xc3, _, 4..=6, ..]
        | [0x84 | 0xc1, _, 3 | 6, ..]
        | [0x85 | 0xc1, _, _, 3 | 6, ..] => Lookalike::OpenPgp,
        _ if name_ends_line.is_some_and(|at| is_utf16 || at > 1 || start[0] == b'?') => {
            Lookalike::ReEncoded
        }
        [0x89, b'A', b'E', b'G', b'I', b'S', b'\n', 1, ..]
        | [0x89, b'A', b'E', b'G', b'I', b'S', b'\r', b'\r', b'\n', ..]
        | [0x09, b'A', b'E', b'G', b'I', b'S', ..] => Lookalike::TextMode,
        _ => Lookalike::Unknown,
    })
}
