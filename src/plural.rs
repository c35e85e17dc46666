//! Counting things in messages.

use crate::size::Size;

/// "1 file", "2 files".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "2 entries (1.5 KiB)".
pub(crate) fn entries(number: usize, len: u64) -> String {
    format!("{number} {} ({})", if number == 1 { "entry" } else { "entries" }, Size(len))
}
