//! The public interface: thin wrappers, so that everything under them is free to change.
//!
//! The program goes through [`Encryptor`] and [`Decryptor`] too. It has entrances of its own, since
//! it also needs plugins, ranges, salvage, and files that threads read side by side.

mod cipher;
mod decrypt;
mod eager;
mod encrypt;
mod error;
mod facts;
mod report;
mod secrets;

pub(crate) use decrypt::ReadOptions;
pub use decrypt::{Decryptor, Reader};
pub use encrypt::{Encryptor, Writer};
pub use error::Error;
pub use facts::Facts;
pub use report::Report;
