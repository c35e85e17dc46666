//! From secrets to a file key and back: making a header, and unlocking one.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::header::{Header, Strictness};
use super::payload::{Layout, Payload};
use super::signature::FrameKey;
use super::slot::{Slot, WrapContext};
use crate::cipher::Backend;
use crate::error::{Error, ErrorKind, HeaderError, Result, Unsupported};
use crate::kdf::{self, Label, Secret, scrubbed, scrubbed_for};
use crate::keys::{Identity, Keyring, Recipients, SYMMETRIC, SigningKey, SlotType, VerifyingKey};

pub(crate) struct Unlocked {
    pub payload: Payload,
    pub opened_by: &'static SlotType,
    /// The key that signed the header. Every frame must then carry a signature too.
    pub signer: Option<VerifyingKey>,
    /// The damage to the header that salvage has tolerated.
    pub tolerated_damage: Option<Error>,
}

impl Header {
    /// Starts a file. The file key is fresh and never leaves this function, so no two files share one.
    pub(crate) fn create(
        recipients: &Recipients,
        signer: Option<&SigningKey>,
        layout: Layout,
        backend: Backend,
    ) -> Result<(Self, Payload)> {
        let layout = Layout { is_signed: signer.is_some(), ..layout };
        let is_marked = recipients.are_marked;
        let recipients = recipients.as_slice();
        if recipients.is_empty() {
            return Err(Error::Argument("no key or passphrase was added"));
        }
        let is_symmetric = recipients.iter().all(|key| key.slot_type() == &SYMMETRIC);
        scrubbed_for(!is_symmetric || layout.is_signed, || {
            let file_key = Secret::random()?;
            let all_types: Vec<u8> = recipients.iter().map(|key| key.slot_type().number).collect();
            let wrapping = WrapContext { all_types: &all_types, backend };
            let public = signer.map(|signer| &signer.public);
            let mut slots = Vec::new();
            for recipient in recipients {
                slots.push(Slot::wrap(&file_key, &**recipient, is_marked, public, wrapping)?);
            }
            let start = Self::start(layout, &slots)?;
            let signed = signer.map(|signer| FrameKey::create(signer, &start, &file_key, backend));
            let (frame_key, record) = signed.transpose()?.unzip();
            let mac = |covered: &[u8]| compute_mac(&file_key, covered);
            let header = Self::assemble(start, record.as_deref(), mac)?;
            Ok((header, Payload::derive(&file_key, layout, frame_key, backend)))
        })
    }

    pub(crate) fn unlock(&self, keyring: &Keyring, backend: Backend) -> Result<Unlocked> {
        let signers = &keyring.signers;
        if signers.requires_signature() && !self.layout.is_signed {
            return Err(Error::Unsigned);
        }
        let is_symmetric = self.slot_types().all(|slot_type| slot_type == Some(&SYMMETRIC));
        // A delegate may unlock a protected key file, whatever slots this header has.
        let is_simple = is_symmetric && !self.layout.is_signed && keyring.delegates.is_empty();
        scrubbed_for(!is_simple, || {
            let (file_key, opened_by) =
                match (self.unwrap_file_key(keyring, backend), &self.tolerated_damage) {
                    // If no slot of a damaged header opens, the damage is the likeliest cause.
                    (Err(error), Some(damage)) if error.kind() != ErrorKind::Io => {
                        return Err(damage.clone());
                    }
                    (opened, _) => opened?,
                };
            let (layout, mut tolerated_damage) = self.check_mac(&file_key)?;
            let tolerates_bad_signature =
                self.strictness == Strictness::Salvage && signers.keys.is_empty();
            let mut frame_key = None;
            let mut signer = None;
            if layout.is_signed {
                let (record, start) = self.record(layout);
                match FrameKey::from_record(record, &start, &file_key, backend) {
                    Ok((key, signed_by)) => {
                        signers.check(&signed_by)?;
                        frame_key = Some(key);
                        signer = Some(signed_by);
                    }
                    Err(damage @ Error::Header(HeaderError::Signature))
                        if tolerates_bad_signature =>
                    {
                        tolerated_damage.get_or_insert(damage);
                    }
                    Err(error) => return Err(error),
                }
            }
            let payload = Payload::derive(&file_key, layout, frame_key, backend);
            Ok(Unlocked { payload, opened_by, signer, tolerated_damage })
        })
    }

    /// Checks whether each of `headers` is authentic under `keyring`, without checking its signer.
    /// Unlocking a header also scrubs the stack and derives the frames' keys, so with a symmetric
    /// key this check takes less than half as long.
    pub(crate) fn authenticate_all(
        headers: &[&Self],
        keyring: &Keyring,
        backend: Backend,
    ) -> Vec<Result<()>> {
        let authenticate = |header: &&Self| {
            let (file_key, _) = header.unwrap_file_key(keyring, backend)?;
            header.check_mac(&file_key).map(drop)
        };
        scrubbed(|| headers.iter().map(authenticate).collect())
    }

    /// Returns the true layout, and the damage that salvage has tolerated.
    fn check_mac(&self, file_key: &Secret) -> Result<(Layout, Option<Error>)> {
        let is_mac_valid =
            |layout: &Layout| self.is_authentic(*layout, |bytes| compute_mac(file_key, bytes));
        if is_mac_valid(&self.layout) && self.encodes_layout(self.layout) {
            Ok((self.layout, self.tolerated_damage.clone()))
        } else if self.strictness != Strictness::Salvage {
            Err(HeaderError::Mac.into())
        } else if let Some(layout) = Layout::all(self.layout.is_signed).find(is_mac_valid) {
            Ok((layout, Some(HeaderError::Layout.into())))
        } else {
            // The damage lies elsewhere. If the layout is wrong as well, no frame will open.
            Ok((self.layout, self.tolerated_damage.clone().or(Some(HeaderError::Mac.into()))))
        }
    }

    fn unwrap_file_key(
        &self,
        keyring: &Keyring,
        backend: Backend,
    ) -> Result<(Secret, &'static SlotType)> {
        if self.slot_types().all(|slot_type| slot_type.is_none()) {
            return Err(Unsupported::SlotTypes.into());
        }
        let all_types: Vec<u8> = self.slots.iter().map(|slot| slot.number).collect();
        let wrapping = WrapContext { all_types: &all_types, backend };
        let mut first_error = None;
        let try_identity = |identity: &dyn Identity| {
            let slot_type = identity.slot_type();
            let slots = || self.slots.iter().filter(|slot| slot.slot_type == Some(slot_type));
            identity.announce_slots(&slots().map(Slot::parameters).collect::<Vec<_>>());
            slots().find_map(|slot| match identity.slot_secret(slot.parameters()) {
                Ok(secret) => Some((slot.unwrap(&secret?, wrapping)?, slot_type)),
                Err(error) => {
                    first_error.get_or_insert(error);
                    None
                }
            })
        };
        keyring.find_map(try_identity).ok_or_else(|| first_error.unwrap_or(Error::WrongSecret))
    }
}

fn compute_mac(file_key: &Secret, covered: &[u8]) -> [u8; 32] {
    let mut key = Secret::zeroed();
    kdf::derive(file_key, Label::Header, &[], key.bytes_mut());
    let mac = Hmac::<Sha256>::new_from_slice(key.bytes()).expect("HMAC takes any key");
    mac.chain_update(covered).finalize().into_bytes().into()
}
