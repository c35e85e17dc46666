//! The messages that a caller passes to a back end, and the tag check that guards the plaintext.

use subtle::ConstantTimeEq;

use super::variant::TagLen;

/// A nonce or tag. A 16-byte one is followed by zeros.
pub(crate) type Padded = [u8; 32];

/// Pads a nonce or tag of 16 or 32 bytes. Copies of a fixed length need no call to `memcpy`.
#[inline]
pub(crate) fn padded(bytes: &[u8]) -> Padded {
    bytes.try_into().unwrap_or_else(|_| {
        let mut padded = [0; 32];
        padded[..16].copy_from_slice(bytes);
        padded
    })
}

/// One message, sealed or opened in place.
pub(crate) struct Message<'a> {
    pub nonce: Padded,
    pub associated_data: &'a [u8],
    pub data: &'a mut [u8],
    /// Sealing writes the tag, and opening reads it.
    pub tag: Padded,
    authentic: bool,
}

impl<'a> Message<'a> {
    pub(crate) fn new(nonce: Padded, data: &'a mut [u8]) -> Self {
        Self { nonce, associated_data: &[], data, tag: [0; 32], authentic: false }
    }

    /// Whether opening found the tag right. If not, `data` is all zeros.
    pub(crate) fn is_authentic(&self) -> bool {
        self.authentic
    }

    /// Holds the cipher's one branch on secret data: the verdict, which is public. This function
    /// is never inlined, so that the valgrind check can allow that branch and no other.
    #[inline(never)]
    pub(super) fn accept_or_erase(&mut self, computed: &Padded) {
        self.authentic = tags_match(&self.tag, computed);
        if !self.authentic {
            self.data.fill(0);
        }
    }
}

/// Compares in constant time.
#[inline(always)]
pub(crate) fn tags_match(a: &Padded, b: &Padded) -> bool {
    let mut difference = 0;
    for (a, b) in a.as_chunks().0.iter().zip(b.as_chunks().0) {
        difference |= u64::from_ne_bytes(*a) ^ u64::from_ne_bytes(*b);
    }
    difference.ct_eq(&0).into()
}

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Seal,
    Open,
    /// AEGISMAC of the associated data.
    Mac,
    /// Shortens the data to the ciphertext at its start that is followed by its own tag.
    FindEnd,
}

/// Messages under one key, for one call into a back end.
pub(super) struct Call<'a, 'm> {
    pub operation: Operation,
    pub key: &'a [u8],
    pub tag_len: TagLen,
    pub messages: &'a mut [Message<'m>],
}
