//! The work on one input.

use std::time::Duration;

use super::input_file::InputFile;
use crate::disk::{Change, Input, LocalDirectory, Observer};
use crate::failure::{About, Result};
use crate::file::{self, LockedFile};
use crate::folder::events::SkipReason;
use crate::format::Strictness;
use crate::name::Name;

/// One input, with its output's target, or with `()` if the input is only read.
pub(crate) struct Job<'a, T = ()> {
    pub input: InputFile,
    pub target: T,
    /// The directories of the input and of the output, while a worker has them open.
    pub(super) input_directory: Option<LocalDirectory>,
    pub(super) output_directory: Option<LocalDirectory>,
    /// An input that cannot be opened twice, if its header was read before the prompts.
    opened: Option<Box<LockedFile<Input<'a>>>>,
}

/// The result of a job that writes an output, and has not failed so far.
pub(crate) enum JobOutcome<R> {
    /// The job's report, and the file that is still to be committed, if the job made one.
    Processed(R, Option<Box<Change>>),
    Skipped(SkipReason),
}

/// Receives the name, report and duration of each job that has succeeded and been committed.
pub(super) type OnSuccess<'w, R> = dyn Fn(&Name, R, Duration) + Sync + 'w;

impl<'a, T> Job<'a, T> {
    pub(super) fn new(input: InputFile, target: T) -> Self {
        Self { input, target, input_directory: None, output_directory: None, opened: None }
    }

    /// The input's name, for messages.
    pub(crate) fn name(&self) -> Name {
        self.input.source.name()
    }

    pub(crate) fn open<'o>(&self, observer: &'o dyn Observer) -> Result<Input<'o>> {
        Input::open_in(self.input_directory.as_ref(), &self.input.source, observer)
    }

    /// Ends a job that has succeeded.
    ///
    /// The planning thread has allocated the job's paths, so freeing them here would make the workers
    /// queue for that thread's allocator. The program is about to end, so a walked job is never freed.
    pub(super) fn retire(mut self) {
        self.close_directories();
        if self.input.source.walked_path().is_some() && self.opened.is_none() {
            std::mem::forget(self);
        }
    }

    pub(super) fn close_directories(&mut self) {
        self.input_directory = None;
        self.output_directory = None;
    }

    /// Opens an encrypted input, and reads its header.
    pub(crate) fn read_header(
        &mut self,
        strictness: Strictness,
        observer: &'a dyn Observer,
    ) -> Result<LockedFile<Input<'a>>> {
        if let Some(opened) = self.opened.take() {
            return Ok(*opened);
        }
        file::open(self.open(observer)?, strictness).about(&self.name())
    }

    /// Keeps `locked` for the next call of [`Self::read_header`].
    pub(super) fn keep_open(&mut self, locked: LockedFile<Input<'a>>) {
        self.opened = Some(Box::new(locked));
    }
}
