//! Making and reading secrets.

use std::ops::Deref;
use std::str::FromStr;

use super::error::Error;
use crate::error;
use crate::kdf::Secret;
use crate::key_list::parse_key_file;
use crate::keys::{
    Pair, Passphrase, PostQuantum, PublicKey, SecretKey, SigningKey, SshPrivateKey, Symmetric,
    VerifyingKey, X25519,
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

    /// The symmetric key with these bytes, which must be secret and random, or come from a KDF.
    ///
    /// ```
    /// # use aegis_enc::{Decryptor, Encryptor, SecretKey};
    /// # let from_the_vault = [7; 32];
    /// let key = SecretKey::from_bytes(&from_the_vault);
    /// # let mut sealed = Vec::new();
    /// # Encryptor::new().key(&key)?.encrypt(&b"text"[..], &mut sealed)?;
    /// # Decryptor::new().key(&"07".repeat(32).parse()?).decrypt(&sealed[..], Vec::new())?;
    /// # Ok::<(), aegis_enc::Error>(())
    /// ```
    pub fn from_bytes(bytes: &[u8; 32]) -> Self {
        Self::new::<Symmetric>(Secret::copied(bytes))
    }

    /// A new X25519 key pair.
    pub fn generate_x25519() -> Result<Self, Error> {
        Self::random::<Pair<X25519>>().map_err(Error)
    }

    /// A new ML-KEM-768 + X25519 key pair.
    pub fn generate_post_quantum() -> Result<Self, Error> {
        Self::random::<Pair<PostQuantum>>().map_err(Error)
    }

    /// The keys in the contents of a key file, such as `aegis-enc keygen`, `age-keygen` or
    /// `ssh-keygen` writes. A protected key file must be decrypted first.
    pub fn from_key_file(contents: &[u8]) -> Result<Vec<Self>, Error> {
        parse_key_file(contents, Self::parse).map_err(Error)
    }

    /// The Ed25519 or RSA key in the contents of an OpenSSH private key file, with its passphrase
    /// if it is protected.
    ///
    /// ```
    /// use aegis_enc::{Decryptor, Encryptor, Passphrase, PublicKey, SecretKey};
    /// # std::env::set_current_dir("tests/samples/v2")?;
    ///
    /// let colleague: PublicKey = std::fs::read_to_string("protected.pub")?.parse()?;
    /// let mut sealed = Vec::new();
    /// Encryptor::new().public_key(&colleague)?.encrypt(&b"a report"[..], &mut sealed)?;
    ///
    /// let passphrase = Passphrase::new("open sesame")?;
    /// let key = SecretKey::from_openssh(&std::fs::read("protected")?, Some(&passphrase))?;
    /// let mut opened = Vec::new();
    /// Decryptor::new().key(&key).decrypt(&sealed[..], &mut opened)?;
    /// assert_eq!(opened, b"a report");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn from_openssh(contents: &[u8], passphrase: Option<&Passphrase>) -> Result<Self, Error> {
        read_openssh(contents, passphrase).and_then(|key| key.secret_key()).map_err(Error)
    }

    /// The key's text, as a key file stores it. The text is wiped on drop.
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

impl SigningKey {
    /// The key in the contents of an OpenSSH private key file, with its passphrase if it is
    /// protected.
    pub fn from_openssh(contents: &[u8], passphrase: Option<&Passphrase>) -> Result<Self, Error> {
        read_openssh(contents, passphrase).and_then(|key| key.signing_key()).map_err(Error)
    }

    /// The public half.
    pub fn verifying_key(&self) -> VerifyingKey {
        self.public.clone()
    }
}

fn read_openssh(contents: &[u8], passphrase: Option<&Passphrase>) -> error::Result<SshPrivateKey> {
    match (&parse_key_file(contents, SshPrivateKey::parse_required)?[..], passphrase) {
        ([key], Some(passphrase)) if key.is_protected() => key.unlock(passphrase),
        ([key], _) => Ok(key.clone()),
        _ => Err(error::Error::Key(error::KeyError::SeveralKeys)),
    }
}

/// Takes a bare key, or the whole of a file that has one key, with its comments and line ends.
fn parse_one<K>(text: &str, parse: fn(&str) -> error::Result<K>) -> Result<K, Error> {
    let as_bare_key = parse(text.trim());
    if as_bare_key.is_ok() || !text.trim().contains(['\n', '\r', '\u{feff}']) {
        return as_bare_key.map_err(Error);
    }
    match <[K; 1]>::try_from(parse_key_file(text.as_bytes(), parse).map_err(Error)?) {
        Ok([key]) => Ok(key),
        Err(_) => Err(Error(error::KeyError::SeveralKeys.into())),
    }
}

impl FromStr for VerifyingKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse_one(text, Self::parse)
    }
}

/// Bech32, OpenSSH's text, or for a symmetric key also 64 hex digits or Base64. The text may be
/// that of a whole key file, if it has one key.
impl FromStr for SecretKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse_one(text, Self::parse)
    }
}

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse_one(text, Self::parse)
    }
}
