//! The jobs of a batch that writes outputs, and running them.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::concurrency::Schedule;
use super::input_file::{InputFile, InputSpec};
use super::inputs::Inputs;
use super::job::{Job, JobOutcome, OnSuccess};
use super::listing::Listing;
use super::missing::MissingDirectories;
use super::outputs::{BatchOptions, Outputs};
use super::runner::{JobQueue, Runner};
use crate::disk::{
    CommitQueue, ContentKind, DirectoryCache, Durability, FileSet, InputSource, Target,
    WritePolicy, benefits_from_group_sync, parent_of,
};
use crate::failure::{About, DiskError, Failure, PlanError, Result};
use crate::folder::events::{BatchEvent, Sink};
use crate::folder::walk::InputKind;
use crate::os::{self, FileKind, Threads};

/// The files of a group take space beside those that they will replace.
const MAX_GROUP_BYTES: u64 = 16 << 20;
/// A directory may be huge, and a run for one file must stay quick.
const MAX_NAMES_SEARCHED_FOR_LEFTOVERS: usize = 4096;

/// Does one job, on the number of threads that it is given. A job is done again if it ran
/// short of descriptors, memory or space beside others.
pub(crate) type WriteFn<'w, 'a, R> =
    dyn Fn(&mut Job<'a, Target>, &Outputs<'a>, usize) -> Result<JobOutcome<R>> + Sync + 'w;

/// The outputs that a batch is going to write. Making a plan changes no file.
///
/// An error in planning ends the command. A failure that concerns only one input goes to the sink.
pub(crate) struct Plan<'a> {
    pub inputs: Inputs<'a, Target>,
    pub outputs: Outputs<'a>,
    schedule: Schedule,
}

/// A job whose output waits to be committed.
struct WrittenJob<'a, R> {
    job: Job<'a, Target>,
    report: R,
    started: Instant,
}

impl<'a> Plan<'a> {
    /// Plans to replace each encrypted file with a new one.
    pub(crate) fn in_place(
        spec: &InputSpec,
        durability: Durability,
        sink: &'a dyn Sink,
    ) -> Result<Self> {
        let mut locations = HashSet::new();
        let mut jobs = Vec::new();
        for input in Listing::new(spec, InputKind::Ciphertext, &spec.secret_files, sink).files {
            if sink.report_if_failed(check_replaceable(&input, &spec.secret_files)) {
                let target = Target::in_place(input.source.argument(), input.stat);
                if !locations.insert(target.location.clone()) {
                    return Err(Failure::new(&target.name, Failure::general("is given twice")));
                }
                jobs.push(Job::new(input, target));
            }
        }
        let policy = WritePolicy::new(ContentKind::Replacement, durability, true);
        let outputs = Outputs::new(policy, BatchOptions::default(), sink);
        Ok(Self::new(
            Inputs { jobs, sink, are_joined: false },
            outputs,
            &MissingDirectories::default(),
        ))
    }

    /// Drops the jobs whose output could not be created, and chooses how the rest are synced.
    pub(super) fn new(
        mut inputs: Inputs<'a, Target>,
        outputs: Outputs<'a>,
        missing: &MissingDirectories,
    ) -> Self {
        let directories = keep_creatable(&mut inputs, missing);
        for entries in directories.iter().flat_map(fs::read_dir) {
            for entry in entries.take(MAX_NAMES_SEARCHED_FOR_LEFTOVERS).map_while(Result::ok) {
                inputs.sink.check_for_leftover(&entry.path());
            }
        }
        let schedule = if inputs.are_joined {
            Schedule::Joined
        } else if outputs.policy.durability == Durability::Unsynced {
            Schedule::Unsynced
        } else if inputs.jobs.len() > 1
            && directories.first().is_some_and(|first| benefits_from_group_sync(first))
        {
            Schedule::SyncGroups
        } else {
            Schedule::SyncEach
        };
        Self { inputs, outputs, schedule }
    }

    /// Does the jobs. The outputs are durable only after [`Outputs::finish`].
    pub(crate) fn run<R>(
        self,
        threads: Threads,
        write: &WriteFn<'_, 'a, R>,
        on_success: &OnSuccess<'_, R>,
    ) -> Outputs<'a> {
        let Self { inputs, outputs, schedule } = self;
        let changes_inputs =
            outputs.options.removes_inputs || outputs.policy.content == ContentKind::Replacement;
        let runner = Runner { schedule, changes_inputs, threads, sink: inputs.sink };
        runner.run(inputs.jobs, &|queue| work_through(queue, &outputs, write, on_success));
        outputs
    }
}

/// Each worker commits its own groups, so that one writes while another waits for the disk.
fn work_through<'a, R>(
    queue: &mut JobQueue<'_, 'a, Target>,
    outputs: &Outputs<'a>,
    write: &WriteFn<'_, 'a, R>,
    on_success: &OnSuccess<'_, R>,
) {
    let commit = |waiting: &mut CommitQueue<WrittenJob<'a, R>>,
                  queue: &JobQueue<'_, 'a, Target>| {
        for (written, result) in waiting.commit(&outputs.committer) {
            match result {
                Ok(()) => {
                    on_success(&written.job.name(), written.report, written.started.elapsed());
                    written.job.retire();
                }
                Err(failure) => queue.fail(written.job, &failure),
            }
        }
    };
    let mut directories = DirectoryCache::default();
    let mut waiting = CommitQueue::new(queue.concurrency.group_len, MAX_GROUP_BYTES, false);
    while let Some(mut job) = queue.next() {
        let started = Instant::now();
        if queue.may_hold_directories() && job.input.source.walked_path().is_some() {
            job.output_directory =
                job.target.path().and_then(|path| directories.parent_of(path)).cloned();
        }
        match write(&mut job, outputs, queue.threads_per_job) {
            Err(failure) => queue.fail(job, &failure),
            Ok(JobOutcome::Skipped(reason)) => {
                outputs.sink.on_batch(&job.name(), BatchEvent::Skipped(reason));
            }
            Ok(JobOutcome::Processed(report, None)) => {
                on_success(&job.name(), report, started.elapsed());
            }
            Ok(JobOutcome::Processed(report, Some(change))) => {
                job.close_directories();
                waiting.push(WrittenJob { job, report, started }, *change);
            }
        }
        if waiting.is_full() {
            commit(&mut waiting, queue);
        }
    }
    commit(&mut waiting, queue);
}

/// Drops the jobs whose output's directory cannot be written or made. Returns the directories of the rest.
fn keep_creatable(
    inputs: &mut Inputs<'_, Target>,
    missing: &MissingDirectories,
) -> BTreeSet<PathBuf> {
    let mut usable = BTreeSet::<PathBuf>::new();
    let mut last_usable = OsString::new();
    inputs.jobs.retain(|Job { target, .. }| {
        let Some(path) = target.path() else { return true };
        if os::split_last_name(path)
            .is_some_and(|(directory, _)| directory.as_os_str() == last_usable)
        {
            return true;
        }
        let directory = missing.first_to_make(parent_of(path));
        if usable.contains(directory) {
            last_usable = parent_of(path).into();
            return true;
        }
        let will_be_made =
            usable.contains(parent_of(directory)) && os::kind_at(directory).is_none();
        let is_usable = will_be_made
            || inputs.sink.report_if_failed(check_nearest_directory(directory).about(&target.name));
        if is_usable {
            usable.insert(directory.into());
        }
        is_usable
    });
    usable
}

pub(super) fn check_nearest_directory(directory: &Path) -> Result<()> {
    Ok(os::check_nearest_writable(directory).map_err(DiskError::Create)?)
}

/// Refuses to remove or replace a secret's file, a link or a special file.
pub(super) fn check_replaceable(input: &InputFile, secret_files: &FileSet) -> Result<()> {
    let error = match &input.source {
        source if secret_files.may_contain(&source.location(), &input.stat) => {
            PlanError::HoldsSecret.into()
        }
        InputSource::File { path, .. } if os::kind_at(path) == Some(FileKind::Regular) => {
            return Ok(());
        }
        _ => Failure::general("is a link or special file, so it cannot be removed or replaced"),
    };
    Err(Failure::new(&input.source.name(), error))
}
