//! The one way to create an encrypted file, and the one way to open one.
//!
//! ```text
//! create(sink, recipients, options) -> Created    which takes the plaintext
//! open(source, strictness)          -> Locked     with a header that is not yet authentic
//! Locked::unlock(keyring, backend)  -> Opened     which gives verified plaintext
//! ```

mod create;
mod open;

pub(crate) use create::{Created, Options, Writer, create};
#[cfg(feature = "cli")]
pub(crate) use open::{Locked, try_keyring};
pub(crate) use open::{Opened, Reader, open};

#[cfg(feature = "cli")]
pub(crate) use crate::layer::Health;
#[cfg(any(feature = "cli", test))]
pub(crate) use crate::layer::repair;
pub(crate) use crate::layer::{Layer, Percent};
pub(crate) use crate::stream::{OnDamage, Serial, WHOLE};
#[cfg(feature = "cli")]
pub(crate) use crate::stream::{Parallel, frames_in_buffer};
