//! Making and reading secrets.

use std::ops::Deref;
use std::str::FromStr;

use super::error::Error;
use crate::keys::{
    Pair, Passphrase, PostQuantum, PublicKey, SecretKey, Symmetric, X25519, parse_key_file,
};

impl Passphrase {
    /// Normalises `text` to NFC, so that it opens the same files however it was typed.
    ///
    /// # Errors
    /// If it is empty, contains a control character, or is a key.
    pub fn new(text: &str) -> Result<Self, Error> {
        Self::parse(text).map_err(Error)
    }
}

impl SecretKey {
    /// A new symmetric key.
    pub fn generate_symmetric() -> Result<Self, Error> {
        Self::random::<Symmetric>().map_err(Error)
    }

    /// A new X25519 key pair.
    pub fn generate_x25519() -> Result<Self, Error> {
        Self::random::<Pair<X25519>>().map_err(Error)
    }

    /// A new ML-KEM-768 + X25519 key pair.
    pub fn generate_post_quantum() -> Result<Self, Error> {
        Self::random::<Pair<PostQuantum>>().map_err(Error)
    }

    /// The keys in the contents of a key file, such as `aegis-enc keygen` or `age-keygen` writes.
    /// A protected key file must be decrypted first.
    pub fn from_key_file(contents: &[u8]) -> Result<Vec<Self>, Error> {
        parse_key_file(contents, Self::parse).map_err(Error)
    }

    /// The key as a line of a key file. The text is wiped on drop.
    ///
    /// ```
    /// # use aegis_enc::SecretKey;
    /// let key = SecretKey::generate_x25519()?;
    /// let copy: SecretKey = key.expose_text().parse()?;
    /// assert_eq!(copy.public_key(), key.public_key());
    /// # Ok::<(), aegis_enc::Error>(())
    /// ```
    pub fn expose_text(&self) -> impl Deref<Target = String> + use<> {
        self.0.text()
    }
}

/// Bech32, or for a symmetric key also 64 hex digits or Base64.
impl FromStr for SecretKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text).map_err(Error)
    }
}

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text).map_err(Error)
    }
}
