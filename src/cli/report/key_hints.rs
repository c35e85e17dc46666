//! Where a secret belongs, for someone who gave it to the wrong option.

use crate::keys::KeyError;

/// What the options for each kind of secret are called.
#[derive(Debug)]
pub(super) struct SecretOptions {
    pub(super) key: &'static str,
    pub(super) recipient: &'static str,
    pub(super) recipients_file: &'static str,
    passphrase_file: &'static str,
}

impl SecretOptions {
    pub(super) const PLAIN: Self = Self {
        key: "-k",
        recipient: "-r",
        recipients_file: "-R",
        passphrase_file: "--passphrase-file",
    };
    pub(super) const NEW: Self = Self {
        key: "--new-key",
        recipient: "--new-recipient",
        recipients_file: "--new-recipients-file",
        passphrase_file: "--new-passphrase-file",
    };
}

pub(super) fn key_hint(error: KeyError, options: &SecretOptions) -> Option<String> {
    let SecretOptions { key, recipient, recipients_file, passphrase_file } = options;
    Some(match error {
        KeyError::Public => {
            format!("public keys go with {recipient} or {recipients_file}, and can only encrypt")
        }
        KeyError::Secret => format!(
            "secret keys go in a file, with {key}; `aegis-enc pubkey FILE` prints a pair's public key"
        ),
        KeyError::Ssh | KeyError::Pgp | KeyError::Plugin => "`aegis-enc keygen` makes a key".into(),
        KeyError::NotSecretKey => {
            format!("for a passphrase use {passphrase_file}; for 32 raw bytes, save `base64 FILE`")
        }
        KeyError::NotPublicKey => "a public key starts with age1".into(),
        KeyError::Mistyped => "copy the whole key again".into(),
        KeyError::Unsound => return None,
    })
}
