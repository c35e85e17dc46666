//! The public error.

use std::io;

use crate::fault::Fault;
use crate::keys::{KeyError, KeyFileError, PassphraseError, RecipientsError};

/// Why an operation failed. Its message never contains a secret.
///
/// [`Reader`](crate::Reader) and [`Writer`](crate::Writer) pass it inside an [`io::Error`], from
/// which [`io::Error::downcast`] recovers it.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Cause);

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error(transparent)]
    File(#[from] Fault),
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error(transparent)]
    KeyFile(#[from] KeyFileError),
    #[error(transparent)]
    Passphrase(#[from] PassphraseError),
    #[error(transparent)]
    Recipients(#[from] RecipientsError),
    #[error("{0}")]
    Argument(&'static str),
    #[error("the tag is wrong")]
    Tag,
}

/// The kinds of [`Error`].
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
}

impl Error {
    // Not `From`, which would put the private causes in the interface.
    pub(super) fn new(cause: impl Into<Cause>) -> Self {
        Self(cause.into())
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        match &self.0 {
            Cause::File(Fault::WrongSecret) => ErrorKind::WrongSecret,
            Cause::File(Fault::Damaged(_)) | Cause::Tag => ErrorKind::Damaged,
            Cause::File(Fault::Unsupported(_)) => ErrorKind::Unsupported,
            Cause::File(Fault::OverKdfLimit { .. }) => ErrorKind::KdfLimit,
            Cause::File(_) => ErrorKind::Io,
            _ => ErrorKind::InvalidInput,
        }
    }
}

/// Keeps the [`io::ErrorKind`] of a failed read or write.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match (&error.0, error.kind()) {
            (Cause::File(Fault::Read(cause) | Fault::Write(cause)), _) => cause.kind(),
            (_, ErrorKind::Io) => io::ErrorKind::Other,
            (_, ErrorKind::InvalidInput) => io::ErrorKind::InvalidInput,
            _ => io::ErrorKind::InvalidData,
        };
        Self::new(kind, error)
    }
}
