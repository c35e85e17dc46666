//! Getting secrets from files, the environment and the terminal.
//!
//! Secrets are gathered in two steps, so that paths and headers can be checked in between. Files
//! and variables are read first, and the prompts come last. Plugins and protected SSH keys prompt
//! only when a file turns out to need them.

mod decryption_keys;
mod defaults;
mod encryption_keys;
mod key_file;
mod new_secrets;
mod prompt;
mod protected_ssh;
mod public_keys;
mod same;
mod secret_reader;
mod signing;

pub(crate) use decryption_keys::{DecryptionKeys, OldSecrets};
pub(crate) use defaults::{apply_defaults, default_key_file};
pub(crate) use encryption_keys::EncryptionKeys;
pub(crate) use key_file::KeyFiles;
pub(crate) use new_secrets::{NewSecretArgs, NewSecrets, Purpose};
pub(crate) use public_keys::{NamedKey, read_named};
pub(crate) use same::SameSecrets;
pub(crate) use secret_reader::SecretReader;
pub(crate) use signing::{Signing, check_may_replace_signature};
