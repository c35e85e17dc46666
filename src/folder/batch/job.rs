//! One input with its output, and the checks that come before a prompt.

use std::collections::HashSet;

use super::Batch;
use super::listing::Entry;
use super::width::Schedule;
use crate::disk::Input;
use crate::failure::{About, DiskFault, Result};
use crate::file::{self, Locked};
use crate::format::Header;

pub(crate) struct Job<'a, T> {
    pub entry: Entry,
    pub target: T,
    /// An input that cannot be opened twice, if its header was read early.
    opened: Option<Box<Locked<Input<'a>>>>,
}

impl<T> Job<'_, T> {
    pub(crate) fn new(entry: Entry, target: T) -> Self {
        Self { entry, target, opened: None }
    }
}

impl<'a> Batch<'a> {
    /// Opens an encrypted input, and reads its header.
    pub(crate) fn read_header<T>(&self, job: &mut Job<'a, T>) -> Result<Locked<Input<'a>>> {
        if let Some(opened) = job.opened.take() {
            return Ok(*opened);
        }
        let input = Input::open(&job.entry.place, &self.tally.context.console.progress)?;
        file::open(input, self.strictness).about(&job.entry.place.name())
    }

    /// Opens every file ahead of a prompt, and drops the jobs that fail.
    pub(crate) fn check_readable<T>(&self, jobs: &mut Vec<Job<'a, T>>) {
        jobs.retain(|Job { entry, .. }| {
            let open = || entry.place.open().map(drop).map_err(DiskFault::Open);
            !entry.is_regular_file() || self.tally.passes(open().about(&entry.place.name()))
        });
    }

    /// Reads every header ahead of a prompt, and drops the jobs that fail. Returns one header for
    /// each passphrase salt.
    pub(crate) fn check_headers<T>(&self, jobs: &mut Vec<Job<'a, T>>) -> Vec<Header> {
        let (mut salts, mut headers, mut has_stopped) = (HashSet::new(), Vec::new(), false);
        let mut check = |job: &mut Job<'a, T>| {
            let locked = self.read_header(job)?;
            if locked.header.argon2_params().is_some_and(|params| salts.insert(params)) {
                headers.push(locked.header.clone());
            }
            job.opened = (!job.entry.is_regular_file()).then(|| Box::new(locked));
            Ok(())
        };
        jobs.retain_mut(|job| {
            let passes = !has_stopped && self.tally.passes(check(job));
            has_stopped = !passes && self.schedule == Schedule::Joined;
            passes
        });
        headers
    }
}
