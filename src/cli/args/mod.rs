//! The command line. Its names are kept for good.

mod archives;
mod commands;
mod excludes;
mod options;
mod overview;
mod parse;
mod suggest;
mod values;

pub(crate) use archives::{ArchiveInput, List, Pack, Unpack};
pub(crate) use commands::{Bench, Cli, Command, Decrypt, Encrypt, Inspect, Keygen, Pubkey};
pub(crate) use commands::{DECRYPT_EXAMPLES, ENCRYPT_EXAMPLES, INSPECT_EXAMPLES, VERIFY_EXAMPLES};
pub(crate) use commands::{PUBKEY_EXAMPLES, REPAIR_EXAMPLES, Rekey, Repair, Verify};
pub(crate) use options::{Inputs, KdfCost, Sealing, Secrets, Trust};
pub(crate) use parse::parse;
pub(crate) use values::{KeyType, PassphraseSource};
