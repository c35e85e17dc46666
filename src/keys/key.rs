//! Secret and public keys of any type. No error repeats the text that caused it.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use zeroize::Zeroizing;

use super::bech32_text::starts_with;
use super::{Identity, Recipient, SLOT_TYPES};
use crate::error::{Error, Result};
use crate::kdf::Secret;

/// An identity that can stand in a key file.
pub(crate) trait Key: Identity + Send + Sync + UnwindSafe + RefUnwindSafe {
    fn text(&self) -> Zeroizing<String>;

    fn public_key(&self) -> Option<PublicKey>;

    /// What to write a file for, so that this key opens it.
    fn recipient(&self) -> Arc<dyn Recipient>;
}

/// A symmetric key, or the secret half of a key pair. It is wiped when its last clone is dropped,
/// and `Debug` does not show it.
#[derive(Clone)]
pub struct SecretKey(pub(crate) Arc<dyn Key>);

/// The public half of an X25519 or a post-quantum key pair. `Display` and `FromStr` use age's
/// text, `age1...`.
#[derive(Clone)]
pub struct PublicKey {
    pub(super) text: String,
    pub(crate) recipient: Arc<dyn Recipient>,
}

/// How the keys start that we can name but not use.
const FOREIGN: [(&str, &[&str]); 3] = [
    ("a key for an age plugin", &["age1", "AGE-PLUGIN-"]),
    ("a PGP key", &["-----BEGIN PGP"]),
    (
        "an SSH key",
        &[
            "ssh-",
            "ecdsa-sha2-",
            "sk-ssh-",
            "sk-ecdsa-",
            "-----BEGIN OPENSSH",
            "-----BEGIN RSA",
            "PuTTY-",
        ],
    ),
];

/// Says what `text` is, now that it is not the kind of key that was wanted.
fn misplaced(text: &str, otherwise: Error) -> Error {
    let foreign = FOREIGN.iter().find(|(_, starts)| starts.iter().any(|it| starts_with(text, it)));
    if SLOT_TYPES.iter().any(|it| (it.parse_secret)(text).is_some()) {
        Error::KeyIsSecret
    } else if SLOT_TYPES.iter().any(|it| (it.parse_public)(text).is_some()) {
        Error::KeyIsPublic
    } else {
        foreign.map_or(otherwise, |(name, _)| Error::KeyIsForeign(name))
    }
}

impl SecretKey {
    pub(super) fn new<K: Key + From<Secret> + 'static>(secret: Secret) -> Self {
        Self(Arc::new(K::from(secret)))
    }

    pub(crate) fn random<K: Key + From<Secret> + 'static>() -> Result<Self> {
        Secret::random().map(Self::new::<K>)
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        let parsed = SLOT_TYPES.iter().find_map(|it| (it.parse_secret)(text));
        parsed.unwrap_or_else(|| Err(misplaced(text, Error::NotSecretKey)))
    }

    /// The public half, or `None` for a symmetric key.
    pub fn public_key(&self) -> Option<PublicKey> {
        self.0.public_key()
    }
}

impl PublicKey {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let parsed = SLOT_TYPES.iter().find_map(|it| (it.parse_public)(text));
        parsed.unwrap_or_else(|| Err(misplaced(text, Error::NotPublicKey)))
    }
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for PublicKey {}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretKey").field("kind", &self.0.slot_type().name).finish_non_exhaustive()
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({self})")
    }
}
