//! Reading encrypted files.

use std::fmt;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Mutex;

use super::eager::AlwaysReady;
use super::error::Error;
use super::report::Report;
use crate::cipher::Backend;
use crate::error;
use crate::file::{self, LockedFile, OnDamage, Parallel, Serial, UnlockedFile, WHOLE};
use crate::format::Strictness;
use crate::keys::{Keyring, Passphrase, SecretKey, VerifyingKey};
use crate::mutex::lock;
use crate::size::Size;
use crate::source::{Sequential, Source};

/// Decrypts binary files, armored files and files with parity, using whichever of its secrets fits.
///
/// Anyone can write a file to a public key. To know who wrote a file, require a
/// [`signer`](Self::signer). To be sure that the writer knew one of your secrets, add only
/// symmetric keys and passphrases.
#[derive(Clone, Default)]
#[must_use]
pub struct Decryptor {
    pub(crate) keyring: Keyring,
    /// The back end to use. `None` selects the best one that the CPU has.
    pub(crate) backend: Option<Backend>,
}

impl Decryptor {
    /// A decryptor with no secret yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a key to try.
    pub fn key(mut self, key: &SecretKey) -> Self {
        self.keyring.keys.push(key.clone());
        self
    }

    /// Sets the passphrase to try if no key fits.
    pub fn passphrase(mut self, passphrase: &Passphrase) -> Self {
        self.keyring.passphrase = Some(passphrase.clone());
        self
    }

    /// Requires that a file be signed, by this key or by another that is added in the same way. If
    /// no signer is required, signatures are still checked, but anyone may have made them.
    ///
    /// ```
    /// use aegis_enc::{Decryptor, Encryptor, ErrorKind, SecretKey, SigningKey, VerifyingKey};
    /// # std::env::set_current_dir("tests/samples/v2")?;
    ///
    /// let key = SecretKey::generate_x25519()?;
    /// let author = SigningKey::from_openssh(&std::fs::read("ed25519")?, None)?;
    /// let mut signed = Vec::new();
    /// let mut unsigned = Vec::new();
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
        self.keyring.signers.keys.push(key.clone());
        self
    }

    /// Sets the most memory that a file may make Argon2 use, 2 GiB by default. The memory
    /// multiplied by the number of passes may be up to 8 times this limit.
    pub fn kdf_limit(mut self, bytes: u64) -> Self {
        self.keyring.kdf_limit = Size(bytes);
        self
    }

    /// Decrypts all of `input` to `output`, and returns the plaintext's length.
    ///
    /// Only verified bytes are written, so after an error `output` holds a correct prefix.
    pub fn decrypt(&self, input: impl Read, mut output: impl Write) -> Result<u64, Error> {
        let mut opened = self.open(Sequential(input), Strictness::Strict)?;
        let outcome = opened.copy_to(&mut output, WHOLE, OnDamage::Stop, Serial).map_err(Error)?;
        Ok(outcome.plaintext_len)
    }

    /// Like [`decrypt`](Self::decrypt), but uses up to `threads` threads, including the calling
    /// one, and returns a report.
    ///
    /// The input is read ahead, so an error may wait for a read that blocks.
    pub fn decrypt_with_threads(
        &self,
        input: impl Read + Send,
        mut output: impl Write + Send,
        threads: usize,
    ) -> Result<Report, Error> {
        let reading = ReadOptions { window: WHOLE, on_damage: OnDamage::Stop, threads };
        reading
            .copy(&mut self.open(AlwaysReady(input), Strictness::Strict)?, &mut output)
            .map_err(Error)
    }

    /// Checks all of `input` on up to `threads` threads, and keeps no plaintext.
    ///
    /// Damage after the header is no error here: the check goes on, and the report lists it.
    ///
    /// ```
    /// use aegis_enc::{Decryptor, Encryptor, SecretKey};
    ///
    /// let key = SecretKey::generate_symmetric()?;
    /// let mut sealed = Vec::new();
    /// Encryptor::new().key(&key)?.encrypt(&[7; 200_000][..], &mut sealed)?;
    /// sealed[70_000] ^= 1;
    ///
    /// let report = Decryptor::new().key(&key).survey(&sealed[..], 1)?;
    /// assert!(!report.is_intact());
    /// assert_eq!(report.damage()[0].damaged_range(), Some(65_536..131_072));
    /// # Ok::<(), aegis_enc::Error>(())
    /// ```
    pub fn survey(&self, input: impl Read + Send, threads: usize) -> Result<Report, Error> {
        // The report collects the damage, so the callback has nothing to do.
        let reading = ReadOptions { window: WHOLE, on_damage: OnDamage::Report(&drop), threads };
        reading
            .copy(&mut self.open(AlwaysReady(input), Strictness::ListDamage)?, &mut io::sink())
            .map_err(Error)
    }

    /// Reads and unlocks the header, and returns a reader of the plaintext.
    ///
    /// A `WouldBlock` or `TimedOut` error is fatal while the header is being read. Only later reads
    /// can be retried.
    pub fn reader<R: Read>(&self, input: R) -> Result<Reader<R>, Error> {
        self.open(Sequential(input), Strictness::Strict)?.reader().map(Reader).map_err(Error)
    }

    fn open<S: Source>(&self, source: S, strictness: Strictness) -> Result<UnlockedFile<S>, Error> {
        self.unlock(file::open(source, strictness).map_err(Error)?).map_err(Error)
    }

    pub(crate) fn unlock<S: Source>(
        &self,
        locked: LockedFile<S>,
    ) -> error::Result<UnlockedFile<S>> {
        locked.unlock(&self.keyring, self.backend.unwrap_or_else(Backend::best))
    }
}

impl fmt::Debug for Decryptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Decryptor").field(&self.keyring).finish()
    }
}

/// How to read a file that has been unlocked.
pub(crate) struct ReadOptions<'a> {
    /// The range of the plaintext to output.
    pub window: Range<u64>,
    pub on_damage: OnDamage<'a>,
    pub threads: usize,
}

impl ReadOptions<'_> {
    pub(crate) fn copy<S: Source + Send>(
        &self,
        opened: &mut UnlockedFile<S>,
        output: &mut (impl Write + Send),
    ) -> error::Result<Report> {
        let found = Mutex::new(Vec::new());
        let record_damage = |damage: error::Error| {
            lock(&found).push(damage.clone());
            if let OnDamage::Report(report) = self.on_damage {
                report(damage);
            }
        };
        let on_damage = match self.on_damage {
            OnDamage::Stop => OnDamage::Stop,
            OnDamage::Report(_) => OnDamage::Report(&record_damage),
        };
        let outcome =
            opened.copy_to(output, self.window.clone(), on_damage, Parallel(self.threads))?;

        let file = opened.report();
        let mut damage = Vec::new();
        damage.extend(file.header_damage.clone().map(Error));
        damage.extend(lock(&found).drain(..).map(Error));
        damage.extend(file.layer_damage.clone().map(Error));
        Ok(Report { outcome, file, damage })
    }
}

/// Reads verified plaintext, and reports the end of the file only if that end is authentic too.
///
/// If the input can seek and is not armored, this reader can seek too. A seek reads a frame or two,
/// or a stripe of 16 MiB or more if the file has parity. A seek within the frames that were read
/// last reads nothing.
///
/// If the input fails with `WouldBlock` or `TimedOut`, the read can be tried again and nothing is
/// lost. After any other error, reads keep failing until the next seek.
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
        Ok(self.0.frames.read(buffer).map_err(Error)?)
    }
}

impl<R: Read + Seek> Seek for Reader<R> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        Ok(self.0.frames.seek(target).map_err(Error)?)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        Ok(self.0.frames.position)
    }
}

impl<R> fmt::Debug for Reader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").finish_non_exhaustive()
    }
}
