//! Keys that an age plugin handles. A slot holds the stanzas in which the plugin has wrapped 16
//! random bytes. Only the program runs plugins.

use zeroize::Zeroizing;

use super::bech32_text::{self, prefix_len, starts_with};
use super::stanza::Stanza;
use super::{KeyId, Recipient, SlotType};
use crate::error::{HeaderError, KeyError, Result};
use crate::kdf::{self, Secret, scrubbed};

/// The length of the random seed, which a plugin treats as an age file key.
pub(crate) const SEED_LEN: usize = 16;
pub(crate) const MAX_STANZAS_LEN: usize = 65_439;

pub(crate) static PLUGIN: SlotType = SlotType {
    number: 6,
    name: "plugin",
    noun: "plugin key",
    is_public: true,
    check_parameters: |parameters| {
        Stanza::split_all(parameters).map(drop).ok_or(HeaderError::Stanzas.into())
    },
    parse_secret: |text| Some(PluginKey::identity(text)?.and(Err(KeyError::NeedsPlugin.into()))),
    parse_public: |text| Some(PluginKey::recipient(text)?.and(Err(KeyError::NeedsPlugin.into()))),
};

pub(crate) fn slot_secret(seed: &[u8; SEED_LEN]) -> Secret {
    let mut secret = Secret::zeroed();
    scrubbed(|| kdf::hkdf(seed, &[b"aegis-enc v1 plugin"], secret.bytes_mut()));
    secret
}

/// A recipient or an identity, whose meaning only its plugin knows.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct PluginKey {
    /// The part of the program's name after `age-plugin-`.
    pub plugin: String,
    pub text: Zeroizing<String>,
    pub is_identity: bool,
}

impl PluginKey {
    /// Reads `age1NAME1...`. `None` for any other text.
    pub(crate) fn recipient(text: &str) -> Option<Result<Self>> {
        let name = text.get(4..prefix_len(text)?).filter(|_| starts_with(text, "age1"))?;
        (!name.eq_ignore_ascii_case("pq")).then(|| Self::new(name, text.to_lowercase(), false))
    }

    /// Reads `AGE-PLUGIN-NAME-1...`. `None` for any other text.
    pub(crate) fn identity(text: &str) -> Option<Result<Self>> {
        const PREFIX: &str = "AGE-PLUGIN-";
        starts_with(text, PREFIX).then(|| {
            let name = prefix_len(text).and_then(|len| text[PREFIX.len()..len].strip_suffix('-'));
            Self::new(name.unwrap_or_default(), text.to_ascii_uppercase(), true)
        })
    }

    /// Only the plugin knows an identity's public key, so an identity is identified by a hash of
    /// its text.
    pub(crate) fn key_id(&self) -> KeyId {
        let mut bytes = vec![0; 32];
        if self.is_identity {
            scrubbed(|| kdf::hkdf(self.text.as_bytes(), &[b"aegis-enc v1 identity"], &mut bytes));
        } else {
            bytes = self.text.as_bytes().into();
        }
        KeyId { slot_type: PLUGIN.number, bytes }
    }

    /// The bytes that a recipient's text encodes, which must fill `bytes` exactly.
    pub(crate) fn decode(&self, bytes: &mut [u8]) -> Result<()> {
        bech32_text::decode(&self.text, &format!("age1{}", self.plugin), bytes)
    }

    fn new(name: &str, text: String, is_identity: bool) -> Result<Self> {
        let key = Self { plugin: name.to_lowercase(), text: text.into(), is_identity };
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._+-".contains(c);
        let is_valid = !name.is_empty() && name.chars().all(is_allowed);
        if is_valid { Ok(key) } else { Err(KeyError::Mistyped.into()) }
    }
}

/// The slot that a plugin has made for one key. All the files of a command share the slot.
pub(crate) struct PluginSlot {
    pub stanzas: Vec<u8>,
    pub secret: Secret,
    /// The labels that the plugin gave its key, sorted.
    pub labels: Vec<String>,
    pub key_id: KeyId,
}

impl Recipient for PluginSlot {
    fn slot_type(&self) -> &'static SlotType {
        &PLUGIN
    }

    fn new_slot(&self) -> Result<(Vec<u8>, Secret)> {
        Ok((self.stanzas.clone(), self.secret.clone()))
    }

    fn identifier(&self) -> &[u8] {
        self.secret.bytes()
    }

    fn key_id(&self) -> Option<KeyId> {
        Some(self.key_id.clone())
    }

    fn labels(&self) -> Vec<&str> {
        self.labels.iter().map(String::as_str).collect()
    }
}
