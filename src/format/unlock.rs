//! From secrets to a file key and back: making a header, and unlocking one.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::header::{Header, Strictness};
use super::payload::{Layout, Payload};
use super::signature::FrameKey;
use super::slot::{Slot, Wrapping};
use crate::cipher::Backend;
use crate::error::{Error, ErrorKind, HeaderError, Newer, Result};
use crate::kdf::{self, Label, Secret, scrubbed};
use crate::keys::{Identity, Keyring, Recipients, SigningKey, SlotType, VerifyingKey};

pub(crate) struct Unlocked {
    pub payload: Payload,
    pub opened_by: &'static SlotType,
    /// Whose signature the header has, which each frame must then have too.
    pub signer: Option<VerifyingKey>,
    /// The damage to the header that salvage passed over.
    pub passed_over: Option<Error>,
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
        let (is_marked, recipients) = (recipients.are_marked, recipients.as_slice());
        if recipients.is_empty() {
            return Err(Error::Argument("no key or passphrase was added"));
        }
        scrubbed(|| {
            let file_key = Secret::random()?;
            let all_types: Vec<u8> = recipients.iter().map(|key| key.slot_type().number).collect();
            let wrapping = Wrapping { all_types: &all_types, backend };
            let public = signer.map(|signer| &signer.public);
            let slots = recipients
                .iter()
                .map(|key| Slot::wrap(&file_key, &**key, is_marked, public, wrapping));
            let start = Self::start(layout, &slots.collect::<Result<Vec<_>>>()?)?;
            let signed = signer.map(|signer| FrameKey::create(signer, &start, &file_key, backend));
            let (frame_key, record) = signed.transpose()?.unzip();
            let mac = |covered: &[u8]| compute_mac(&file_key, covered);
            let header = Self::assemble(start, record.as_deref(), mac)?;
            Ok((header, Payload::derive(&file_key, layout, frame_key, backend)))
        })
    }

    pub(crate) fn unlock(&self, keyring: &Keyring, backend: Backend) -> Result<Unlocked> {
        let signers = &keyring.signers;
        if signers.require_signature() && !self.layout.is_signed {
            return Err(Error::Unsigned);
        }
        scrubbed(|| {
            let (file_key, opened_by) = self.open_a_slot(keyring, backend).map_err(|error| {
                // In a damaged header, the damage is the likelier cause of any refusal.
                self.passed_over.clone().filter(|_| error.kind() != ErrorKind::Io).unwrap_or(error)
            })?;
            let (layout, mut passed_over) = self.check_mac(&file_key)?;
            let may_do_without = self.strictness == Strictness::Salvage && signers.keys.is_empty();
            let (mut frame_key, mut signer) = (None, None);
            if layout.is_signed {
                let (record, start) = self.record(layout);
                match FrameKey::from_record(record, &start, &file_key, backend) {
                    Ok((key, signed_by)) => {
                        signers.check(&signed_by)?;
                        (frame_key, signer) = (Some(key), Some(signed_by));
                    }
                    Err(damage @ Error::Header(HeaderError::Signature)) if may_do_without => {
                        passed_over.get_or_insert(damage);
                    }
                    Err(error) => return Err(error),
                }
            }
            let payload = Payload::derive(&file_key, layout, frame_key, backend);
            Ok(Unlocked { payload, opened_by, signer, passed_over })
        })
    }

    /// Says which of `headers` are authentic under `keyring`. With a symmetric key, that takes less
    /// than half as long as unlocking each, which scrubs the stack and derives the frames' keys.
    pub(crate) fn which_are_under(
        headers: &[&Self],
        keyring: &Keyring,
        backend: Backend,
    ) -> Vec<Result<()>> {
        let is_under = |header: &&Self| {
            let (file_key, _) = header.open_a_slot(keyring, backend)?;
            header.check_mac(&file_key).map(drop)
        };
        scrubbed(|| headers.iter().map(is_under).collect())
    }

    /// Returns the true layout, and the damage that salvage has passed over.
    fn check_mac(&self, file_key: &Secret) -> Result<(Layout, Option<Error>)> {
        let mac_holds =
            |layout: &Layout| self.is_authentic(*layout, |bytes| compute_mac(file_key, bytes));
        if mac_holds(&self.layout) && self.states(self.layout) {
            Ok((self.layout, self.passed_over.clone()))
        } else if self.strictness != Strictness::Salvage {
            Err(HeaderError::Mac.into())
        } else if let Some(layout) = Layout::all(self.layout.is_signed).find(mac_holds) {
            Ok((layout, Some(HeaderError::Layout.into())))
        } else {
            // The damage lies elsewhere. If the layout is wrong as well, no frame will open.
            Ok((self.layout, self.passed_over.clone().or(Some(HeaderError::Mac.into()))))
        }
    }

    fn open_a_slot(
        &self,
        keyring: &Keyring,
        backend: Backend,
    ) -> Result<(Secret, &'static SlotType)> {
        if self.slot_types().all(|slot_type| slot_type.is_none()) {
            return Err(Newer::SlotSummary.into());
        }
        let all_types: Vec<u8> = self.slots.iter().map(|slot| slot.number).collect();
        let (wrapping, mut first_error) = (Wrapping { all_types: &all_types, backend }, None);
        let try_identity = |identity: &dyn Identity| {
            let slot_type = identity.slot_type();
            let slots = || self.slots.iter().filter(|slot| slot.slot_type == Some(slot_type));
            identity.preview(&slots().map(Slot::parameters).collect::<Vec<_>>());
            slots().find_map(|slot| {
                let secret = identity.slot_secret(slot.parameters());
                let secret =
                    secret.map_err(|error| _ = first_error.get_or_insert(error)).ok()??;
                Some((slot.unwrap(&secret, wrapping)?, slot_type))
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
