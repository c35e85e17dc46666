//! Passphrases, symmetric keys and key pairs, and their text. Each yields a slot's secret.

mod key;
mod key_text;
mod lock;
mod pair;
mod passphrase;
mod recipients;
mod text;

pub(crate) use key::KeyKind;
pub use key::{PublicKey, SecretKey};
pub(crate) use key_text::{
    KeyError, KeyFileError, hide_secret_keys, is_key_text, parse_key_file, secret_keys_in,
};
pub(crate) use lock::Lock;
pub(crate) use pair::PairKind;
pub use passphrase::Passphrase;
pub(crate) use passphrase::PassphraseError;
pub(crate) use recipients::{MAX_SLOTS, Recipient, Recipients, RecipientsError};
pub(crate) use text::{Encoding, MAX_TEXT_LEN};
