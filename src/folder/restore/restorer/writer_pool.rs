//! Threads that finish files. With small ones, the kernel's work on each is most of a restore.

use std::{io, mem};

use super::file::NewFile;
use crate::disk::Change;
use crate::failure::Result;
use crate::folder::RestoreEvent;
use crate::folder::restore::spellings::Key;
use crate::name::Name;
use crate::os::Accounts;
use crate::threads::Workers;

/// More threads would wait for the one that finds each file's place.
const MAX_THREADS: usize = 4;
const JOBS_AHEAD_FOR_EACH_THREAD: usize = 2;
const MAX_BYTES_IN_JOB: u64 = 1 << 20;
/// A file of this size does not wait for others, since it takes space beside any that it replaces.
const HUGE_LEN: u64 = 4 << 20;

/// The key, name and length of a file.
pub(super) type Label = (Key, Name, u64);

pub(super) struct WrittenFile {
    pub label: Label,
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
    next: WriteJob,
    max_files_in_job: usize,
    restores_owners: bool,
}

impl WriterPool {
    /// Holds no more than `max_files` at a time. With one thread, it is the caller's.
    pub(super) fn new(threads: usize, max_files: usize, restores_owners: bool) -> Self {
        let helpers = if threads > 1 { threads.min(MAX_THREADS) } else { 0 };
        let jobs = JOBS_AHEAD_FOR_EACH_THREAD * MAX_THREADS + 1;
        Self {
            workers: Workers::new(helpers, finish),
            next: WriteJob::default(),
            max_files_in_job: if helpers > 0 { max_files / jobs } else { 1 },
            restores_owners,
        }
    }

    /// Returns the files that have been finished meanwhile.
    pub(super) fn give(&mut self, file: NewFile) -> Vec<WrittenFile> {
        self.next.len = self.next.len.saturating_add(file.entry.size);
        self.next.files.push(file);
        if self.next.len >= HUGE_LEN {
            self.take_all()
        } else if self.next.len >= MAX_BYTES_IN_JOB
            || self.next.files.len() >= self.max_files_in_job
        {
            self.take_all_but(JOBS_AHEAD_FOR_EACH_THREAD * self.workers.threads())
        } else {
            Vec::new()
        }
    }

    pub(super) fn take_all(&mut self) -> Vec<WrittenFile> {
        self.take_all_but(0)
    }

    fn take_all_but(&mut self, jobs: usize) -> Vec<WrittenFile> {
        if !self.next.files.is_empty() {
            let restores_owners = self.restores_owners;
            self.workers.give(WriteJob { restores_owners, ..mem::take(&mut self.next) });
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
        let label = (file.place.key, Name::of(&file.place.dir_entry.path), file.entry.size);
        let mut events = Vec::new();
        let change = file.finish(job.restores_owners.then_some(accounts), &mut events);
        job.finished.push(WrittenFile { label, events, change });
    }
    Ok(())
}
