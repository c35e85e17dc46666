//! Keys in Bech32. Each prefix here is written without the separator `1` that follows it.

use std::ops::RangeInclusive;

use bech32::primitives::decode::CheckedHrpstring;
use bech32::{Bech32, Checksum, Hrp};
use zeroize::Zeroizing;

use crate::error::{KeyError, Result};
use crate::kdf::{Secret, scrubbed};

/// BIP 173's checksum, with no limit on the length.
enum LongBech32 {}

impl Checksum for LongBech32 {
    type MidstateRepr = u32;
    type CorrectionField = <Bech32 as Checksum>::CorrectionField;
    const ROOT_GENERATOR: Self::CorrectionField = Bech32::ROOT_GENERATOR;
    const ROOT_EXPONENTS: RangeInclusive<usize> = Bech32::ROOT_EXPONENTS;
    const CODE_LENGTH: usize = usize::MAX;
    const CHECKSUM_LENGTH: usize = Bech32::CHECKSUM_LENGTH;
    const GENERATOR_SH: [u32; 5] = Bech32::GENERATOR_SH;
    const TARGET_RESIDUE: u32 = Bech32::TARGET_RESIDUE;
}

pub(super) fn starts_with(text: &str, prefix: &str) -> bool {
    let start = text.as_bytes().get(..prefix.len());
    start.is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
}

/// The length of the prefix of `text`, if its checksum holds.
pub(crate) fn prefix_len(text: &str) -> Option<usize> {
    CheckedHrpstring::new::<LongBech32>(text).ok().map(|valid| valid.hrp().len())
}

pub(super) fn decode(text: &str, prefix: &str, bytes: &mut [u8]) -> Result<()> {
    let valid = CheckedHrpstring::new::<LongBech32>(text).map_err(|_| KeyError::Mistyped)?;
    if valid.hrp() != Hrp::parse_unchecked(prefix)
        || valid.byte_iter().len() != bytes.len()
        || valid.validate_segwit_padding().is_err()
    {
        return Err(KeyError::Mistyped.into());
    }
    for (byte, decoded) in bytes.iter_mut().zip(valid.byte_iter()) {
        *byte = decoded;
    }
    Ok(())
}

pub(super) fn decode_secret(text: &str, prefix: &str) -> Result<Secret> {
    let mut secret = Secret::zeroed();
    scrubbed(|| decode(text, prefix, secret.bytes_mut())).map(|()| secret)
}

pub(super) fn encode_secret(prefix: &str, secret: &Secret) -> Zeroizing<String> {
    let prefix = Hrp::parse_unchecked(prefix);
    // The string has room for the whole key, because growing would leave a copy behind.
    let mut text = Zeroizing::new(String::with_capacity(128));
    scrubbed(|| {
        bech32::encode_upper_to_fmt::<LongBech32, String>(&mut text, prefix, secret.bytes())
    })
    .expect("a string takes any length");
    text
}

pub(super) fn encode_public(prefix: &str, bytes: &[u8]) -> String {
    let mut text = String::new();
    bech32::encode_lower_to_fmt::<LongBech32, _>(&mut text, Hrp::parse_unchecked(prefix), bytes)
        .expect("a string takes any length");
    text
}
