//! age's two kinds of key pair. A slot holds HPKE's `enc`, and its secret is HPKE's export.

use std::marker::PhantomData;
use std::sync::Arc;

use hpke::aead::ExportOnlyAead;
use hpke::kdf::HkdfSha256;
pub(crate) use hpke::kem::{X25519HkdfSha256 as X25519, XWingRejectNonContrib as PostQuantum};
use hpke::{Deserializable, Kem, OpModeR, OpModeS, Serializable};
use zeroize::Zeroizing;

use super::bech32_text::{self, decode_secret, encode_secret, prefix_len, starts_with};
use super::key::{Key, PublicKey, SecretKey};
use super::{Identity, POST_QUANTUM_LABEL, Recipient, SlotType, expect_len};
use crate::error::{Error, KeyError, Result};
use crate::kdf::{Secret, scrubbed};

pub(super) const INFO: &[u8] = b"aegis-enc v1";

pub(crate) static X25519_PAIR: SlotType = slot_type::<X25519>(3, "x25519", "X25519 key");
pub(crate) static POST_QUANTUM_PAIR: SlotType =
    slot_type::<PostQuantum>(4, "pq", "post-quantum key");

/// The constants that differ between the two kinds of key pair.
pub(crate) trait PairKem: Kem + 'static {
    const SLOT_TYPE: &'static SlotType;
    const SECRET_PREFIX: &str;
    const PUBLIC_PREFIX: &str;
    const LABELS: &[&str];
}

impl PairKem for X25519 {
    const SLOT_TYPE: &'static SlotType = &X25519_PAIR;
    const SECRET_PREFIX: &str = "AGE-SECRET-KEY-";
    const PUBLIC_PREFIX: &str = "age";
    const LABELS: &[&str] = &[];
}

/// The post-quantum KEM is ML-KEM-768 with X25519, also called X-Wing.
impl PairKem for PostQuantum {
    const SLOT_TYPE: &'static SlotType = &POST_QUANTUM_PAIR;
    const SECRET_PREFIX: &str = "AGE-SECRET-KEY-PQ-";
    const PUBLIC_PREFIX: &str = "age1pq";
    const LABELS: &[&str] = &[POST_QUANTUM_LABEL];
}

const fn slot_type<K: PairKem>(number: u8, name: &'static str, noun: &'static str) -> SlotType {
    SlotType {
        number,
        name,
        noun,
        is_public: true,
        check_parameters: |parameters| expect_len(parameters, K::EncappedKey::size()),
        parse_secret: |text| {
            let parse = || decode_secret(text, K::SECRET_PREFIX).map(SecretKey::new::<Pair<K>>);
            starts_with(text, K::SECRET_PREFIX).then(parse)
        },
        parse_public: |text| {
            // A valid key with a longer prefix is an age plugin's.
            let is_ours = starts_with(text, &format!("{}1", K::PUBLIC_PREFIX))
                && prefix_len(text).is_none_or(|len| len == K::PUBLIC_PREFIX.len());
            is_ours.then(|| Public::<K>::parse(text))
        },
    }
}

/// The secret half of a key pair.
pub(crate) struct Pair<K>(Secret, PhantomData<fn() -> K>);

impl<K> From<Secret> for Pair<K> {
    fn from(secret: Secret) -> Self {
        Self(secret, PhantomData)
    }
}

impl<K: PairKem> Pair<K> {
    fn private_key(&self) -> K::PrivateKey {
        K::PrivateKey::from_bytes(self.0.bytes()).expect("any 32 bytes are a private key")
    }

    fn public(&self) -> Public<K> {
        Public(scrubbed(|| K::sk_to_pk(&self.private_key()).to_bytes().to_vec()), PhantomData)
    }

    /// `None` if the X25519 shared secret is all zeros.
    fn decapsulate(&self, enc: &[u8]) -> Option<Secret> {
        let enc = K::EncappedKey::from_bytes(enc).ok()?;
        let private = self.private_key();
        let context = hpke::setup_receiver::<ExportOnlyAead, HkdfSha256, K>(
            &OpModeR::Base,
            &private,
            &enc,
            INFO,
        );
        let mut secret = Secret::zeroed();
        context.ok()?.export(&[], secret.bytes_mut()).ok().map(|()| secret)
    }
}

impl<K: PairKem> Identity for Pair<K> {
    fn slot_type(&self) -> &'static SlotType {
        K::SLOT_TYPE
    }

    fn slot_secret(&self, parameters: &[u8]) -> Result<Option<Secret>> {
        Ok(self.decapsulate(parameters))
    }
}

impl<K: PairKem> Key for Pair<K> {
    fn text(&self) -> Zeroizing<String> {
        encode_secret(K::SECRET_PREFIX, &self.0)
    }

    fn public_key(&self) -> Option<PublicKey> {
        Some(self.public().into_key())
    }

    fn recipient(&self) -> Arc<dyn Recipient> {
        Arc::new(self.public())
    }
}

/// The recipient for an X25519 point that is known to be valid.
pub(super) fn x25519_recipient(point: [u8; 32]) -> Arc<dyn Recipient> {
    Arc::new(Public::<X25519>(point.into(), PhantomData))
}

/// The public half of a key pair.
struct Public<K>(Vec<u8>, PhantomData<fn() -> K>);

impl<K: PairKem> Public<K> {
    fn parse(text: &str) -> Result<PublicKey> {
        let mut bytes = vec![0; K::PublicKey::size()];
        bech32_text::decode(text, K::PUBLIC_PREFIX, &mut bytes)?;
        // In both kinds of key, the X25519 point comes last.
        if !bytes.last_chunk().is_some_and(is_valid_point)
            || K::PublicKey::from_bytes(&bytes).is_err()
        {
            return Err(KeyError::InvalidPublicKey.into());
        }
        Ok(Self(bytes, PhantomData).into_key())
    }

    fn into_key(self) -> PublicKey {
        let text = bech32_text::encode_public(K::PUBLIC_PREFIX, &self.0);
        PublicKey { text, recipient: Arc::new(self) }
    }
}

/// Two kinds of X25519 point must be refused. With one of low order, anyone could compute the
/// shared secret. With one written as a number above the prime, not even the key's owner could,
/// because HPKE hashes the bytes as written and the owner would hash the reduced ones.
fn is_valid_point(point: &[u8; 32]) -> bool {
    let mut prime = [0xff; 32];
    prime[0] = 0xed;
    prime[31] = 0x7f;
    let is_reduced = point.iter().rev().lt(prime.iter().rev());
    // Decapsulating fails for exactly the points of low order, whatever the private key.
    is_reduced && Pair::<X25519>::from(Secret::zeroed()).decapsulate(point).is_some()
}

impl<K: PairKem> Recipient for Public<K> {
    fn slot_type(&self) -> &'static SlotType {
        K::SLOT_TYPE
    }

    fn new_slot(&self) -> Result<(Vec<u8>, Secret)> {
        let encapsulate = || {
            let public = K::PublicKey::from_bytes(&self.0)?;
            let (enc, context) =
                hpke::setup_sender::<ExportOnlyAead, HkdfSha256, K>(&OpModeS::Base, &public, INFO)?;
            let mut secret = Secret::zeroed();
            context.export(&[], secret.bytes_mut()).map(|()| (enc.to_bytes().to_vec(), secret))
        };
        encapsulate().map_err(|_| Error::Key(KeyError::InvalidPublicKey))
    }

    fn identifier(&self) -> &[u8] {
        &self.0
    }

    fn labels(&self) -> Vec<&str> {
        K::LABELS.into()
    }
}
