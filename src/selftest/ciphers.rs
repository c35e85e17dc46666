//! The checks of one cipher on one back end.

use std::slice;

use sha2::{Digest, Sha256};

use super::answers::Answers;
use crate::cipher::{Aead, Backend, Cipher, Message, TagLen, padded};

/// The count is odd, so that frames run both interleaved and alone.
pub(crate) const FRAME_COUNT: u8 = 5;
/// A frame takes several tiles and a partial update.
const FRAME_LEN: usize = 9001;

/// The key, nonce and plaintext of one frame of those that are sealed together.
pub(crate) fn frame(cipher: Cipher, index: u8) -> (Vec<u8>, Vec<u8>, Vec<u8>) {
    let key = (0..).take(cipher.key_len()).collect();
    let plaintext = (0..251).cycle().skip(index.into()).take(FRAME_LEN).collect();
    (key, vec![index; cipher.key_len()], plaintext)
}

pub(super) struct CipherUnderTest<'a> {
    pub cipher: Cipher,
    pub backend: Backend,
    pub answers: Answers<'a>,
}

impl CipherUnderTest<'_> {
    pub(super) fn gives_known_answers(&self) -> bool {
        self.all("seal", |[key, nonce, associated, plaintext, ciphertext, short, long]| {
            self.with_each_tag(key, [short, long], |aead, tag| {
                let mut data = plaintext.clone();
                let mut message = Message::new(padded(nonce), &mut data);
                message.associated_data = associated;
                aead.seal(slice::from_mut(&mut message));
                message.tag == padded(tag)
                    && data == *ciphertext
                    && open(aead, [nonce, associated, ciphertext, tag]) == Ok(plaintext.clone())
            })
        })
    }

    pub(super) fn gives_known_macs(&self) -> bool {
        self.all("mac", |[key, nonce, data, short, long]| {
            self.with_each_tag(key, [short, long], |aead, tag| {
                aead.mac(padded(nonce), data) == padded(tag)
            })
        })
    }

    pub(super) fn rejects_forgeries(&self) -> bool {
        // Only two ciphers have published forgeries, and a table that has lost one must not pass.
        let expected =
            if matches!(self.cipher, Cipher::Aegis128L | Cipher::Aegis256) { 4 } else { 0 };
        let published = self.answers.rows("reject", self.cipher.name()).is_some_and(|rows| {
            rows.len() == expected
                && rows.iter().all(|[key, nonce, associated, ciphertext, short, long]| {
                    self.with_each_tag(key, [short, long], |aead, tag| {
                        rejects(aead, [nonce, associated, ciphertext, tag])
                    })
                })
        });
        published
            && self.all("seal", |[key, nonce, associated, _, ciphertext, short, long]| {
                self.with_each_tag(key, [short, long], |aead, tag| {
                    rejects_each_change(aead, [nonce, associated, ciphertext, tag])
                })
            })
    }

    /// One frame is corrupted before opening, and its neighbours must still open.
    pub(super) fn gives_known_frames(&self) -> bool {
        const CORRUPTED: usize = 1;
        let frames: Vec<_> = (0..FRAME_COUNT).map(|index| frame(self.cipher, index)).collect();
        let tag_len = self.cipher.longest_tag();
        let aead = Aead::new(self.cipher, self.backend, &frames[0].0, tag_len);
        let mut buffers = frames.clone();
        let mut messages: Vec<_> =
            buffers.iter_mut().map(|(_, nonce, data)| Message::new(padded(nonce), data)).collect();

        aead.seal(&mut messages);
        let mut hash = Sha256::new();
        for message in &messages {
            hash.update(&*message.data);
            hash.update(&message.tag[..tag_len.bytes()]);
        }
        let digest = hash.finalize();

        messages[CORRUPTED].data[FRAME_LEN / 2] ^= 1;
        aead.open(&mut messages);
        let opened =
            messages.iter().zip(&frames).enumerate().all(|(index, (message, frame))| {
                match (index, message.is_authentic()) {
                    (CORRUPTED, authentic) => !authentic && is_zeroed(message.data),
                    (_, authentic) => authentic && *message.data == *frame.2,
                }
            });
        opened && self.all("frames", |[expected]| digest[..] == expected[..])
    }

    fn all<const N: usize>(&self, kind: &str, holds: impl Fn(&[Vec<u8>; N]) -> bool) -> bool {
        self.answers.all(kind, self.cipher.name(), holds)
    }

    fn with_each_tag(
        &self,
        key: &[u8],
        tags: [&[u8]; 2],
        holds: impl Fn(&Aead, &[u8]) -> bool,
    ) -> bool {
        [TagLen::Short, TagLen::Long]
            .into_iter()
            .zip(tags)
            .filter(|(len, _)| len.bytes() <= self.cipher.longest_tag().bytes())
            .all(|(len, tag)| holds(&Aead::new(self.cipher, self.backend, key, len), tag))
    }
}

/// Nonce, associated data, ciphertext and tag.
type Sealed<'a> = [&'a [u8]; 4];

/// Returns the plaintext, or after a failure the bytes that were left in the buffer.
fn open(aead: &Aead, [nonce, associated, ciphertext, tag]: Sealed<'_>) -> Result<Vec<u8>, Vec<u8>> {
    let mut data = ciphertext.to_vec();
    let mut message = Message::new(padded(nonce), &mut data);
    message.associated_data = associated;
    message.tag = padded(tag);
    aead.open(slice::from_mut(&mut message));
    if message.is_authentic() { Ok(data) } else { Err(data) }
}

fn rejects(aead: &Aead, sealed: Sealed<'_>) -> bool {
    open(aead, sealed).is_err_and(|left| is_zeroed(&left))
}

fn rejects_each_change(aead: &Aead, sealed: Sealed<'_>) -> bool {
    (0..sealed.len()).all(|part| {
        let mut changed = sealed[part].to_vec();
        match changed.last_mut() {
            Some(last) => *last ^= 1,
            None => changed.push(0),
        }
        let mut forged = sealed;
        forged[part] = &changed;
        rejects(aead, forged)
    })
}

fn is_zeroed(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0)
}
