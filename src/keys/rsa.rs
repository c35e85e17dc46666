//! OpenSSH's RSA keys. A slot holds a fresh secret, encrypted with RSAES-OAEP.

use std::ops::RangeInclusive;

use getrandom::SysRng;
use rsa::Oaep;
use sha2::Sha256;
use ssh_key::encoding::Encode;
use ssh_key::private::RsaKeypair;
use ssh_key::public::RsaPublicKey;
use zeroize::Zeroizing;

use super::pair::INFO;
use super::{Identity, Recipient, SlotType};
use crate::error::{Error, HeaderError, KeyError, Result, Role};
use crate::kdf::Secret;

const BITS: RangeInclusive<u32> = 2048..=8192;

pub(super) static RSA: SlotType = SlotType {
    number: 5,
    name: "rsa",
    noun: "RSA key",
    is_public: true,
    check_parameters: |parameters| {
        let bits = 8 * parameters.len() as u32;
        if BITS.contains(&bits) { Ok(()) } else { Err(HeaderError::SlotLength.into()) }
    },
    // The text of RSA keys is OpenSSH's, which `ssh` reads.
    parse_secret: |_| None,
    parse_public: |_| None,
};

pub(super) fn check_size(key: &RsaPublicKey, role: Role) -> Result<()> {
    let unsuited =
        Error::Key(KeyError::UnsuitableType("an RSA key outside 2,048 to 8,192 bits", role));
    if BITS.contains(&key.key_size()) { Ok(()) } else { Err(unsuited) }
}

fn padding() -> Oaep<Sha256> {
    Oaep::new_with_label(INFO)
}

pub(super) struct Public {
    key: rsa::PublicKey,
    encoded: Vec<u8>,
}

impl Public {
    pub(super) fn new(key: &RsaPublicKey) -> Result<Self> {
        check_size(key, Role::Recipient)?;
        let encoded = key.encode_vec().map_err(|_| KeyError::Mistyped)?;
        Ok(Self { key: key.try_into().map_err(|_| KeyError::Mistyped)?, encoded })
    }
}

impl Recipient for Public {
    fn slot_type(&self) -> &'static SlotType {
        &RSA
    }

    fn new_slot(&self) -> Result<(Vec<u8>, Secret)> {
        let secret = Secret::random()?;
        let encrypted = self.key.encrypt(&mut SysRng, padding(), secret.bytes());
        Ok((encrypted.map_err(|_| KeyError::InvalidPublicKey)?, secret))
    }

    fn identifier(&self) -> &[u8] {
        &self.encoded
    }
}

pub(super) struct Private(rsa::PrivateKey);

impl Private {
    pub(super) fn new(key: &RsaKeypair) -> Result<Self> {
        key.try_into().map(Self).map_err(|_| Error::Key(KeyError::Mistyped))
    }
}

impl Identity for Private {
    fn slot_type(&self) -> &'static SlotType {
        &RSA
    }

    /// A failed decryption returns a random secret, so that every failure looks the same: the
    /// slot's tag is wrong.
    fn slot_secret(&self, parameters: &[u8]) -> Result<Option<Secret>> {
        let mut secret = Secret::random()?;
        let decrypted = self.0.decrypt_blinded(&mut SysRng, padding(), parameters);
        let decrypted = Zeroizing::new(decrypted.unwrap_or_default());
        if decrypted.len() == secret.bytes().len() {
            secret.bytes_mut().copy_from_slice(&decrypted);
        }
        Ok(Some(secret))
    }
}
