//! The options of `pack`, `list` and `unpack`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, ValueHint, value_parser};

use super::excludes::{excludes, warn_of_spared_files};
use super::options::{EncryptionArgs, SECRETS, SecretArgs, ThreadCount, TrustArgs};
use super::values::percent_or_none;
use super::when::when;
use crate::cipher::Backend;
use crate::cli::messages::Console;
use crate::disk::Durability;
use crate::failure::Result;
use crate::file::{Layer, Options};
use crate::folder::Excludes;
use crate::history::When;
use crate::keys::SigningKey;

pub(super) const OUTPUT: &str = "Output";

#[derive(Args)]
pub(crate) struct Pack {
    /// Folders and files; one DIR goes to DIR.tar.zst.aegis
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub packing: PackingArgs,
    /// Write to PATH; - is standard output
    #[arg(short, long, value_name = "PATH", conflicts_with = "stdout", help_heading = OUTPUT)]
    pub output: Option<PathBuf>,
    /// Write to standard output
    #[arg(short = 'c', long, help_heading = OUTPUT)]
    pub stdout: bool,
    /// Replace the output; write to a terminal
    #[arg(short, long, help_heading = OUTPUT)]
    pub force: bool,
    /// List what would be packed
    #[arg(short = 'n', long, help_heading = OUTPUT)]
    pub dry_run: bool,
}

/// The options that `pack` and `backup` share.
#[derive(Args)]
pub(crate) struct PackingArgs {
    /// Leave out what matches a gitignore pattern; repeats
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Read exclude patterns from a file, one on each line; repeats
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    exclude_from: Vec<PathBuf>,
    /// From a folder that has a valid CACHEDIR.TAG, take only that file
    #[arg(long, hide_short_help = true)]
    exclude_caches: bool,
    /// Do not go into other file systems
    ///
    /// A mount point is stored as an empty directory.
    #[arg(long)]
    pub one_file_system: bool,
    /// The compression level, from 1 to 22
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(i32).range(1..=22))]
    pub level: i32,
    #[command(flatten)]
    pub threads: ThreadCount,
    #[command(flatten)]
    pub encryption: EncryptionArgs,
    /// Add 1 to 50% of parity, or none
    #[arg(long, value_name = "PERCENT", value_parser = percent_or_none, help_heading = OUTPUT)]
    pub parity: Option<Layer>,
    /// Do not wait for the disk
    ///
    /// After a power failure, the output may then be missing or incomplete.
    #[arg(long, help_heading = OUTPUT, hide_short_help = true)]
    no_sync: bool,
}

impl PackingArgs {
    pub(crate) fn layer(&self) -> Layer {
        self.parity.unwrap_or_default()
    }

    pub(crate) fn durability(&self) -> Durability {
        Durability::unless(self.no_sync)
    }

    pub(crate) fn options(&self, signer: Option<SigningKey>, backend: Backend) -> Options {
        Options {
            signer,
            layer: self.layer(),
            threads: self.threads.get().for_cpus(),
            backend,
            ..Options::default()
        }
    }

    pub(crate) fn excludes(&self, sources: &[PathBuf], console: &Console) -> Result<Excludes> {
        let excludes = excludes(&self.exclude, &self.exclude_from, self.exclude_caches, console)?;
        warn_of_spared_files(&excludes, sources, console);
        Ok(excludes)
    }
}

/// The options that choose one snapshot of a history.
#[derive(Args)]
#[command(next_help_heading = None)]
pub(crate) struct SnapshotArgs {
    /// Take the snapshot of this date, time or ID
    ///
    /// A date or time is local, and takes the latest snapshot up to the end of that day, hour, minute or second. Examples are
    /// 2026-12-22, 20261222, 2026-12-22T03:15, today and yesterday. The start of an ID is enough.
    ///
    /// The default is the newest snapshot, except that verify without --against checks them all.
    #[arg(long, value_name = "WHEN", value_parser = when)]
    pub at: Option<When>,
    /// Consider only the snapshots of this machine
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub host: Option<String>,
    /// Trust every snapshot that opens, even one that a stranger could have written
    #[arg(long, hide_short_help = true)]
    pub trust_unsigned: bool,
}

impl SnapshotArgs {
    /// The name of an option that is given, and that makes sense only for a history's directory.
    pub(crate) fn choosing_option(&self) -> Option<&'static str> {
        self.at.as_ref().map(|_| "--at").or(self.host.as_ref().map(|_| "--host"))
    }
}

#[derive(Args)]
pub(crate) struct ArchiveInput {
    /// A history, or any encrypted .tar or .tar.zst; - is standard input
    #[arg(value_name = "BACKUP")]
    pub archive: PathBuf,
    /// Only these files and folders
    #[arg(value_name = "PATH")]
    pub paths: Vec<OsString>,
    #[command(flatten)]
    pub snapshot: SnapshotArgs,
    /// Leave out what matches a gitignore pattern; repeats
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Read exclude patterns from a file, one on each line; repeats
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    exclude_from: Vec<PathBuf>,
    #[command(flatten)]
    pub secrets: SecretArgs,
    #[command(flatten, next_help_heading = SECRETS)]
    pub trust: TrustArgs,
}

impl ArchiveInput {
    pub(crate) fn excludes(&self, console: &Console) -> Result<Excludes> {
        excludes(&self.exclude, &self.exclude_from, false, console)
            .map(|excludes| excludes.for_archive())
    }
}

#[derive(Args)]
pub(crate) struct List {
    /// Print one line of JSON for each entry
    #[arg(long)]
    pub json: bool,
    /// List a history's snapshots; with PATH, those in which it changed
    #[arg(long, conflicts_with = "at", group = "question")]
    pub snapshots: bool,
    /// List what differs between a snapshot and the one before it
    #[arg(long, group = "question")]
    pub changes: bool,
    /// With --changes, compare with this snapshot instead
    #[arg(long, value_name = "WHEN", value_parser = when, requires = "changes", conflicts_with_all = ["snapshots", "find"])]
    pub since: Option<When>,
    /// List every version of each matching path in a history
    ///
    /// The pattern is written as for --exclude, but letter case does not matter. For example, '*budget*' matches any name that
    /// contains that word.
    #[arg(long, value_name = "GLOB", conflicts_with = "at", group = "question")]
    pub find: Option<String>,
    #[command(flatten)]
    pub input: ArchiveInput,
}

#[derive(Args)]
pub(crate) struct Unpack {
    /// Go on past damage, and name what is lost
    #[arg(long)]
    pub salvage: bool,
    #[command(flatten)]
    pub threads: ThreadCount,
    #[command(flatten)]
    pub input: ArchiveInput,
    /// Write the files into DIR [default: here]
    #[arg(short = 'C', long, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = OUTPUT)]
    pub output_dir: Option<PathBuf>,
    /// Print the files' contents
    ///
    /// A file that has several names is printed once. A symbolic link has no contents, so
    /// asking for one by its own path is an error.
    #[arg(short = 'c', long, conflicts_with_all = ["output_dir", "same_owner", "dry_run"], help_heading = OUTPUT)]
    pub stdout: bool,
    /// Check one file, and then feed it to a program
    ///
    /// The rest of the command line is the program and its arguments. No shell is used. This works only with a history.
    #[arg(long, value_name = "PROGRAM", num_args = 1.., allow_hyphen_values = true, value_hint = ValueHint::CommandName, help_heading = OUTPUT)]
    #[arg(conflicts_with_all = ["output_dir", "stdout", "salvage", "skip_existing", "same_owner", "dry_run", "strip_components"])]
    pub exec: Vec<OsString>,
    /// Take the first N names off each path
    ///
    /// This works as in tar. A warning counts the files that have no name left, and the run fails if nothing is left at all.
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true, conflicts_with = "stdout", help_heading = OUTPUT)]
    pub strip_components: usize,
    /// Replace files; write binary to a terminal
    #[arg(short, long, help_heading = OUTPUT)]
    pub force: bool,
    /// Keep the files that exist, to resume
    ///
    /// You get a warning for each file or link whose size, time or target differs from the backup's.
    #[arg(long, conflicts_with_all = ["force", "stdout"], help_heading = OUTPUT)]
    pub skip_existing: bool,
    /// As root, restore owners, ACLs and set-id bits
    ///
    /// Capabilities are restored too. An owner is looked up by name if this machine knows that name.
    #[arg(long, help_heading = OUTPUT)]
    pub same_owner: bool,
    /// As root, do not restore a history's owners and ACLs
    #[arg(long, conflicts_with = "same_owner", help_heading = OUTPUT, hide_short_help = true)]
    pub no_same_owner: bool,
    /// Keep write permission for others, whatever the umask
    ///
    /// Without this option, the umask may remove that permission from an archive's files, unless you are root. A history's
    /// files always keep it.
    #[arg(long, conflicts_with = "stdout", help_heading = OUTPUT, hide_short_help = true)]
    pub preserve: bool,
    /// Do not wait for the disk
    ///
    /// After a power failure, the output may then be missing or incomplete.
    #[arg(long, help_heading = OUTPUT, hide_short_help = true)]
    pub no_sync: bool,
    /// List what would be written
    #[arg(short = 'n', long, help_heading = OUTPUT)]
    pub dry_run: bool,
}
