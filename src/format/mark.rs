//! Key marks: a slot's salt that shows, to whoever knows a public key, that the slot is for that key.
//!
//! A mark is only its writer's claim, and never decides whether a slot is tried.

use crate::kdf;
use crate::keys::KeyId;

const RANDOM_LEN: usize = 20;
const FLAG_END: usize = RANDOM_LEN + 4;

/// The salt of a slot that is marked for some key.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    slot_type: u8,
    pub(super) salt: [u8; 32],
}

impl Mark {
    /// Keeps the start of `random`, and derives the rest of the salt from that start and `key`.
    pub(super) fn new(random: [u8; 32], key: &KeyId) -> Self {
        let mut salt = with_flag(random);
        let info: [&[u8]; 3] = [b"aegis-enc v1 mark", &[key.slot_type], &key.bytes];
        kdf::hkdf(&random[..RANDOM_LEN], &info, &mut salt[FLAG_END..]);
        Self { slot_type: key.slot_type, salt }
    }

    /// The mark that `salt` holds, if any. A wholly random salt passes for a mark once in 2^32.
    pub(super) fn in_salt(slot_type: u8, salt: [u8; 32]) -> Option<Self> {
        (with_flag(salt) == salt).then_some(Self { slot_type, salt })
    }

    pub(crate) fn is_for(&self, key: &KeyId) -> bool {
        self.slot_type == key.slot_type && Self::new(self.salt, key).salt == self.salt
    }
}

fn with_flag(mut salt: [u8; 32]) -> [u8; 32] {
    let (random, flag) = salt[..FLAG_END].split_at_mut(RANDOM_LEN);
    kdf::hkdf(random, &[b"aegis-enc v1 marked"], flag);
    salt
}
