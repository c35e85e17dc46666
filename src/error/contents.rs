//! Errors in the contents of an encrypted file.

use std::fmt;
use std::ops::RangeInclusive;

/// A feature of a file that this version does not support.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unsupported {
    #[error("format version {0} needs a newer aegis-enc")]
    Version(u8),
    #[error("cipher number {0} needs a newer aegis-enc")]
    Cipher(u8),
    #[error("all of its keys are of types that need a newer aegis-enc")]
    SlotTypes,
    #[error("it is signed with an algorithm or key size that this aegis-enc does not accept")]
    Signature,
}

/// An error in armor, with the number of the line where it was found.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ArmorError {
    #[error("the armor is damaged at line {0}: expected the END line")]
    BadEnd(u64),
    #[error("the armor is damaged at line {0}: it is truncated before the END line")]
    Cut(u64),
    #[error("the armor is damaged at line {0}: not canonical Base64, at {1:?}")]
    NotBase64(u64, char),
    #[error("the armor is quoted with '>' at line {0}, as in a reply")]
    Quoted(u64),
    #[error("a second block of armor starts at line {0}")]
    SecondBlock(u64),
    #[error("over 64 KiB of text follows the armor, at line {0}")]
    TrailingText(u64),
    #[error("the armor is damaged at line {0}: endless white space")]
    EndlessSpace(u64),
}

/// Damage that parity does not repair.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ParityError {
    #[error("it has parity, but too few of its first blocks are sound to tell which are its own")]
    Lost,
    #[error("its start is damaged beyond what its parity can repair, and its header is lost")]
    HeaderLost,
    #[error("something has been appended to it, after the end of its parity")]
    Appended,
    #[error("its blocks contradict each other on its length, which no accident does")]
    Contradiction,
    #[error("another file, of {0} bytes and perhaps newer, has been written whole over its start")]
    Overwritten(u64),
    #[error(
        "it starts as another encrypted file, which may be newer and whole, and an older one's parity follows"
    )]
    StartsWithOtherFile,
}

/// An error in a header.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum HeaderError {
    #[error("truncated inside the header")]
    Cut,
    #[error("the header is damaged: its first bytes have changed")]
    Magic,
    #[error(
        "the header is damaged: its cipher or chunk size had changed, and its MAC showed the true one"
    )]
    Layout,
    #[error("the header is damaged: its version byte has changed")]
    Version,
    #[error("the header is damaged: its keys claim more than 512 KiB")]
    SlotsTooLong,
    #[error("the header is damaged: its checksum is wrong")]
    Checksum,
    #[error("the header is damaged: its chunk size is out of range")]
    ChunkSize,
    #[error("the header is damaged: it does not have 1 to 256 keys")]
    SlotCount,
    #[error("the header is damaged: a key's entry has the wrong length")]
    SlotLength,
    #[error("the header is damaged: a plugin's entry is malformed")]
    Stanzas,
    #[error("the header is damaged: its signer record claims more than 16 KiB")]
    RecordTooLong,
    #[error("the header's signature does not hold, so it is damaged or forged")]
    Signature,
    #[error("the header is damaged: its Argon2 cost is impossible")]
    Cost,
    #[error("the header is damaged: it has more than one passphrase")]
    SecondPassphrase,
    #[error("the header is damaged: its MAC is wrong, so it was altered")]
    Mac,
}

/// A range of plaintext that cannot be recovered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Damage {
    #[error("damaged: plaintext bytes {}-{}", .bytes.start(), .bytes.end())]
    Frames { frames: RangeInclusive<u64>, bytes: RangeInclusive<u64> },
    /// A cut inside a frame looks just like a damaged last frame.
    #[error("truncated, or damaged at its end: plaintext from byte {byte} on")]
    LastFrame { frame: u64, byte: u64 },
    #[error("truncated: the plaintext from byte {byte} on is missing")]
    Truncated { frame: u64, byte: u64 },
}

/// A guess at the type of a file that does not start with our magic bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ForeignFormat {
    Empty,
    Age,
    /// An age file that a passphrase opens.
    AgePassphrase,
    OpenPgp,
    OpenSsl,
    ReEncoded,
    TextMode,
    LongText,
    Unknown,
}

impl ForeignFormat {
    /// Recognises an age file, binary or armored, by its start.
    pub(crate) fn detect_age(start: &[u8]) -> Option<Self> {
        // The second pattern is the first one in Base64, as it appears in armor.
        const SCRYPT: [&[u8]; 2] = [b"/v1\n-> scrypt ", b"L3YxCi0+IHNjcnlwd"];
        let start = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start).trim_ascii_start();
        if !start.starts_with(b"age-encryption.org/") && !start.starts_with(b"-----BEGIN AGE ") {
            return None;
        }
        let contains = |pattern: &&[u8]| {
            start.windows(pattern.len()).take(128).any(|window| window == *pattern)
        };
        Some(if SCRYPT.iter().any(contains) { Self::AgePassphrase } else { Self::Age })
    }
}

impl fmt::Display for ForeignFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Empty => ": it is empty",
            Self::Age | Self::AgePassphrase => ": it looks like an age file",
            Self::OpenPgp => ": it looks like an OpenPGP (gpg) file",
            Self::OpenSsl => ": it looks like the output of `openssl enc`",
            Self::ReEncoded => " any more: it looks re-encoded as text, as by PowerShell's `>`",
            Self::TextMode => " any more: it looks changed by a text-mode transfer",
            Self::LongText => ": it is text, and no armor starts in its first 64 KiB",
            Self::Unknown => ", or the start of its header is damaged",
        })
    }
}
