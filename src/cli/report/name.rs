//! Names that are safe to show.

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;

/// A file as messages call it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Name(String);

impl Name {
    pub(crate) fn of(path: &Path) -> Self {
        Self(if path.as_os_str().is_empty() { "''".into() } else { escape(path.as_os_str()) })
    }

    pub(crate) fn fixed(name: &'static str) -> Self {
        Self(name.into())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Spells out whatever could steer a terminal or reorder a line, and bytes that are not UTF-8.
pub(crate) fn escape(text: &OsStr) -> String {
    let mut escaped = String::new();
    for chunk in text.as_encoded_bytes().utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\0'..='\x1f' | '\x7f' => escaped += &(character as u8).escape_ascii().to_string(),
                '\u{80}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                    escaped.extend(character.escape_unicode());
                }
                _ => escaped.push(character),
            }
        }
        escaped += &chunk.invalid().escape_ascii().to_string();
    }
    escaped
}
