//! Reading encrypted files.

use std::fmt;
use std::io::{self, Read, Seek, SeekFrom, Write};

use super::error::Error;
use crate::cipher::Backend;
use crate::file::{self, OnDamage, Opened, Serial, WHOLE};
use crate::format::Strictness;
use crate::keys::{Keyring, Passphrase, SecretKey, VerifyingKey};
use crate::size::Size;
use crate::source::Sequential;

/// Decrypts files, be they binary, armored or with parity, with whichever of its secrets fits.
///
/// Anyone can write a file to a public key. To know who wrote a file, require a
/// [`signer`](Self::signer). To know that its writer held a secret, add no key pair.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Decryptor(Keyring);

impl Decryptor {
    /// One with no secret yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a key to try.
    pub fn key(mut self, key: &SecretKey) -> Self {
        self.0.keys.push(key.clone());
        self
    }

    /// Sets the passphrase to try if no key fits.
    pub fn passphrase(mut self, passphrase: &Passphrase) -> Self {
        self.0.passphrase = Some(passphrase.clone());
        self
    }

    /// Requires that a file be signed, by this key or by another that is added in the same way.
    /// Without this, signatures are checked all the same, but anyone may have made them.
    ///
    /// ```
    /// use aegis_enc::{Decryptor, Encryptor, ErrorKind, SecretKey, SigningKey, VerifyingKey};
    /// # std::env::set_current_dir("tests/samples/v2")?;
    ///
    /// let key = SecretKey::generate_x25519()?;
    /// let author = SigningKey::from_openssh(&std::fs::read("ed25519")?, None)?;
    /// let (mut signed, mut unsigned) = (Vec::new(), Vec::new());
    /// Encryptor::new().key(&key)?.sign(&author).encrypt(&b"from me"[..], &mut signed)?;
    /// Encryptor::new().key(&key)?.encrypt(&b"from anyone"[..], &mut unsigned)?;
    ///
    /// let known: VerifyingKey = std::fs::read_to_string("ed25519.pub")?.parse()?;
    /// let decryptor = Decryptor::new().key(&key).signer(&known);
    /// let mut opened = Vec::new();
    /// decryptor.decrypt(&signed[..], &mut opened)?;
    /// assert_eq!(opened, b"from me");
    /// let error = decryptor.decrypt(&unsigned[..], &mut opened).unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::WrongSigner);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn signer(mut self, key: &VerifyingKey) -> Self {
        self.0.signers.keys.push(key.clone());
        self
    }

    /// Sets the most memory that a file may make Argon2 use, 2 GiB by default. Memory times
    /// passes may be 8 times that.
    pub fn kdf_limit(mut self, bytes: u64) -> Self {
        self.0.kdf_limit = Size(bytes);
        self
    }

    /// Decrypts all of `input` to `output`, and returns the plaintext's length.
    ///
    /// Only verified bytes are written, so after an error `output` holds a correct prefix.
    pub fn decrypt(&self, input: impl Read, mut output: impl Write) -> Result<u64, Error> {
        let outcome = self.open(input)?.copy_to(&mut output, WHOLE, OnDamage::Stop, Serial);
        outcome.map(|outcome| outcome.plaintext_len).map_err(Error)
    }

    /// Reads and unlocks the header, and returns a reader of the plaintext.
    pub fn reader<R: Read>(&self, input: R) -> Result<Reader<R>, Error> {
        self.open(input)?.reader().map(Reader).map_err(Error)
    }

    fn open<R: Read>(&self, input: R) -> Result<Opened<Sequential<R>>, Error> {
        let locked = file::open(Sequential(input), Strictness::Strict).map_err(Error)?;
        locked.unlock(&self.0, Backend::best()).map_err(Error)
    }
}

/// Gives verified plaintext, and reports its end only if that is authentic too.
///
/// If the input can seek and is not armored, so can this, at the cost of a frame or two, or with
/// parity of a stripe of 16 MiB or more. After an error, reads keep failing until the next seek.
///
/// ```
/// use std::io::{Cursor, Read, Seek, SeekFrom};
/// use aegis_enc::{Decryptor, Encryptor, SecretKey};
///
/// let key = SecretKey::generate_symmetric()?;
/// let mut sealed = Vec::new();
/// Encryptor::new().key(&key)?.encrypt(&b"beginning, middle, end"[..], &mut sealed)?;
///
/// let mut reader = Decryptor::new().key(&key).reader(Cursor::new(sealed))?;
/// reader.seek(SeekFrom::End(-3))?;
/// let mut end = String::new();
/// reader.read_to_string(&mut end)?;
/// assert_eq!(end, "end");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Reader<R>(file::Reader<Sequential<R>>);

impl<R: Read> Read for Reader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.0.read(buffer).map_err(Error)?)
    }
}

impl<R: Read + Seek> Seek for Reader<R> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        Ok(self.0.seek(target).map_err(Error)?)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        Ok(self.0.position)
    }
}

impl<R> fmt::Debug for Reader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").finish_non_exhaustive()
    }
}
