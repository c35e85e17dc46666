//! Secret and public keys.

use std::fmt;

use super::lock::Lock;
use super::pair::PairKind;
use crate::fault::Fault;
use crate::kdf::{Secret, scrubbed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyKind {
    Symmetric,
    Pair(PairKind),
}

/// A symmetric key, or the secret half of a key pair. It is wiped on drop, and `Debug` does not
/// show it.
#[derive(Clone)]
pub struct SecretKey {
    pub(super) kind: KeyKind,
    pub(super) secret: Secret,
}

/// The public half of an X25519 or a post-quantum key pair. `Display` and `FromStr` use age's
/// text, `age1...`.
#[derive(Clone, PartialEq, Eq)]
pub struct PublicKey {
    pub(super) kind: PairKind,
    pub(super) bytes: Vec<u8>,
}

impl SecretKey {
    pub(crate) fn random(kind: KeyKind) -> Result<Self, Fault> {
        Ok(Self { kind, secret: Secret::random()? })
    }

    pub(crate) fn kind(&self) -> KeyKind {
        self.kind
    }

    /// The public half, or `None` for a symmetric key.
    pub fn public_key(&self) -> Option<PublicKey> {
        let KeyKind::Pair(kind) = self.kind else { return None };
        Some(PublicKey { kind, bytes: scrubbed(|| kind.public_key(&self.secret)) })
    }

    /// What this key makes of a slot. Only the slot's tag can say whether that is right.
    pub(crate) fn slot_secret(&self, lock: &Lock) -> Option<Secret> {
        match (self.kind, lock) {
            (KeyKind::Symmetric, Lock::Symmetric) => Some(self.secret.clone()),
            (KeyKind::Pair(ours), Lock::Pair(kind, encapsulated)) if ours == *kind => {
                kind.decapsulate(&self.secret, encapsulated)
            }
            _ => None,
        }
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretKey").field("kind", &self.kind).finish_non_exhaustive()
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({self})")
    }
}
