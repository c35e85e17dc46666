//! Options that several commands share.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args, ValueHint, value_parser};

use super::excludes::{excludes, warn_of_spared_files};
use super::passphrase_words::words_after_passphrase_flags;
use super::values::{KeySource, PassphraseSource};
use crate::cli::messages::Console;
use crate::disk::{ContentKind, Durability, FileSet, InputSource, WritePolicy};
use crate::failure::{Failure, Result, UsageError};
use crate::folder::{BatchOptions, Destination, Excludes, InputSpec, Preserve};
use crate::kdf::Cost;
use crate::os::Threads;
use crate::size::Size;

pub(super) const KDF_LIMIT: &str = "2GiB";
pub(super) const SECRETS: &str = "Secrets (any one opens the file; none given: a prompt)";

#[derive(Args, Clone, Default)]
#[command(group = ArgGroup::new("walk").multiple(true))]
pub(crate) struct InputArgs {
    /// Files to read; none, or -, is standard input
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Take every file in the directories given
    #[arg(long, requires = "files", group = "walk")]
    pub recursive: bool,
    /// Leave out what matches a gitignore pattern; repeats
    #[arg(long, value_name = "GLOB", requires = "walk", hide_short_help = true)]
    exclude: Vec<String>,
    /// Read exclude patterns from a file, one on each line; repeats
    #[arg(long, value_name = "FILE", requires = "walk", hide_short_help = true)]
    exclude_from: Vec<PathBuf>,
    /// From a folder that has a valid CACHEDIR.TAG, take only that file
    #[arg(long, requires = "walk", hide_short_help = true)]
    exclude_caches: bool,
    /// The program whose output `encrypt --exec` takes in place of standard input.
    #[arg(skip)]
    pub(super) program: Option<PathBuf>,
}

impl InputArgs {
    pub(crate) fn of(files: Vec<PathBuf>) -> Self {
        Self { files, ..Self::default() }
    }

    pub(crate) fn excludes(&self, console: &Console) -> Result<Excludes> {
        let excludes = excludes(&self.exclude, &self.exclude_from, self.exclude_caches, console)?;
        warn_of_spared_files(&excludes, &self.files, console);
        Ok(excludes)
    }

    /// Describes the inputs of a batch. A directory walk skips `secret_files`.
    pub(crate) fn spec(&self, secret_files: &FileSet, console: &Console) -> Result<InputSpec> {
        Ok(InputSpec {
            sources: self.sources().collect(),
            is_recursive: self.recursive,
            excludes: self.excludes(console)?,
            secret_files: secret_files.clone(),
            possible_passphrases: words_after_passphrase_flags(),
            possible_output: None,
        })
    }

    /// Like [`Self::spec`], for a command that writes outputs. People who know `cp` type `encrypt
    /// IN OUT`, so a second name is noted as a possible output.
    pub(crate) fn spec_for(
        &self,
        outputs: &OutputArgs,
        secret_files: &FileSet,
        console: &Console,
    ) -> Result<InputSpec> {
        let mut spec = self.spec(secret_files, console)?;
        if let [_, second] = &self.files[..]
            && matches!(outputs.destination(), Destination::Beside)
        {
            spec.possible_output = Some(second.clone());
        }
        Ok(spec)
    }

    fn sources(&self) -> impl Iterator<Item = InputSource> {
        let named = self.files.iter().map(|argument| InputSource::new(argument));
        let unnamed = self.program.clone().map_or(InputSource::Stdin, InputSource::Program);
        named.chain(self.files.is_empty().then_some(unnamed))
    }

    pub(crate) fn are_several(&self) -> bool {
        self.files.len() > 1 || self.recursive
    }

    pub(crate) fn use_stdin(&self) -> bool {
        self.sources().any(|source| source.is_stdin())
    }

    /// Refuses to use standard input twice. If no file is named and standard input is a terminal,
    /// fails with `examples`, if there are any, instead of waiting for input.
    pub(crate) fn check(&self, examples: Option<&'static str>) -> Result<()> {
        match examples {
            Some(examples)
                if self.files.is_empty() && self.use_stdin() && io::stdin().is_terminal() =>
            {
                Err(Failure::Usage(UsageError::NoInput { examples }))
            }
            _ if self.sources().filter(InputSource::is_stdin).count() > 1 => {
                Err(Failure::Usage(UsageError::StdinTwice))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct OutputArgs {
    /// Write to PATH; - is standard output
    #[arg(short, long, value_name = "PATH", conflicts_with_all = ["stdout", "output_dir"])]
    pub output: Option<PathBuf>,
    /// Write to standard output
    #[arg(short = 'c', long, conflicts_with = "output_dir")]
    pub stdout: bool,
    /// Put the outputs under DIR
    ///
    /// Each directory that you name goes there under its own name, as with cp -r.
    #[arg(short = 'C', long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub output_dir: Option<PathBuf>,
    /// Replace an output; write binary to a terminal
    ///
    /// This also allows writing over a disk or partition.
    #[arg(short, long)]
    pub force: bool,
    /// Skip inputs whose output exists, to resume
    #[arg(long, conflicts_with = "force")]
    pub skip_existing: bool,
    /// Remove each input once its output is on disk
    #[arg(long, conflicts_with = "no_sync")]
    pub rm: bool,
    /// Do not wait for the disk
    ///
    /// After a power failure, the output may then be missing or incomplete.
    #[arg(long, hide_short_help = true)]
    pub no_sync: bool,
    /// Give each output its input's time and permissions
    ///
    /// This is not the default, because other tools prune and skip files by that time.
    #[arg(long, hide_short_help = true)]
    pub preserve: bool,
    /// List what would be written and removed
    ///
    /// The list goes to standard output, and nothing is changed.
    #[arg(short = 'n', long)]
    pub dry_run: bool,
}

impl OutputArgs {
    /// The one output, if `-o` or `-c` names it.
    pub(crate) fn explicit_output(&self) -> Option<&Path> {
        self.output.as_deref().or(self.stdout.then_some(Path::new("-")))
    }

    pub(crate) fn destination(&self) -> Destination {
        match (self.explicit_output(), &self.output_dir) {
            (Some(path), _) => Destination::Explicit(path.into()),
            (None, Some(directory)) => Destination::Under(directory.clone()),
            (None, None) => Destination::Beside,
        }
    }

    pub(crate) fn batch_options(&self) -> BatchOptions {
        BatchOptions {
            skips_existing: self.skip_existing,
            removes_inputs: self.rm,
            preserve: if self.preserve { Preserve::TimeAndMode } else { Preserve::Nothing },
        }
    }

    pub(crate) fn policy(&self, content: ContentKind) -> WritePolicy {
        WritePolicy::new(content, Durability::unless(self.no_sync), self.force)
    }
}

#[derive(Args)]
#[command(next_help_heading = SECRETS)]
pub(crate) struct SecretArgs {
    /// Ask for a passphrase, even with keys
    #[arg(short, long, group = "passphrase_source")]
    passphrase: bool,
    /// Read the passphrase from a file, or -
    #[arg(long, value_name = "PATH", group = "passphrase_source")]
    passphrase_file: Option<PathBuf>,
    /// Read the passphrase from this variable
    #[arg(long, value_name = "NAME", group = "passphrase_source")]
    passphrase_env: Option<OsString>,
    /// Take the passphrase from this shell command
    ///
    /// The command must print the passphrase and exit 0. If it fails, nothing is written and the status is 1. It gets our
    /// standard input only if that is a terminal.
    #[arg(long, value_name = "COMMAND", group = "passphrase_source", hide_short_help = true)]
    #[arg(value_hint = ValueHint::CommandString)]
    passphrase_command: Option<OsString>,
    /// A file of secret keys; repeats (also -i)
    ///
    /// The file may hold keys of any type, or be an SSH private key. To encrypt, a key pair's public half is used. This option
    /// is also called -i and --identity. If no secret is given, the default is AEGIS_ENC_KEY_FILE.
    #[arg(short, long, short_alias = 'i', alias = "identity", value_name = "FILE")]
    pub key: Vec<PathBuf>,
    /// Read secret keys from this variable, as from a key file; repeats
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    key_env: Vec<OsString>,
    #[command(flatten)]
    pub key_passphrase: KeyPassphrase,
    /// Refuse an Argon2 cost above this
    ///
    /// A cost is refused, before any work, if its memory is above SIZE, or if its memory times its passes is above 8 times
    /// SIZE. The limit applies to both reading and writing.
    #[arg(long, value_name = "SIZE", default_value = KDF_LIMIT, hide_short_help = true)]
    pub kdf_limit: Size,
    /// Whether `key` is the default, and not from an option.
    #[arg(skip)]
    pub is_default: bool,
}

impl SecretArgs {
    /// The files that open a new file. Public keys and the signing key do not.
    pub(crate) fn file_set(&self) -> FileSet {
        let mut files = FileSet::default();
        for source in self.files().into_iter().map(InputSource::new) {
            if let Ok(stat) = source.stat() {
                files.insert(source.location(), &stat);
            }
        }
        files
    }

    pub(crate) fn are_given(&self) -> bool {
        self.has_keys() || self.passphrase().is_some()
    }

    pub(crate) fn has_keys(&self) -> bool {
        !self.key.is_empty() || !self.key_env.is_empty()
    }

    /// The files of the keys and of the passphrase.
    pub(crate) fn files(&self) -> Vec<&Path> {
        self.key.iter().chain(&self.passphrase_file).map(PathBuf::as_path).collect()
    }

    pub(crate) fn keys(&self) -> Vec<KeySource<'_>> {
        let mut keys = KeySource::files(&self.key);
        keys.extend(self.key_env.iter().map(|name| KeySource::Variable(name)));
        keys
    }

    pub(crate) fn passphrase(&self) -> Option<PassphraseSource<'_>> {
        let file = self.passphrase_file.as_deref();
        let variable = self.passphrase_env.as_deref();
        let command = self.passphrase_command.as_deref().map(PassphraseSource::Command);
        command.or(PassphraseSource::of(self.passphrase, file, variable))
    }
}

/// The secrets of the commands that encrypt.
#[derive(Args)]
pub(crate) struct EncryptionArgs {
    #[command(flatten)]
    pub secrets: SecretArgs,
    /// A public key, age1... or ssh-...; repeats
    #[arg(short, long, value_name = "KEY", help_heading = SECRETS)]
    pub recipient: Vec<String>,
    /// A file of public keys; repeats
    ///
    /// If no secret or public key is given, the default is AEGIS_ENC_RECIPIENTS_FILE.
    #[arg(short = 'R', long, value_name = "FILE", help_heading = SECRETS)]
    pub recipients_file: Vec<PathBuf>,
    /// Sign with an SSH key
    ///
    /// KEY is a private key's file. If it is a public key's file, ssh-agent signs.
    #[arg(long, value_name = "KEY", help_heading = SECRETS)]
    pub sign: Option<PathBuf>,
    #[command(flatten, next_help_heading = SECRETS)]
    pub cost: KdfCost,
    /// Whether `recipients_file` is the default, and not from an option.
    #[arg(skip)]
    pub has_default_recipients: bool,
}

impl EncryptionArgs {
    pub(crate) fn has_public_keys(&self) -> bool {
        !self.recipient.is_empty() || !self.recipients_file.is_empty()
    }
}

/// The options that decide what happens to the signature of a file that is replaced.
#[derive(Args)]
pub(crate) struct ResigningArgs {
    /// With --sign, take files that have no signature
    #[arg(long, requires = "sign", hide_short_help = true)]
    pub trust_unsigned: bool,
    /// Leave the new files unsigned
    #[arg(long, conflicts_with = "sign", hide_short_help = true)]
    pub drop_signature: bool,
}

#[derive(Args)]
pub(crate) struct TrustArgs {
    /// Require a signature by an SSH public key in FILE
    ///
    /// FILE may be a .pub, authorized_keys or allowed_signers file. The option repeats, and any one of the keys will do.
    #[arg(long, value_name = "FILE")]
    pub signer: Vec<PathBuf>,
}

#[derive(Args)]
#[group(multiple = false)]
pub(crate) struct KeyPassphrase {
    /// Read a protected key file's passphrase from a file
    #[arg(long, value_name = "PATH", hide_short_help = true)]
    key_passphrase_file: Option<PathBuf>,
    /// Read a protected key file's passphrase from this variable
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    key_passphrase_env: Option<OsString>,
}

impl KeyPassphrase {
    pub(crate) fn source(&self) -> Option<PassphraseSource<'_>> {
        let file = self.key_passphrase_file.as_deref();
        PassphraseSource::of(false, file, self.key_passphrase_env.as_deref())
    }
}

#[derive(Args)]
pub(crate) struct KdfCost {
    /// Argon2id's memory for a new passphrase [default: 256MiB]
    ///
    /// Argon2id always runs with 4 lanes.
    #[arg(long, value_name = "SIZE", hide_short_help = true)]
    kdf_memory: Option<Size>,
    /// Argon2id's passes for a new passphrase [default: 3]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..), hide_short_help = true)]
    kdf_passes: Option<u8>,
}

impl KdfCost {
    pub(crate) fn is_given(&self) -> bool {
        self.kdf_memory.is_some() || self.kdf_passes.is_some()
    }

    pub(crate) fn chosen(&self, has_passphrase: bool) -> Result<Cost> {
        if !has_passphrase && self.is_given() {
            return Err(UsageError::Needs("--kdf-memory or --kdf-passes", "a passphrase").into());
        }
        let memory = self.kdf_memory.unwrap_or(Cost::DEFAULT.memory());
        let passes = self.kdf_passes.unwrap_or(Cost::DEFAULT.passes());
        Cost::with_default_lanes(memory, passes)
            .ok_or(Failure::usage("--kdf-memory must be at least 32 KiB, and under 4 TiB"))
    }
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = None)]
pub(crate) struct ThreadCount {
    /// The most threads to use [default: by CPUs]
    #[arg(short = 'j', long = "threads", value_name = "N", value_parser = value_parser!(u32).range(1..))]
    chosen: Option<u32>,
}

impl ThreadCount {
    pub(crate) fn get(self) -> Threads {
        Threads { chosen: self.chosen }
    }
}
