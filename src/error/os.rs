//! Errors from the operating system.

use std::ops::Deref;
use std::sync::Arc;
use std::{fmt, io};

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
