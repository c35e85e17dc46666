//! The facts that can be read from a header without a secret.

use std::fmt;
use std::io::Read;

use super::error::Error;
use crate::cipher::Cipher;
use crate::file::{self, Layer};
use crate::format::{Header, Strictness};
use crate::source::Sequential;

/// The contents of a file's header. None of them is authenticated until a secret has opened the
/// file.
///
/// ```
/// use aegis_enc::{Cipher, Encryptor, Facts, SecretKey};
///
/// let mut sealed = Vec::new();
/// Encryptor::new().key(&SecretKey::generate_x25519()?)?.parity(5)?.encrypt(&b"hi"[..], &mut sealed)?;
///
/// let facts = Facts::read(&sealed[..])?;
/// assert_eq!((facts.cipher(), facts.parity()), (Cipher::default(), Some(5)));
/// assert_eq!(facts.slots(), ["x25519"]);
/// # Ok::<(), aegis_enc::Error>(())
/// ```
#[derive(Clone)]
pub struct Facts {
    header: Header,
    layer: Layer,
}

impl Facts {
    /// Reads the header from the start of `input`. If the file has parity, this reads a whole
    /// stripe of 16 MiB or more.
    pub fn read(input: impl Read) -> Result<Self, Error> {
        let locked = file::open(Sequential(input), Strictness::Strict).map_err(Error)?;
        Ok(Self { layer: locked.frames.layer(), header: locked.header })
    }

    /// The version of the format.
    pub fn version(&self) -> u8 {
        self.header.version()
    }

    /// The cipher of the frames.
    pub fn cipher(&self) -> Cipher {
        self.header.layout.cipher
    }

    /// The plaintext bytes in a frame.
    pub fn chunk_size(&self) -> usize {
        self.header.layout.chunk_len()
    }

    /// Whether the file is signed. The signer is revealed only when a secret opens the file.
    pub fn is_signed(&self) -> bool {
        self.header.layout.is_signed
    }

    /// Whether the file is text.
    pub fn is_armored(&self) -> bool {
        self.layer == Layer::Armor
    }

    /// The percentage of parity, if the file has any.
    pub fn parity(&self) -> Option<u8> {
        if let Layer::Parity(percent) = self.layer { Some(percent.get()) } else { None }
    }

    /// The kind of each secret that opens the file, as `aegis-enc inspect --json` names it.
    pub fn slots(&self) -> Vec<&'static str> {
        self.header.slot_types().map(|known| known.map_or("unknown", |slot| slot.name)).collect()
    }

    /// The bytes of memory and the passes that Argon2 takes, if a passphrase opens the file.
    pub fn passphrase_cost(&self) -> Option<(u64, u8)> {
        let cost = self.header.argon2_params()?.cost;
        Some((cost.memory().0, cost.passes()))
    }
}

impl fmt::Debug for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Facts")
            .field("cipher", &self.cipher())
            .field("slots", &self.slots())
            .finish_non_exhaustive()
    }
}
