//! Names that are safe to show.

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// A file as messages call it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Name {
    Path(Arc<Path>),
    /// Such as "standard input".
    Words(&'static str),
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
            Self::Words(words) => f.write_str(words),
        }
    }
}

/// Whether showing `character` could steer a terminal, or break or reorder a line.
pub(crate) fn is_unsafe(character: char) -> bool {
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
            match (is_unsafe(character), character.is_ascii()) {
                (false, _) => escaped.push(character),
                (true, true) => escaped += &(character as u8).escape_ascii().to_string(),
                (true, false) => escaped.extend(character.escape_unicode()),
            }
        }
        escaped += &chunk.invalid().escape_ascii().to_string();
    }
    escaped
}
