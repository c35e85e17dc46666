//! The command line. The names of commands and options are stable, and must never change.

mod archives;
mod commands;
mod examples;
mod excludes;
mod histories;
mod keys;
#[cfg(test)]
mod manual;
mod options;
mod overview;
mod parse;
mod passphrase_words;
mod suggest;
mod values;
mod when;

pub(crate) use archives::{ArchiveInput, List, Pack, SnapshotArgs, Unpack};
pub(crate) use commands::{Bench, Cli, Command, Decrypt, Encrypt, Inspect, Repair, Verify};
pub(crate) use examples::{
    DECRYPT_EXAMPLES, ENCRYPT_EXAMPLES, INSPECT_EXAMPLES, PUBKEY_EXAMPLES, REPAIR_EXAMPLES,
    VERIFY_EXAMPLES,
};
pub(crate) use histories::{Backup, Prune};
pub(crate) use keys::{Edit, Keygen, Pubkey, Rekey};
pub(crate) use options::{
    EncryptionArgs, InputArgs, KdfCost, OutputArgs, ResigningArgs, SecretArgs, TrustArgs,
};
pub(crate) use parse::parse;
pub(crate) use values::{KeySource, KeyType, PassphraseSource};
