//! The two kinds of key pair, through HPKE's secret export.

use hpke::aead::ExportOnlyAead;
use hpke::kdf::HkdfSha256;
use hpke::kem::{X25519HkdfSha256, XWingRejectNonContrib};
use hpke::{Deserializable, Kem, OpModeR, OpModeS, Serializable};

use crate::kdf::Secret;

const INFO: &[u8] = b"aegis-enc v1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PairKind {
    X25519,
    /// ML-KEM-768 with X25519: X-Wing.
    PostQuantum,
}

impl PairKind {
    pub(super) const fn public_len(self) -> usize {
        match self {
            Self::X25519 => 32,
            Self::PostQuantum => 1216,
        }
    }

    pub(crate) const fn encapsulated_len(self) -> usize {
        match self {
            Self::X25519 => 32,
            Self::PostQuantum => 1120,
        }
    }

    pub(super) fn public_key(self, private: &Secret) -> Vec<u8> {
        match self {
            Self::X25519 => public_key::<X25519HkdfSha256>(private),
            Self::PostQuantum => public_key::<XWingRejectNonContrib>(private),
        }
    }

    /// Whether some secret key could open what is sealed to `public`, and nobody else could.
    pub(super) fn is_sound(self, public: &[u8]) -> bool {
        public.last_chunk().is_some_and(is_sound_point)
            && match self {
                Self::X25519 => true,
                Self::PostQuantum => {
                    <XWingRejectNonContrib as Kem>::PublicKey::from_bytes(public).is_ok()
                }
            }
    }

    /// HPKE's `enc` and the secret that it carries, for a key that [`Self::is_sound`].
    pub(super) fn encapsulate(self, public: &[u8]) -> (Vec<u8>, Secret) {
        let sealed = match self {
            Self::X25519 => encapsulate::<X25519HkdfSha256>(public),
            Self::PostQuantum => encapsulate::<XWingRejectNonContrib>(public),
        };
        sealed.expect("the key was checked when it was read")
    }

    /// `None` if the X25519 shared secret is all zeros.
    pub(super) fn decapsulate(self, private: &Secret, encapsulated: &[u8]) -> Option<Secret> {
        match self {
            Self::X25519 => decapsulate::<X25519HkdfSha256>(private, encapsulated),
            Self::PostQuantum => decapsulate::<XWingRejectNonContrib>(private, encapsulated),
        }
    }
}

/// A point of low order gives a secret that everyone knows. One that is not reduced differs from
/// its owner's own encoding, which HPKE hashes, and so gives a secret that nobody knows.
fn is_sound_point(point: &[u8; 32]) -> bool {
    let mut prime = [0xff; 32];
    (prime[0], prime[31]) = (0xed, 0x7f);
    let is_reduced = point.iter().rev().lt(prime.iter().rev());
    is_reduced && decapsulate::<X25519HkdfSha256>(&Secret::zeroed(), point).is_some()
}

fn private_key<K: Kem>(private: &Secret) -> K::PrivateKey {
    K::PrivateKey::from_bytes(private.bytes()).expect("any 32 bytes are a private key")
}

fn public_key<K: Kem>(private: &Secret) -> Vec<u8> {
    K::sk_to_pk(&private_key::<K>(private)).to_bytes().to_vec()
}

fn encapsulate<K: Kem>(public: &[u8]) -> Option<(Vec<u8>, Secret)> {
    let public = K::PublicKey::from_bytes(public).ok()?;
    let (encapsulated, context) =
        hpke::setup_sender::<ExportOnlyAead, HkdfSha256, K>(&OpModeS::Base, &public, INFO).ok()?;
    let mut secret = Secret::zeroed();
    context.export(&[], secret.bytes_mut()).ok()?;
    Some((encapsulated.to_bytes().to_vec(), secret))
}

fn decapsulate<K: Kem>(private: &Secret, encapsulated: &[u8]) -> Option<Secret> {
    let encapsulated = K::EncappedKey::from_bytes(encapsulated).ok()?;
    let private = private_key::<K>(private);
    let context = hpke::setup_receiver::<ExportOnlyAead, HkdfSha256, K>(
        &OpModeR::Base,
        &private,
        &encapsulated,
        INFO,
    );
    let mut secret = Secret::zeroed();
    context.ok()?.export(&[], secret.bytes_mut()).ok()?;
    Some(secret)
}
