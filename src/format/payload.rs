//! Frames: their arithmetic, their key and their nonces.

use zeroize::Zeroizing;

use super::signature::{FrameKey, SIGNATURE_LEN};
use crate::cipher::{Aead, Backend, Cipher, Message, Padded};
use crate::error::{Error, HeaderError, Result, Unsupported};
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
    /// Each frame's signature takes time, so a signed file uses larger chunks and has fewer frames.
    pub(crate) fn default_for(is_signed: bool) -> Self {
        if is_signed { Self(19) } else { Self::default() }
    }

    fn from_exponent(exponent: u8) -> Option<Self> {
        (12..=24).contains(&exponent).then_some(Self(exponent))
    }

    pub(crate) fn from_len(len: u64) -> Option<Self> {
        Self::from_exponent(len.trailing_zeros() as u8).filter(|_| len.is_power_of_two())
    }
}

/// The parameters that determine the offset of every frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Layout {
    pub cipher: Cipher,
    pub chunk_size: ChunkSize,
    pub is_signed: bool,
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
    pub(super) fn all(is_signed: bool) -> impl Iterator<Item = Self> {
        let sizes = (0..=u8::MAX).filter_map(ChunkSize::from_exponent);
        sizes.flat_map(move |chunk_size| {
            Cipher::ALL.map(|cipher| Self { cipher, chunk_size, is_signed })
        })
    }

    pub(super) fn from_bytes([number, exponent]: [u8; 2], is_signed: bool) -> Result<Self> {
        let cipher = Cipher::ALL.into_iter().find(|cipher| cipher_number(*cipher) == number);
        Ok(Self {
            cipher: cipher.ok_or(Unsupported::Cipher(number))?,
            chunk_size: ChunkSize::from_exponent(exponent).ok_or(HeaderError::ChunkSize)?,
            is_signed,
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

    pub(crate) fn signature_len(self) -> usize {
        if self.is_signed { SIGNATURE_LEN } else { 0 }
    }

    /// How much longer a frame is than its chunk.
    pub(crate) fn overhead(self) -> usize {
        self.signature_len() + self.tag_len()
    }

    pub(crate) fn frame_len(self) -> usize {
        self.chunk_len() + self.overhead()
    }

    /// The length of the plaintext in `payload_len` bytes of frames. Returns `None` if no complete
    /// file has that length.
    pub(crate) fn plaintext_len(self, payload_len: u64) -> Option<u64> {
        let frame_len = self.frame_len() as u64;
        let last_chunk = (payload_len % frame_len).checked_sub(self.overhead() as u64)?;
        Some(payload_len / frame_len * self.chunk_len() as u64 + last_chunk)
    }
}

/// Seals and opens the frames of one file. No other type has access to the frames' key or nonces.
pub(crate) struct Payload {
    pub layout: Layout,
    aead: Aead,
    base_nonce: Secret,
    /// A signed file lacks a frame key only if salvage has gone past a damaged signer record.
    frame_key: Option<FrameKey>,
}

impl Payload {
    pub(super) fn derive(
        file_key: &Secret,
        layout: Layout,
        frame_key: Option<FrameKey>,
        backend: Backend,
    ) -> Self {
        let len = layout.cipher.key_len();
        let mut derived = Zeroizing::new([0; 64]);
        let label = if layout.is_signed { Label::SignedPayload } else { Label::Payload };
        kdf::derive(file_key, label, &layout.to_bytes(), &mut derived[..2 * len]);
        let aead = Aead::new(layout.cipher, backend, &derived[..len], layout.cipher.longest_tag());
        let mut base_nonce = Secret::zeroed();
        base_nonce.bytes_mut()[..len].copy_from_slice(&derived[len..2 * len]);
        Self { layout, aead, base_nonce, frame_key }
    }

    /// Signs and seals neighbouring frames in place, from frame `first` on. There is a body for each
    /// of `tags`: a chunk, and then room for any signature. The caller must seal each frame only once.
    pub(crate) fn seal(&self, first: u64, bodies: Vec<&mut [u8]>, tags: &mut [Tag]) -> Result<()> {
        let mut messages = self.messages(first, bodies, tags)?;
        if self.layout.is_signed {
            for (frame, message) in (first..).zip(&mut messages) {
                if !self.frame_key.as_ref().is_some_and(|key| key.sign(frame, message.data)) {
                    return Err(Error::Argument("only its writer can add frames to a signed file"));
                }
            }
        }
        self.aead.seal(&mut messages);
        for (tag, message) in tags.iter_mut().zip(&messages) {
            *tag = message.tag;
        }
        Ok(())
    }

    /// Opens neighbouring frames in place, from frame `first` on. Returns the numbers of the frames
    /// whose tag or signature is wrong, and zeroes those frames.
    pub(crate) fn open(
        &self,
        first: u64,
        bodies: Vec<&mut [u8]>,
        tags: &[Tag],
    ) -> Result<Vec<u64>> {
        let mut messages = self.messages(first, bodies, tags)?;
        let mut damaged = Vec::new();
        self.aead.open(&mut messages);
        for (frame, message) in (first..).zip(messages) {
            if !message.is_authentic()
                || self.frame_key.as_ref().is_some_and(|key| !key.verifies(frame, message.data))
            {
                message.data.fill(0);
                damaged.push(frame);
            }
        }
        Ok(damaged)
    }

    /// The length of the chunk, if `stored` is the file's last frame with other bytes after it.
    pub(crate) fn find_last_chunk(&self, frame: u64, stored: &mut [u8]) -> Option<usize> {
        self.aead.find_end(self.nonce(frame), stored)?.checked_sub(self.layout.signature_len())
    }

    fn messages<'a>(
        &self,
        first: u64,
        bodies: Vec<&'a mut [u8]>,
        tags: &[Tag],
    ) -> Result<Vec<Message<'a>>> {
        assert_eq!(bodies.len(), tags.len(), "no frame may be passed over");
        if first + tags.len() as u64 > MAX_FRAMES {
            return Err(Error::TooLong);
        }
        let mut messages = Vec::with_capacity(tags.len());
        for ((frame, body), tag) in (first..).zip(bodies).zip(tags) {
            let mut message = Message::new(self.nonce(frame), body);
            message.tag = *tag;
            messages.push(message);
        }
        Ok(messages)
    }

    fn nonce(&self, frame: u64) -> Padded {
        let mut nonce = *self.base_nonce.bytes();
        let low_bytes = &mut nonce[self.layout.cipher.key_len() - 8..];
        for (byte, frame_byte) in low_bytes.iter_mut().zip(frame.to_be_bytes()) {
            *byte ^= frame_byte;
        }
        nonce
    }
}
