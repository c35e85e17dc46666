//! The jobs of a batch, and the checks on them that come before a prompt.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::listing::{Entry, Given, Listing};
use super::outputs::Outputs;
use super::width::Schedule;
use crate::disk::{Content, Durability, FileSet, Input, Observer, Place, Policy, Target};
use crate::disk::{gains_by_grouping, parent_of};
use crate::failure::{About, DiskFault, Failure, PlanFault, Result};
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
    pub entry: Entry,
    pub target: T,
    /// An input that cannot be opened twice, if its header was read early.
    opened: Option<Box<Locked<Input<'a>>>>,
}

impl<'a, T> Job<'a, T> {
    pub(super) fn new(entry: Entry, target: T) -> Self {
        Self { entry, target, opened: None }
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
        let place = &self.entry.place;
        file::open(Input::open(place, observer)?, strictness).about(&place.name())
    }
}

impl<'a> Plan<'a, ()> {
    /// Plans to read encrypted files, and to write none.
    pub(crate) fn read_only(given: &Given, sink: &'a dyn Sink) -> Self {
        let listing = Listing::new(given, InputKind::Ciphertext, &given.secret_files, sink);
        let policy = Policy::new(Content::Plaintext, Durability::Unsynced, false);
        Self {
            jobs: listing.entries.into_iter().map(|entry| Job::new(entry, ())).collect(),
            outputs: Outputs::new(policy, sink),
            schedule: Schedule::Unsynced,
        }
    }
}

impl<'a> Plan<'a, Target> {
    /// Plans to replace each encrypted file with a new one.
    pub(crate) fn in_place(
        given: &Given,
        durability: Durability,
        sink: &'a dyn Sink,
    ) -> Result<Self> {
        let (mut taken, mut jobs) = (HashSet::new(), Vec::new());
        for entry in Listing::new(given, InputKind::Ciphertext, &given.secret_files, sink).entries {
            if sink.passes(check_replaceable(&entry, &given.secret_files)) {
                let target = Target::in_place(entry.place.argument(), entry.stat);
                if !taken.insert(target.location.clone()) {
                    return Err(Failure::new(&target.name, PlanFault::GivenTwice));
                }
                jobs.push(Job::new(entry, target));
            }
        }
        let outputs = Outputs::new(Policy::new(Content::Replacement, durability, true), sink);
        Ok(Self::checked(jobs, outputs, false))
    }

    /// Drops the jobs whose output could not be made, and sees how the rest are best synced.
    pub(super) fn checked(
        mut jobs: Vec<Job<'a, Target>>,
        outputs: Outputs<'a>,
        are_joined: bool,
    ) -> Self {
        /// A directory may be huge, and a run for one file must stay quick.
        const MOST_SEARCHED: usize = 4096;
        let (sink, mut usable) = (outputs.sink, BTreeSet::<PathBuf>::new());
        jobs.retain(|Job { target, .. }| {
            let Some(directory) = target.path().map(parent_of) else { return true };
            if usable.contains(directory) {
                return true;
            }
            let will_be_made =
                usable.contains(parent_of(directory)) && os::kind_at(directory).is_none();
            if !will_be_made && !sink.passes(check_nearest_directory(directory).about(&target.name))
            {
                return false;
            }
            usable.insert(directory.into());
            true
        });
        for entries in usable.iter().flat_map(fs::read_dir) {
            for entry in entries.take(MOST_SEARCHED).map_while(Result::ok) {
                sink.check_for_leftover(&entry.path());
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
        let mut inputs = self.jobs.iter().map(|job| &job.entry);
        inputs.any(|input| output.may_contain_path(input.place.argument(), &input.stat))
    }

    /// How much there is to read, if that is known, when at most `most` is read of each input.
    pub(crate) fn total_len(&self, most: u64) -> Option<u64> {
        let stats = self.jobs.iter().map(|job| job.entry.stat);
        stats.map(|stat| (stat.kind == Kind::Regular).then_some(stat.len.min(most))).sum()
    }

    /// Opens every file, and drops the jobs that fail.
    pub(crate) fn check_readable(&mut self) {
        self.jobs.retain(|Job { entry, .. }| {
            let open = || entry.place.open().map(drop).map_err(DiskFault::Open);
            !entry.is_regular_file() || self.outputs.sink.passes(open().about(&entry.place.name()))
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
                    if !job.entry.is_regular_file() {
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
    Ok(os::check_nearest_writable(directory).map_err(DiskFault::Create)?)
}

/// Refuses to remove or replace a secret's file, a link or a special file.
pub(super) fn check_replaceable(entry: &Entry, secret_files: &FileSet) -> Result<()> {
    let fault = match &entry.place {
        place if secret_files.may_contain(&place.location(), &entry.stat) => PlanFault::HoldsSecret,
        Place::File { path, .. } if os::kind_at(path) == Some(Kind::Regular) => return Ok(()),
        _ => PlanFault::NotRegular,
    };
    Err(Failure::new(&entry.place.name(), fault))
}
