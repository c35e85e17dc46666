//! Writing encrypted files.

use std::fmt;
use std::io::{self, Read, Write};
use std::sync::Arc;

use super::eager::AlwaysReady;
use super::error::Error;
use crate::cipher::Cipher;
use crate::error;
use crate::file::{self, Layer, NewEncryptedFile, Options, Parallel, ParityPercent, Serial};
use crate::format::ChunkSize;
use crate::kdf::{self, Cost, Params};
use crate::keys::{Passphrase, PublicKey, Recipient, Recipients, SecretKey, SigningKey};
use crate::size::Size;
use crate::source::{Sequential, Source};

/// Encrypts any number of files for a set of secrets, **any one** of which opens them.
///
/// ```
/// use aegis_enc::{Decryptor, Encryptor, SecretKey};
///
/// let owner = SecretKey::generate_post_quantum()?;
/// let public = owner.public_key().expect("it is a key pair");
///
/// let mut sealed = Vec::new();
/// Encryptor::new().public_key(&public)?.armor(true).encrypt(&b"a backup"[..], &mut sealed)?;
/// assert!(sealed.starts_with(b"-----BEGIN AEGIS ENCRYPTED FILE-----\n"));
///
/// let mut opened = Vec::new();
/// Decryptor::new().key(&owner).decrypt(&sealed[..], &mut opened)?;
/// assert_eq!(opened, b"a backup");
/// # Ok::<(), aegis_enc::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Encryptor {
    recipients: Recipients,
    options: Options,
    is_armored: bool,
}

impl Encryptor {
    /// An encryptor with no secret yet, AEGIS-256X4, 64 KiB chunks and no armor.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a symmetric key, or the public half of a key pair.
    ///
    /// # Errors
    /// If there would be over 256 secrets, or post-quantum keys mixed with other key pairs.
    pub fn key(self, key: &SecretKey) -> Result<Self, Error> {
        self.add(key.0.recipient())
    }

    /// Adds a public key, with the same limits as [`key`](Self::key).
    pub fn public_key(self, key: &PublicKey) -> Result<Self, Error> {
        self.add(Arc::clone(&key.recipient))
    }

    /// Adds the one passphrase that a file can have. This call runs Argon2id, with 256 MiB and 3
    /// passes.
    pub fn passphrase(self, passphrase: &Passphrase) -> Result<Self, Error> {
        self.passphrase_with_cost(passphrase, Cost::DEFAULT.memory().0, Cost::DEFAULT.passes())
    }

    /// Like [`passphrase`](Self::passphrase), but with a chosen cost: `memory` is in bytes, from 32
    /// KiB, and there must be at least one pass. A cost over the default of
    /// [`Decryptor::kdf_limit`](crate::Decryptor::kdf_limit) is an error, because readers would
    /// refuse the file.
    pub fn passphrase_with_cost(
        self,
        passphrase: &Passphrase,
        memory: u64,
        passes: u8,
    ) -> Result<Self, Error> {
        let cost = Cost::with_default_lanes(Size(memory), passes);
        let cost = cost.ok_or(Error::argument("the Argon2 cost is out of range"))?;
        let params = Params::with_fresh_salt(cost).map_err(Error)?;
        self.add(passphrase.recipient(params, kdf::DEFAULT_LIMIT).map_err(Error)?)
    }

    /// Signs every frame of each file, and makes the default chunk size 512 KiB.
    /// [`Decryptor::signer`](crate::Decryptor::signer) has an example.
    pub fn sign(mut self, key: &SigningKey) -> Self {
        self.options.signer = Some(key.clone());
        self
    }

    /// Sets the cipher.
    pub fn cipher(mut self, cipher: Cipher) -> Self {
        self.options.cipher = cipher;
        self
    }

    /// Sets the plaintext bytes in a frame: a power of two from 4 KiB to 16 MiB.
    pub fn chunk_size(mut self, bytes: usize) -> Result<Self, Error> {
        let error = Error::argument("a chunk size is a power of two from 4 KiB to 16 MiB");
        self.options.chunk_size = Some(ChunkSize::from_len(bytes as u64).ok_or(error)?);
        Ok(self)
    }

    /// Sets whether the output is text.
    pub fn armor(mut self, armored: bool) -> Self {
        self.is_armored = armored;
        self
    }

    /// Adds from 1 to 50 percent of parity, with which a reader repairs damage as it goes.
    ///
    /// The output is then written in pieces of 16 MiB or more, even if it is flushed. A file cannot
    /// have both parity and armor, so encrypting fails if both are set.
    ///
    /// ```
    /// use aegis_enc::{Decryptor, Encryptor, SecretKey};
    ///
    /// let key = SecretKey::generate_symmetric()?;
    /// let mut sealed = Vec::new();
    /// Encryptor::new().key(&key)?.parity(5)?.encrypt(&b"it heals"[..], &mut sealed)?;
    /// sealed[..4096].fill(0);
    ///
    /// let mut opened = Vec::new();
    /// Decryptor::new().key(&key).decrypt(&sealed[..], &mut opened)?;
    /// assert_eq!(opened, b"it heals");
    /// # Ok::<(), aegis_enc::Error>(())
    /// ```
    pub fn parity(mut self, percent: u8) -> Result<Self, Error> {
        let percent =
            ParityPercent::new(percent).ok_or(Error::argument("parity is from 1 to 50 percent"))?;
        self.options.layer = Layer::Parity(percent);
        Ok(self)
    }

    /// Encrypts all of `input` to `output`, and returns the plaintext's length. After an error, the
    /// output reads as a truncated file.
    pub fn encrypt(&self, input: impl Read, output: impl Write) -> Result<u64, Error> {
        let created = self.create(output, 1).map_err(Error)?;
        created.copy_from(&mut Sequential(input), Serial).map_err(Error)
    }

    /// Like [`encrypt`](Self::encrypt), but uses up to `threads` threads, including the calling
    /// one.
    ///
    /// The input is read ahead, so an error may wait for a read that blocks.
    pub fn encrypt_with_threads(
        &self,
        input: impl Read + Send,
        output: impl Write + Send,
        threads: usize,
    ) -> Result<u64, Error> {
        self.copy(&mut AlwaysReady(input), output, threads).map_err(Error)
    }

    /// Writes a header to `output`, and returns a writer for the plaintext.
    pub fn writer<W: Write>(&self, output: W) -> Result<Writer<W>, Error> {
        self.create(output, 1).and_then(NewEncryptedFile::writer).map(Writer).map_err(Error)
    }

    pub(crate) fn with_options(recipients: Recipients, options: Options) -> Self {
        Self { recipients, options, is_armored: false }
    }

    pub(crate) fn copy(
        &self,
        source: &mut (impl Source + Send),
        output: impl Write + Send,
        threads: usize,
    ) -> error::Result<u64> {
        self.create(output, threads)?
            .copy_from(source, Parallel(self.options.layer.threads_for_frames(threads)))
    }

    fn create<W: Write>(&self, output: W, threads: usize) -> error::Result<NewEncryptedFile<W>> {
        let layer = match (self.is_armored, self.options.layer) {
            (true, Layer::Parity(_)) => {
                return Err(error::Error::Argument("a file cannot have both armor and parity"));
            }
            (true, _) => Layer::Armor,
            (false, layer) => layer,
        };
        let options = Options { layer, threads: threads.max(1), ..self.options.clone() };
        file::create(output, &self.recipients, &options)
    }

    fn add(mut self, recipient: Arc<dyn Recipient>) -> Result<Self, Error> {
        self.recipients.add(recipient).map_err(Error)?;
        Ok(self)
    }
}

impl fmt::Debug for Encryptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Encryptor").field("cipher", &self.options.cipher).finish_non_exhaustive()
    }
}

/// Encrypts what is written to it. Only [`finish`](Self::finish) ends the file: if the writer is
/// dropped instead, or a write has failed, the file reads as truncated.
///
/// `flush` passes on whole chunks only.
///
/// ```
/// use std::io::Write;
/// use aegis_enc::{Decryptor, Encryptor, ErrorKind, SecretKey};
///
/// let key = SecretKey::generate_symmetric()?;
/// let encryptor = Encryptor::new().key(&key)?;
/// let decryptor = Decryptor::new().key(&key);
///
/// let mut writer = encryptor.writer(Vec::new())?;
/// writeln!(writer, "all of it")?;
/// let finished = writer.finish()?;
/// assert_eq!(decryptor.decrypt(&finished[..], std::io::sink())?, 10);
///
/// let mut forgotten = Vec::new();
/// writeln!(encryptor.writer(&mut forgotten)?, "some of it")?;
/// let error = decryptor.decrypt(&forgotten[..], std::io::sink()).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Damaged);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "the file is incomplete until `finish` is called"]
pub struct Writer<W>(file::Writer<W>);

impl<W: Write> Writer<W> {
    /// Writes the last frame, flushes the output and returns it.
    pub fn finish(self) -> Result<W, Error> {
        self.0.finish().map_err(Error)
    }
}

impl<W: Write> Write for Writer<W> {
    fn write(&mut self, plaintext: &[u8]) -> io::Result<usize> {
        Ok(self.0.frames.write(plaintext).map_err(Error)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(self.0.frames.flush().map_err(Error)?)
    }
}

impl<W> fmt::Debug for Writer<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").finish_non_exhaustive()
    }
}
