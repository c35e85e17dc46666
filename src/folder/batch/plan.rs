//! The jobs of a batch, and the checks on them that come before a prompt.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::concurrency::Schedule;
use super::listing::{InputFile, InputSpec, Listing};
use super::outputs::Outputs;
use crate::disk::{
    ContentKind, Durability, FileSet, Input, InputSource, Observer, Target, WritePolicy,
    gains_by_grouping, parent_of,
};
use crate::failure::{About, DiskError, Failure, PlanError, Result};
use crate::file::{self, Locked};
use crate::folder::Sink;
use crate::folder::walk::InputKind;
use crate::format::{Header, Strictness};
use crate::os::{self, Kind};

/// What a batch is going to do. Making a plan changes no file.
///
/// An error in planning ends the command. What concerns one input alone goes to the sink.
pub(crate) struct Plan<'a, T> {
    pub jobs: Vec<Job<'a, T>>,
    pub outputs: Outputs<'a>,
    pub(super) schedule: Schedule,
}

/// One input, with its output's [`Target`], or with `()` if the input is only read.
pub(crate) struct Job<'a, T> {
    pub input: InputFile,
    pub target: T,
    /// An input that cannot be opened twice, if its header was read early.
    opened: Option<Box<Locked<Input<'a>>>>,
}

impl<'a, T> Job<'a, T> {
    pub(super) fn new(input: InputFile, target: T) -> Self {
        Self { input, target, opened: None }
    }

    /// Opens an encrypted input, and reads its header.
    pub(crate) fn read_header(
        &mut self,
        strictness: Strictness,
        observer: &'a dyn Observer,
    ) -> Result<Locked<Input<'a>>> {
        if let Some(opened) = self.opened.take() {
            return Ok(*opened);
        }
        let source = &self.input.source;
        file::open(Input::open(source, observer)?, strictness).about(&source.name())
    }
}

impl<'a> Plan<'a, ()> {
    /// Plans to read encrypted files, and to write none.
    pub(crate) fn read_only(given: &InputSpec, sink: &'a dyn Sink) -> Self {
        let listing = Listing::new(given, InputKind::Ciphertext, &given.secret_files, sink);
        let policy = WritePolicy::new(ContentKind::Plaintext, Durability::Unsynced, false);
        Self {
            jobs: listing.entries.into_iter().map(|input| Job::new(input, ())).collect(),
            outputs: Outputs::new(policy, sink),
            schedule: Schedule::Unsynced,
        }
    }
}

impl<'a> Plan<'a, Target> {
    /// Plans to replace each encrypted file with a new one.
    pub(crate) fn in_place(
        given: &InputSpec,
        durability: Durability,
        sink: &'a dyn Sink,
    ) -> Result<Self> {
        let (mut taken, mut jobs) = (HashSet::new(), Vec::new());
        for input in Listing::new(given, InputKind::Ciphertext, &given.secret_files, sink).entries {
            if sink.report_if_failed(check_replaceable(&input, &given.secret_files)) {
                let target = Target::in_place(input.source.argument(), input.stat);
                if !taken.insert(target.location.clone()) {
                    return Err(Failure::new(&target.name, PlanError::GivenTwice));
                }
                jobs.push(Job::new(input, target));
            }
        }
        let outputs =
            Outputs::new(WritePolicy::new(ContentKind::Replacement, durability, true), sink);
        Ok(Self::checked(jobs, outputs, false))
    }

    /// Drops the jobs whose output could not be made, and sees how the rest are best synced.
    pub(super) fn checked(
        mut jobs: Vec<Job<'a, Target>>,
        outputs: Outputs<'a>,
        are_joined: bool,
    ) -> Self {
        /// A directory may be huge, and a run for one file must stay quick.
        const MAX_SEARCHED: usize = 4096;
        let (sink, mut usable) = (outputs.sink, BTreeSet::<PathBuf>::new());
        jobs.retain(|Job { target, .. }| {
            let Some(directory) = target.path().map(parent_of) else { return true };
            if usable.contains(directory) {
                return true;
            }
            let will_be_made =
                usable.contains(parent_of(directory)) && os::kind_at(directory).is_none();
            if !will_be_made
                && !sink.report_if_failed(check_nearest_directory(directory).about(&target.name))
            {
                return false;
            }
            usable.insert(directory.into());
            true
        });
        for entries in usable.iter().flat_map(fs::read_dir) {
            for input in entries.take(MAX_SEARCHED).map_while(Result::ok) {
                sink.check_for_leftover(&input.path());
            }
        }
        let schedule = if are_joined {
            Schedule::Joined
        } else if outputs.policy.durability == Durability::Unsynced {
            Schedule::Unsynced
        } else if jobs.len() > 1 && usable.first().is_some_and(|first| gains_by_grouping(first)) {
            Schedule::SyncGroups
        } else {
            Schedule::SyncEach
        };
        Self { jobs, outputs, schedule }
    }
}

impl<'a, T> Plan<'a, T> {
    /// Whether `target` is one of the inputs.
    pub(crate) fn reads(&self, target: &Target) -> bool {
        let mut output = FileSet::default();
        if let Some(stat) = &target.existing {
            output.insert(target.location.clone(), stat);
        }
        let mut inputs = self.jobs.iter().map(|job| &job.input);
        inputs.any(|input| output.may_contain_path(input.source.argument(), &input.stat))
    }

    /// How much there is to read, if that is known, when at most `most` is read of each input.
    pub(crate) fn total_len(&self, most: u64) -> Option<u64> {
        let stats = self.jobs.iter().map(|job| job.input.stat);
        stats.map(|stat| (stat.kind == Kind::Regular).then_some(stat.len.min(most))).sum()
    }

    /// Opens every file, and drops the jobs that fail.
    pub(crate) fn check_readable(&mut self) {
        self.jobs.retain(|Job { input, .. }| {
            let open = || input.source.open().map(drop).map_err(DiskError::Open);
            !input.is_regular_file()
                || self.outputs.sink.report_if_failed(open().about(&input.source.name()))
        });
    }

    /// Reads every header, and drops the jobs that fail. Returns the headers that have a
    /// passphrase, but only one for each salt of those that have no other slot.
    pub(crate) fn check_headers(&mut self, strictness: Strictness) -> Vec<Header> {
        let (sink, mut salts, mut headers) = (self.outputs.sink, HashSet::new(), Vec::new());
        for mut job in std::mem::take(&mut self.jobs) {
            match job.read_header(strictness, sink) {
                Ok(locked) => {
                    let has_keys_too = locked.header.slot_types().count() > 1;
                    if let Some(params) = locked.header.argon2_params()
                        && (has_keys_too || salts.insert(params))
                    {
                        headers.push(locked.header.clone());
                    }
                    if !job.input.is_regular_file() {
                        job.opened = Some(Box::new(locked));
                    }
                    self.jobs.push(job);
                }
                Err(failure) => {
                    sink.fail(&failure);
                    if self.schedule == Schedule::Joined {
                        break;
                    }
                }
            }
        }
        headers
    }
}

pub(super) fn check_nearest_directory(directory: &Path) -> Result<()> {
    Ok(os::check_nearest_writable(directory).map_err(DiskError::Create)?)
}

/// Refuses to remove or replace a secret's file, a link or a special file.
pub(super) fn check_replaceable(input: &InputFile, secret_files: &FileSet) -> Result<()> {
    let fault = match &input.source {
        source if secret_files.may_contain(&source.location(), &input.stat) => {
            PlanError::HoldsSecret
        }
        InputSource::File { path, .. } if os::kind_at(path) == Some(Kind::Regular) => return Ok(()),
        _ => PlanError::NotRegular,
    };
    Err(Failure::new(&input.source.name(), fault))
}
