//! Signed files. The signer's key vouches for a frame key, which is made for this file alone and
//! signs each frame.

use ed25519_dalek::{Signature, Signer};

use super::slot::OneTimeKey;
use crate::cipher::Backend;
use crate::error::{HeaderError, Result};
use crate::kdf::{Label, Secret};
use crate::keys::{SigningKey, VerifyingKey, sshsig, strict_ed25519};

pub(super) const SIGNATURE_LEN: usize = 64;

/// A writer has the secret half of the frame key, and a reader has the public half.
pub(super) enum FrameKey {
    Secret(Box<ed25519_dalek::SigningKey>),
    Public(Box<ed25519_dalek::VerifyingKey>),
}

impl FrameKey {
    /// Makes a frame key, and the sealed record in which `signer` vouches for it and for `start`,
    /// which is the header up to the end of its slots.
    pub(super) fn create(
        signer: &SigningKey,
        start: &[u8],
        file_key: &Secret,
        backend: Backend,
    ) -> Result<(Self, Vec<u8>)> {
        let secret = Box::new(ed25519_dalek::SigningKey::from_bytes(Secret::random()?.bytes()));
        let public = secret.verifying_key().to_bytes();
        let mut record = [&public[..], &sshsig::sign(signer, &[start, &public].concat())?].concat();
        let tag = record_key(file_key, backend).seal(&mut record);
        record.extend(tag);
        Ok((Self::Secret(secret), record))
    }

    /// Checks a sealed record. Returns its frame key, and the signer who vouches for that key.
    pub(super) fn from_record(
        sealed: &[u8],
        start: &[u8],
        file_key: &Secret,
        backend: Backend,
    ) -> Result<(Self, VerifyingKey)> {
        let (record, tag) = sealed.split_last_chunk().ok_or(HeaderError::Signature)?;
        let mut record = record.to_vec();
        let is_authentic = record_key(file_key, backend).open(&mut record, tag);
        let (public, blob) =
            record.split_first_chunk().filter(|_| is_authentic).ok_or(HeaderError::Signature)?;
        let signer = sshsig::verify(blob, &[start, public].concat())?;
        Ok((Self::Public(strict_ed25519(public).ok_or(HeaderError::Signature)?.into()), signer))
    }

    /// Fills in the signature that ends `body`. Returns false if this key is only the public half.
    pub(super) fn sign(&self, frame: u64, body: &mut [u8]) -> bool {
        let Self::Secret(key) = self else { return false };
        let Some((chunk, signature)) = body.split_last_chunk_mut() else { return false };
        *signature = key.sign(&signed_message(frame, chunk)).to_bytes();
        true
    }

    /// Whether the signature that ends `body` holds.
    pub(super) fn verifies(&self, frame: u64, body: &[u8]) -> bool {
        let key: &ed25519_dalek::VerifyingKey = match self {
            Self::Secret(key) => (**key).as_ref(),
            Self::Public(key) => key,
        };
        body.split_last_chunk().is_some_and(|(chunk, signature)| {
            key.verify_strict(&signed_message(frame, chunk), &Signature::from_bytes(signature))
                .is_ok()
        })
    }
}

fn record_key(file_key: &Secret, backend: Backend) -> OneTimeKey {
    OneTimeKey::derive(file_key, Label::SignerRecord, &[], backend)
}

fn signed_message(frame: u64, chunk: &[u8]) -> Vec<u8> {
    [&b"aegis-enc v2 frame"[..], &frame.to_be_bytes(), blake3::hash(chunk).as_bytes()].concat()
}
