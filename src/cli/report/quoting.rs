//! Text that is meant for JSON or for a shell.

use crate::name::is_unsafe;

/// Spells out the unsafe characters that JSON would let stand in a string.
pub(crate) fn json_line(value: &serde_json::Value) -> String {
    let spell = |letter: char| {
        if is_unsafe(letter) { format!("\\u{:04x}", letter as u32) } else { letter.into() }
    };
    value.to_string().chars().map(spell).collect::<String>() + "\n"
}

pub(crate) fn shell_quoted(word: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_./=:,+@".contains(letter);
    if word.chars().all(is_plain) {
        word.into()
    } else if cfg!(windows) {
        // cmd knows only these quotes, and no path can hold one.
        format!("\"{word}\"")
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
