//! Secret and public keys of any type. No error repeats the text that caused it.

use std::fmt;
use std::sync::Arc;

use zeroize::Zeroizing;

use super::bech32_text::starts_with;
use super::{Identity, Recipient, SLOT_TYPES, ssh};
use crate::error::{Error, KeyError, KeyFormat, Result};
use crate::kdf::Secret;

/// An identity that can stand in a key file.
pub(crate) trait Key: Identity {
    fn text(&self) -> Zeroizing<String>;

    fn public_key(&self) -> Option<PublicKey>;

    /// What to write a file for, so that this key opens it.
    fn recipient(&self) -> Arc<dyn Recipient>;
}

/// A symmetric key, or the secret half of a key pair. The key is wiped when its last clone is
/// dropped, and `Debug` does not show it.
#[derive(Clone)]
pub struct SecretKey(pub(crate) Arc<dyn Key>);

/// The public half of a key pair, which files can be encrypted to. `Display` and `FromStr` use
/// age's text, `age1...`, or OpenSSH's line for an Ed25519 or RSA key.
#[derive(Clone)]
pub struct PublicKey {
    pub(super) text: String,
    pub(crate) recipient: Arc<dyn Recipient>,
}

fn parse_secret(text: &str) -> Option<Result<SecretKey>> {
    let by_ssh = ssh::SshPrivate::parse(text).map(|key| key?.secret_key());
    by_ssh.or_else(|| SLOT_TYPES.iter().find_map(|slot_type| (slot_type.parse_secret)(text)))
}

fn parse_public(text: &str) -> Option<Result<PublicKey>> {
    let by_ssh = ssh::parse_recipient(text);
    by_ssh.or_else(|| SLOT_TYPES.iter().find_map(|slot_type| (slot_type.parse_public)(text)))
}

/// Says what `text` is, now that it is not the kind of key that was wanted.
fn misplaced(text: &str, otherwise: KeyError) -> Error {
    if parse_secret(text).is_some() {
        KeyError::IsSecret.into()
    } else if parse_public(text).is_some() {
        KeyError::IsPublic.into()
    } else {
        foreign(text).unwrap_or(otherwise.into())
    }
}

/// Names the keys that we know by their first line, but cannot use.
pub(super) fn foreign(text: &str) -> Option<Error> {
    let is_pem = |end: &str| text.starts_with("-----BEGIN ") && text.contains(end);
    if starts_with(text, "-----BEGIN PGP") {
        Some(KeyError::IsForeign("a PGP key").into())
    } else if starts_with(text, "PuTTY-") {
        Some(KeyError::InOtherFormat(KeyFormat::Putty).into())
    } else if starts_with(text, "---- BEGIN SSH2 ") {
        Some(KeyError::InOtherFormat(KeyFormat::Rfc4716).into())
    } else if is_pem(" PRIVATE KEY-----") {
        Some(KeyError::InOtherFormat(KeyFormat::Pem).into())
    } else if is_pem(" PUBLIC KEY-----") {
        Some(KeyError::InOtherFormat(KeyFormat::PemPublic).into())
    } else {
        None
    }
}

impl SecretKey {
    pub(crate) fn new<K: Key + From<Secret> + 'static>(secret: Secret) -> Self {
        Self(Arc::new(K::from(secret)))
    }

    pub(crate) fn random<K: Key + From<Secret> + 'static>() -> Result<Self> {
        Secret::random().map(Self::new::<K>)
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        parse_secret(text).unwrap_or_else(|| Err(misplaced(text, KeyError::NotSecret)))
    }

    /// The public half, or `None` for a symmetric key.
    pub fn public_key(&self) -> Option<PublicKey> {
        self.0.public_key()
    }
}

impl PublicKey {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        parse_public(text).unwrap_or_else(|| Err(misplaced(text, KeyError::NotPublic)))
    }
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.recipient, &other.recipient);
        ours.slot_type() == theirs.slot_type() && ours.identifier() == theirs.identifier()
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
