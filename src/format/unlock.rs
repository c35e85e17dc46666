//! From secrets to a file key and back: making a header, and unlocking one.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::header::{Header, Strictness};
use super::payload::{Layout, Payload};
use super::slot::{Slot, Wrapping};
use crate::cipher::Backend;
use crate::error::{Error, ErrorKind, Result};
use crate::kdf::{self, Label, Secret, scrubbed};
use crate::keys::{Identity, Keyring, Recipients, SlotType};

#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the program reports these"))]
pub(crate) struct Unlocked {
    pub payload: Payload,
    pub opened_by: &'static SlotType,
    /// The damage to the header that salvage passed over.
    pub passed_over: Option<Error>,
}

impl Header {
    /// Starts a file. Its key is fresh and never leaves this function, so no two files share one.
    pub(crate) fn create(
        recipients: &Recipients,
        layout: Layout,
        backend: Backend,
    ) -> Result<(Self, Payload)> {
        let recipients = recipients.as_slice();
        if recipients.is_empty() {
            return Err(Error::Argument("no key or passphrase was added"));
        }
        scrubbed(|| {
            let file_key = Secret::random()?;
            let all_types: Vec<u8> = recipients.iter().map(|it| it.slot_type().number).collect();
            let wrapping = Wrapping { all_types: &all_types, backend };
            let slots = recipients.iter().map(|it| Slot::wrap(&file_key, &**it, wrapping));
            let slots = slots.collect::<Result<_, _>>()?;
            let header = Self::assemble(layout, slots, |bytes| compute_mac(&file_key, bytes));
            Ok((header, Payload::derive(&file_key, layout, backend)))
        })
    }

    pub(crate) fn unlock(&self, keyring: &Keyring, backend: Backend) -> Result<Unlocked> {
        scrubbed(|| {
            let (file_key, opened_by) = self.open_a_slot(keyring, backend).map_err(|error| {
                // In a damaged header, the damage is the likelier cause of any refusal.
                self.passed_over.clone().filter(|_| error.kind() != ErrorKind::Io).unwrap_or(error)
            })?;
            let mac_holds =
                |it: &Layout| self.is_authentic(*it, |bytes| compute_mac(&file_key, bytes));
            let (layout, passed_over) = if mac_holds(&self.layout) && self.states(self.layout) {
                (self.layout, self.passed_over.clone())
            } else if self.strictness != Strictness::Salvage {
                return Err(Error::HeaderMac);
            } else if let Some(layout) = Layout::all().find(mac_holds) {
                (layout, Some(Error::HeaderLayout))
            } else {
                // The damage lies elsewhere. If the layout is wrong as well, no frame will open.
                (self.layout, self.passed_over.clone().or(Some(Error::HeaderMac)))
            };
            Ok(Unlocked {
                payload: Payload::derive(&file_key, layout, backend),
                opened_by,
                passed_over,
            })
        })
    }

    fn open_a_slot(
        &self,
        keyring: &Keyring,
        backend: Backend,
    ) -> Result<(Secret, &'static SlotType)> {
        if self.slot_types().all(|it| it.is_none()) {
            return Err(Error::NewerSlots);
        }
        let all_types: Vec<u8> = self.slots.iter().map(|slot| slot.number).collect();
        let wrapping = Wrapping { all_types: &all_types, backend };
        let try_identity = |identity: &dyn Identity| {
            for slot in self.slots.iter().filter(|it| it.slot_type == Some(identity.slot_type())) {
                let secret = identity.slot_secret(slot.parameters())?;
                if let Some(file_key) = secret.and_then(|secret| slot.unwrap(&secret, wrapping)) {
                    return Ok(Some((file_key, identity.slot_type())));
                }
            }
            Ok(None)
        };
        keyring.find_map(|it| try_identity(it).transpose()).unwrap_or(Err(Error::WrongSecret))
    }
}

fn compute_mac(file_key: &Secret, covered: &[u8]) -> [u8; 32] {
    let mut key = Secret::zeroed();
    kdf::derive(file_key, Label::Header, &[], key.bytes_mut());
    let mac = Hmac::<Sha256>::new_from_slice(key.bytes()).expect("HMAC takes any key");
    mac.chain_update(covered).finalize().into_bytes().into()
}
