//! The command line. Its names are kept for good.

mod archives;
mod commands;
mod excludes;
mod options;
mod overview;
mod parse;
mod suggest;
mod values;

pub(super) use archives::{ArchiveInput, List, Pack, Unpack};
pub(super) use commands::{Bench, Cli, Command, Decrypt, Encrypt, Inspect, Keygen, Pubkey};
pub(super) use commands::{DECRYPT_EXAMPLES, ENCRYPT_EXAMPLES, INSPECT_EXAMPLES, VERIFY_EXAMPLES};
pub(super) use commands::{PUBKEY_EXAMPLES, REPAIR_EXAMPLES, Rekey, Repair, Verify};
pub(super) use options::{Inputs, KdfCost, Outputs, Sealing, Secrets, Threads, Trust};
pub(super) use parse::{follows_passphrase_flag, parse};
pub(super) use values::{KeyType, PassphraseSource};
