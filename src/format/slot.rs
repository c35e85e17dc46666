//! A slot: the file key, wrapped under one secret.

use std::slice;

use crate::cipher::{Aead, Backend, Cipher, Message, Padded, TagLen};
use crate::fault::{Fault, HeaderFlaw};
use crate::kdf::{self, Cost, Label, Secret, Stretch};
use crate::keys::{Lock, PairKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SlotKind {
    Passphrase,
    Symmetric,
    Pair(PairKind),
    Unknown(u8),
}

impl SlotKind {
    fn from_number(number: u8) -> Self {
        match number {
            1 => Self::Passphrase,
            2 => Self::Symmetric,
            3 => Self::Pair(PairKind::X25519),
            4 => Self::Pair(PairKind::PostQuantum),
            _ => Self::Unknown(number),
        }
    }

    pub(super) fn number(self) -> u8 {
        match self {
            Self::Passphrase => 1,
            Self::Symmetric => 2,
            Self::Pair(PairKind::X25519) => 3,
            Self::Pair(PairKind::PostQuantum) => 4,
            Self::Unknown(number) => number,
        }
    }

    pub(super) fn of(lock: &Lock) -> Self {
        match lock {
            Lock::Passphrase(_) => Self::Passphrase,
            Lock::Symmetric => Self::Symmetric,
            Lock::Pair(kind, _) => Self::Pair(*kind),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    Known(Lock, Wrapped),
    /// A type and the bytes after the length, which we cannot use.
    Skipped(u8, Vec<u8>),
}

impl Slot {
    pub(super) fn parse(number: u8, body: &[u8]) -> Result<Self, HeaderFlaw> {
        let kind = SlotKind::from_number(number);
        if let SlotKind::Unknown(_) = kind {
            return Ok(Self::Skipped(number, body.to_vec()));
        }
        let (parameters, wrapped) = Wrapped::split_off(body).ok_or(HeaderFlaw::SlotLength)?;
        let lock = match (kind, parameters) {
            (SlotKind::Passphrase, &[m0, m1, m2, m3, passes, lanes, ref salt @ ..]) => {
                let salt = salt.try_into().map_err(|_| HeaderFlaw::SlotLength)?;
                let cost = Cost::new(u32::from_be_bytes([m0, m1, m2, m3]), passes, lanes);
                Lock::Passphrase(Stretch { cost: cost.ok_or(HeaderFlaw::Cost)?, salt })
            }
            (SlotKind::Symmetric, []) => Lock::Symmetric,
            (SlotKind::Pair(pair), _) if parameters.len() == pair.encapsulated_len() => {
                Lock::Pair(pair, parameters.to_vec())
            }
            _ => return Err(HeaderFlaw::SlotLength),
        };
        Ok(Self::Known(lock, wrapped))
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let body = match self {
            Self::Known(lock, Wrapped { salt, sealed_key, tag }) => {
                let parameters = match lock {
                    Lock::Passphrase(Stretch { cost, salt }) => {
                        [&cost.memory_kib().to_be_bytes()[..], &[cost.passes(), cost.lanes()], salt]
                            .concat()
                    }
                    Lock::Symmetric => Vec::new(),
                    Lock::Pair(_, encapsulated) => encapsulated.clone(),
                };
                [&parameters[..], salt, sealed_key, tag].concat()
            }
            Self::Skipped(_, body) => body.clone(),
        };
        [&[self.kind().number()][..], &(body.len() as u16).to_be_bytes(), &body].concat()
    }

    pub(super) fn kind(&self) -> SlotKind {
        match self {
            Self::Known(lock, _) => SlotKind::of(lock),
            Self::Skipped(number, _) => SlotKind::Unknown(*number),
        }
    }
}

/// What a slot's key is bound to, beside its secret and salt.
#[derive(Clone, Copy)]
pub(super) struct Binding<'a> {
    pub kind: SlotKind,
    /// The type of every slot in the header, so that none can be stripped.
    pub all_types: &'a [u8],
    pub backend: Backend,
}

impl Binding<'_> {
    /// The salt makes the key unique, so the nonce can be zero.
    fn aead(self, secret: &Secret, salt: &[u8; 32]) -> Aead {
        let context = [&[self.kind.number()][..], salt, self.all_types].concat();
        let mut key = Secret::zeroed();
        kdf::derive(secret, Label::Slot, &context, key.bytes_mut());
        Aead::new(Cipher::Aegis256, self.backend, key.bytes(), TagLen::Long)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Wrapped {
    salt: [u8; 32],
    sealed_key: [u8; 32],
    tag: Padded,
}

impl Wrapped {
    fn split_off(body: &[u8]) -> Option<(&[u8], Self)> {
        let (body, &tag) = body.split_last_chunk()?;
        let (body, &sealed_key) = body.split_last_chunk()?;
        let (parameters, &salt) = body.split_last_chunk()?;
        Some((parameters, Self { salt, sealed_key, tag }))
    }

    pub(super) fn seal(
        file_key: &Secret,
        secret: &Secret,
        binding: Binding<'_>,
    ) -> Result<Self, Fault> {
        let mut salt = [0; 32];
        kdf::fill_random(&mut salt)?;
        let mut sealed_key = *file_key.bytes();
        let mut message = Message::new([0; 32], &mut sealed_key);
        binding.aead(secret, &salt).seal(slice::from_mut(&mut message));
        Ok(Self { salt, tag: message.tag, sealed_key })
    }

    pub(super) fn open(&self, secret: &Secret, binding: Binding<'_>) -> Option<Secret> {
        let mut file_key = Secret::copied(&self.sealed_key);
        let mut message = Message::new([0; 32], file_key.bytes_mut());
        message.tag = self.tag;
        binding.aead(secret, &self.salt).open(slice::from_mut(&mut message));
        message.is_authentic().then_some(file_key)
    }
}
