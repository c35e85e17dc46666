//! Threads that create and finish files. When files are small, most of a restore's time goes to the
//! kernel's work on each file.

use std::{io, mem};

use super::file::NewFile;
use crate::disk::Change;
use crate::failure::Result;
use crate::folder::RestoreEvent;
use crate::folder::restore::spellings::PathKey;
use crate::name::Name;
use crate::os::Accounts;
use crate::threads::Workers;

/// More threads would only wait for the single thread that resolves each file's path.
const MAX_THREADS: usize = 4;
const QUEUED_JOBS_PER_THREAD: usize = 2;
const MAX_BYTES_IN_JOB: u64 = 1 << 20;
/// A new file takes disk space in addition to the file that it replaces. So a job of this size is
/// finished at once, and does not wait in the pool.
const FLUSH_THRESHOLD: u64 = 4 << 20;

/// Identifies a file while it is being written and committed.
pub(super) struct FileLabel {
    pub key: PathKey,
    pub name: Name,
    pub len: u64,
}

pub(super) struct WrittenFile {
    pub label: FileLabel,
    pub events: Vec<RestoreEvent>,
    pub change: Result<Change>,
}

#[derive(Default)]
struct WriteJob {
    files: Vec<NewFile>,
    len: u64,
    restores_owners: bool,
    finished: Vec<WrittenFile>,
}

/// Files come back in the order in which they were given.
pub(super) struct WriterPool {
    workers: Workers<Accounts, WriteJob>,
    next_job: WriteJob,
    max_files_in_job: usize,
    restores_owners: bool,
}

impl WriterPool {
    /// The pool holds at most `max_files` files at a time. If `threads` is 1, the calling thread
    /// does the work.
    pub(super) fn new(threads: usize, max_files: usize, restores_owners: bool) -> Self {
        let worker_count = if threads > 1 { threads.min(MAX_THREADS) } else { 0 };
        let jobs = QUEUED_JOBS_PER_THREAD * MAX_THREADS + 1;
        Self {
            workers: Workers::new(worker_count, finish),
            next_job: WriteJob::default(),
            max_files_in_job: if worker_count > 0 { max_files / jobs } else { 1 },
            restores_owners,
        }
    }

    /// Returns the files that have been finished meanwhile.
    pub(super) fn submit(&mut self, file: NewFile) -> Vec<WrittenFile> {
        self.next_job.len = self.next_job.len.saturating_add(file.entry.size);
        self.next_job.files.push(file);
        if self.next_job.len >= FLUSH_THRESHOLD {
            self.take_all()
        } else if self.next_job.len >= MAX_BYTES_IN_JOB
            || self.next_job.files.len() >= self.max_files_in_job
        {
            self.take_all_but(QUEUED_JOBS_PER_THREAD * self.workers.threads())
        } else {
            Vec::new()
        }
    }

    pub(super) fn take_all(&mut self) -> Vec<WrittenFile> {
        self.take_all_but(0)
    }

    fn take_all_but(&mut self, jobs: usize) -> Vec<WrittenFile> {
        if !self.next_job.files.is_empty() {
            let restores_owners = self.restores_owners;
            self.workers.give(WriteJob { restores_owners, ..mem::take(&mut self.next_job) });
        }
        let mut finished = Vec::new();
        while let Some(job) = self.workers.take_beyond(jobs).expect("each keeps its own failure") {
            finished.extend(job.finished);
        }
        finished
    }
}

fn finish(accounts: &mut Accounts, job: &mut WriteJob) -> io::Result<()> {
    for file in job.files.drain(..) {
        let name = Name::of(&file.place.dir_entry.path);
        let label = FileLabel { key: file.place.key, name, len: file.entry.size };
        let mut events = Vec::new();
        let change = file.finish(job.restores_owners.then_some(accounts), &mut events);
        job.finished.push(WrittenFile { label, events, change });
    }
    Ok(())
}
