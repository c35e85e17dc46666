//! The header's bytes.

use std::io::Read;

use sha2::{Digest, Sha256};

use super::payload::{ChunkSize, Layout, cipher_number};
use super::slot::{Slot, SlotKind};
use crate::cipher::Cipher;
use crate::fault::{Damage, Fault, HeaderFlaw, Lookalike, Unsupported};
use crate::kdf::Stretch;
use crate::keys::{Lock, MAX_SLOTS};

pub(crate) const MAGIC: [u8; 8] = *b"\x89AEGIS\r\n";
pub(crate) const VERSION: u8 = 1;
const MAX_SLOTS_LEN: usize = 1 << 19;
/// Magic, version, cipher, chunk exponent and the length of the slots.
const START_LEN: usize = 15;
const MAC_LEN: usize = 32;
const CHECKSUM_LEN: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Strictness {
    Strict,
    /// Pass over a bad checksum, MAC or slot, as long as some slot opens.
    Salvage,
}

/// A header as read: nothing in it is authentic until it is unlocked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub layout: Layout,
    pub(super) slots: Vec<Slot>,
    pub(super) mac: [u8; MAC_LEN],
    pub(super) strictness: Strictness,
    /// What salvage has passed over.
    pub(super) flaw: Option<HeaderFlaw>,
}

impl From<HeaderFlaw> for Fault {
    fn from(flaw: HeaderFlaw) -> Self {
        Damage::Header(flaw).into()
    }
}

impl Header {
    /// Takes the header's bytes and no more.
    pub(crate) fn read(reader: &mut dyn Read, strictness: Strictness) -> Result<Self, Fault> {
        let mut bytes = Vec::new();
        read_more(reader, &mut bytes, MAGIC.len() + 1)?;
        if bytes[..MAGIC.len()] != MAGIC {
            return Err(Damage::Foreign(Lookalike::Unknown).into());
        }
        // Another version is believed only if the header is not a sound one of ours without it.
        let version = std::mem::replace(&mut bytes[MAGIC.len()], VERSION);
        let flaw = match (version, read_rest(reader, &mut bytes)) {
            (VERSION, Ok(true)) => None,
            (VERSION, Ok(false)) => Some(HeaderFlaw::Checksum),
            (_, Ok(true)) => Some(HeaderFlaw::Version),
            (VERSION, Err(fault)) | (_, Err(fault @ Fault::Read(_))) => return Err(fault),
            _ => return Err(Unsupported::Version(version).into()),
        };
        match (flaw, strictness) {
            (None, _) => Self::parse(&bytes, strictness, None),
            (Some(flaw), Strictness::Strict) => Err(flaw.into()),
            (Some(flaw), Strictness::Salvage) => {
                Self::parse(&bytes, strictness, Some(flaw)).map_err(|_| flaw.into())
            }
        }
    }

    fn parse(
        bytes: &[u8],
        strictness: Strictness,
        flaw: Option<HeaderFlaw>,
    ) -> Result<Self, Fault> {
        let (number, exponent) = (bytes[MAGIC.len() + 1], bytes[MAGIC.len() + 2]);
        let cipher = Cipher::ALL.into_iter().find(|cipher| cipher_number(*cipher) == number);
        let layout = Layout {
            cipher: cipher.ok_or(Unsupported::Cipher(number))?,
            chunk_size: ChunkSize::from_exponent(exponent).ok_or(HeaderFlaw::ChunkSize)?,
        };
        let (mut rest, &mac) = bytes[START_LEN..bytes.len() - CHECKSUM_LEN]
            .split_last_chunk()
            .ok_or(Damage::HeaderCut)?;
        let mut slots = Vec::new();
        while !rest.is_empty() && slots.len() < MAX_SLOTS {
            let (&[number, high, low], after) =
                rest.split_first_chunk().ok_or(HeaderFlaw::SlotLength)?;
            let body;
            (body, rest) = after
                .split_at_checked(u16::from_be_bytes([high, low]).into())
                .ok_or(HeaderFlaw::SlotLength)?;
            slots.push(match Slot::parse(number, body) {
                Err(_) if flaw.is_some() => Slot::Skipped(number, body.to_vec()),
                slot => slot?,
            });
        }
        if slots.is_empty() || !rest.is_empty() {
            return Err(HeaderFlaw::SlotCount.into());
        }
        if slots.iter().filter(|slot| slot.kind() == SlotKind::Passphrase).count() > 1 {
            return Err(HeaderFlaw::SecondPassphrase.into());
        }
        Ok(Self { layout, slots, mac, strictness, flaw })
    }

    /// All that the MAC covers.
    pub(super) fn authenticated_bytes(&self) -> Vec<u8> {
        let slots: Vec<u8> = self.slots.iter().flat_map(Slot::to_bytes).collect();
        let slots_len = (slots.len() as u32).to_be_bytes();
        [&MAGIC[..], &[VERSION], &self.layout.to_bytes(), &slots_len, &slots].concat()
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.authenticated_bytes();
        bytes.extend(self.mac);
        bytes.extend_from_slice(&Sha256::digest(&bytes)[..CHECKSUM_LEN]);
        bytes
    }

    pub(crate) fn len(&self) -> u64 {
        (self.authenticated_bytes().len() + MAC_LEN + CHECKSUM_LEN) as u64
    }

    pub(crate) fn slot_kinds(&self) -> impl ExactSizeIterator<Item = SlotKind> {
        self.slots.iter().map(Slot::kind)
    }

    /// The passphrase slot's parameters.
    pub(crate) fn stretch(&self) -> Option<Stretch> {
        self.slots.iter().find_map(|slot| match slot {
            Slot::Known(Lock::Passphrase(stretch), _) => Some(*stretch),
            _ => None,
        })
    }
}

/// Reads all that follows the version, and says whether the checksum holds.
fn read_rest(reader: &mut dyn Read, bytes: &mut Vec<u8>) -> Result<bool, Fault> {
    read_more(reader, bytes, START_LEN - bytes.len())?;
    let slots_len =
        bytes[START_LEN - 4..].iter().fold(0, |len, byte| len << 8 | usize::from(*byte));
    if slots_len > MAX_SLOTS_LEN {
        return Err(HeaderFlaw::SlotsTooLong.into());
    }
    read_more(reader, bytes, slots_len + MAC_LEN + CHECKSUM_LEN)?;
    let (checked, checksum) = bytes.split_at(bytes.len() - CHECKSUM_LEN);
    Ok(Sha256::digest(checked).starts_with(checksum))
}

fn read_more(reader: &mut dyn Read, bytes: &mut Vec<u8>, len: usize) -> Result<(), Fault> {
    bytes.reserve(len);
    let got = reader.take(len as u64).read_to_end(bytes).map_err(Fault::from_read)?;
    if got == len { Ok(()) } else { Err(Damage::HeaderCut.into()) }
}
