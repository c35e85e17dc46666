//! The public error.

use std::io;

use crate::error::{self, ErrorKind};

/// Why an operation failed. Its message never contains a secret.
///
/// [`Reader`](crate::Reader) and [`Writer`](crate::Writer) pass it inside an [`io::Error`], from
/// which [`io::Error::downcast`] recovers it.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(pub(super) error::Error);

impl Error {
    pub(super) fn argument(reason: &'static str) -> Self {
        Self(error::Error::Argument(reason))
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind()
    }
}

/// Keeps the [`io::ErrorKind`] of a failed read or write.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match (&error.0, error.kind()) {
            (error::Error::Read(cause) | error::Error::Write(cause), _) => cause.kind(),
            (_, ErrorKind::Io) => io::ErrorKind::Other,
            (_, ErrorKind::InvalidInput) => io::ErrorKind::InvalidInput,
            _ => io::ErrorKind::InvalidData,
        };
        Self::new(kind, error)
    }
}
