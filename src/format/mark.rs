//! Key marks. A mark is a slot's salt, chosen so that anyone who knows a public key can see that
//! the slot is for that key.
//!
//! A mark is only its writer's claim, and never decides whether a slot is tried.

use crate::kdf;
use crate::keys::{KeyId, SlotType, VerifyingKey};

const RANDOM_LEN: usize = 20;
/// In a signed file, the bytes from this offset to `RANDOM_LEN` are not random, but identify the
/// signer.
const SIGNER_START: usize = 12;
const FLAG_END: usize = RANDOM_LEN + 4;

/// The salt of a slot that is marked for some key.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub slot_type: &'static SlotType,
    pub(super) salt: [u8; 32],
}

impl Mark {
    /// The mark that `salt` holds, if any. A wholly random salt is mistaken for a mark once in
    /// 2^32.
    pub(super) fn in_salt(slot_type: &'static SlotType, salt: [u8; 32]) -> Option<Self> {
        (with_flag(salt) == salt).then_some(Self { slot_type, salt })
    }

    pub(crate) fn is_for(&self, key: &KeyId) -> bool {
        self.slot_type.number == key.slot_type && with_key(self.salt, key) == self.salt
    }

    /// Whether the mark says that `signer` signed the file. `key` must be the key that the mark is
    /// for.
    pub(crate) fn names_signer(&self, key: &KeyId, signer: &VerifyingKey) -> bool {
        with_signer(self.salt, key, signer) == self.salt
    }
}

/// Keeps the start of `random`, and derives the rest of the salt from that start and the keys.
pub(super) fn marked_salt(
    random: [u8; 32],
    key: &KeyId,
    signer: Option<&VerifyingKey>,
) -> [u8; 32] {
    let start = signer.map_or(random, |signer| with_signer(random, key, signer));
    with_key(with_flag(start), key)
}

fn with_signer(mut salt: [u8; 32], key: &KeyId, signer: &VerifyingKey) -> [u8; 32] {
    let (random, mark) = salt[..RANDOM_LEN].split_at_mut(SIGNER_START);
    let fingerprint = signer.fingerprint();
    let label = b"aegis-enc v2 signer mark";
    kdf::hkdf(random, &[label, fingerprint.as_bytes(), &[key.slot_type], &key.bytes], mark);
    salt
}

fn with_key(mut salt: [u8; 32], key: &KeyId) -> [u8; 32] {
    let (start, mark) = salt.split_at_mut(FLAG_END);
    kdf::hkdf(&start[..RANDOM_LEN], &[b"aegis-enc v1 mark", &[key.slot_type], &key.bytes], mark);
    salt
}

fn with_flag(mut salt: [u8; 32]) -> [u8; 32] {
    let (random, flag) = salt[..FLAG_END].split_at_mut(RANDOM_LEN);
    kdf::hkdf(random, &[b"aegis-enc v1 marked"], flag);
    salt
}
