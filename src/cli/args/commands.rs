//! The commands and their own options.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueHint};
use clap_complete::Shell;

use super::archives::{List, Pack, SnapshotArgs, Unpack};
use super::examples::*;
use super::histories::{Backup, Prune};
use super::keys::{Edit, Keygen, Pubkey, Rekey};
use super::options::{
    EncryptionArgs, InputArgs, OutputArgs, SECRETS, SecretArgs, ThreadCount, TrustArgs,
};
use super::values::{backend, chunk_size, cipher, message_size, percent};
use crate::cipher::{BackendKind, Cipher};
use crate::failure::{Failure, Result, UsageError};
use crate::file::ParityPercent;
use crate::format::ChunkSize;
use crate::size::Size;

/// Encrypt files and pipes with AEGIS, as fast as copying them
#[derive(Parser)]
#[command(name = "aegis-enc", bin_name = "aegis-enc", version, max_term_width = 80)]
#[command(after_help = OVERVIEW, after_long_help = format!("{OVERVIEW}\n\n{EXIT_CODES}"))]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Show no progress or notices
    ///
    /// Errors, damage and warnings about the data are still shown.
    #[arg(short, long, global = true, display_order = 100)]
    pub quiet: bool,
    /// Show a line for each file
    ///
    /// The line has the file's size, speed, cipher and back end. Without this option, only the first five outputs that exist
    /// already are named.
    #[arg(short, long, global = true, display_order = 100)]
    pub verbose: bool,
    /// Show progress even in the background, into a pipe or in a log
    ///
    /// This overrides --quiet. If standard error is not a terminal, a line is written every 2 seconds while data arrives.
    #[arg(long, global = true, display_order = 100, hide_short_help = true)]
    pub progress: bool,
    /// Exit 1 if there was any warning
    ///
    /// The work is done all the same, except on a faulty CPU. Any other failure keeps its own status.
    #[arg(long, global = true, display_order = 100, hide_short_help = true)]
    pub strict: bool,
    /// The AES instructions to use [default: AEGIS_ENC_BACKEND, or the fastest]
    #[arg(long, global = true, value_name = "B", value_parser = backend(), ignore_case = true)]
    #[arg(hide_short_help = true, display_order = 101)]
    pub backend: Option<BackendKind>,
}

impl Cli {
    /// The parser misses this conflict when the command stands between the two.
    pub(crate) fn check(&self) -> Result<()> {
        if self.quiet && self.verbose {
            Err(Failure::Usage(UsageError::Conflict("--quiet", "--verbose")))
        } else {
            Ok(())
        }
    }
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Encrypt FILE to FILE.aegis, or a pipe
    #[command(after_long_help = examples(ENCRYPT_EXAMPLES))]
    Encrypt(Encrypt),
    /// Decrypt FILE.aegis to FILE, or a pipe
    #[command(after_long_help = examples(DECRYPT_EXAMPLES))]
    Decrypt(Decrypt),
    /// Open an encrypted file in your editor
    #[command(after_long_help = examples(EDIT_EXAMPLES))]
    Edit(Edit),
    /// Check every byte and list any damage, writing no plaintext
    #[command(after_long_help = examples(VERIFY_EXAMPLES))]
    Verify(Verify),
    /// Show what a file's header claims, with no secret
    #[command(after_long_help = examples(INSPECT_EXAMPLES))]
    Inspect(Inspect),
    /// Replace files with ones under new secrets
    #[command(after_help = REKEY_CAUTION)]
    #[command(after_long_help = format!("{REKEY_CAUTION}\n\n{}", examples(REKEY_EXAMPLES)))]
    Rekey(Rekey),
    /// Mend files that have parity, with no secret
    #[command(after_long_help = examples(REPAIR_EXAMPLES))]
    Repair(Repair),
    /// Put a folder into one compressed, encrypted archive
    #[command(after_long_help = examples(PACK_EXAMPLES))]
    Pack(Pack),
    /// Add what has changed in a folder to its history
    #[command(after_long_help = examples(BACKUP_EXAMPLES))]
    Backup(Backup),
    /// Remove old snapshots from a history
    #[command(after_long_help = examples(PRUNE_EXAMPLES))]
    Prune(Prune),
    /// Show the names in an archive or a history
    #[command(after_long_help = examples(LIST_EXAMPLES))]
    List(List),
    /// Get a folder or some files back from a history
    #[command(after_long_help = examples(RESTORE_EXAMPLES))]
    Restore(Unpack),
    /// Get a folder or some files back from an archive
    #[command(after_long_help = examples(UNPACK_EXAMPLES))]
    Unpack(Unpack),
    /// Make a key
    #[command(after_long_help = examples(KEYGEN_EXAMPLES))]
    Keygen(Keygen),
    /// Print the public keys of a key file
    #[command(after_long_help = examples(PUBKEY_EXAMPLES))]
    Pubkey(Pubkey),
    /// Check known answers on every back end of this CPU
    #[command(after_long_help = examples("  aegis-enc self-test --json"))]
    SelfTest {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Measure this machine's speeds
    #[command(after_long_help = examples(BENCH_EXAMPLES))]
    Bench(Bench),
    /// Print a completion script
    #[command(after_long_help = examples("  source <(aegis-enc completions bash)"))]
    Completions {
        /// The shell that will read it
        #[arg(ignore_case = true)]
        shell: Shell,
    },
}

impl Command {
    pub(super) fn input_paths(&mut self) -> Option<&mut Vec<PathBuf>> {
        match self {
            Self::Encrypt(Encrypt { inputs, .. })
            | Self::Decrypt(Decrypt { inputs, .. })
            | Self::Verify(Verify { inputs, .. })
            | Self::Inspect(Inspect { inputs, .. })
            | Self::Rekey(Rekey { inputs, .. })
            | Self::Repair(Repair { inputs, .. }) => Some(&mut inputs.files),
            Self::Pack(Pack { paths, .. }) | Self::Backup(Backup { paths, .. }) => Some(paths),
            _ => None,
        }
    }

    /// The program that `--exec` names, with its arguments.
    pub(crate) fn program(&self) -> &[OsString] {
        match self {
            Self::Encrypt(Encrypt { exec, .. })
            | Self::Decrypt(Decrypt { exec, .. })
            | Self::Backup(Backup { exec, .. })
            | Self::Restore(Unpack { exec, .. })
            | Self::Unpack(Unpack { exec, .. }) => exec,
            _ => &[],
        }
    }
}

#[derive(Args)]
pub(crate) struct Encrypt {
    #[command(flatten)]
    pub inputs: InputArgs,
    /// The cipher [default: aegis-256x4]
    ///
    /// The default is the same on every machine.
    #[arg(long, value_name = "C", value_parser = cipher(), ignore_case = true, hide_short_help = true)]
    pub cipher: Option<Cipher>,
    /// The size of the plaintext in each frame
    ///
    /// The size is a power of two from 4K to 16M. The default is 64K, or 512K for a signed file.
    #[arg(long, value_name = "SIZE", value_parser = chunk_size, hide_short_help = true)]
    pub chunk_size: Option<ChunkSize>,
    #[command(flatten)]
    pub threads: ThreadCount,
    #[command(flatten)]
    pub encryption: EncryptionArgs,
    #[command(flatten)]
    pub outputs: OutputArgs,
    /// Write text instead of binary
    #[arg(short, long, help_heading = "Output")]
    pub armor: bool,
    /// Add 1 to 50% of parity, to repair damage
    #[arg(long, value_name = "PERCENT", value_parser = percent, conflicts_with = "armor", help_heading = "Output")]
    pub parity: Option<ParityPercent>,
    /// Write only the outputs that are out of date
    ///
    /// This keeps a mirror of the inputs, and implies --preserve. An output is current if it has its input's time and size, and
    /// the keys, signer, parity and armor that you ask for.
    #[arg(long, requires = "files", conflicts_with_all = ["rm", "skip_existing"], help_heading = "Output")]
    pub update: bool,
    /// With --update, remove outputs whose input is gone
    #[arg(long, requires_all = ["update", "recursive", "output_dir"], help_heading = "Output")]
    pub delete: bool,
    /// If --delete would remove more than N files, remove none and fail
    #[arg(
        long,
        value_name = "N",
        requires = "delete",
        help_heading = "Output",
        hide_short_help = true
    )]
    pub max_delete: Option<usize>,
    /// Encrypt a program's output, if it succeeds
    ///
    /// The rest of the command line is the program and its arguments. No shell is used.
    #[arg(long, value_name = "PROGRAM", num_args = 1.., allow_hyphen_values = true, value_hint = ValueHint::CommandName)]
    #[arg(conflicts_with_all = ["files", "recursive", "output_dir", "rm", "preserve", "update", "delete"], help_heading = None)]
    pub exec: Vec<OsString>,
}

#[derive(Args)]
pub(crate) struct Decrypt {
    #[command(flatten)]
    pub inputs: InputArgs,
    #[command(flatten)]
    pub threads: ThreadCount,
    #[command(flatten)]
    pub secrets: SecretArgs,
    #[command(flatten, next_help_heading = SECRETS)]
    pub trust: TrustArgs,
    #[command(flatten)]
    pub outputs: OutputArgs,
    /// Start at this byte of the plaintext
    #[arg(long, value_name = "SIZE", conflicts_with = "rm", help_heading = "Part of a file")]
    pub offset: Option<Size>,
    /// Stop after this many bytes
    #[arg(long, value_name = "SIZE", conflicts_with = "rm", help_heading = "Part of a file")]
    pub length: Option<Size>,
    /// Go on past damage, with zeros in its place
    ///
    /// The ranges that are lost are listed, and the status is 6.
    #[arg(long, conflicts_with = "rm", help_heading = "Part of a file")]
    pub salvage: bool,
    /// Write blocks of zeros as holes, if the output is a named file
    #[arg(long, help_heading = "Output", hide_short_help = true)]
    pub sparse: bool,
    /// Feed the plaintext to a program
    ///
    /// The rest of the command line is the program and its arguments. No shell is used. A file is
    /// verified before the program starts, and on later damage the program is killed.
    #[arg(long, value_name = "PROGRAM", num_args = 1.., allow_hyphen_values = true, value_hint = ValueHint::CommandName)]
    #[arg(conflicts_with_all = ["output", "stdout", "output_dir", "force", "skip_existing", "rm", "no_sync", "preserve", "dry_run", "recursive", "salvage", "sparse"], help_heading = None)]
    pub exec: Vec<OsString>,
}

#[derive(Args)]
pub(crate) struct Verify {
    #[command(flatten)]
    pub inputs: InputArgs,
    #[command(flatten)]
    pub threads: ThreadCount,
    #[command(flatten)]
    pub secrets: SecretArgs,
    #[command(flatten, next_help_heading = SECRETS)]
    pub trust: TrustArgs,
    /// Print one line of JSON for each file
    #[arg(long, help_heading = None)]
    pub json: bool,
    /// Compare the backup with its source; repeats
    #[arg(long, value_name = "PATH", group = "walk", help_heading = None)]
    pub against: Vec<PathBuf>,
    /// With --against, do not go into other file systems
    #[arg(long, requires = "against", help_heading = None, hide_short_help = true)]
    pub one_file_system: bool,
    #[command(flatten)]
    pub snapshot: SnapshotArgs,
}

#[derive(Args)]
pub(crate) struct Inspect {
    #[command(flatten)]
    pub inputs: InputArgs,
    /// Show which of these public keys each file is marked for; repeats
    #[arg(short = 'R', long, value_name = "FILE")]
    pub recipients_file: Vec<PathBuf>,
    /// Print one line of JSON for each file
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
#[command(mut_arg("files", |files| files.help("Files or histories to mend; only --check takes standard input")))]
pub(crate) struct Repair {
    #[command(flatten)]
    pub inputs: InputArgs,
    /// Change nothing; exit 8 if repair is needed, 4 if it would fail
    #[arg(long)]
    pub check: bool,
    /// Do not wait for the disk
    ///
    /// After a power failure, the output may then be missing or incomplete.
    #[arg(long, conflicts_with = "check", hide_short_help = true)]
    pub no_sync: bool,
    #[command(flatten)]
    pub threads: ThreadCount,
}

#[derive(Args)]
pub(crate) struct Bench {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Also time short messages, AEGISMAC and the other back ends
    ///
    /// This takes about 10 seconds.
    #[arg(long, conflicts_with_all = ["dir", "size"])]
    pub all: bool,
    /// Time real files in DIR beside a plain copy; nothing is left there
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub dir: Option<PathBuf>,
    /// Time only this cipher
    #[arg(long, value_name = "C", value_parser = cipher(), ignore_case = true)]
    pub cipher: Option<Cipher>,
    /// Time every operation at this size; repeats
    ///
    /// Every cipher is timed, unless --cipher names one.
    #[arg(long, value_name = "SIZE", value_parser = message_size)]
    pub size: Vec<usize>,
    #[command(flatten)]
    pub threads: ThreadCount,
}
