//! A check that a back end computes AEGIS on this CPU, made before the back end's first use.
//!
//! A CPU or an emulator can offer an AES instruction that gives wrong results. Files written with
//! such an instruction would open only on the same faulty machine.

use std::sync::LazyLock;

use twox_hash::XxHash3_64;

use super::{Aead, Backend, Cipher, Message};

/// Two of the frames run interleaved, and the third runs alone.
const FRAMES: usize = 3;
/// The widest cipher takes two whole updates and a partial one.
const FRAME_LEN: usize = 2 * 128 + 5;
/// The digest of every cipher's frames and tags. Every back end gives it, and the tests compare
/// each back end with libaegis and with the published answers.
const KNOWN_DIGEST: u64 = 0xb346_0bd9_afce_7cbf;

impl Backend {
    /// The fastest back end that gives the known answer.
    ///
    /// # Panics
    /// If even the portable back end is wrong, since nothing computed on that CPU can be trusted.
    pub(crate) fn best() -> Self {
        Self::fastest_correct().expect("this CPU computes wrong results on every AEGIS back end")
    }

    #[inline]
    pub(crate) fn fastest_correct() -> Option<Self> {
        static FASTEST: LazyLock<Option<Backend>> =
            LazyLock::new(|| Backend::available().find(|backend| backend.is_correct()));
        *FASTEST
    }

    /// Every cipher is checked, because a back end uses registers of several widths.
    pub(crate) fn is_correct(self) -> bool {
        self.digest_of_frames() == Some(KNOWN_DIGEST)
    }

    /// Returns `None` if a frame that was just sealed does not open.
    fn digest_of_frames(self) -> Option<u64> {
        let key: [u8; 32] = std::array::from_fn(|index| index as u8);
        let plaintext: [u8; FRAME_LEN] = std::array::from_fn(|index| index as u8);
        let mut sealed = Vec::with_capacity(Cipher::ALL.len() * FRAMES * (FRAME_LEN + 32));
        for cipher in Cipher::ALL {
            let aead = Aead::holding(cipher, self, &key[..cipher.key_len()], cipher.longest_tag());
            let mut frames = [plaintext; FRAMES];
            let mut messages = Vec::with_capacity(FRAMES);
            for (number, frame) in (0..).zip(&mut frames) {
                messages.push(Message::new([number; 32], frame));
            }

            aead.seal(&mut messages);
            for message in &messages {
                sealed.extend_from_slice(message.data);
                sealed.extend_from_slice(&message.tag[..cipher.longest_tag().bytes()]);
            }
            aead.open(&mut messages);
            if !messages.iter().all(|frame| frame.is_authentic() && *frame.data == plaintext) {
                return None;
            }
        }
        Some(XxHash3_64::oneshot(&sealed))
    }
}

#[cfg(test)]
mod tests;
