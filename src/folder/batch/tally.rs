//! What became of each input, and the command's exit code.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use crate::cipher::Cipher;
use crate::cli::args::Inputs;
use crate::cli::context::Context;
use crate::cli::report::{Status, Verbosity, shell_quoted, verdict_json};
use crate::disk::{Change, Location, is_abandoned, print};
use crate::failure::{Failure, Result};
use crate::folder::walk::Excludes;
use crate::mutex::lock;
use crate::name::{Name, escape};
use crate::plural::count;
use crate::size::Size;

/// A job that has not failed so far.
pub(crate) enum Done {
    /// With the file that is still to be committed, if it made one.
    Processed(Report, Option<Box<Change>>),
    Skipped(Skip),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Skip {
    OutputExists,
    Current,
    Excluded,
    AlreadyRekeyed,
    Symlink,
    Special,
    OutputDirectory,
    Secret,
    Temporary,
    HasSuffix,
    LacksSuffix,
}

impl Skip {
    fn reason(self) -> &'static str {
        match self {
            Self::OutputExists => "its output exists",
            Self::Current => "its output is up to date",
            Self::Excluded => "it is excluded",
            Self::AlreadyRekeyed => "a new secret opens it already",
            Self::Symlink => "it is a symbolic link",
            Self::Special => "it is a special file",
            Self::OutputDirectory => "it is the output directory",
            Self::Secret => "it holds a secret that is in use",
            Self::Temporary => "it is a temporary file of ours",
            Self::HasSuffix => "its name ends in .aegis",
            Self::LacksSuffix => "its name does not end in .aegis",
        }
    }
}

/// What to say of a job, once its output has been committed.
pub(crate) struct Report {
    pub plaintext_len: u64,
    /// `None` if no frame was opened or sealed.
    pub cipher: Option<Cipher>,
    /// What happened, in words.
    pub outcome: String,
    pub status: Status,
    pub warnings: Vec<String>,
    pub notices: Vec<String>,
    pub slots_removed: usize,
}

impl Report {
    pub(crate) fn new(plaintext_len: u64, cipher: impl Into<Option<Cipher>>) -> Self {
        let (outcome, status, warnings) = Default::default();
        Self {
            plaintext_len,
            cipher: cipher.into(),
            outcome,
            status,
            warnings,
            notices: Vec::new(),
            slots_removed: 0,
        }
    }
}

pub(crate) struct Tally<'a> {
    pub context: Context<'a>,
    are_several: bool,
    /// Whether each file also gets a line of JSON, as for `verify --json`.
    pub prints_json: bool,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    done: usize,
    skipped: usize,
    /// These two are among the skipped.
    links_and_special: usize,
    with_output: usize,
    failed: usize,
    removed: usize,
    plaintext_len: u64,
    slots_removed: usize,
    leftovers: HashSet<Location>,
    status: Status,
}

impl<'a> Tally<'a> {
    pub(crate) fn new(inputs: &Inputs, context: &Context<'a>) -> Self {
        Self {
            context: *context,
            are_several: inputs.are_several(),
            prints_json: false,
            counts: Mutex::default(),
        }
    }

    pub(crate) fn fail(&self, failure: &Failure) {
        let status = self.context.console.fail(failure);
        if let Failure::About(name, _) = failure {
            self.print_json(name, Some(failure.cause()));
        }
        let mut counts = lock(&self.counts);
        counts.failed += 1;
        counts.status = counts.status.max(status);
    }

    pub(crate) fn passes(&self, check: Result<()>) -> bool {
        check.inspect_err(|failure| self.fail(failure)).is_ok()
    }

    pub(crate) fn has_failed(&self) -> bool {
        lock(&self.counts).failed > 0
    }

    pub(super) fn count_removed(&self) {
        lock(&self.counts).removed += 1;
    }

    fn print_json(&self, name: &Name, failure: Option<&Failure>) {
        if self.prints_json
            && let Err(failure) = print(verdict_json(name, failure))
        {
            let status = self.context.console.fail(&failure);
            let mut counts = lock(&self.counts);
            counts.status = counts.status.max(status);
        }
    }

    pub(super) fn has_only_failed(&self) -> bool {
        let counts = lock(&self.counts);
        counts.failed > 0 && counts.done == 0
    }

    pub(super) fn skip(&self, name: &Name, why: Skip) {
        let mut counts = lock(&self.counts);
        counts.skipped += 1;
        counts.links_and_special += usize::from(matches!(why, Skip::Symlink | Skip::Special));
        counts.with_output += usize::from(matches!(why, Skip::OutputExists | Skip::Current));
        self.tell(name, format_args!("skipped: {}", why.reason()));
    }

    pub(crate) fn count_one(&self, plaintext_len: u64, status: Status) {
        let mut counts = lock(&self.counts);
        counts.done += 1;
        counts.plaintext_len += plaintext_len;
        counts.status = counts.status.max(status);
    }

    pub(super) fn record(&self, name: &Name, report: &Report, took: Duration) {
        let (console, Report { cipher, outcome, .. }) = (self.context.console, report);
        self.count_one(report.plaintext_len, report.status);
        self.print_json(name, None);
        lock(&self.counts).slots_removed += report.slots_removed;
        report.warnings.iter().for_each(|it| console.warn(name, it));
        report.notices.iter().for_each(|it| console.notice(name, it));
        if console.verbosity == Verbosity::Verbose {
            let speed = Size((report.plaintext_len as f64 / took.as_secs_f64()) as u64);
            let (size, backend) = (Size(report.plaintext_len), self.context.backend);
            let engine = cipher.map(|cipher| format!(", {cipher}, {backend}")).unwrap_or_default();
            let separator = if outcome.is_empty() { "" } else { "; " };
            self.tell(name, format_args!("{size}, {speed}/s{engine}{separator}{outcome}"));
        } else if !outcome.is_empty() {
            self.tell(name, outcome);
        }
    }

    pub(crate) fn slots_removed(&self) -> usize {
        lock(&self.counts).slots_removed
    }

    /// Names a temporary file that a killed run has left, once.
    pub(crate) fn warn_if_leftover(&self, path: &Path) {
        if path.file_name().is_some_and(is_abandoned)
            && lock(&self.counts).leftovers.insert(Location::of(path))
        {
            let warning = "an interrupted run left this, and it may hold plaintext\n\
                hint: remove it, unless a run on another machine is still writing it";
            self.context.console.warn(&Name::of(path), warning);
        }
    }

    pub(crate) fn warn_restless(&self, root: &Path) {
        let warning = "new names kept appearing in it, so the latest may have been missed";
        self.context.console.warn(&Name::of(root), warning);
    }

    pub(crate) fn warn_of_misdirected(&self, excludes: &Excludes, roots: &[&Path]) {
        for (pattern, root, meant) in excludes.misdirected(roots) {
            let [pattern, meant] =
                [pattern, &meant].map(|text| shell_quoted(&escape(text.as_ref())));
            self.context.console.warn(
                &Name::of(root),
                format_args!(
                    "the pattern {pattern} can match nothing, because patterns start inside the folder\n\
                    hint: give --exclude {meant}"
                ),
            );
        }
    }

    /// Scripts get silence, and a person watching several files gets only the summary.
    pub(crate) fn tell(&self, name: &Name, message: impl Display) {
        let console = self.context.console;
        if console.verbosity == Verbosity::Verbose || console.is_watched && !self.are_several {
            console.notice(name, message);
        }
    }

    /// `verb` is what was done, such as "encrypted".
    pub(crate) fn finish(&self, verb: &str) -> Status {
        let console = self.context.console;
        console.progress.finish();
        let counts = lock(&self.counts);
        let Counts { done, skipped, failed, plaintext_len, status, .. } = *counts;
        if self.are_several && (failed > 0 || console.verbosity != Verbosity::Quiet) {
            let (done, size) = (count(done, "file"), Size(plaintext_len));
            let kinds = [
                (counts.with_output, "with an output already"),
                (counts.links_and_special, "as links or special files"),
            ];
            let kinds: Vec<_> = kinds
                .iter()
                .filter(|it| it.0 > 0)
                .map(|(number, why)| format!("{number} {why}"))
                .collect();
            let removed = if counts.removed > 0 {
                format!(", {} removed", counts.removed)
            } else {
                String::new()
            };
            let why = if kinds.is_empty() {
                String::new()
            } else {
                format!("; skipped {}", kinds.join(" and "))
            };
            console.say(format_args!(
                "{done} {verb} ({size}), {skipped} skipped, {failed} failed{removed}{why}"
            ));
        }
        status
    }
}
