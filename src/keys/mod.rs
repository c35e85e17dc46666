//! The kinds of secret, one to a file. Each is a [`Recipient`], an [`Identity`] or both.
//!
//! A slot holds a file's key, wrapped under a 32-byte secret. A kind of secret only says how that
//! secret is created and recovered. To add one, write its file and list its [`SlotType`] below.

mod bech32_text;
mod key;
mod keyring;
mod pair;
mod parse;
mod passphrase;
pub(crate) mod plugin;
mod recipients;
mod rsa;
pub(crate) mod ssh;
pub(crate) mod stanza;
mod symmetric;
#[cfg(feature = "cli")]
pub(crate) mod tagged;
#[cfg(test)]
mod tests;
mod text;

use std::panic::{RefUnwindSafe, UnwindSafe};

use subtle::ConstantTimeEq;

pub(crate) use bech32_text::prefix_len;
pub use key::{PublicKey, SecretKey};
pub(crate) use keyring::Keyring;
pub(crate) use pair::{POST_QUANTUM_PAIR, Pair, PostQuantum, X25519, X25519_PAIR};
pub(crate) use passphrase::PASSPHRASE;
pub use passphrase::Passphrase;
pub(crate) use recipients::{MAX_SLOTS, Recipients};
pub(crate) use ssh::{Signer, Signers, SshPrivateKey, private_blocks, sshsig, strict_ed25519};
pub use ssh::{SigningKey, VerifyingKey};
pub(crate) use symmetric::{SYMMETRIC, Symmetric};
pub(crate) use text::{MAX_TEXT_LEN, decode as decode_text, decode_keys};

use crate::error::{Error, HeaderError, Result};
use crate::kdf::Secret;

/// The text of a post-quantum key starts like that of an X25519 key, so the post-quantum type must
/// be listed before X25519.
pub(crate) static SLOT_TYPES: [&SlotType; 6] =
    [&PASSPHRASE, &SYMMETRIC, &POST_QUANTUM_PAIR, &X25519_PAIR, &rsa::RSA, &plugin::PLUGIN];

/// The label of the keys that a quantum computer is not known to break.
pub(crate) const POST_QUANTUM_LABEL: &str = "postquantum";

/// Something that a file can be written for. Public types hold recipients, and their users may rely
/// on the marker traits.
pub(crate) trait Recipient: Send + Sync + UnwindSafe + RefUnwindSafe {
    fn slot_type(&self) -> &'static SlotType;

    /// The public parameters of a new slot, and the secret that will wrap its file key.
    fn new_slot(&self) -> Result<(Vec<u8>, Secret)>;

    /// Bytes that tell two recipients of one type apart. These bytes may be secret.
    fn identifier(&self) -> &[u8];

    fn is_same_as(&self, other: &dyn Recipient) -> bool {
        self.slot_type() == other.slot_type() && self.identifier().ct_eq(other.identifier()).into()
    }

    /// The identifier that marks are derived from, if the recipient has a public key.
    fn key_id(&self) -> Option<KeyId> {
        let slot_type = self.slot_type();
        slot_type
            .is_public
            .then(|| KeyId { slot_type: slot_type.number, bytes: self.identifier().into() })
    }

    /// The public keys of one file must all have the same labels, so that none weakens the rest.
    /// The labels are sorted.
    fn labels(&self) -> Vec<&str> {
        Vec::new()
    }
}

/// A public key, in a form that is the same however it was given.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct KeyId {
    pub slot_type: u8,
    pub bytes: Vec<u8>,
}

/// Something that can open a file.
pub(crate) trait Identity: Send + Sync + UnwindSafe + RefUnwindSafe {
    fn slot_type(&self) -> &'static SlotType;

    /// Shows this identity the parameters of all the slots that it is about to be asked for, one by
    /// one.
    fn announce_slots(&self, _slots: &[&[u8]]) {}

    /// Derives the wrapping secret from the parameters of a slot of this identity's type, if
    /// possible. Only the slot's tag can say whether the secret is right. An error is reported only
    /// if nothing else opens the file.
    fn slot_secret(&self, parameters: &[u8]) -> Result<Option<Secret>>;
}

/// Reads one line of a key file. `None` if the line does not claim to be of this type.
type Parser<K> = fn(&str) -> Option<Result<K>>;

/// The description of one kind of secret.
pub(crate) struct SlotType {
    /// The number that stands for this type in a header.
    pub number: u8,
    /// The name of this type in JSON.
    pub name: &'static str,
    /// The name of this type in messages.
    pub noun: &'static str,
    /// Whether anyone can write such a slot, in which case the slot does not authenticate the
    /// sender.
    pub is_public: bool,
    /// Checks a slot's parameters as a header is read, before any work is spent on them.
    pub check_parameters: fn(&[u8]) -> Result<()>,
    parse_secret: Parser<SecretKey>,
    parse_public: Parser<PublicKey>,
}

impl PartialEq for SlotType {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

fn expect_len(parameters: &[u8], len: usize) -> Result<()> {
    if parameters.len() == len { Ok(()) } else { Err(Error::Header(HeaderError::SlotLength)) }
}
