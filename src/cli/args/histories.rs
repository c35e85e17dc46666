//! The options of `backup` and `prune`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args, ValueHint};
use jiff::Span;

use super::archives::{OUTPUT, PackingArgs};
use super::options::{SECRETS, SecretArgs, TrustArgs};
use super::when::{duration, snapshot_count};
use crate::history::Retention;

// A nightly run is bound by compression, and level 2 saves a quarter of its time for 5% more space.
#[derive(Args)]
#[command(mut_arg("level", |level| level.default_value("2")))]
pub(crate) struct Backup {
    /// Folders and files
    #[arg(value_name = "PATH", required_unless_present = "exec")]
    pub paths: Vec<PathBuf>,
    /// Store a program's output, if it succeeds
    ///
    /// The rest of the command line is the program and its arguments. No shell is used. The output is stored in pieces, with no
    /// plaintext on disk. If the program fails, there is no snapshot. The output is the run's only source, so give each dump a
    /// history of its own.
    #[arg(long, value_name = "PROGRAM", num_args = 1.., allow_hyphen_values = true, value_hint = ValueHint::CommandName)]
    #[arg(requires = "name", conflicts_with = "paths")]
    pub exec: Vec<OsString>,
    /// The file name that the output of --exec gets
    #[arg(long, value_name = "NAME", requires = "exec", conflicts_with = "paths")]
    pub name: Option<OsString>,
    /// Skip files by their times on FAT and exFAT too
    ///
    /// Such file systems have no change time, so an edit that keeps a file's size and time is then missed.
    #[arg(long, hide_short_help = true)]
    pub trust_times: bool,
    #[command(flatten)]
    pub packing: PackingArgs,
    /// Trust every snapshot that opens, even one that a stranger could have written
    #[arg(long, help_heading = SECRETS, hide_short_help = true)]
    pub trust_unsigned: bool,
    /// The history's directory, which is made if need be
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = OUTPUT)]
    pub to: PathBuf,
    /// Keep this machine's record of the history in FILE [default: in ~/.local/state/aegis-enc]
    #[arg(long, value_name = "FILE", help_heading = OUTPUT, hide_short_help = true)]
    pub state: Option<PathBuf>,
    /// Record this name for the machine
    ///
    /// Later runs use the same name. The first default is the machine's own name. A container that gets a new name each night
    /// needs this option.
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new(), help_heading = OUTPUT, hide_short_help = true)]
    pub host: Option<String>,
    /// The default key, which reads the last snapshot when the default public keys are written to.
    #[arg(skip)]
    pub reading_key: Option<PathBuf>,
    /// Store everything again
    #[arg(long, help_heading = OUTPUT, hide_short_help = true)]
    pub full: bool,
    /// Go on with other secrets or fewer sources, or on a new disk
    ///
    /// This also allows a run without a signature, and a source that has become empty.
    #[arg(long, help_heading = OUTPUT)]
    pub start_over: bool,
    /// Print the result as one line of JSON
    #[arg(long, conflicts_with = "dry_run", help_heading = OUTPUT)]
    pub json: bool,
    /// List what would be stored
    #[arg(short = 'n', long, help_heading = OUTPUT)]
    pub dry_run: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("rule").multiple(true))]
pub(crate) struct Prune {
    /// The history
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub directory: PathBuf,
    /// Keep the N newest snapshots; any N may be unlimited
    #[arg(long, value_name = "N", group = "rule", value_parser = snapshot_count, allow_negative_numbers = true)]
    keep_last: Option<usize>,
    /// Keep all from this period, such as 30d or 1y6m
    ///
    /// The time counts back from the group's latest snapshot. The units are y, m (months), w, d and h.
    #[arg(long, value_name = "TIME", group = "rule", value_parser = duration)]
    keep_within: Option<Span>,
    /// Keep one snapshot for each of N hours
    ///
    /// Of each of the last N hours that have a snapshot, the latest is kept.
    #[arg(long, value_name = "N", group = "rule", value_parser = snapshot_count, allow_negative_numbers = true)]
    keep_hourly: Option<usize>,
    /// Keep one snapshot for each of N days
    ///
    /// Of each of the last N days that have a snapshot, the latest is kept.
    #[arg(long, value_name = "N", group = "rule", value_parser = snapshot_count, allow_negative_numbers = true)]
    keep_daily: Option<usize>,
    /// Keep one snapshot for each of N weeks
    ///
    /// Of each of the last N weeks that have a snapshot, the latest is kept.
    #[arg(long, value_name = "N", group = "rule", value_parser = snapshot_count, allow_negative_numbers = true)]
    keep_weekly: Option<usize>,
    /// Keep one snapshot for each of N months
    ///
    /// Of each of the last N months that have a snapshot, the latest is kept.
    #[arg(long, value_name = "N", group = "rule", value_parser = snapshot_count, allow_negative_numbers = true)]
    keep_monthly: Option<usize>,
    /// Keep one snapshot for each of N years
    ///
    /// Of each of the last N years that have a snapshot, the latest is kept.
    #[arg(long, value_name = "N", group = "rule", value_parser = snapshot_count, allow_negative_numbers = true)]
    keep_yearly: Option<usize>,
    /// Remove this snapshot, whatever keeps it; repeats
    ///
    /// The snapshot is removed even if it cannot be opened. If you give no rule, all other snapshots stay.
    #[arg(long, value_name = "ID", group = "rule", value_parser = NonEmptyStringValueParser::new())]
    pub drop: Vec<String>,
    /// Print one line of JSON for each snapshot
    #[arg(long)]
    pub json: bool,
    /// List what would be removed
    #[arg(short = 'n', long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub secrets: SecretArgs,
    #[command(flatten, next_help_heading = SECRETS)]
    pub trust: TrustArgs,
}

impl Prune {
    /// Returns `None` if no rule would keep anything.
    pub(crate) fn retention(&self) -> Option<Retention> {
        let counts = [
            self.keep_last,
            self.keep_hourly,
            self.keep_daily,
            self.keep_weekly,
            self.keep_monthly,
            self.keep_yearly,
        ];
        let counts @ [last, hourly, daily, weekly, monthly, yearly] =
            counts.map(Option::unwrap_or_default);
        let within = self.keep_within.filter(|span| !span.is_zero());
        (counts != [0; 6] || within.is_some()).then_some(Retention {
            last,
            hourly,
            daily,
            weekly,
            monthly,
            yearly,
            within,
        })
    }
}
