//! Making and reading secrets.

use std::ops::Deref;
use std::str::FromStr;

use super::error::Error;
use crate::error;
use crate::keys::{
    Pair, Passphrase, PostQuantum, PublicKey, SecretKey, SigningKey, SshPrivate, Symmetric,
    VerifyingKey, X25519, parse_key_file,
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

    /// The key as it stands in a key file. The text is wiped on drop.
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

fn read_openssh(contents: &[u8], passphrase: Option<&Passphrase>) -> error::Result<SshPrivate> {
    match (&parse_key_file(contents, SshPrivate::parse_alone)?[..], passphrase) {
        ([key], Some(passphrase)) if key.is_protected() => key.unlock(passphrase),
        ([key], _) => Ok(key.clone()),
        _ => Err(error::Error::Key(error::KeyError::Together)),
    }
}

impl FromStr for VerifyingKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text).map_err(Error)
    }
}

/// Bech32, OpenSSH's text, or for a symmetric key also 64 hex digits or Base64.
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
