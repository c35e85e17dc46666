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
pub(crate) use open::{Locked, try_keyring};
pub(crate) use open::{Opened, Reader, open};

pub(crate) use crate::layer::Health;
pub(crate) use crate::layer::repair;
pub(crate) use crate::layer::{Layer, Percent};
pub(crate) use crate::stream::{OnDamage, Serial, WHOLE};
pub(crate) use crate::stream::{Parallel, frames_in_buffer};
