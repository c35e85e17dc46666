//! Reporting the result of each input, and working out the command's exit code.

mod events;
mod history_events;
mod job_report;

use std::collections::HashSet;
use std::fmt::Display;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use crate::cipher::{Backend, BackendKind};
use crate::cli::context::Context;
use crate::cli::messages::{Verbosity, Work, verdict_json};
use crate::disk::{CanonicalPath, print};
use crate::failure::{Failure, Result, Status};
use crate::folder::{Inputs, Outputs, Plan, ReadFn, WriteFn};
use crate::mutex::lock;
use crate::name::Name;
use crate::os::Threads;
use crate::plural::count;
use crate::size::Size;
pub(crate) use job_report::JobReport;

pub(crate) struct Reporter<'a> {
    pub context: Context<'a>,
    style: ReportStyle,
    counts: Mutex<Counts>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct ReportStyle {
    /// Whether there may be several inputs, so that the run ends with a summary.
    pub is_batch: bool,
    /// Whether each file also gets a line of JSON, as for `verify --json`.
    pub prints_json: bool,
    /// Whether messages speak of a snapshot, where they would of an archive.
    pub is_of_history: bool,
}

#[derive(Default)]
struct Counts {
    done: usize,
    skipped: usize,
    skipped_as_special: usize,
    skipped_with_output: usize,
    failed: usize,
    removed: usize,
    plaintext_len: u64,
    slots_removed: usize,
    status: Status,
    /// The temporary files that the user has been told of.
    leftovers: HashSet<CanonicalPath>,
    /// The warnings that are given only once, and have been.
    warnings: HashSet<String>,
}

impl<'a> Reporter<'a> {
    pub(crate) fn new(is_batch: bool, context: &Context<'a>) -> Self {
        Self::with_style(ReportStyle { is_batch, ..ReportStyle::default() }, context)
    }

    pub(crate) fn for_history(context: &Context<'a>) -> Self {
        Self::with_style(ReportStyle { is_of_history: true, ..ReportStyle::default() }, context)
    }

    /// The word for what holds the files.
    fn container(&self) -> &'static str {
        if self.style.is_of_history { "snapshot" } else { "archive" }
    }

    pub(crate) fn with_style(style: ReportStyle, context: &Context<'a>) -> Self {
        Self { context: *context, style, counts: Mutex::default() }
    }

    /// Starts the progress bar, unless it has been started. `total_len` is how much there is to read.
    pub(crate) fn expect_work(&self, total_len: Option<u64>) {
        let Context { console, backend, .. } = self.context;
        if backend.kind() == BackendKind::Portable {
            console.progress.remark.get_or_init(|| match Backend::available().next().unwrap_or(backend).kind() {
                BackendKind::Portable => "this is slow because the CPU has no AES instructions, and the portable back end stands in",
                _ => "this is slow because the portable back end was chosen, which uses no AES instructions",
            });
        }
        console.progress.start(total_len.map_or(Work::UnknownBytes, Work::Bytes));
    }

    /// Calls `read` for each of `inputs`, and reports each as it ends.
    pub(crate) fn read_all<'i>(
        &self,
        inputs: Inputs<'i>,
        threads: Threads,
        read: &ReadFn<'_, 'i, JobReport>,
    ) {
        self.expect_work(inputs.total_len(u64::MAX));
        inputs.run(threads, read, &|name, report, took| self.record(name, &report, took));
    }

    /// Calls `write` for each job of `plan`, and reports each once it has been committed.
    pub(crate) fn write_all<'p>(
        &self,
        plan: Plan<'p>,
        threads: Threads,
        write: &WriteFn<'_, 'p, JobReport>,
    ) -> Outputs<'p> {
        self.expect_work(plan.inputs.total_len(u64::MAX));
        plan.run(threads, write, &|name, report, took| self.record(name, &report, took))
    }

    /// Lists what `plan` would write and remove, and the other `removals`. Nothing is changed.
    pub(crate) fn dry_run(
        &self,
        plan: &Plan<'_>,
        removals: &[&Path],
        verb: &str,
    ) -> Result<Status> {
        let mut lines = String::new();
        for job in &plan.inputs.jobs {
            lines += &format!("write {}\n", job.target.name);
            if plan.outputs.options.removes_inputs {
                lines += &format!("remove {}\n", job.name());
            }
            self.count_one(job.input.stat.len, Status::Done);
        }
        for path in removals {
            lines += &format!("remove {}\n", Name::of(path));
            lock(&self.counts).removed += 1;
        }
        print(lines)?;
        Ok(self.finish(&format!("would be {verb}")))
    }

    pub(crate) fn count_one(&self, plaintext_len: u64, status: Status) {
        let mut counts = lock(&self.counts);
        counts.done += 1;
        counts.plaintext_len += plaintext_len;
        counts.status = counts.status.max(status);
    }

    pub(crate) fn record(&self, name: &Name, report: &JobReport, took: Duration) {
        let console = self.context.console;
        let JobReport { cipher, outcome, .. } = report;
        self.count_one(report.plaintext_len, report.status);
        self.print_json(name, None);
        lock(&self.counts).slots_removed += report.slots_removed;
        for warning in &report.warnings {
            console.warn(name, warning);
        }
        for part in &report.lost_access {
            self.warn_of_first(name, &format!("{part} could not be kept"));
        }
        for notice in &report.notices {
            console.notice(name, notice);
        }
        if console.verbosity == Verbosity::Verbose {
            let speed = Size((report.plaintext_len as f64 / took.as_secs_f64()) as u64);
            let size = Size(report.plaintext_len);
            let backend = self.context.backend;
            let engine = cipher.map(|cipher| format!(", {cipher}, {backend}")).unwrap_or_default();
            let separator = if outcome.is_empty() { "" } else { "; " };
            self.inform(name, format_args!("{size}, {speed}/s{engine}{separator}{outcome}"));
        } else if !outcome.is_empty() {
            self.inform(name, outcome);
        }
    }

    fn print_json(&self, name: &Name, failure: Option<&Failure>) {
        if self.style.prints_json
            && let Err(failure) = print(verdict_json(name, failure))
        {
            self.raise_status(self.context.console.fail(&failure));
        }
    }

    pub(crate) fn raise_status(&self, status: Status) {
        let mut counts = lock(&self.counts);
        counts.status = counts.status.max(status);
    }

    pub(crate) fn slots_removed(&self) -> usize {
        lock(&self.counts).slots_removed
    }

    /// Shows a message about one file if the run is verbose, or if a person watches a run with one input.
    pub(crate) fn inform(&self, name: &Name, message: impl Display) {
        let console = self.context.console;
        if console.verbosity == Verbosity::Verbose || console.is_interactive && !self.style.is_batch
        {
            console.notice(name, message);
        }
    }

    /// Sums up. `verb` is what was done, such as "encrypted".
    pub(crate) fn finish(&self, verb: &str) -> Status {
        let console = self.context.console;
        console.finish();
        let counts = lock(&self.counts);
        if self.style.is_batch && (counts.failed > 0 || console.verbosity != Verbosity::Quiet) {
            console.say(counts.summary(verb));
        }
        counts.status
    }
}

impl Counts {
    fn summary(&self, verb: &str) -> String {
        let Self { skipped, failed, removed, .. } = self;
        let done = count(self.done, "file");
        let size = Size(self.plaintext_len);
        let mut summary = format!("{done} {verb} ({size}), {skipped} skipped, {failed} failed");
        if *removed > 0 {
            summary += &format!(", {removed} removed");
        }
        let mut joint = "; skipped";
        for (number, reason) in [
            (self.skipped_with_output, "with an output already"),
            (self.skipped_as_special, "as links or special files"),
        ] {
            if number > 0 {
                summary += &format!("{joint} {number} {reason}");
                joint = " and";
            }
        }
        summary
    }
}
