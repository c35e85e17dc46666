//! The secrets that a new file is written for.

use subtle::ConstantTimeEq;
use thiserror::Error;

use super::key::{PublicKey, SecretKey};
use super::lock::Lock;
use crate::kdf::{Secret, Stretch};

pub(crate) const MAX_SLOTS: usize = 256;

#[derive(Clone)]
pub(crate) enum Recipient {
    /// Already stretched, so that Argon2 runs once for any number of files.
    Passphrase(Stretch, Secret),
    Symmetric(Secret),
    Public(PublicKey),
}

impl From<&SecretKey> for Recipient {
    fn from(key: &SecretKey) -> Self {
        key.public_key().map_or_else(|| Self::Symmetric(key.secret.clone()), Self::Public)
    }
}

impl Recipient {
    /// A new slot's parameters and its secret.
    pub(crate) fn lock(&self) -> (Lock, Secret) {
        match self {
            Self::Passphrase(stretch, secret) => (Lock::Passphrase(*stretch), secret.clone()),
            Self::Symmetric(secret) => (Lock::Symmetric, secret.clone()),
            Self::Public(key) => {
                let (encapsulated, secret) = key.kind.encapsulate(&key.bytes);
                (Lock::Pair(key.kind, encapsulated), secret)
            }
        }
    }
}

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub(crate) enum RecipientsError {
    #[error("a file can have at most 256 secrets")]
    TooMany,
    #[error("a file can have only one passphrase")]
    SecondPassphrase,
    #[error(
        "post-quantum and X25519 keys cannot share a file, which would be only as safe as X25519"
    )]
    Mixed,
}

/// A set that one header can hold.
#[derive(Clone, Default)]
pub(crate) struct Recipients(Vec<Recipient>);

impl Recipients {
    /// A key that is already there is not added again.
    pub(crate) fn add(&mut self, new: Recipient) -> Result<(), RecipientsError> {
        use Recipient::{Passphrase, Public, Symmetric};
        for old in &self.0 {
            match (old, &new) {
                (Symmetric(old), Symmetric(new)) if old.bytes().ct_eq(new.bytes()).into() => {
                    return Ok(());
                }
                (Public(old), Public(new)) if old == new => return Ok(()),
                (Public(old), Public(new)) if old.kind != new.kind => {
                    return Err(RecipientsError::Mixed);
                }
                (Passphrase(..), Passphrase(..)) => return Err(RecipientsError::SecondPassphrase),
                _ => {}
            }
        }
        self.check_room()?;
        self.0.push(new);
        Ok(())
    }

    pub(crate) fn check_room(&self) -> Result<(), RecipientsError> {
        if self.0.len() < MAX_SLOTS { Ok(()) } else { Err(RecipientsError::TooMany) }
    }

    pub(crate) fn as_slice(&self) -> &[Recipient] {
        &self.0
    }
}
