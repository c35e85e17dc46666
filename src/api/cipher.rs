//! The ciphers on their own.

use std::slice;

use zeroize::Zeroizing;

use super::error::Error;
use crate::cipher::{Aead, Backend, Cipher, Message, Padded, TagLen, padded, tags_match};
use crate::error;

/// Raw AEGIS, for protocols that manage their own nonces. To encrypt files, use
/// [`Encryptor`](crate::Encryptor).
///
/// The key and nonce have [`key_len`](Self::key_len) bytes, and the tag 16 or 32. Any other
/// length is an error of the kind [`InvalidInput`](crate::ErrorKind::InvalidInput). For speed,
/// these functions do not wipe the stack after each message.
///
/// ```
/// use aegis_enc::Cipher;
///
/// let key = [7; 32];
/// let nonce = [0; 32];
/// let mut data = *b"attack at dawn";
/// let mut tag = [0; 32];
/// Cipher::Aegis256.seal(&key, &nonce, b"context", &mut data, &mut tag)?;
/// Cipher::Aegis256.open(&key, &nonce, b"context", &mut data, &tag)?;
/// assert_eq!(&data, b"attack at dawn");
/// # Ok::<(), aegis_enc::Error>(())
/// ```
impl Cipher {
    /// Encrypts `data` in place and fills `tag`.
    ///
    /// **A key and nonce must seal one message only.** Sealing a second message with them reveals
    /// the cipher's state.
    pub fn seal(
        self,
        key: &[u8],
        nonce: &[u8],
        associated_data: &[u8],
        data: &mut [u8],
        tag: &mut [u8],
    ) -> Result<(), Error> {
        let aead = self.checked_aead(key, nonce, tag)?;
        let mut message = Message::new(padded(nonce), data);
        message.associated_data = associated_data;
        aead.seal(slice::from_mut(&mut message));
        match <&mut Padded>::try_from(&mut *tag) {
            Ok(long) => *long = message.tag,
            Err(_) => tag.copy_from_slice(&message.tag[..16]),
        }
        Ok(())
    }

    /// Decrypts `data` in place. If the tag is wrong, `data` is zeroed and the error's kind is
    /// [`Damaged`](crate::ErrorKind::Damaged).
    pub fn open(
        self,
        key: &[u8],
        nonce: &[u8],
        associated_data: &[u8],
        data: &mut [u8],
        tag: &[u8],
    ) -> Result<(), Error> {
        let aead = self.checked_aead(key, nonce, tag)?;
        let mut message = Message::new(padded(nonce), data);
        message.associated_data = associated_data;
        message.tag = padded(tag);
        aead.open(slice::from_mut(&mut message));
        if message.is_authentic() { Ok(()) } else { Err(Error(error::Error::Tag)) }
    }

    /// Fills `tag` with the AEGISMAC of `data`. The key must not be used to seal as well.
    pub fn mac(self, key: &[u8], nonce: &[u8], data: &[u8], tag: &mut [u8]) -> Result<(), Error> {
        let aead = self.checked_aead(key, nonce, tag)?;
        if !self.has_mac() {
            return Err(Error::argument("AEGIS-128 has no MAC"));
        }
        tag.copy_from_slice(&aead.mac(padded(nonce), data)[..tag.len()]);
        Ok(())
    }

    /// Checks an AEGISMAC in constant time.
    pub fn verify_mac(
        self,
        key: &[u8],
        nonce: &[u8],
        data: &[u8],
        tag: &[u8],
    ) -> Result<(), Error> {
        let mut computed = Zeroizing::new([0; 32]);
        // A tag of over 32 bytes gives an empty slice here, which `mac` refuses.
        self.mac(key, nonce, data, computed.get_mut(..tag.len()).unwrap_or_default())?;
        if tags_match(&computed, &padded(tag)) { Ok(()) } else { Err(Error(error::Error::Tag)) }
    }

    #[inline(always)]
    fn checked_aead<'k>(
        self,
        key: &'k [u8],
        nonce: &[u8],
        tag: &[u8],
    ) -> Result<Aead<&'k [u8]>, Error> {
        if let Some(tag_len) = TagLen::from_bytes(tag.len())
            && tag.len() <= self.longest_tag().bytes()
            && key.len() == self.key_len()
            && nonce.len() == self.key_len()
        {
            return Ok(Aead::holding(self, Backend::best(), key, tag_len));
        }
        Err(Error::argument("the key, nonce or tag has the wrong length"))
    }
}
