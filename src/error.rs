//! Everything that can go wrong in the library. No variant holds a secret.

use std::ops::{Deref, RangeInclusive};
use std::sync::Arc;
use std::{fmt, io};

use crate::size::Size;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot read: {0}")]
    Read(OsError),
    #[error("cannot write: {0}")]
    Write(OsError),
    #[error("the file shrank while it was being read")]
    Shrank,
    #[error("too long for this chunk size: a file has at most 2^38 frames")]
    TooLong,
    #[error("the system gave no random bytes: {0}")]
    Random(getrandom::Error),
    #[error("out of memory: {purpose} needs {size}")]
    Memory { purpose: &'static str, size: Size },

    #[error("{0}")]
    Argument(&'static str),
    #[error("the key is mistyped or incomplete")]
    KeyMistyped,
    #[error("that is a public key, and a secret key is needed")]
    KeyIsPublic,
    #[error("that is a secret key, and a public key is needed")]
    KeyIsSecret,
    #[error("that is {0}, which aegis-enc cannot use")]
    KeyIsForeign(&'static str),
    #[error("that is {0}, which cannot {1}")]
    KeyUnsuited(&'static str, Role),
    #[error("that is a key in {0} format, and OpenSSH's is needed")]
    KeyInOtherFormat(KeyFormat),
    #[error("that is a key for an age plugin, which only the aegis-enc program can run")]
    KeyNeedsPlugin,
    #[error("the SSH key is protected, and no passphrase was given for it")]
    KeyProtected,
    #[error("the SSH key is damaged or incomplete, or its type or cipher is one that we lack")]
    KeyUndecodable,
    #[error("the SSH key is protected by 3DES, and that cipher is one that we lack")]
    KeyOldCipher,
    #[error("not an SSH key")]
    NotSshKey,
    #[error("the public key is invalid: a low-order point, or not in canonical form")]
    KeyUnsound,
    #[error("not a secret key")]
    NotSecretKey,
    #[error("not a public key")]
    NotPublicKey,
    #[error("there are several keys where one belongs")]
    KeysTogether,
    #[error("the key is in quotes")]
    KeyInQuotes,
    #[error("the key follows `NAME=`, as in a shell script")]
    KeyAssigned,
    #[error("there is other text beside the key")]
    KeyAmongText,
    #[error("its line ends are written out as `\\n`")]
    KeyLinesEscaped,
    #[error("a key has run on to the text of a comment, and would be left out")]
    KeyInComment,
    #[error("it holds no key outside its comments; its line ends may have been lost")]
    KeyFileFlattened,
    #[error("not a key file: it is not text in UTF-8 or UTF-16")]
    KeyFileNotText,
    #[error("it holds no key")]
    KeyFileEmpty,
    #[error("line {0}: {1}")]
    KeyFileLine(usize, Box<Error>),
    #[error("the passphrase is empty")]
    PassphraseEmpty,
    #[error("the passphrase is longer than 1 MiB")]
    PassphraseTooLong,
    #[error("it has several lines, and a passphrase is one")]
    PassphraseLines,
    #[error("the passphrase contains a control character")]
    PassphraseControl,
    #[error("the passphrase is not UTF-8, or UTF-16 with a byte order mark")]
    PassphraseEncoding,
    #[error("that is a key, not a passphrase")]
    PassphraseIsKey,
    #[error("the passphrase has a code point that Unicode has not assigned, and may yet redefine")]
    PassphraseUnassigned,
    #[error("a file can have at most 256 secrets")]
    TooManySecrets,
    #[error("a file can have only one passphrase")]
    SecondPassphrase,
    #[error("post-quantum keys cannot share a file with public keys that are not")]
    MixedKeys,
    #[error("a plugin has labelled its key as one that cannot share a file with these others")]
    MixedLabels,
    #[error("the slots for these keys would take more than a header's 512 KiB")]
    SlotsTooLong,
    #[error("the signing key gave a signature that does not hold")]
    SigningFailed,
    /// Whatever stopped a key that the caller has supplied, such as a plugin or an agent.
    #[error("{0}")]
    #[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the program has such keys"))]
    Delegate(OsError),

    #[error("it is not signed, and a signer is required")]
    Unsigned,
    #[error("it is signed by {0}, which is none of the signers required")]
    OtherSigner(String),

    #[error("wrong passphrase or key")]
    WrongSecret,
    #[error(
        "the passphrase's Argon2 cost, {memory} and {passes} passes, is over the limit of {limit}"
    )]
    OverKdfLimit { memory: Size, passes: u8, limit: Size },
    #[error("format version {0} needs a newer aegis-enc")]
    NewerVersion(u8),
    #[error("cipher number {0} needs a newer aegis-enc")]
    NewerCipher(u8),
    #[error("all of its slots are of types that need a newer aegis-enc")]
    NewerSlots,
    #[error("it is signed with an algorithm or key size that this aegis-enc does not accept")]
    NewerSignature,

    #[error("not an aegis-enc file{0}")]
    Foreign(Lookalike),
    #[error("the armor is damaged at line {0}: expected the END line")]
    ArmorBadEnd(u64),
    #[error("the armor is damaged at line {0}: it is truncated before the END line")]
    ArmorCut(u64),
    #[error("the armor is damaged at line {0}: not canonical Base64, at {1:?}")]
    ArmorNotBase64(u64, char),
    #[error("the armor is quoted with '>' at line {0}, as in a reply")]
    ArmorQuoted(u64),
    #[error("a second block of armor starts at line {0}")]
    ArmorSecondBlock(u64),
    #[error("over 64 KiB of text follows the armor, at line {0}")]
    ArmorTrailingText(u64),
    #[error("the armor is damaged at line {0}: endless white space")]
    ArmorEndlessSpace(u64),
    #[error("it has parity, but too few of its first blocks are sound to tell which are its own")]
    ParityLost,
    #[error("its start is damaged beyond what its parity can repair, and its header is lost")]
    ParityHeaderLost,
    #[error("something has been appended to it, after the end of its parity")]
    ParityAppended,
    #[error("its blocks contradict each other on its length, which no accident does")]
    ParityContradiction,
    #[error("another file, of {0} bytes and perhaps newer, has been written whole over its start")]
    ParityOverwritten(u64),
    #[error(
        "it starts as another encrypted file, which may be newer and whole, and an older one's parity follows"
    )]
    ParityBehindOther,
    #[error("truncated inside the header")]
    HeaderCut,
    #[error("the header is damaged: its first bytes have changed")]
    HeaderMagic,
    #[error(
        "the header is damaged: its cipher or chunk size had changed, and its MAC showed the true one"
    )]
    HeaderLayout,
    #[error("the header is damaged: its version byte has changed")]
    HeaderVersion,
    #[error("the header is damaged: its slots claim more than 512 KiB")]
    HeaderSlotsTooLong,
    #[error("the header is damaged: its checksum is wrong")]
    HeaderChecksum,
    #[error("the header is damaged: its chunk size is out of range")]
    HeaderChunkSize,
    #[error("the header is damaged: it does not have 1 to 256 slots")]
    HeaderSlotCount,
    #[error("the header is damaged: a slot has the wrong length")]
    HeaderSlotLength,
    #[error("the header is damaged: a plugin's slot is malformed")]
    HeaderStanzas,
    #[error("the header is damaged: its signer record claims more than 16 KiB")]
    HeaderRecordTooLong,
    #[error("the header's signature does not hold, so it is damaged or forged")]
    HeaderSignature,
    #[error("the header is damaged: its Argon2 cost is impossible")]
    HeaderCost,
    #[error("the header is damaged: it has more than one passphrase slot")]
    HeaderSecondPassphrase,
    #[error("the header is damaged: its MAC is wrong, so it was altered")]
    HeaderMac,
    #[error(transparent)]
    Damaged(#[from] Damage),
    #[error("the tag is wrong")]
    Tag,
}

/// The kinds of [`Error`](crate::Error).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Reading or writing failed, or the system gave no memory or random bytes.
    Io,
    /// A key, a passphrase or another argument cannot be used.
    InvalidInput,
    /// None of the secrets opens the file.
    WrongSecret,
    /// The data is damaged, truncated, forged or not an aegis-enc file.
    Damaged,
    /// The file needs a newer version of this crate.
    Unsupported,
    /// The file's Argon2 cost is over [`Decryptor::kdf_limit`](crate::Decryptor::kdf_limit).
    KdfLimit,
    /// The file is not signed, or not by a key given to
    /// [`Decryptor::signer`](crate::Decryptor::signer).
    WrongSigner,
}

impl Error {
    pub(crate) fn read(error: impl Into<io::Error>) -> Self {
        Self::Read(error.into().into())
    }

    pub(crate) fn write(error: impl Into<io::Error>) -> Self {
        Self::Write(error.into().into())
    }

    #[rustfmt::skip]
    pub(crate) fn kind(&self) -> ErrorKind {
        use Error::*;
        match self {
            Read(_) | Write(_) | Shrank | TooLong | Random(_) | Memory { .. }
            | Delegate(_) => ErrorKind::Io,
            Argument(_) | KeyMistyped | KeyIsPublic | KeyIsSecret | KeyIsForeign(_) | KeyUnsound
            | KeysTogether | KeyInQuotes | KeyAssigned | KeyAmongText | KeyLinesEscaped
            | KeyInComment | KeyFileFlattened | KeyUnsuited(..) | KeyInOtherFormat(_)
            | KeyNeedsPlugin | KeyProtected | KeyUndecodable | KeyOldCipher | NotSshKey
            | MixedLabels | SlotsTooLong | SigningFailed
            | NotSecretKey | NotPublicKey | KeyFileNotText | KeyFileEmpty | KeyFileLine(..)
            | PassphraseEmpty | PassphraseTooLong | PassphraseLines | PassphraseControl
            | PassphraseEncoding | PassphraseIsKey | PassphraseUnassigned
            | TooManySecrets | SecondPassphrase | MixedKeys => ErrorKind::InvalidInput,
            WrongSecret => ErrorKind::WrongSecret,
            Unsigned | OtherSigner(_) => ErrorKind::WrongSigner,
            OverKdfLimit { .. } => ErrorKind::KdfLimit,
            NewerVersion(_) | NewerCipher(_) | NewerSlots | NewerSignature => ErrorKind::Unsupported,
            Foreign(_) | ArmorBadEnd(_) | ArmorCut(_) | ArmorNotBase64(..)
            | ArmorQuoted(_) | ArmorSecondBlock(_) | ArmorTrailingText(_) | ArmorEndlessSpace(_)
            | HeaderCut | HeaderVersion | HeaderSlotsTooLong | HeaderChecksum | HeaderChunkSize
            | HeaderMagic | HeaderLayout | HeaderStanzas | HeaderRecordTooLong | HeaderSignature
            | HeaderSlotCount | HeaderSlotLength | HeaderCost | HeaderSecondPassphrase | HeaderMac
            | ParityLost | ParityHeaderLost | ParityAppended | ParityContradiction
            | ParityOverwritten(_) | ParityBehindOther | Damaged(_) | Tag => ErrorKind::Damaged,
        }
    }
}

/// What a key is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Role {
    #[error("receive files")]
    Recipient,
    #[error("be a signer")]
    Signer,
}

/// The ways to store an SSH key that another tool must convert.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum KeyFormat {
    /// Protected, or of another type than RSA.
    #[error("PEM")]
    Pem,
    #[error("PEM")]
    PemPublic,
    #[error("PuTTY's")]
    Putty,
    #[error("RFC 4716's")]
    Rfc4716,
}

/// A range of plaintext that cannot be had.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Damage {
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lookalike {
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

impl Lookalike {
    /// Recognises an age file, binary or armored, by its start.
    pub(crate) fn of_age(start: &[u8]) -> Option<Self> {
        // The second is the first in Base64.
        const SCRYPT: [&[u8]; 2] = [b"/v1\n-> scrypt ", b"L3YxCi0+IHNjcnlwd"];
        let start = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start).trim_ascii_start();
        let holds = |mark: &&[u8]| start.windows(mark.len()).take(128).any(|it| it == *mark);
        (start.starts_with(b"age-encryption.org/") || start.starts_with(b"-----BEGIN AGE "))
            .then(|| if SCRYPT.iter().any(holds) { Self::AgePassphrase } else { Self::Age })
    }
}

impl fmt::Display for Lookalike {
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

/// An `io::Error` that can be cloned, so that a failure can be repeated.
#[derive(Clone, Debug)]
pub(crate) struct OsError(Arc<io::Error>);

impl From<io::Error> for OsError {
    fn from(error: io::Error) -> Self {
        Self(Arc::new(error))
    }
}

impl Deref for OsError {
    type Target = io::Error;

    fn deref(&self) -> &io::Error {
        &self.0
    }
}

impl PartialEq for OsError {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for OsError {}

impl fmt::Display for OsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&os_message(&self.0))
    }
}

/// The system's words for an error, without Rust's "(os error 2)".
pub(crate) fn os_message(error: &io::Error) -> String {
    error.to_string().split(" (os error ").take(1).collect()
}
