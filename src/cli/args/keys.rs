//! The options of the commands that make and change keys, and of `edit`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::options::{
    EncryptionArgs, InputArgs, KDF_LIMIT, KdfCost, KeyPassphrase, ResigningArgs, SecretArgs,
    ThreadCount, TrustArgs,
};
use super::values::{KeyType, percent_or_none};
use crate::file::Layer;
use crate::size::Size;

const SIGNATURES: &str = "Signatures";
const NEW: &str = "New secrets (they replace all old ones; none given: a prompt)";

#[derive(Args)]
#[command(mut_arg("files", |files| files.required(true).help("Files to replace")))]
pub(crate) struct Rekey {
    #[command(flatten)]
    pub inputs: InputArgs,
    /// Keep the secrets given, to add parity or sign
    ///
    /// The new file has those of your secrets that open the old one, and the same passphrase cost. A file that has any other
    /// secret is refused, with status 2.
    #[arg(long)]
    #[arg(conflicts_with_all = ["new_source", "new_key", "new_recipient", "new_recipients_file", "kdf_memory", "kdf_passes"])]
    pub same_secrets: bool,
    /// Do not wait for the disk
    ///
    /// After a power failure, the output may then be missing or incomplete.
    #[arg(long, hide_short_help = true)]
    pub no_sync: bool,
    /// Keep each file's modification time
    #[arg(long, hide_short_help = true)]
    pub preserve: bool,
    /// Change the parity to 1 to 50%, or none
    #[arg(long, value_name = "PERCENT", value_parser = percent_or_none, hide_short_help = true)]
    pub parity: Option<Layer>,
    #[command(flatten)]
    pub threads: ThreadCount,
    #[command(flatten)]
    pub secrets: SecretArgs,
    /// Ask for a new passphrase, even with new keys
    #[arg(long, group = "new_source", help_heading = NEW)]
    pub new_passphrase: bool,
    /// Read the passphrase from a file, or -
    #[arg(long, value_name = "PATH", group = "new_source", help_heading = NEW)]
    pub new_passphrase_file: Option<PathBuf>,
    /// Read the passphrase from this variable
    #[arg(long, value_name = "NAME", group = "new_source", help_heading = NEW)]
    pub new_passphrase_env: Option<OsString>,
    /// A file of secret keys; repeats
    #[arg(long, value_name = "FILE", help_heading = NEW)]
    pub new_key: Vec<PathBuf>,
    /// A public key, age1... or ssh-...; repeats
    #[arg(long, value_name = "KEY", help_heading = NEW)]
    pub new_recipient: Vec<String>,
    /// A file of public keys; repeats
    #[arg(long, value_name = "FILE", help_heading = NEW)]
    pub new_recipients_file: Vec<PathBuf>,
    #[command(flatten, next_help_heading = NEW)]
    pub cost: KdfCost,
    #[command(flatten, next_help_heading = SIGNATURES)]
    pub trust: TrustArgs,
    /// Sign the new files with an SSH key
    #[arg(long, value_name = "KEY", help_heading = SIGNATURES)]
    pub sign: Option<PathBuf>,
    #[command(flatten, next_help_heading = SIGNATURES)]
    pub resigning: ResigningArgs,
}

#[derive(Args)]
pub(crate) struct Edit {
    /// The encrypted file, which is made if need be
    pub file: PathBuf,
    /// Make a new file as text instead of binary
    #[arg(short, long)]
    pub armor: bool,
    /// Save even if some keys will no longer open the file
    #[arg(short, long)]
    pub force: bool,
    #[command(flatten)]
    pub encryption: EncryptionArgs,
    #[command(flatten, next_help_heading = SIGNATURES)]
    pub trust: TrustArgs,
    #[command(flatten, next_help_heading = SIGNATURES)]
    pub resigning: ResigningArgs,
}

const PROTECTION: &str = "Protecting the key file";

#[derive(Args)]
pub(crate) struct Keygen {
    /// Write to a new FILE [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The kind of key
    #[arg(long = "type", value_name = "TYPE", default_value = "symmetric", ignore_case = true)]
    pub kind: KeyType,
    /// Ask for a passphrase
    #[arg(short, long, group = "source", help_heading = PROTECTION)]
    pub passphrase: bool,
    /// Read the passphrase from a file, or -
    #[arg(long, alias = "key-passphrase-file", value_name = "PATH")]
    #[arg(group = "source", help_heading = PROTECTION)]
    pub passphrase_file: Option<PathBuf>,
    /// Read the passphrase from this variable
    #[arg(long, alias = "key-passphrase-env", value_name = "NAME")]
    #[arg(group = "source", help_heading = PROTECTION)]
    pub passphrase_env: Option<OsString>,
    /// Take the passphrase from this shell command
    #[arg(long, value_name = "COMMAND", group = "source", help_heading = PROTECTION)]
    #[arg(value_hint = ValueHint::CommandString, hide_short_help = true)]
    pub passphrase_command: Option<OsString>,
    #[command(flatten, next_help_heading = PROTECTION)]
    pub cost: KdfCost,
    /// Refuse an Argon2 cost above this
    #[arg(long, value_name = "SIZE", default_value = KDF_LIMIT, hide_short_help = true)]
    pub kdf_limit: Size,
}

#[derive(Args)]
pub(crate) struct Pubkey {
    /// A file of secret keys, or - [default: a pipe, or AEGIS_ENC_KEY_FILE]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub key_passphrase: KeyPassphrase,
    /// Refuse an Argon2 cost above this
    #[arg(long, value_name = "SIZE", default_value = KDF_LIMIT, hide_short_help = true)]
    pub kdf_limit: Size,
}
