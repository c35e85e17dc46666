//! OpenSSH's keys, which receive files and sign them.

mod line;
mod private;
mod public;
mod signer;
pub(crate) mod sshsig;

pub(crate) use line::{Line, contains_key, has_joined_key, parse_recipient};
pub(crate) use private::end_line_for;
pub(crate) use private::{SshPrivateKey, private_blocks};
pub(crate) use public::strict_ed25519;
pub(crate) use signer::{Signer, Signers};
pub use signer::{SigningKey, VerifyingKey};
