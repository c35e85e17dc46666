//! A passphrase, normalised so that every way of entering it gives the same bytes.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_public_assigned;
use zeroize::Zeroizing;

use super::bech32_text::prefix_len;
use super::key::SecretKey;
use super::text::MAX_TEXT_LEN;
use super::{Identity, Recipient, SlotType};
use crate::error::{Error, KeyError, PassphraseError, Result};
use crate::kdf::{Params, Secret, scrubbed};
use crate::mutex::lock;
use crate::size::Size;

pub(crate) static PASSPHRASE: SlotType = SlotType {
    number: 1,
    name: "passphrase",
    noun: "passphrase",
    is_public: false,
    check_parameters: |parameters| Params::from_bytes(parameters).map(drop),
    parse_secret: |_| None,
    parse_public: |_| None,
};

/// A passphrase, which is wiped when its last clone is dropped. `Debug` does not show it.
#[derive(Clone)]
pub struct Passphrase(Arc<Shared>);

struct Shared {
    text: Zeroizing<String>,
    /// The text before it was normalised.
    as_given: Zeroizing<String>,
    /// The passphrase that version 0.1 derived from the same input, if it differs. This legacy
    /// passphrase is used only to open files.
    legacy: Option<Passphrase>,
    /// Files written by one command share a salt, so Argon2 need run only once for them.
    derived: Mutex<HashMap<Params, Secret>>,
}

impl Passphrase {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        if text.is_empty() {
            return Err(PassphraseError::Empty.into());
        } else if text.len() > 2 * MAX_TEXT_LEN {
            // The limit is twice a file's, because UTF-16 can grow when it is decoded.
            return Err(PassphraseError::TooLong.into());
        } else if is_bech32_key(text.trim()) {
            return Err(PassphraseError::IsKey.into());
        } else if text.contains(char::is_control) {
            return Err(PassphraseError::Control.into());
        }
        // NFC at most triples the length, and growing would leave a copy behind.
        let mut normal = Zeroizing::new(String::with_capacity(3 * text.len()));
        scrubbed(|| normal.extend(text.nfc()));
        let as_given = Zeroizing::new(text.into());
        Ok(Self(Arc::new(Shared {
            text: normal,
            as_given,
            legacy: None,
            derived: Mutex::default(),
        })))
    }

    pub(crate) fn parse_file(bytes: &[u8]) -> Result<Self> {
        let text = super::text::decode(bytes).ok_or(PassphraseError::Encoding)?;
        // Keys are looked for first. Otherwise a key file would get the advice to keep only its
        // first line, which is a comment.
        if text.lines().any(|line| is_bech32_key(line.trim())) {
            return Err(PassphraseError::IsKey.into());
        }
        let lines = text.lines().map(|line| line.trim_end_matches('\r'));
        let mut lines: Vec<&str> = lines.filter(|line| !line.is_empty()).collect();
        if lines.len() > 1 {
            lines.retain(|line| !line.trim().is_empty());
        }
        match lines[..] {
            [] => Err(PassphraseError::Empty.into()),
            [line] => Self::parse(line),
            _ => Err(PassphraseError::Lines.into()),
        }
    }

    /// Parses an environment variable in the same way as a file. Version 0.1 kept a leading byte
    /// order mark, so that form is remembered as the legacy passphrase.
    pub(crate) fn parse_variable(bytes: &[u8]) -> Result<Self> {
        let mut passphrase = Self::parse_file(bytes)?;
        let with_mark = str::from_utf8(bytes).ok().filter(|text| text.starts_with('\u{feff}'));
        let shared = Arc::get_mut(&mut passphrase.0).expect("it has not been cloned yet");
        shared.legacy = with_mark.and_then(|text| Self::parse(text).ok());
        Ok(passphrase)
    }

    /// The passphrase itself, followed by the legacy passphrase if there is one.
    pub(super) fn with_legacy(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.0.legacy)
    }

    /// Refuses unassigned code points. A later version of Unicode may normalise them differently,
    /// and the passphrase would then fail to open the file.
    pub(crate) fn check_code_points_assigned(&self) -> Result<()> {
        let is_private_use = |character| matches!(character, '\u{e000}'..='\u{f8ff}' | '\u{f0000}'..='\u{ffffd}' | '\u{100000}'..='\u{10fffd}');
        let stable = self.0.text.chars().all(|c| is_public_assigned(c) || is_private_use(c));
        if stable { Ok(()) } else { Err(PassphraseError::Unassigned.into()) }
    }

    pub(crate) fn text(&self) -> &str {
        &self.0.text
    }

    /// The text as it was given, followed by the normalised text if that differs. OpenSSH does not
    /// normalise passphrases, so its keys may be protected by either form.
    pub(super) fn spellings(&self) -> impl Iterator<Item = &str> {
        let other = Some(self.text()).filter(|normal| **normal != **self.0.as_given);
        [self.0.as_given.as_str()].into_iter().chain(other)
    }

    /// Runs Argon2 at once, so that any number of files can share the result.
    pub(crate) fn recipient(&self, params: Params, limit: Size) -> Result<Arc<dyn Recipient>> {
        self.check_code_points_assigned()?;
        Ok(Arc::new(PassphraseRecipient { secret: self.derive(&params, limit)?, params }))
    }

    pub(crate) fn derive(&self, params: &Params, limit: Size) -> Result<Secret> {
        params.cost.check(limit)?;
        let mut derived = lock(&self.0.derived);
        if !derived.contains_key(params) {
            derived.insert(*params, params.run(self.text().as_bytes(), limit)?);
        }
        Ok(derived[params].clone())
    }
}

/// The checksum tells a real key from a phrase that only starts like one. Version 0.1 accepted a
/// plugin's public key as a passphrase, so such a key is still accepted, to open those files.
fn is_bech32_key(text: &str) -> bool {
    prefix_len(text).is_some()
        && super::plugin::PluginKey::recipient(text).is_none()
        && matches!(
            SecretKey::parse(text),
            Ok(_) | Err(Error::Key(KeyError::IsPublic | KeyError::Mistyped))
        )
}

/// The secret that Argon2 has derived from a passphrase, with the parameters that it used.
struct PassphraseRecipient {
    params: Params,
    secret: Secret,
}

impl Recipient for PassphraseRecipient {
    fn slot_type(&self) -> &'static SlotType {
        &PASSPHRASE
    }

    fn new_slot(&self) -> Result<(Vec<u8>, Secret)> {
        Ok((self.params.to_bytes(), self.secret.clone()))
    }

    fn identifier(&self) -> &[u8] {
        self.secret.bytes()
    }
}

/// A passphrase, with the limit on the Argon2 cost that a file may demand.
pub(super) struct LimitedPassphrase<'a>(pub &'a Passphrase, pub Size);

impl Identity for LimitedPassphrase<'_> {
    fn slot_type(&self) -> &'static SlotType {
        &PASSPHRASE
    }

    fn slot_secret(&self, parameters: &[u8]) -> Result<Option<Secret>> {
        self.0.derive(&Params::from_bytes(parameters)?, self.1).map(Some)
    }
}

impl fmt::Debug for Passphrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Passphrase").finish_non_exhaustive()
    }
}
