//! The public interface: thin wrappers, so that everything under them is free to change.

mod cipher;
mod decrypt;
mod encrypt;
mod error;
mod secrets;

pub use decrypt::{Decryptor, Reader};
pub use encrypt::{Encryptor, Writer};
pub use error::Error;
