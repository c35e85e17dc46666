//! Frames: their arithmetic, their key and their nonces.

use zeroize::Zeroizing;

use crate::cipher::{Aead, Backend, Cipher, Padded};
use crate::kdf::{self, Label, Secret};

pub(crate) const MAX_FRAMES: u64 = 1 << 38;

/// A power of two from 4 KiB to 16 MiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ChunkSize(u8);

impl Default for ChunkSize {
    fn default() -> Self {
        Self(16)
    }
}

impl ChunkSize {
    pub(super) fn from_exponent(exponent: u8) -> Option<Self> {
        (12..=24).contains(&exponent).then_some(Self(exponent))
    }

    pub(crate) fn from_len(len: u64) -> Option<Self> {
        Self::from_exponent(len.trailing_zeros() as u8).filter(|_| len.is_power_of_two())
    }
}

/// What fixes the place of every frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Layout {
    pub cipher: Cipher,
    pub chunk_size: ChunkSize,
}

pub(super) const fn cipher_number(cipher: Cipher) -> u8 {
    match cipher {
        Cipher::Aegis128 => 1,
        Cipher::Aegis128L => 32,
        Cipher::Aegis256 => 33,
        Cipher::Aegis128X2 => 34,
        Cipher::Aegis128X4 => 35,
        Cipher::Aegis256X2 => 36,
        Cipher::Aegis256X4 => 37,
    }
}

impl Layout {
    pub(super) fn to_bytes(self) -> [u8; 2] {
        [cipher_number(self.cipher), self.chunk_size.0]
    }

    pub(crate) fn chunk_len(self) -> usize {
        1 << self.chunk_size.0
    }

    pub(crate) fn tag_len(self) -> usize {
        self.cipher.longest_tag().bytes()
    }

    pub(crate) fn frame_len(self) -> usize {
        self.chunk_len() + self.tag_len()
    }

    /// What `payload_len` bytes of frames would hold. `None` if no whole file has that length.
    pub(crate) fn plaintext_len(self, payload_len: u64) -> Option<u64> {
        let frame_len = self.frame_len() as u64;
        let last_chunk = (payload_len % frame_len).checked_sub(self.tag_len() as u64)?;
        Some(payload_len / frame_len * self.chunk_len() as u64 + last_chunk)
    }
}

/// The key and nonces of one file's frames.
pub(crate) struct Payload {
    pub layout: Layout,
    pub aead: Aead,
    base_nonce: Secret,
}

impl Payload {
    pub(super) fn derive(file_key: &Secret, layout: Layout, backend: Backend) -> Self {
        let len = layout.cipher.key_len();
        let mut derived = Zeroizing::new([0; 64]);
        kdf::derive(file_key, Label::Payload, &layout.to_bytes(), &mut derived[..2 * len]);
        let aead = Aead::new(layout.cipher, backend, &derived[..len], layout.cipher.longest_tag());
        let mut base_nonce = Secret::zeroed();
        base_nonce.bytes_mut()[..len].copy_from_slice(&derived[len..2 * len]);
        Self { layout, aead, base_nonce }
    }

    pub(crate) fn nonce(&self, frame: u64) -> Padded {
        let mut nonce = *self.base_nonce.bytes();
        let low_bytes = &mut nonce[self.layout.cipher.key_len() - 8..];
        low_bytes.iter_mut().zip(frame.to_be_bytes()).for_each(|(byte, index)| *byte ^= index);
        nonce
    }
}
