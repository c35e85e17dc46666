//! Frames: their arithmetic, their key and their nonces.

use zeroize::Zeroizing;

use crate::cipher::{Aead, Backend, Cipher, Message, Padded};
use crate::error::{Error, Result};
use crate::kdf::{self, Label, Secret};

const MAX_FRAMES: u64 = 1 << 38;

/// A tag of 16 bytes is followed by zeros.
pub(crate) type Tag = Padded;

/// A power of two from 4 KiB to 16 MiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ChunkSize(u8);

impl Default for ChunkSize {
    fn default() -> Self {
        Self(16)
    }
}

impl ChunkSize {
    fn from_exponent(exponent: u8) -> Option<Self> {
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

const fn cipher_number(cipher: Cipher) -> u8 {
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
    pub(super) fn all() -> impl Iterator<Item = Self> {
        let sizes = (0..=u8::MAX).filter_map(ChunkSize::from_exponent);
        sizes.flat_map(|chunk_size| Cipher::ALL.map(|cipher| Self { cipher, chunk_size }))
    }

    pub(super) fn from_bytes([number, exponent]: [u8; 2]) -> Result<Self> {
        let cipher = Cipher::ALL.into_iter().find(|cipher| cipher_number(*cipher) == number);
        Ok(Self {
            cipher: cipher.ok_or(Error::NewerCipher(number))?,
            chunk_size: ChunkSize::from_exponent(exponent).ok_or(Error::HeaderChunkSize)?,
        })
    }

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
    #[cfg(any(feature = "cli", test))]
    pub(crate) fn plaintext_len(self, payload_len: u64) -> Option<u64> {
        let frame_len = self.frame_len() as u64;
        let last_chunk = (payload_len % frame_len).checked_sub(self.tag_len() as u64)?;
        Some(payload_len / frame_len * self.chunk_len() as u64 + last_chunk)
    }
}

/// Seals and opens the frames of one file. Nothing else has their key or their nonces.
pub(crate) struct Payload {
    pub layout: Layout,
    aead: Aead,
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

    /// Seals neighbouring frames in place, from frame `first` on. `chunks` has a chunk for each of
    /// `tags`, all full but perhaps the last. The caller must seal each frame only once.
    pub(crate) fn seal(&self, first: u64, chunks: &mut [u8], tags: &mut [Tag]) -> Result<()> {
        let mut messages = self.messages(first, chunks, tags)?;
        self.aead.seal(&mut messages);
        tags.iter_mut().zip(&messages).for_each(|(tag, message)| *tag = message.tag);
        Ok(())
    }

    /// Opens frames likewise. Returns the numbers of those whose tag is wrong, and zeroes them.
    pub(crate) fn open(&self, first: u64, chunks: &mut [u8], tags: &[Tag]) -> Result<Vec<u64>> {
        let mut messages = self.messages(first, chunks, tags)?;
        self.aead.open(&mut messages);
        let damaged = (first..).zip(&messages).filter(|(_, message)| !message.is_authentic());
        Ok(damaged.map(|(frame, _)| frame).collect())
    }

    fn messages<'a>(
        &self,
        first: u64,
        chunks: &'a mut [u8],
        tags: &[Tag],
    ) -> Result<Vec<Message<'a>>> {
        if first + tags.len() as u64 > MAX_FRAMES {
            return Err(Error::TooLong);
        }
        let mut chunks = chunks.chunks_mut(self.layout.chunk_len());
        let message = |(frame, tag): (u64, &Tag)| {
            // The last chunk may be empty.
            let mut message = Message::new(self.nonce(frame), chunks.next().unwrap_or_default());
            message.tag = *tag;
            message
        };
        Ok((first..).zip(tags).map(message).collect())
    }

    fn nonce(&self, frame: u64) -> Padded {
        let mut nonce = *self.base_nonce.bytes();
        let low_bytes = &mut nonce[self.layout.cipher.key_len() - 8..];
        low_bytes.iter_mut().zip(frame.to_be_bytes()).for_each(|(byte, index)| *byte ^= index);
        nonce
    }
}
