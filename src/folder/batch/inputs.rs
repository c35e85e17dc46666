//! A command's inputs, and the checks on them that come before a prompt.

use std::collections::HashSet;
use std::mem;
use std::thread;
use std::time::Instant;

use super::concurrency::Schedule;
use super::input_file::{InputFile, InputSpec};
use super::job::{Job, OnSuccess};
use super::listing::Listing;
use super::runner::Runner;
use crate::disk::{FileSet, InputSource, Target};
use crate::failure::{About, DiskError, Result};
use crate::folder::events::Sink;
use crate::folder::walk::InputKind;
use crate::format::{Header, Strictness};
use crate::os::{self, FileKind, Threads};

/// Reads one input, on the number of threads that it is given.
pub(crate) type ReadFn<'w, 'a, R> = dyn Fn(&mut Job<'a>, usize) -> Result<R> + Sync + 'w;

/// The inputs of a batch. Each has a `T`, which is its [`Target`] if the batch writes outputs.
pub(crate) struct Inputs<'a, T = ()> {
    pub jobs: Vec<Job<'a, T>>,
    pub(super) sink: &'a dyn Sink,
    /// Whether the inputs go to one output, so that none may follow one that has failed.
    pub(super) are_joined: bool,
}

impl<'a> Inputs<'a> {
    /// Lists encrypted files that are only to be read.
    pub(crate) fn list(spec: &InputSpec, sink: &'a dyn Sink) -> Self {
        let listing = Listing::new(spec, InputKind::Ciphertext, &spec.secret_files, sink);
        let jobs = listing.files.into_iter().map(|input| Job::new(input, ())).collect();
        Self { jobs, sink, are_joined: false }
    }

    pub(crate) fn run<R>(
        self,
        threads: Threads,
        read: &ReadFn<'_, 'a, R>,
        on_success: &OnSuccess<'_, R>,
    ) {
        let runner = Runner {
            schedule: Schedule::Unsynced,
            changes_inputs: false,
            threads,
            sink: self.sink,
        };
        runner.run(self.jobs, &|queue| {
            while let Some(mut job) = queue.next() {
                let started = Instant::now();
                match read(&mut job, queue.threads_per_job) {
                    Ok(report) => {
                        on_success(&job.name(), report, started.elapsed());
                        job.retire();
                    }
                    Err(failure) => queue.fail(job, &failure),
                }
            }
        });
    }
}

impl<'a, T> Inputs<'a, T> {
    fn files(&self) -> impl Iterator<Item = &InputFile> {
        self.jobs.iter().map(|job| &job.input)
    }

    /// Whether `target` is one of the inputs.
    pub(crate) fn contain(&self, target: &Target) -> bool {
        let mut output = FileSet::default();
        if let Some(stat) = &target.existing {
            output.insert(target.location.clone(), stat);
        }
        self.files().any(|input| output.may_contain_path(input.source.argument(), &input.stat))
    }

    /// How much there is to read, if that is known, when at most `max_len` is read of each input.
    pub(crate) fn total_len(&self, max_len: u64) -> Option<u64> {
        let mut total: u64 = 0;
        for input in self.files() {
            if input.stat.kind != FileKind::Regular {
                return None;
            }
            total = total.saturating_add(input.stat.len.min(max_len));
        }
        Some(total)
    }

    /// Starts to bring the first inputs into the cache, so that this happens while a person types.
    pub(crate) fn prefetch(&self) {
        const MAX_FILES: usize = 1024;
        const MAX_LEN: u64 = 512 << 20;
        // Under a limit on memory, another thread could take the room that Argon2 needs.
        if !cfg!(target_os = "linux") || os::memory_limit().is_some() {
            return;
        }
        let regular = self.files().filter(|input| input.is_regular_file()).take(MAX_FILES);
        let files: Vec<(InputSource, u64)> =
            regular.map(|input| (input.source.clone(), input.stat.len)).collect();
        let _ = thread::Builder::new().spawn(move || {
            let mut budget = MAX_LEN;
            for (source, len) in files {
                let len = len.min(budget);
                budget -= len;
                if len > 0
                    && let Ok(file) = source.open()
                {
                    os::prefetch(&file, len);
                }
            }
        });
    }

    /// Opens every regular file, and drops the jobs of those that fail.
    pub(crate) fn check_readable(&mut self) {
        self.jobs.retain(|job| {
            if !job.input.is_regular_file() {
                return true;
            }
            let opened = job.input.source.open().map(drop).map_err(DiskError::Open);
            self.sink.report_if_failed(opened.about(&job.name()))
        });
    }

    /// Reads every header, and drops the jobs that fail. Returns the headers that have a passphrase
    /// slot. Of the headers that have no other slot, only one is returned for each salt.
    pub(crate) fn check_headers(&mut self, strictness: Strictness) -> Vec<Header> {
        let mut salts = HashSet::new();
        let mut headers = Vec::new();
        for mut job in mem::take(&mut self.jobs) {
            match job.read_header(strictness, self.sink) {
                Ok(locked) => {
                    let has_keys_too = locked.header.slot_types().count() > 1;
                    if let Some(params) = locked.header.argon2_params()
                        && (has_keys_too || salts.insert(params))
                    {
                        headers.push(locked.header.clone());
                    }
                    if !job.input.is_regular_file() {
                        job.keep_open(locked);
                    }
                    self.jobs.push(job);
                }
                Err(failure) => {
                    self.sink.fail(&failure);
                    if self.are_joined {
                        break;
                    }
                }
            }
        }
        headers
    }
}
