//! Keeping secret keys out of messages.

use std::path::Path;

/// A shorter piece of text is part of an ordinary name, and would give little of a key away.
const MAX_SHOWN_LEN: usize = 20;

/// The form of the key text that follows a marker.
#[derive(Clone, Copy)]
enum KeyText {
    /// Bech32, in one word.
    Word,
    /// Bech32 as typed from paper, perhaps with spaces and line ends in it.
    Typed,
    /// A key of many lines. A message escapes their ends, so the key fills the rest of one line.
    Block,
}

const MARKERS: [(&str, KeyText); 7] = [
    ("aegis-secret-key-", KeyText::Typed),
    ("age-secret-key-", KeyText::Typed),
    ("-secret-key-", KeyText::Word),
    ("age-plugin-", KeyText::Word),
    ("private key-----", KeyText::Block),
    ("private key block-----", KeyText::Block),
    ("putty-user-key-file-", KeyText::Block),
];

impl KeyText {
    fn admits(self, letter: char) -> bool {
        match self {
            Self::Word => letter.is_ascii_alphanumeric() || "-._+".contains(letter),
            Self::Typed => letter.is_alphanumeric() || " \u{a0}-\\".contains(letter),
            Self::Block => letter != '\n',
        }
    }

    /// Tells a key from the words of a name such as `aws-secret-key-production-backup`.
    fn is_key(self, text: &str) -> bool {
        let mut runs = text.split(|letter: char| !letter.is_alphanumeric());
        let has_long_run = runs.any(|run| run.len() > MAX_SHOWN_LEN);
        let is_long = text.len() > MAX_SHOWN_LEN;
        match self {
            Self::Word => has_long_run,
            // Bech32 starts with a 1, and a copy from paper has spaces or digits throughout.
            Self::Typed => {
                let digits = text.chars().filter(char::is_ascii_digit).count();
                let is_spaced = text.trim_end().contains([' ', '\u{a0}', '\\']);
                has_long_run || is_long && (text.starts_with('1') || is_spaced || digits > 4)
            }
            Self::Block => is_long,
        }
    }
}

/// A message may quote an argument, which may be a secret key given by mistake.
pub(crate) fn hide_secret_keys(message: &str) -> String {
    let mut message = message.to_owned();
    for (marker, kind) in MARKERS {
        message = hide_after(&message, marker, kind);
    }
    message
}

fn hide_after(message: &str, marker: &str, kind: KeyText) -> String {
    let mut result = String::new();
    let mut copied_len = 0;
    for (marker_start, _) in message.to_ascii_lowercase().match_indices(marker) {
        let start = marker_start + marker.len();
        let after_key = message[start..].trim_start_matches(|letter| kind.admits(letter));
        let end = message.len() - after_key.len();
        if start >= copied_len
            && kind.is_key(&message[start..end])
            && !is_in_file_name(message, marker_start)
        {
            result.extend([&message[copied_len..start], "[hidden]"]);
            copied_len = end;
        }
    }
    result + &message[copied_len..]
}

/// Whether the word at `offset` is the name of a file that exists.
fn is_in_file_name(message: &str, offset: usize) -> bool {
    let start = message[..offset].rfind([' ', '\n']).map_or(0, |space| space + 1);
    let word = message[start..].split([' ', '\n']).next().unwrap_or_default();
    Path::new(word.trim_matches([':', ',', ';', '`', '\''])).exists()
}
