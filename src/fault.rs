//! Everything that can go wrong with one encrypted file. No variant holds a secret.

use std::io;
use std::ops::RangeInclusive;

use thiserror::Error;

use crate::size::Size;

#[derive(Debug, Error)]
pub(crate) enum Fault {
    #[error("cannot read: {}", os_message(.0))]
    Read(io::Error),
    #[error("cannot write: {}", os_message(.0))]
    Write(io::Error),
    #[error("the file shrank while it was being read")]
    Shrank,
    #[error("too long for this chunk size: a file has at most 2^38 frames")]
    TooLong,
    #[error("the system gave no random bytes: {0}")]
    Random(getrandom::Error),
    #[error("out of memory: {purpose} needs {size}")]
    Memory { purpose: &'static str, size: Size },
    #[error("wrong passphrase or key")]
    WrongSecret,
    #[error(transparent)]
    Damaged(#[from] Damage),
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
    #[error(
        "the passphrase's Argon2 cost, {memory} and {passes} passes, is over the limit of {limit}"
    )]
    OverKdfLimit { memory: Size, passes: u8, limit: Size },
}

impl Fault {
    /// Takes out the damage that a decoding reader had to pass as an I/O error.
    pub(crate) fn from_read(error: io::Error) -> Self {
        error.downcast().map_or_else(Self::Read, Self::Damaged)
    }
}

/// The system's words for an error, without Rust's "(os error 2)".
pub(crate) fn os_message(error: &io::Error) -> String {
    let mut message = error.to_string();
    if let (Some(_), Some(suffix)) = (error.raw_os_error(), message.rfind(" (os error ")) {
        message.truncate(suffix);
    }
    message
}

#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub(crate) enum Damage {
    #[error("not an aegis-enc file{0}")]
    Foreign(Lookalike),
    #[error("the armor is damaged at line {line}: {flaw}")]
    Armor { line: u64, flaw: ArmorFlaw },
    #[error("truncated inside the header")]
    HeaderCut,
    #[error("the header is damaged: {0}")]
    Header(HeaderFlaw),
    #[error("{} damaged: plaintext bytes {}-{}", frames_are(.frames), .bytes.start(), .bytes.end())]
    Frames { frames: RangeInclusive<u64>, bytes: RangeInclusive<u64> },
    /// A cut inside a frame looks just like a damaged last frame.
    #[error(
        "truncated, or damaged in its last frame: frame {frame}, plaintext from byte {byte} on"
    )]
    LastFrame { frame: u64, byte: u64 },
    #[error("truncated: frame {frame} is missing, and with it the plaintext from byte {byte} on")]
    Truncated { frame: u64, byte: u64 },
}

fn frames_are(frames: &RangeInclusive<u64>) -> String {
    match (frames.start(), frames.end()) {
        (first, last) if first == last => format!("frame {first} is"),
        (first, last) => format!("frames {first}-{last} are"),
    }
}

/// What a file that lacks our magic seems to be.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub(crate) enum Lookalike {
    #[error(": it is empty")]
    Empty,
    #[error(": it looks like an age file")]
    Age,
    #[error(": it looks like an OpenPGP (gpg) file")]
    OpenPgp,
    #[error(": it looks like the output of `openssl enc`")]
    OpenSsl,
    #[error(" any more: it looks re-encoded as text, as by PowerShell's `>`")]
    ReEncoded,
    #[error(" any more: it looks changed by a text-mode transfer")]
    TextMode,
    #[error(", or the start of its header is damaged")]
    Unknown,
}

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub(crate) enum ArmorFlaw {
    #[error("expected the BEGIN line")]
    NoBegin,
    #[error("expected the END line")]
    BadEnd,
    #[error("it is truncated before the END line")]
    Cut,
    #[error("not canonical Base64")]
    NotBase64,
    #[error("text after the END line")]
    TrailingText,
    #[error("endless white space")]
    EndlessSpace,
}

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub(crate) enum HeaderFlaw {
    #[error("its version byte has changed")]
    Version,
    #[error("its slots claim more than 512 KiB")]
    SlotsTooLong,
    #[error("its checksum is wrong")]
    Checksum,
    #[error("its chunk size is out of range")]
    ChunkSize,
    #[error("it does not have 1 to 256 slots")]
    SlotCount,
    #[error("a slot has the wrong length")]
    SlotLength,
    #[error("its Argon2 cost is impossible")]
    Cost,
    #[error("it has more than one passphrase slot")]
    SecondPassphrase,
    #[error("its MAC is wrong, so it was altered")]
    Mac,
}

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub(crate) enum Unsupported {
    #[error("format version {0} needs a newer aegis-enc")]
    Version(u8),
    #[error("cipher number {0} needs a newer aegis-enc")]
    Cipher(u8),
    #[error("all of its slots are of types that need a newer aegis-enc")]
    Slots,
}
