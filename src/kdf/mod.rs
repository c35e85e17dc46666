//! Key derivation: Argon2id with its limits, and labelled HKDF.

mod argon2id;
mod secret;

use hkdf::Hkdf;
use sha2::Sha256;

pub(crate) use argon2id::{Cost, DEFAULT_LIMIT, Params};
pub(crate) use secret::{Secret, fill_random, scrubbed, scrubbed_for};

/// The purpose of a derived key. No label is a prefix of another.
#[derive(Clone, Copy)]
pub(crate) enum Label {
    Slot,
    Header,
    Payload,
    SignedPayload,
    SignerRecord,
}

/// `HKDF(secret, label || context, output.len())`, for outputs of at most 64 bytes.
pub(crate) fn derive(secret: &Secret, label: Label, context: &[u8], output: &mut [u8]) {
    let label: &[u8] = match label {
        Label::Slot => b"aegis-enc v1 slot",
        Label::Header => b"aegis-enc v1 header",
        Label::Payload => b"aegis-enc v1 payload",
        Label::SignedPayload => b"aegis-enc v2 payload",
        Label::SignerRecord => b"aegis-enc v2 signer",
    };
    hkdf(secret.bytes(), &[label, context], output);
}

/// HKDF-SHA-256 with no salt.
pub(crate) fn hkdf(secret: &[u8], info: &[&[u8]], output: &mut [u8]) {
    Hkdf::<Sha256>::new(None, secret)
        .expand_multi_info(info, output)
        .expect("HKDF gives up to 8160 bytes");
}
