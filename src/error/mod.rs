//! Everything that can go wrong in the library. No variant holds a secret.

mod contents;
mod delegate;
mod os;
mod secrets;

use std::io;

pub(crate) use contents::{
    ArmorError, Damage, ForeignFormat, HeaderError, ParityError, Unsupported,
};
pub(crate) use delegate::{AgentError, PluginError, PromptError, holding};
pub(crate) use os::{OsError, os_message};
pub(crate) use secrets::{KeyFormat, PassphraseError, RecipientsError, Role};

use crate::name::Name;
use crate::plural::count;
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
    #[error("too long for this chunk size: a file has at most 2^38 chunks")]
    TooLong,
    #[error("the system gave no random bytes: {0}")]
    Random(getrandom::Error),
    #[error("out of memory: {purpose} needs {size}")]
    Memory { purpose: &'static str, size: Size },
    #[error("{0}")]
    Argument(&'static str),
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
    #[error("not an aegis-enc file{0}")]
    Foreign(ForeignFormat),
    #[error(transparent)]
    Damaged(#[from] Damage),
    #[error("left out the {} appended after the file's true end", count(*.0 as usize, "byte"))]
    Appended(u64),
    #[error("the tag is wrong")]
    Tag,

    #[error(transparent)]
    Key(#[from] KeyError),
    #[error(transparent)]
    Passphrase(#[from] PassphraseError),
    #[error(transparent)]
    Recipients(#[from] RecipientsError),
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
    #[error(transparent)]
    Armor(#[from] ArmorError),
    #[error(transparent)]
    Parity(#[from] ParityError),
    #[error(transparent)]
    Header(#[from] HeaderError),
    #[error(transparent)]
    Prompt(#[from] PromptError),
    #[error(transparent)]
    Plugin(#[from] PluginError),
    #[error(transparent)]
    Agent(#[from] AgentError),
    /// An error from a plugin or a protected key, with the name of that plugin or key.
    #[error("{0}: {1}")]
    Delegate(Name, Box<Error>),
}

/// Why some text is not a usable key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum KeyError {
    #[error("the key is mistyped or incomplete")]
    Mistyped,
    #[error("that is a public key, and a secret key is needed")]
    IsPublic,
    #[error("that is a secret key, and a public key is needed")]
    IsSecret,
    #[error("that is {0}, which aegis-enc cannot use")]
    IsForeign(&'static str),
    #[error("that is {0}, which cannot {1}")]
    UnsuitableType(&'static str, Role),
    #[error("that is a key in {0} format, and OpenSSH's is needed")]
    InOtherFormat(KeyFormat),
    #[error("that is a key for an age plugin, which only the aegis-enc program can run")]
    NeedsPlugin,
    #[error("the SSH key is protected, and no passphrase was given for it")]
    Protected,
    #[error("the SSH key is damaged or incomplete, or its type or cipher is one that we lack")]
    Undecodable,
    #[error("the SSH key is protected by 3DES, and that cipher is one that we lack")]
    OldCipher,
    #[error("the public key is invalid: a low-order point, or not in canonical form")]
    InvalidPublicKey,
    #[error("there are several keys where one belongs")]
    SeveralKeys,
    #[error("the key is in quotes")]
    InQuotes,
    #[error("the key follows `NAME=`, as in a shell script")]
    ShellAssignment,
    #[error("there is other text beside the key")]
    SurroundedByText,
    #[error("its line ends are written out as `\\n`")]
    LinesEscaped,
    #[error("a key has run on to the text of a comment, and would be left out")]
    InComment,
    #[error("it holds no key outside its comments; its line ends may have been lost")]
    FileFlattened,
    #[error("not a key file: it is not text in UTF-8 or UTF-16")]
    FileNotText,
    #[error("it holds no key")]
    FileEmpty,
    #[error("line {0}: {1}")]
    FileLine(usize, Box<Error>),
    #[error("not an SSH key")]
    NotSsh,
    #[error("not a secret key")]
    NotSecret,
    #[error("not a public key")]
    NotPublic,
    #[error("the signing key gave a signature that does not hold")]
    SigningFailed,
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

    pub(crate) fn delegated(name: &Name, cause: impl Into<Self>) -> Self {
        Self::Delegate(name.clone(), Box::new(cause.into()))
    }

    pub(crate) fn kind(&self) -> ErrorKind {
        use Error::*;
        match self {
            Read(_) | Write(_) | Shrank | TooLong | Random(_) | Memory { .. } => ErrorKind::Io,
            Prompt(_) | Plugin(_) | Agent(_) | Delegate(..) => ErrorKind::Io,
            Argument(_) | Key(_) | Passphrase(_) | Recipients(_) => ErrorKind::InvalidInput,
            WrongSecret => ErrorKind::WrongSecret,
            Unsigned | OtherSigner(_) => ErrorKind::WrongSigner,
            OverKdfLimit { .. } => ErrorKind::KdfLimit,
            Unsupported(_) => ErrorKind::Unsupported,
            Foreign(_) | Armor(_) | Parity(_) | Header(_) => ErrorKind::Damaged,
            Damaged(_) | Appended(_) | Tag => ErrorKind::Damaged,
        }
    }
}
