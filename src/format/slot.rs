//! A slot: the file key, wrapped under one secret.

use std::slice;

use super::mark::{Mark, marked_salt};
use crate::cipher::{Aead, Backend, Cipher, Message, Padded, TagLen};
use crate::error::{HeaderError, Result};
use crate::kdf::{self, Label, Secret};
use crate::keys::{Recipient, SLOT_TYPES, SlotType, VerifyingKey};

/// A slot of a known type ends with a salt, the sealed file key and a tag, of 32 bytes each.
const WRAPPED_LEN: usize = 96;

#[derive(Clone)]
pub(super) struct Slot {
    pub number: u8,
    /// The slot's type, if the type is known and the body is valid for it.
    pub slot_type: Option<&'static SlotType>,
    body: Vec<u8>,
}

/// The inputs to key wrapping that all the slots of one header share.
#[derive(Clone, Copy)]
pub(super) struct WrapContext<'a> {
    /// The type of every slot. Each slot's key depends on all the types, so that no slot can be
    /// stripped.
    pub all_types: &'a [u8],
    pub backend: Backend,
}

impl WrapContext<'_> {
    /// Derives the key that wraps the file key. The salt makes the key unique to one slot.
    fn key(self, number: u8, secret: &Secret, salt: &[u8]) -> OneTimeKey {
        let context = [&[number], salt, self.all_types].concat();
        OneTimeKey::derive(secret, Label::Slot, &context, self.backend)
    }
}

/// An AEGIS-256 key that seals only one message, so that its nonce can be zero.
pub(super) struct OneTimeKey(Aead);

impl OneTimeKey {
    pub(super) fn derive(secret: &Secret, label: Label, context: &[u8], backend: Backend) -> Self {
        let mut key = Secret::zeroed();
        kdf::derive(secret, label, context, key.bytes_mut());
        Self(Aead::new(Cipher::Aegis256, backend, key.bytes(), TagLen::Long))
    }

    pub(super) fn seal(self, data: &mut [u8]) -> Padded {
        let mut message = Message::new([0; 32], data);
        self.0.seal(slice::from_mut(&mut message));
        message.tag
    }

    /// Decrypts `data` in place, and returns whether the tag is right.
    pub(super) fn open(self, data: &mut [u8], tag: &Padded) -> bool {
        let mut message = Message::new([0; 32], data);
        message.tag = *tag;
        self.0.open(slice::from_mut(&mut message));
        message.is_authentic()
    }
}

impl Slot {
    pub(super) fn wrap(
        file_key: &Secret,
        recipient: &dyn Recipient,
        is_marked: bool,
        signer: Option<&VerifyingKey>,
        wrapping: WrapContext<'_>,
    ) -> Result<Self> {
        let slot_type = recipient.slot_type();
        let (parameters, secret) = recipient.new_slot()?;
        let mut salt = [0; 32];
        let mut sealed_key = file_key.clone();
        kdf::fill_random(&mut salt)?;
        if is_marked && let Some(key) = recipient.key_id() {
            salt = marked_salt(salt, &key, signer);
        }
        let tag = wrapping.key(slot_type.number, &secret, &salt).seal(sealed_key.bytes_mut());
        let body = [&parameters, &salt[..], sealed_key.bytes(), &tag].concat();
        Ok(Self { number: slot_type.number, slot_type: Some(slot_type), body })
    }

    /// The file key, if `secret` is the right one. The slot must be of a known type.
    pub(super) fn unwrap(&self, secret: &Secret, wrapping: WrapContext<'_>) -> Option<Secret> {
        let [.., salt, sealed_key, tag] = self.body.as_rchunks().1 else { return None };
        let mut file_key = Secret::copied(sealed_key);
        wrapping.key(self.number, secret, salt).open(file_key.bytes_mut(), tag).then_some(file_key)
    }

    pub(super) fn mark(&self) -> Option<Mark> {
        let [.., salt, _, _] = self.body.as_rchunks().1 else { return None };
        Mark::in_salt(self.slot_type.filter(|known| known.is_public)?, *salt)
    }

    pub(super) fn parameters(&self) -> &[u8] {
        &self.body[..self.body.len().saturating_sub(WRAPPED_LEN)]
    }

    /// Takes one slot from the start of `bytes`.
    pub(super) fn split_off(bytes: &mut &[u8]) -> Option<Self> {
        let (&[number, high, low], rest) = bytes.split_first_chunk()?;
        let (body, after) = rest.split_at_checked(u16::from_be_bytes([high, low]).into())?;
        *bytes = after;
        Some(Self { number, slot_type: None, body: body.to_vec() })
    }

    /// Looks up the slot's type, and checks the slot against it.
    pub(super) fn recognise(&mut self) -> Result<()> {
        if let Some(slot_type) = SLOT_TYPES.iter().find(|known| known.number == self.number) {
            if self.body.len() < WRAPPED_LEN {
                return Err(HeaderError::SlotLength.into());
            }
            (slot_type.check_parameters)(self.parameters())?;
            self.slot_type = Some(slot_type);
        }
        Ok(())
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        [&[self.number][..], &(self.body.len() as u16).to_be_bytes(), &self.body].concat()
    }
}
