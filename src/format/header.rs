//! The header's bytes.

use sha2::{Digest, Sha256};

use super::mark::Mark;
use super::payload::Layout;
use super::slot::Slot;
use crate::cipher::tags_match;
use crate::error::{Error, ForeignFormat, HeaderError, RecipientsError, Result, Unsupported};
use crate::kdf::Params;
use crate::keys::{MAX_SLOTS, PASSPHRASE, SlotType};
use crate::source::{self, Source};

pub(crate) const MAGIC: [u8; 8] = *b"\x89AEGIS\r\n";
/// Room for a header with one or two ordinary slots.
pub(crate) const USUAL_HEADER_LEN: usize = 256;
const UNSIGNED: u8 = 1;
const SIGNED: u8 = 2;
const MAX_SLOTS_LEN: usize = 1 << 19;
const MAX_RECORD_LEN: usize = 1 << 14;

const VERSION_AT: usize = 8;
const LAYOUT_AT: usize = 9;
const SLOTS_LEN_AT: usize = 11;
const SLOTS_AT: usize = 15;
const LENGTH_LEN: usize = 4;
const MAC_LEN: usize = 32;
const CHECKSUM_LEN: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Strictness {
    Strict,
    /// Tolerate damage to the outer layer, so that the plaintext that it has cost can be listed.
    ListDamage,
    /// Also tolerate damage to the header, as long as some slot opens.
    Salvage,
}

/// A header as it was read. Nothing in it is authentic until it is unlocked.
#[derive(Clone)]
pub(crate) struct Header {
    bytes: Vec<u8>,
    pub layout: Layout,
    pub(super) slots: Vec<Slot>,
    pub strictness: Strictness,
    /// The damage to the header that salvage has tolerated.
    pub(super) tolerated_damage: Option<Error>,
}

impl Header {
    /// A new header's bytes, up to the end of its slots.
    pub(super) fn start(layout: Layout, slots: &[Slot]) -> Result<Vec<u8>> {
        let slots: Vec<u8> = slots.iter().flat_map(Slot::to_bytes).collect();
        if slots.len() > MAX_SLOTS_LEN {
            return Err(RecipientsError::SlotsTooLong.into());
        }
        let version = if layout.is_signed { SIGNED } else { UNSIGNED };
        Ok([&MAGIC[..], &[version], &layout.to_bytes(), &with_length(&slots)].concat())
    }

    /// Completes the bytes from [`Self::start`] with any signer record, the MAC and the checksum.
    /// `mac` is given all the bytes before the MAC.
    pub(super) fn assemble(
        mut bytes: Vec<u8>,
        record: Option<&[u8]>,
        mac: impl FnOnce(&[u8]) -> [u8; MAC_LEN],
    ) -> Result<Self> {
        bytes.extend(record.map(with_length).unwrap_or_default());
        bytes.extend(mac(&bytes));
        bytes.extend_from_slice(&Sha256::digest(&bytes)[..CHECKSUM_LEN]);
        Self::parse(bytes, Strictness::Strict, None)
    }

    /// Takes the header's bytes from `source`, and no more.
    pub(crate) fn read(source: &mut dyn Source, strictness: Strictness) -> Result<Self> {
        let mut bytes = Vec::with_capacity(USUAL_HEADER_LEN);
        read_more(source, &mut bytes, VERSION_AT + 1)?;
        let stated_version = bytes[VERSION_AT];
        if bytes[..MAGIC.len()] != MAGIC {
            bytes[..MAGIC.len()].copy_from_slice(&MAGIC);
            if strictness == Strictness::Salvage
                && read_rest(source, &mut bytes).is_ok()
                && let Ok(salvaged) =
                    Self::parse(bytes, strictness, Some(HeaderError::Magic.into()))
            {
                return Ok(salvaged);
            }
            return Err(Error::Foreign(ForeignFormat::Unknown));
        }
        let damage = match (stated_version, read_rest(source, &mut bytes)) {
            (_, Ok(true)) if stated_version == bytes[VERSION_AT] => {
                return Self::parse(bytes, strictness, None);
            }
            (_, Ok(true)) => Error::Header(HeaderError::Version),
            (UNSIGNED | SIGNED, Ok(false)) => Error::Header(HeaderError::Checksum),
            (UNSIGNED | SIGNED, Err(error)) | (_, Err(error @ Error::Read(_))) => {
                return Err(error);
            }
            _ => return Err(Unsupported::Version(stated_version).into()),
        };
        match strictness {
            Strictness::Strict | Strictness::ListDamage => Err(damage),
            Strictness::Salvage => {
                Self::parse(bytes, strictness, Some(damage.clone())).or(Err(damage))
            }
        }
    }

    fn parse(
        bytes: Vec<u8>,
        strictness: Strictness,
        tolerated_damage: Option<Error>,
    ) -> Result<Self> {
        let is_damaged = tolerated_damage.is_some();
        let is_signed = bytes[VERSION_AT] == SIGNED;
        let layout = match Layout::from_bytes([bytes[LAYOUT_AT], bytes[LAYOUT_AT + 1]], is_signed) {
            // Unlocking finds the true layout of a damaged header, so any layout will do until then.
            Err(_) if is_damaged => Layout { is_signed, ..Layout::default() },
            layout => layout?,
        };
        let mut rest = &bytes[SLOTS_AT..slots_end(&bytes)];
        let mut slots = Vec::new();
        while !rest.is_empty() && slots.len() < MAX_SLOTS {
            let mut slot = Slot::split_off(&mut rest).ok_or(HeaderError::SlotLength)?;
            // In a damaged header, a malformed slot is kept as a slot of an unknown type.
            if let Err(error) = slot.recognise()
                && !is_damaged
            {
                return Err(error);
            }
            slots.push(slot);
        }
        if slots.is_empty() || !rest.is_empty() {
            return Err(HeaderError::SlotCount.into());
        }
        let header = Self { bytes, layout, slots, strictness, tolerated_damage };
        if header.slot_types().filter(|slot_type| *slot_type == Some(&PASSPHRASE)).count() > 1 {
            return Err(HeaderError::SecondPassphrase.into());
        }
        Ok(header)
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether the stored MAC matches the one that `mac` computes over this header, with its layout
    /// bytes replaced by `layout`.
    pub(super) fn is_authentic(
        &self,
        layout: Layout,
        mac: impl Fn(&[u8]) -> [u8; MAC_LEN],
    ) -> bool {
        let bytes = self.with_layout(layout, self.bytes.len() - CHECKSUM_LEN);
        bytes.split_last_chunk().is_some_and(|(covered, stored)| tags_match(&mac(covered), stored))
    }

    /// A signed header's sealed record, and the bytes before it that the record signs.
    pub(super) fn record(&self, layout: Layout) -> (&[u8], Vec<u8>) {
        let start = slots_end(&self.bytes);
        let end = self.bytes.len() - MAC_LEN - CHECKSUM_LEN;
        (&self.bytes[start + LENGTH_LEN..end], self.with_layout(layout, start))
    }

    fn with_layout(&self, layout: Layout, len: usize) -> Vec<u8> {
        [&self.bytes[..LAYOUT_AT], &layout.to_bytes(), &self.bytes[SLOTS_LEN_AT..len]].concat()
    }

    /// Whether the header's bytes encode `layout`.
    pub(super) fn encodes_layout(&self, layout: Layout) -> bool {
        self.bytes[LAYOUT_AT..SLOTS_LEN_AT] == layout.to_bytes()
    }

    /// The type of each slot. `None` stands for a type that we do not know.
    pub(crate) fn slot_types(&self) -> impl Iterator<Item = Option<&'static SlotType>> {
        self.slots.iter().map(|slot| slot.slot_type)
    }

    pub(crate) fn version(&self) -> u8 {
        self.bytes[VERSION_AT]
    }

    pub(crate) fn marks(&self) -> Vec<Mark> {
        self.slots.iter().filter_map(Slot::mark).collect()
    }

    pub(crate) fn argon2_params(&self) -> Option<Params> {
        let slot = self.slots.iter().find(|slot| slot.slot_type == Some(&PASSPHRASE))?;
        Params::from_bytes(slot.parameters()).ok()
    }
}

/// Reads the rest of the header after the version byte, and returns whether the checksum is right.
///
/// An unknown version means either a newer file or a damaged byte. To tell the two apart, this
/// function tries each known version in its place, starting with the shorter, unsigned header. The
/// version that makes the checksum right is left in `bytes`.
fn read_rest(source: &mut dyn Source, bytes: &mut Vec<u8>) -> Result<bool> {
    let stated_version = std::mem::replace(&mut bytes[VERSION_AT], UNSIGNED);
    read_more(source, bytes, SLOTS_AT - bytes.len())?;
    let slots_len = length_at(bytes, SLOTS_LEN_AT);
    if slots_len > MAX_SLOTS_LEN {
        return Err(HeaderError::SlotsTooLong.into());
    }
    read_more(source, bytes, slots_len + MAC_LEN + CHECKSUM_LEN)?;
    let is_valid = is_checksum_valid(bytes);
    match length_at(bytes, slots_end(bytes)) {
        _ if is_valid || stated_version == UNSIGNED => Ok(is_valid),
        record_len @ ..=MAX_RECORD_LEN => {
            bytes[VERSION_AT] = SIGNED;
            read_more(source, bytes, LENGTH_LEN + record_len).map(|()| is_checksum_valid(bytes))
        }
        _ if stated_version == SIGNED => Err(Error::Header(HeaderError::RecordTooLong)),
        _ => Ok(false),
    }
}

fn is_checksum_valid(bytes: &[u8]) -> bool {
    let (checked, checksum) = bytes.split_at(bytes.len() - CHECKSUM_LEN);
    Sha256::digest(checked).starts_with(checksum)
}

fn slots_end(bytes: &[u8]) -> usize {
    SLOTS_AT + length_at(bytes, SLOTS_LEN_AT)
}

fn length_at(bytes: &[u8], at: usize) -> usize {
    bytes[at..at + LENGTH_LEN].iter().fold(0, |len, byte| len << 8 | usize::from(*byte))
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn read_more(source: &mut dyn Source, bytes: &mut Vec<u8>, len: usize) -> Result<()> {
    if source::append(source, bytes, len)? { Ok(()) } else { Err(Error::Header(HeaderError::Cut)) }
}
