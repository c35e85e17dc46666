//! Everything that can go wrong in the library. No variant holds a secret.

mod contents;
mod delegate;
mod secrets;

use std::ops::Deref;
use std::sync::Arc;
use std::{fmt, io};

pub(crate) use contents::{ArmorError, Damage, HeaderError, Lookalike, Newer, ParityError};
pub(crate) use delegate::{AgentError, PluginError, PromptError, holding};
pub(crate) use secrets::{KeyError, KeyFormat, PassphraseError, RecipientsError, Role};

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
    Foreign(Lookalike),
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
    Newer(#[from] Newer),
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
    /// Whatever stopped the plugin, or the protected key, that has this name.
    #[error("{0}: {1}")]
    Delegate(Name, Box<Error>),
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
            Newer(_) => ErrorKind::Unsupported,
            Foreign(_) | Armor(_) | Parity(_) | Header(_) => ErrorKind::Damaged,
            Damaged(_) | Appended(_) | Tag => ErrorKind::Damaged,
        }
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
