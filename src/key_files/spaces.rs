//! The spaces in a passphrase that its owner may not know of.

use crate::keys::Passphrase;

pub(crate) fn has_outer_space(passphrase: &Passphrase) -> bool {
    passphrase.text().trim() != passphrase.text()
}

/// Names a character that pasting brings along, and that nobody would type.
pub(crate) fn invisible_in(passphrase: &Passphrase) -> Option<&'static str> {
    passphrase.text().chars().find_map(|character| match character {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => Some("a no-break space"),
        '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}' => Some("a zero-width space"),
        _ => None,
    })
}
