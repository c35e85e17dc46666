//! Text that is meant for JSON or for a shell.

use crate::name::is_unsafe;

/// Spells out the unsafe characters that JSON would let stand in a string.
pub(crate) fn json_line(value: &serde_json::Value) -> String {
    let spell = |it: char| if is_unsafe(it) { format!("\\u{:04x}", it as u32) } else { it.into() };
    value.to_string().chars().map(spell).collect::<String>() + "\n"
}

pub(crate) fn shell_quoted(word: &str) -> String {
    let is_plain = |it: char| it.is_alphanumeric() || "-_./=:,+@".contains(it);
    if word.chars().all(is_plain) {
        word.into()
    } else if cfg!(windows) {
        // cmd knows only these quotes, and no path can hold one.
        format!("\"{word}\"")
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
