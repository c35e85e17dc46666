//! A passphrase, normalised so that every way of entering it gives the same bytes.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use thiserror::Error;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_public_assigned;
use zeroize::Zeroizing;

use super::key_text::is_bech32_key;
use super::text::{self, MAX_TEXT_LEN};
use crate::fault::Fault;
use crate::kdf::{Secret, Stretch, scrubbed};
use crate::size::Size;

/// A passphrase. It is wiped when its last clone is dropped, and `Debug` does not show it.
#[derive(Clone)]
pub struct Passphrase(Arc<Shared>);

struct Shared {
    text: Zeroizing<String>,
    /// Files written by one command share a salt, so Argon2 need run only once for them.
    stretched: Mutex<HashMap<Stretch, Secret>>,
}

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub(crate) enum PassphraseError {
    #[error("the passphrase is empty")]
    Empty,
    #[error("the passphrase is longer than 1 MiB")]
    TooLong,
    #[error("it has several lines, and a passphrase is one")]
    SeveralLines,
    #[error("the passphrase contains a control character")]
    Control,
    #[error("the passphrase is not UTF-8, or UTF-16 with a byte order mark")]
    Encoding,
    #[error("that is a key, not a passphrase")]
    Key,
    #[error("the passphrase has a code point that Unicode has not assigned, and may yet redefine")]
    Unassigned,
}

impl Passphrase {
    pub(crate) fn parse(text: &str) -> Result<Self, PassphraseError> {
        if text.is_empty() {
            return Err(PassphraseError::Empty);
        } else if text.len() > 2 * MAX_TEXT_LEN {
            // Twice, because a file of UTF-16 grows when it is decoded.
            return Err(PassphraseError::TooLong);
        } else if is_bech32_key(text.trim()) {
            return Err(PassphraseError::Key);
        } else if text.contains(char::is_control) {
            return Err(PassphraseError::Control);
        }
        // NFC at most triples the length, and growing would leave a copy behind.
        let mut normal = Zeroizing::new(String::with_capacity(3 * text.len()));
        scrubbed(|| text.nfc().for_each(|character| normal.push(character)));
        Ok(Self(Arc::new(Shared { text: normal, stretched: Mutex::default() })))
    }

    pub(crate) fn parse_file(bytes: &[u8]) -> Result<Self, PassphraseError> {
        let text = text::decode(bytes).ok_or(PassphraseError::Encoding)?;
        // First, or the advice to keep one line would make a key file's comment the passphrase.
        if text.lines().any(|line| is_bech32_key(line.trim())) {
            return Err(PassphraseError::Key);
        }
        let lines = text.lines().map(|line| line.trim_end_matches('\r'));
        let mut lines: Vec<&str> = lines.filter(|line| !line.is_empty()).collect();
        if lines.len() > 1 {
            lines.retain(|line| !line.trim().is_empty());
        }
        match lines[..] {
            [] => Err(PassphraseError::Empty),
            [line] => Self::parse(line),
            _ => Err(PassphraseError::SeveralLines),
        }
    }

    /// A later Unicode may normalise an unassigned code point differently, and lock the file.
    pub(crate) fn check_stable(&self) -> Result<(), PassphraseError> {
        let is_private_use = |character| matches!(character, '\u{e000}'..='\u{f8ff}' | '\u{f0000}'..='\u{ffffd}' | '\u{100000}'..='\u{10fffd}');
        let stable = self.0.text.chars().all(|c| is_public_assigned(c) || is_private_use(c));
        if stable { Ok(()) } else { Err(PassphraseError::Unassigned) }
    }

    pub(crate) fn has_outer_space(&self) -> bool {
        self.0.text.trim().len() != self.0.text.len()
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.0.text.as_bytes()
    }

    pub(crate) fn slot_secret(&self, stretch: &Stretch, limit: Size) -> Result<Secret, Fault> {
        stretch.cost.check(limit)?;
        let mut stretched = self.0.stretched.lock().unwrap_or_else(PoisonError::into_inner);
        if !stretched.contains_key(stretch) {
            stretched.insert(*stretch, stretch.run(self.bytes(), limit)?);
        }
        Ok(stretched[stretch].clone())
    }
}

impl fmt::Debug for Passphrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Passphrase").finish_non_exhaustive()
    }
}
