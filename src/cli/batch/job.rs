//! One input with its output, and the checks that come before a prompt.

use std::collections::HashSet;

use super::listing::Entry;
use super::runner::Schedule;
use super::tally::Tally;
use crate::cli::files::Sealed;
use crate::cli::report::{About, Failure, Problem, Progress};
use crate::format::{Header, Strictness};

pub(crate) struct Job<'a, T> {
    pub entry: Entry,
    pub target: T,
    /// An input that cannot be opened twice, if its header was read early.
    opened: Option<Box<Sealed<'a>>>,
}

impl<'a, T> Job<'a, T> {
    pub(crate) fn new(entry: Entry, target: T) -> Self {
        Self { entry, target, opened: None }
    }

    pub(crate) fn open_sealed(
        &mut self,
        strictness: Strictness,
        progress: &'a Progress,
    ) -> Result<Sealed<'a>, Failure> {
        match self.opened.take() {
            Some(opened) => Ok(*opened),
            None => Sealed::open(&self.entry.place, strictness, progress),
        }
    }

    /// Opens every file ahead of a prompt, and drops the jobs that fail.
    pub(crate) fn check_readable(jobs: &mut Vec<Self>, tally: &Tally<'_>) {
        jobs.retain(|Self { entry, .. }| {
            let open = || entry.place.open().map(drop).map_err(Problem::Open);
            !entry.is_regular_file() || tally.passes(open().about(&entry.place.name()))
        });
    }

    /// Reads every header ahead of a prompt, and drops the jobs that fail. Returns one header for
    /// each passphrase salt.
    pub(crate) fn check_headers(
        jobs: &mut Vec<Self>,
        strictness: Strictness,
        schedule: Schedule,
        tally: &Tally<'a>,
    ) -> Vec<Header> {
        let (mut salts, mut headers) = (HashSet::new(), Vec::new());
        let mut check = |job: &mut Self| {
            let sealed = job.open_sealed(strictness, &tally.context.console.progress)?;
            if sealed.header.stretch().is_some_and(|stretch| salts.insert(stretch)) {
                headers.push(sealed.header.clone());
            }
            job.opened = (!job.entry.is_regular_file()).then(|| Box::new(sealed));
            Ok(())
        };
        let mut has_stopped = false;
        jobs.retain_mut(|job| {
            let passes = !has_stopped && tally.passes(check(job));
            has_stopped = !passes && schedule == Schedule::Joined;
            passes
        });
        headers
    }
}
