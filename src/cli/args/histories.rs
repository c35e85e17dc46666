//! The options of `backup` and `prune`, and the choice of a snapshot.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueHint};

use super::archives::{OUTPUT, PackingArgs};
use super::options::{SECRETS, SecretArgs, TrustArgs};
use crate::history::Retention;

// A nightly run is bound by compression, and level 2 saves a quarter of its time for 5% more space.
#[derive(Args)]
#[command(mut_arg("level", |level| level.default_value("2")))]
pub(crate) struct Backup {
    /// Folders and files
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub packing: PackingArgs,
    /// The history's directory, which is made if need be
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = OUTPUT)]
    pub to: PathBuf,
    /// Remember the last run here, for public keys
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    pub state: Option<PathBuf>,
    /// The default key, which reads the last snapshot when the default public keys are written to.
    #[arg(skip)]
    pub reading_key: Option<PathBuf>,
    /// Store everything again, which heals damage
    #[arg(long, help_heading = OUTPUT)]
    pub full: bool,
    /// The same, even with other secrets or fewer sources
    #[arg(long, help_heading = OUTPUT, hide_short_help = true)]
    pub start_over: bool,
    /// List what would be stored
    #[arg(short = 'n', long, help_heading = OUTPUT)]
    pub dry_run: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("keep").required(true).multiple(true))]
#[command(override_usage = "aegis-enc prune [OPTIONS] <DIR>   (with at least one count to keep)")]
pub(crate) struct Prune {
    /// The history
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub directory: PathBuf,
    /// Keep the N newest snapshots
    #[arg(long, value_name = "N", group = "keep")]
    keep_last: Option<usize>,
    /// Keep the newest of each of the last N days that have one
    #[arg(long, value_name = "N", group = "keep")]
    keep_daily: Option<usize>,
    /// The same for weeks
    #[arg(long, value_name = "N", group = "keep")]
    keep_weekly: Option<usize>,
    /// The same for months
    #[arg(long, value_name = "N", group = "keep")]
    keep_monthly: Option<usize>,
    /// The same for years
    #[arg(long, value_name = "N", group = "keep")]
    keep_yearly: Option<usize>,
    /// List what would be removed
    #[arg(short = 'n', long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub secrets: SecretArgs,
    #[command(flatten, next_help_heading = SECRETS)]
    pub trust: TrustArgs,
}

impl Prune {
    /// Returns `None` if every count is zero, which is more likely a script's mistake than meant.
    pub(crate) fn retention(&self) -> Option<Retention> {
        let counts = [
            self.keep_last,
            self.keep_daily,
            self.keep_weekly,
            self.keep_monthly,
            self.keep_yearly,
        ];
        let counts @ [last, daily, weekly, monthly, yearly] = counts.map(Option::unwrap_or_default);
        (counts != [0; 5]).then_some(Retention { last, daily, weekly, monthly, yearly })
    }
}
