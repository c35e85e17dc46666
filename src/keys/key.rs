//! Secret and public keys of any type. No error repeats the text that caused it.

use std::fmt;
use std::sync::Arc;

use zeroize::Zeroizing;

use super::bech32_text::starts_with;
use super::{Identity, Recipient};
use crate::error::{Error, KeyError, KeyFormat, Result};
use crate::kdf::Secret;

/// An identity that can be stored in a key file.
pub(crate) trait Key: Identity {
    fn text(&self) -> Zeroizing<String>;

    fn public_key(&self) -> Option<PublicKey>;

    /// The recipient to encrypt to, so that this key opens the file.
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

/// Returns an error that names the format, if `text` starts like a key in a format that we cannot
/// use.
pub(super) fn foreign_format_error(text: &str) -> Option<Error> {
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

    /// The public half, or `None` for a symmetric key.
    pub fn public_key(&self) -> Option<PublicKey> {
        self.0.public_key()
    }
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        let ours = &self.recipient;
        let theirs = &other.recipient;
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
