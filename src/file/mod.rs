//! The one way to create an encrypted file, and the one way to open one.
//!
//! ```text
//! create(sink, recipients, options) -> Created    which takes the plaintext
//! open(source, strictness)          -> Locked     with a header that is not yet authentic
//! Locked::unlock(keyring, backend)  -> Opened     which gives verified plaintext, and a ReadReport
//! ```

mod create;
mod open;
#[cfg(test)]
mod tests;

pub(crate) use create::{NewEncryptedFile, Options, Writer, create};
pub(crate) use open::{LockedFile, ReadReport, Reader, UnlockedFile, check_keyring, open};

pub(crate) use crate::layer::{ARMOR_BEGIN, ARMOR_END, Layer, ParityHealth, ParityPercent, repair};
pub(crate) use crate::stream::{OnDamage, Outcome, Parallel, Serial, WHOLE, frames_in_buffer};
