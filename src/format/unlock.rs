//! From secrets to a file key and back: making a header, and unlocking one.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::header::{Header, Strictness};
use super::payload::{Layout, Payload};
use super::slot::{Binding, Slot, SlotKind, Wrapped};
use crate::cipher::{Backend, Padded, tags_match};
use crate::fault::{Fault, HeaderFlaw, Unsupported};
use crate::kdf::{self, Label, Secret, scrubbed};
use crate::keys::{KeyKind, Lock, Passphrase, Recipient, Recipients, SecretKey};
use crate::size::Size;

/// The secrets to try on a file.
#[derive(Clone, Debug)]
pub(crate) struct Keyring {
    pub keys: Vec<SecretKey>,
    pub passphrase: Option<Passphrase>,
    pub kdf_limit: Size,
}

impl Default for Keyring {
    fn default() -> Self {
        Self { keys: Vec::new(), passphrase: None, kdf_limit: kdf::DEFAULT_LIMIT }
    }
}

pub(crate) struct Unlocked {
    pub payload: Payload,
    pub opened_by: SlotKind,
    /// What salvage passed over.
    pub flaw: Option<HeaderFlaw>,
}

impl Header {
    /// Starts a file for one recipient or more. The file key is fresh and never leaves this
    /// function, so no two files share one.
    pub(crate) fn create(
        recipients: &Recipients,
        layout: Layout,
        backend: Backend,
    ) -> Result<(Self, Payload), Fault> {
        scrubbed(|| {
            let file_key = Secret::random()?;
            let locks: Vec<_> = recipients.as_slice().iter().map(Recipient::lock).collect();
            assert!(!locks.is_empty(), "nobody could open the file");
            let all_types: Vec<u8> =
                locks.iter().map(|(lock, _)| SlotKind::of(lock).number()).collect();
            let mut slots = Vec::new();
            for (lock, secret) in locks {
                let binding = Binding { kind: SlotKind::of(&lock), all_types: &all_types, backend };
                slots.push(Slot::Known(lock, Wrapped::seal(&file_key, &secret, binding)?));
            }
            let mut header =
                Self { layout, slots, mac: [0; 32], strictness: Strictness::Strict, flaw: None };
            header.mac = header.compute_mac(&file_key);
            Ok((header, Payload::derive(&file_key, layout, backend)))
        })
    }

    pub(crate) fn unlock(&self, keyring: &Keyring, backend: Backend) -> Result<Unlocked, Fault> {
        scrubbed(|| {
            let (file_key, opened_by) = match (self.open_a_slot(keyring, backend), self.flaw) {
                // With a bad checksum, damage is the likelier cause of any refusal.
                (
                    Err(Fault::WrongSecret | Fault::Unsupported(_) | Fault::OverKdfLimit { .. }),
                    Some(flaw),
                ) => {
                    return Err(flaw.into());
                }
                (opened, _) => opened?,
            };
            let mac_holds = tags_match(&self.compute_mac(&file_key), &self.mac);
            let flaw = self.flaw.or((!mac_holds).then_some(HeaderFlaw::Mac));
            if let (Some(flaw), Strictness::Strict) = (flaw, self.strictness) {
                return Err(flaw.into());
            }
            Ok(Unlocked {
                payload: Payload::derive(&file_key, self.layout, backend),
                opened_by,
                flaw,
            })
        })
    }

    /// Tries the cheapest secrets first, so that a costly slot never blocks a key.
    fn open_a_slot(
        &self,
        keyring: &Keyring,
        backend: Backend,
    ) -> Result<(Secret, SlotKind), Fault> {
        let all_types: Vec<u8> = self.slot_kinds().map(SlotKind::number).collect();
        let known = self.slots.iter().filter_map(|slot| match slot {
            Slot::Known(lock, wrapped) => Some((lock, wrapped)),
            Slot::Skipped(..) => None,
        });
        let open = |lock: &Lock, wrapped: &Wrapped, secret: Secret| {
            let kind = SlotKind::of(lock);
            Some((wrapped.open(&secret, Binding { kind, all_types: &all_types, backend })?, kind))
        };

        let mut keys: Vec<&SecretKey> = keyring.keys.iter().collect();
        keys.sort_by_key(|key| key.kind() != KeyKind::Symmetric);
        for key in keys {
            let opened = known
                .clone()
                .find_map(|(lock, wrapped)| open(lock, wrapped, key.slot_secret(lock)?));
            if let Some(opened) = opened {
                return Ok(opened);
            }
        }
        for (lock, wrapped) in known.clone() {
            if let (Lock::Passphrase(stretch), Some(passphrase)) = (lock, &keyring.passphrase) {
                let secret = passphrase.slot_secret(stretch, keyring.kdf_limit)?;
                return open(lock, wrapped, secret).ok_or(Fault::WrongSecret);
            }
        }
        Err(if known.count() == 0 { Unsupported::Slots.into() } else { Fault::WrongSecret })
    }

    fn compute_mac(&self, file_key: &Secret) -> Padded {
        let mut key = Secret::zeroed();
        kdf::derive(file_key, Label::Header, &[], key.bytes_mut());
        let mac = Hmac::<Sha256>::new_from_slice(key.bytes()).expect("HMAC takes any key");
        mac.chain_update(self.authenticated_bytes()).finalize().into_bytes().into()
    }
}
