//! The public error.

use std::io;
use std::ops::Range;

use crate::error::{self, Damage, ErrorKind};

/// Why an operation failed. The message never contains a secret.
///
/// [`Reader`](crate::Reader) and [`Writer`](crate::Writer) pass it inside an [`io::Error`], from
/// which [`io::Error::downcast`] recovers it. If reading or writing failed,
/// [`source`](std::error::Error::source) is the [`io::Error`] that it failed with.
#[derive(Debug)]
pub struct Error(pub(crate) error::Error);

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match &self.0 {
            error::Error::Read(cause) | error::Error::Write(cause) => Some(&**cause),
            _ => None,
        }
    }
}

impl Error {
    pub(super) fn argument(reason: &'static str) -> Self {
        Self(error::Error::Argument(reason))
    }

    /// Returns the kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind()
    }

    /// The range of the plaintext that was lost to damage. If the end of the file is lost, its
    /// length is unknown, so the range ends at `u64::MAX`.
    pub fn damaged_range(&self) -> Option<Range<u64>> {
        let error::Error::Damaged(damage) = &self.0 else { return None };
        Some(match damage {
            Damage::Frames { bytes, .. } => *bytes.start()..bytes.end() + 1,
            Damage::LastFrame { byte, .. } | Damage::Truncated { byte, .. } => *byte..u64::MAX,
        })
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
