//! Text as people save it.

use zeroize::Zeroizing;

/// The most that a key or passphrase file may hold.
pub(crate) const MAX_TEXT_LEN: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// The encoding that a byte order mark names, and the bytes after it.
    pub(crate) fn detect(bytes: &[u8]) -> (Self, &[u8]) {
        match bytes {
            [0xff, 0xfe, rest @ ..] => (Self::Utf16Le, rest),
            [0xfe, 0xff, rest @ ..] => (Self::Utf16Be, rest),
            [0xef, 0xbb, 0xbf, rest @ ..] | rest => (Self::Utf8, rest),
        }
    }

    pub(crate) fn utf16_unit(self, pair: [u8; 2]) -> u16 {
        if self == Self::Utf16Be { u16::from_be_bytes(pair) } else { u16::from_le_bytes(pair) }
    }
}

/// `None` for any other encoding. A zero gives away UTF-32, and UTF-16 with no mark.
pub(super) fn decode(bytes: &[u8]) -> Option<Zeroizing<String>> {
    let (encoding, bytes) = Encoding::detect(bytes);
    // Room for the worst case, because growing would leave a copy behind.
    let mut text = Zeroizing::new(String::with_capacity(2 * bytes.len()));
    match (encoding, bytes.as_chunks()) {
        (Encoding::Utf8, _) => text.push_str(str::from_utf8(bytes).ok()?),
        (_, (pairs, [])) => {
            for character in char::decode_utf16(pairs.iter().map(|pair| encoding.utf16_unit(*pair)))
            {
                text.push(character.ok()?);
            }
        }
        _ => return None,
    }
    (!text.contains('\0')).then_some(text)
}
