//! Names that are safe to show.

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// The name of a file, as messages show it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Name {
    Path(Arc<Path>),
    /// A description instead of a path, such as "standard input".
    Description(&'static str),
}

impl Name {
    pub(crate) fn of(path: &Path) -> Self {
        Self::Path(path.into())
    }

    /// A path as an archive stores it.
    pub(crate) fn stored(path: &[u8]) -> Self {
        Self::of(escape_bytes(path).as_ref())
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) if path.as_os_str().is_empty() => f.write_str("''"),
            Self::Path(path) => f.write_str(&escape(path.as_os_str())),
            Self::Description(words) => f.write_str(words),
        }
    }
}

/// Whether showing `character` could steer a terminal, or break or reorder a line.
pub(crate) fn is_unsafe_to_print(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out unsafe characters, and bytes that are not UTF-8.
pub(crate) fn escape(text: &OsStr) -> String {
    escape_bytes(text.as_encoded_bytes())
}

pub(crate) fn escape_bytes(text: &[u8]) -> String {
    let mut escaped = String::new();
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            match (is_unsafe_to_print(character), character.is_ascii()) {
                (false, _) => escaped.push(character),
                (true, true) => escaped += &(character as u8).escape_ascii().to_string(),
                (true, false) => escaped.extend(character.escape_unicode()),
            }
        }
        escaped += &chunk.invalid().escape_ascii().to_string();
    }
    escaped
}

/// Reverses [`escape_bytes`]. Returns `None` if `shown` has no escapes, or is not text that
/// `escape_bytes` could produce.
pub(crate) fn unescape(shown: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut rest = shown;
    while let Some((plain, after)) = rest.split_once('\\') {
        bytes.extend(plain.as_bytes());
        // A backslash itself is never escaped, so one that starts no escape stands for itself.
        let (meant, len) = read_escape(after).unwrap_or((b"\\".into(), 0));
        bytes.extend(meant);
        rest = &after[len..];
    }
    bytes.extend(rest.as_bytes());
    (bytes != shown.as_bytes() && escape_bytes(&bytes) == shown).then_some(bytes)
}

/// Decodes the escape that follows a backslash. Returns the bytes that it stands for, and its
/// length in `text`.
fn read_escape(text: &str) -> Option<(Vec<u8>, usize)> {
    match text.as_bytes().first()? {
        b'n' => Some((b"\n".into(), 1)),
        b'r' => Some((b"\r".into(), 1)),
        b't' => Some((b"\t".into(), 1)),
        b'x' => Some((vec![u8::from_str_radix(text.get(1..3)?, 16).ok()?], 3)),
        _ => {
            let (digits, _) = text.strip_prefix("u{")?.split_once('}')?;
            let character = char::from_u32(u32::from_str_radix(digits, 16).ok()?)?;
            Some((character.to_string().into(), digits.len() + 3))
        }
    }
}
