//! The public interface: thin wrappers, so that everything under them is free to change.
//!
//! The program goes through [`Encryptor`] and [`Decryptor`] too. Because the program also needs
//! plugins, ranges, salvage and parallel reads of one file, those types have some crate-private
//! methods as well.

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
