//! Text that is meant for JSON or for a shell.

use std::ffi::OsStr;
use std::path::Path;

use crate::name::{escape, is_unsafe_to_print};

/// Spells out the unsafe characters that JSON would let stand in a string.
pub(crate) fn json_line(value: &serde_json::Value) -> String {
    let spell = |letter: char| {
        if is_unsafe_to_print(letter) { format!("\\u{:04x}", letter as u32) } else { letter.into() }
    };
    value.to_string().chars().map(spell).collect::<String>() + "\n"
}

/// The JSON fields for a path: `field`, and for a path that is not UTF-8 also its bytes in hex.
pub(crate) fn add_path_to_json(object: &mut serde_json::Value, field: &str, path: &[u8]) {
    object[field] = String::from_utf8_lossy(path).into();
    if str::from_utf8(path).is_err() {
        object[format!("{field}_hex")] = base16ct::lower::encode_string(path).into();
    }
}

/// A path as it must stand in a command that can be pasted.
pub(crate) fn path_for_shell(path: &Path) -> String {
    if path.as_os_str().as_encoded_bytes().starts_with(b"-") {
        shell_quoted(Path::new(".").join(path).as_os_str())
    } else {
        shell_quoted(path.as_os_str())
    }
}

pub(crate) fn shell_quoted(word: &OsStr) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_./=:,+@".contains(letter);
    let shown = escape(word);
    // zsh expands a word that starts with `=`.
    if !shown.is_empty() && !shown.starts_with('=') && shown.chars().all(is_plain) {
        shown
    } else if cfg!(windows) {
        // cmd knows only these quotes, and no path can hold one.
        format!("\"{shown}\"")
    } else if *word == *shown {
        format!("'{}'", shown.replace('\'', r"'\''"))
    } else {
        // Only these quotes can spell a line end, or a byte that is not UTF-8.
        format!("$'{}'", word.as_encoded_bytes().escape_ascii())
    }
}
