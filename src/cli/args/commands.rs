//! The commands and their own options.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueHint};
use clap_complete::Shell;

use super::archives::{List, Pack, Unpack};
use super::options::{
    Inputs, KDF_LIMIT, KdfCost, KeyPassphrase, Outputs, SECRETS, Sealing, Secrets, ThreadCount,
    Trust,
};
use super::values::{KeyType, backend, chunk_size, cipher, message_size, percent, percent_or_none};
use crate::cipher::{BackendKind, Cipher};
use crate::failure::{Failure, Result, UsageFault};
use crate::file::{Layer, Percent};
use crate::format::ChunkSize;
use crate::size::Size;

const OVERVIEW: &str = "Examples:
  aegis-enc encrypt report.pdf          # asks for a passphrase
  aegis-enc decrypt report.pdf.aegis
  aegis-enc keygen -o backup.key
  aegis-enc pack -k backup.key work     # a folder, as work.tar.zst.aegis";
const EXIT_CODES: &str = "Exit status:
  0  done                        4  damaged, truncated or not our file
  1  input or output failed      5  needs a newer version or --kdf-limit
  2  usage                       6  --salvage met damage
  3  wrong passphrase or key     7  not signed by a --signer
                                 8  damaged, but parity can repair it";
pub(crate) const ENCRYPT_EXAMPLES: &str = "  aegis-enc encrypt report.pdf
  aegis-enc encrypt -R colleague.pub --sign ~/.ssh/id_ed25519 report.pdf
  aegis-enc encrypt -k backup.key -o db.aegis --exec pg_dump shop
  aegis-enc encrypt -R me.pub --recursive --update photos --output-dir cloud";
pub(crate) const DECRYPT_EXAMPLES: &str = "  aegis-enc decrypt report.pdf.aegis
  aegis-enc decrypt -k ~/.ssh/id_ed25519 --signer colleague.pub reply.aegis
  aegis-enc decrypt -k backup.key db.aegis --exec psql -1 shop
  aegis-enc decrypt -k backup.key --offset 5G --length 1M -o part disk.aegis
  aegis-enc decrypt -k backup.key --salvage -o rescued damaged.aegis";
pub(crate) const VERIFY_EXAMPLES: &str = "  aegis-enc verify -k backup.key *.aegis
  aegis-enc verify --recursive sealed";
pub(crate) const INSPECT_EXAMPLES: &str = "  aegis-enc inspect report.pdf.aegis
  aegis-enc inspect -R team.txt --recursive sealed";
const REKEY_EXAMPLES: &str = "  aegis-enc rekey report.pdf.aegis      # asks for both passphrases
  aegis-enc rekey -k old.key --new-key new.key --recursive sealed";
pub(crate) const REPAIR_EXAMPLES: &str = "  aegis-enc repair work.tar.zst.aegis
  aegis-enc repair --check --recursive backups";
const PACK_EXAMPLES: &str = "  aegis-enc pack work                   # writes work.tar.zst.aegis
  aegis-enc pack -R me.pub --exclude target/ -f -o code.aegis one two";
const LIST_EXAMPLES: &str = "  aegis-enc list -v -k me.key work.tar.zst.aegis";
const UNPACK_EXAMPLES: &str = "  aegis-enc unpack -k me.key work.tar.zst.aegis -C restored
  aegis-enc unpack -k me.key -c work.tar.zst.aegis work/notes.txt";
const KEYGEN_EXAMPLES: &str = "  aegis-enc keygen -o backup.key
  aegis-enc keygen --type pq -p -o me.key
  aegis-enc keygen --type passphrase";
pub(crate) const PUBKEY_EXAMPLES: &str = "  aegis-enc pubkey me.key >> team.txt";
const BENCH_EXAMPLES: &str = "  aegis-enc bench
  aegis-enc bench --dir /mnt/backup
  aegis-enc bench --json --cipher aegis-128l --size 1K --size 1M";

fn examples(lines: &str) -> String {
    format!("Examples:\n{lines}")
}

/// Encrypt files and pipes with AEGIS, as fast as copying them
#[derive(Parser)]
#[command(name = "aegis-enc", bin_name = "aegis-enc", version, max_term_width = 80)]
#[command(after_help = OVERVIEW, after_long_help = format!("{OVERVIEW}\n\n{EXIT_CODES}"))]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// No progress or notices
    #[arg(short, long, global = true, display_order = 100)]
    pub quiet: bool,
    /// A line for each file: size, speed, cipher
    #[arg(short, long, global = true, display_order = 100)]
    pub verbose: bool,
    /// Exit 1 if there was any warning
    #[arg(long, global = true, display_order = 100, hide_short_help = true)]
    pub strict: bool,
    /// The AES instructions to use; also AEGIS_ENC_BACKEND [default: the fastest]
    #[arg(long, global = true, value_name = "B", value_parser = backend(), ignore_case = true)]
    #[arg(hide_short_help = true, display_order = 101)]
    pub backend: Option<BackendKind>,
}

impl Cli {
    /// The parser misses this conflict when the command stands between the two.
    pub(crate) fn check(&self) -> Result<()> {
        if self.quiet && self.verbose {
            Err(Failure::Usage(UsageFault::Conflict("--quiet", "--verbose")))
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
    /// Check every frame and list any damage, writing no plaintext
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
    /// Show the names in an archive
    #[command(after_long_help = examples(LIST_EXAMPLES))]
    List(List),
    /// Restore an archive, or some of it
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
    /// Measure this machine's speeds, in about 10 s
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
            Self::Pack(Pack { paths, .. }) => Some(paths),
            _ => None,
        }
    }

    /// The program that `--exec` names, with its arguments.
    pub(crate) fn program(&self) -> &[OsString] {
        match self {
            Self::Encrypt(Encrypt { exec, .. }) | Self::Decrypt(Decrypt { exec, .. }) => exec,
            _ => &[],
        }
    }
}

const REKEY_CAUTION: &str = "Other copies and hard links keep the old secrets.
Rekeying vouches for the contents: whoever wrote them, they now come from you.";

#[derive(Args)]
pub(crate) struct Encrypt {
    #[command(flatten)]
    pub inputs: Inputs,
    /// The cipher [default: aegis-256x4]
    #[arg(long, value_name = "C", value_parser = cipher(), ignore_case = true, hide_short_help = true)]
    pub cipher: Option<Cipher>,
    /// Plaintext in each frame: a power of two from 4K to 16M [default: 64K; signed, 512K]
    #[arg(long, value_name = "SIZE", value_parser = chunk_size, hide_short_help = true)]
    pub chunk_size: Option<ChunkSize>,
    #[command(flatten)]
    pub threads: ThreadCount,
    #[command(flatten)]
    pub sealing: Sealing,
    #[command(flatten)]
    pub outputs: Outputs,
    /// Write text instead of binary
    #[arg(short, long, help_heading = "Output")]
    pub armor: bool,
    /// Add 1 to 50% of parity, to repair damage
    #[arg(long, value_name = "PERCENT", value_parser = percent, conflicts_with = "armor", help_heading = "Output")]
    pub parity: Option<Percent>,
    /// Write only the outputs that are out of date
    ///
    /// An output is current if it has its input's time and size, and the keys, the
    /// signing, the parity and the armor that are asked for. It implies --preserve.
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
    pub inputs: Inputs,
    #[command(flatten)]
    pub threads: ThreadCount,
    #[command(flatten)]
    pub secrets: Secrets,
    #[command(flatten, next_help_heading = SECRETS)]
    pub trust: Trust,
    #[command(flatten)]
    pub outputs: Outputs,
    /// Start at this byte of the plaintext
    #[arg(long, value_name = "SIZE", conflicts_with = "rm", help_heading = "Part of a file")]
    pub offset: Option<Size>,
    /// Stop after this many bytes
    #[arg(long, value_name = "SIZE", conflicts_with = "rm", help_heading = "Part of a file")]
    pub length: Option<Size>,
    /// Go on past damage, with zeros in its place
    #[arg(long, conflicts_with = "rm", help_heading = "Part of a file")]
    pub salvage: bool,
    /// Leave holes for runs of zeros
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
    pub inputs: Inputs,
    #[command(flatten)]
    pub threads: ThreadCount,
    #[command(flatten)]
    pub secrets: Secrets,
    #[command(flatten, next_help_heading = SECRETS)]
    pub trust: Trust,
    /// Print one line of JSON for each file
    #[arg(long, help_heading = None)]
    pub json: bool,
}

#[derive(Args)]
pub(crate) struct Inspect {
    #[command(flatten)]
    pub inputs: Inputs,
    /// Show which of these public keys each file is marked for; repeats
    #[arg(short = 'R', long, value_name = "FILE")]
    pub recipients_file: Vec<PathBuf>,
    /// Print one line of JSON for each file
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(crate) struct Repair {
    #[command(flatten)]
    pub inputs: Inputs,
    /// Change nothing; exit 8 if repair is needed, 4 if it would fail
    #[arg(long)]
    pub check: bool,
    /// Do not wait for the disk
    #[arg(long, conflicts_with = "check", hide_short_help = true)]
    pub no_sync: bool,
    #[command(flatten)]
    pub threads: ThreadCount,
}

const SIGNATURES: &str = "Signatures";
const NEW: &str = "New secrets (they replace all old ones; none given: a prompt)";

#[derive(Args)]
#[command(mut_arg("files", |files| files.required(true).help("Files to replace")))]
pub(crate) struct Rekey {
    #[command(flatten)]
    pub inputs: Inputs,
    /// Do not wait for the disk
    #[arg(long)]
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
    pub secrets: Secrets,
    /// Ask for a passphrase, even with keys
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
    pub trust: Trust,
    /// Sign the new files with an SSH key
    ///
    /// It needs --signer or --trust-unsigned, so that a forgery does not gain a good signature.
    #[arg(long, value_name = "KEY", help_heading = SIGNATURES)]
    pub sign: Option<PathBuf>,
    /// With --sign, take files that have no signature
    #[arg(long, requires = "sign", help_heading = SIGNATURES, hide_short_help = true)]
    pub trust_unsigned: bool,
    /// Leave the new files unsigned
    #[arg(long, conflicts_with = "sign", help_heading = SIGNATURES, hide_short_help = true)]
    pub drop_signature: bool,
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
    #[command(flatten, next_help_heading = PROTECTION)]
    pub cost: KdfCost,
    /// Refuse an Argon2 cost above this
    #[arg(long, value_name = "SIZE", default_value = KDF_LIMIT, hide_short_help = true)]
    pub kdf_limit: Size,
}

#[derive(Args)]
pub(crate) struct Pubkey {
    /// A file of secret keys; none, or -, is standard input
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub key_passphrase: KeyPassphrase,
    /// Refuse an Argon2 cost above this
    #[arg(long, value_name = "SIZE", default_value = KDF_LIMIT, hide_short_help = true)]
    pub kdf_limit: Size,
}

#[derive(Args)]
pub(crate) struct Bench {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Time real files in DIR beside a plain copy; nothing is left there
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub dir: Option<PathBuf>,
    /// Time only this cipher
    #[arg(long, value_name = "C", value_parser = cipher(), ignore_case = true)]
    pub cipher: Option<Cipher>,
    /// Time every operation at this size; repeats
    #[arg(long, value_name = "SIZE", value_parser = message_size)]
    pub size: Vec<usize>,
    #[command(flatten)]
    pub threads: ThreadCount,
}
