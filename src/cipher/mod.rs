//! AEGIS: seven ciphers and AEGISMAC, on whichever AES instructions the CPU has.

mod backend;
mod driver;
mod known_answer;
mod lanes;
mod message;
mod state;
mod variant;
mod vector;

use std::slice;

use zeroize::Zeroizing;

#[cfg_attr(not(feature = "cli"), allow(unused_imports, reason = "only the program chooses"))]
pub(crate) use backend::{Backend, BackendKind};
use message::{Call, Operation};
pub(crate) use message::{Message, Padded, padded, tags_match};
pub use variant::Cipher;
pub(crate) use variant::TagLen;

/// A cipher with its key. A key and nonce must never seal two messages.
///
/// An `Aead` either borrows the key, or keeps it in a box, so that a move leaves no copy behind.
pub(crate) struct Aead<K = Zeroizing<Box<[u8]>>> {
    cipher: Cipher,
    backend: Backend,
    tag_len: TagLen,
    key: K,
}

impl Aead {
    pub(crate) fn new(cipher: Cipher, backend: Backend, key: &[u8], tag_len: TagLen) -> Self {
        Self::holding(cipher, backend, Zeroizing::new(key.into()), tag_len)
    }
}

impl<K: AsRef<[u8]>> Aead<K> {
    /// # Panics
    /// If the cipher does not have that key or tag length.
    pub(crate) fn holding(cipher: Cipher, backend: Backend, key: K, tag_len: TagLen) -> Self {
        assert!(key.as_ref().len() == cipher.key_len());
        assert!(tag_len.bytes() <= cipher.longest_tag().bytes());
        Self { cipher, backend, tag_len, key }
    }

    /// Encrypts each message and sets its tag. Neighbours of equal length may be interleaved.
    #[inline(always)]
    pub(crate) fn seal(&self, messages: &mut [Message<'_>]) {
        self.run(Operation::Seal, messages);
    }

    /// Decrypts each message whose tag is right, and zeroes the others.
    #[inline(always)]
    pub(crate) fn open(&self, messages: &mut [Message<'_>]) {
        self.run(Operation::Open, messages);
    }

    /// The length of the ciphertext, if `bytes` are a ciphertext, its tag, and then something else.
    pub(crate) fn find_end(&self, nonce: Padded, bytes: &mut [u8]) -> Option<usize> {
        let whole_len = bytes.len();
        let mut message = Message::new(nonce, bytes);
        self.run(Operation::FindEnd, slice::from_mut(&mut message));
        Some(message.data.len()).filter(|len| *len < whole_len)
    }

    /// AEGISMAC, for the ciphers that have it.
    pub(crate) fn mac(&self, nonce: Padded, data: &[u8]) -> Padded {
        assert!(self.cipher.has_mac());
        let mut message = Message::new(nonce, &mut []);
        message.associated_data = data;
        self.run(Operation::Mac, slice::from_mut(&mut message));
        message.tag
    }

    /// Everything from here to a back end's loop is inlined. For one short message, three calls on
    /// the way would cost a tenth of the time.
    #[inline(always)]
    fn run(&self, operation: Operation, messages: &mut [Message<'_>]) {
        let call = Call { operation, key: self.key.as_ref(), tag_len: self.tag_len, messages };
        self.backend.run(self.cipher, call);
    }
}
