//! Encrypts files and streams with AEGIS, in the format of the `aegis-enc` program.
//!
//! ```
//! use aegis_enc::{Decryptor, Encryptor, Passphrase};
//!
//! let passphrase = Passphrase::new("correct horse battery staple")?;
//!
//! let mut sealed = Vec::new();
//! Encryptor::new().passphrase(&passphrase)?.encrypt(&b"my only backup"[..], &mut sealed)?;
//!
//! let mut opened = Vec::new();
//! Decryptor::new().passphrase(&passphrase).decrypt(&sealed[..], &mut opened)?;
//! assert_eq!(opened, b"my only backup");
//! # Ok::<(), aegis_enc::Error>(())
//! ```
//!
//! [`Writer`] and [`Reader`] do the same piece by piece, and [`Cipher`] gives the raw ciphers.
//! [`Facts`] reads a header with no secret, and a [`Report`] says who signed a file and what was
//! damaged. Frames are processed in constant memory, and on the calling thread unless a method takes
//! a number of threads. Turn off the default feature `cli` to leave out the program's dependencies.
//!
//! The first use of a cipher checks a known answer, because a faulty CPU or emulator would write
//! files that no other machine can open. If the CPU's AES instructions fail that check, slower code
//! is used. The library panics only if even its portable code gives a wrong answer.

// The program uses some of what the library alone does not. The default build finds what is truly unused.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "cli")]
mod archive;
#[cfg(feature = "cli")]
mod bench;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod disk;
#[cfg(feature = "cli")]
mod failure;
#[cfg(feature = "cli")]
mod folder;
#[cfg(feature = "cli")]
mod history;
#[cfg(feature = "cli")]
mod key_diff;
#[cfg(feature = "cli")]
mod key_files;
#[cfg(feature = "cli")]
mod mirror;
#[cfg(feature = "cli")]
mod os;
#[cfg(feature = "cli")]
mod program;

mod api;
mod cipher;
mod error;
mod file;
mod format;
#[path = "os/huge_pages.rs"]
mod huge_pages;
mod kdf;
mod key_list;
mod keys;
mod layer;
mod mutex;
mod name;
mod plural;
mod selftest;
mod size;
mod source;
mod stream;
mod threads;

#[cfg(fuzzing)]
pub mod fuzzing;
#[cfg(all(test, not(fuzzing)))]
mod fuzzing;
#[cfg(test)]
mod testing;

pub use api::{Decryptor, Encryptor, Error, Facts, Reader, Report, Writer};
pub use cipher::Cipher;
pub use error::ErrorKind;
pub use keys::{Passphrase, PublicKey, SecretKey, SigningKey, VerifyingKey};

/// The `aegis-enc` program, for its `main`.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub fn run_program() -> std::process::ExitCode {
    cli::main()
}
