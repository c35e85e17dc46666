//! Failures, warnings and notices, as standard error shows them.

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::hints::{hint, repair_hint};
use super::progress::{Progress, with_terminal};
use super::repeats::Repeats;
use super::stderr::write_stderr;
use crate::disk::Observer;
use crate::error::Error;
use crate::failure::{Failure, ParityFindings, Status};
use crate::file::ParityHealth;
use crate::mutex::lock;
use crate::name::Name;
use crate::os;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

pub(crate) struct Console {
    pub verbosity: Verbosity,
    /// Whether a person is watching, and has not asked for quiet.
    pub is_interactive: bool,
    pub is_strict: bool,
    pub progress: Progress,
    has_warned: AtomicBool,
    has_repaired: AtomicBool,
    repeats: Mutex<Repeats>,
}

impl Console {
    pub(crate) fn new(verbosity: Verbosity, is_strict: bool, wants_progress: bool) -> Self {
        let is_interactive = verbosity != Verbosity::Quiet && io::stderr().is_terminal();
        Self {
            verbosity,
            is_interactive,
            is_strict,
            progress: Progress::new(is_interactive, wants_progress),
            has_warned: AtomicBool::new(false),
            has_repaired: AtomicBool::new(false),
            repeats: Mutex::default(),
        }
    }

    /// Reports a failure. A closed output pipe ends the program here instead.
    pub(crate) fn fail(&self, failure: &Failure) -> Status {
        if let Failure::Library(Error::Write(error)) = failure.cause()
            && error.kind() == io::ErrorKind::BrokenPipe
        {
            os::exit_on_broken_pipe();
        }
        let mut repeats = lock(&self.repeats);
        if self.verbosity == Verbosity::Verbose || repeats.should_show(failure) {
            match hint(failure).filter(|hint| repeats.is_new_hint(hint)) {
                Some(hint) => self.say(format_args!("{failure}\nhint: {hint}")),
                None => self.say(failure),
            }
        }
        failure.status()
    }

    /// Takes the progress bar away, and counts the failures that were not shown.
    pub(crate) fn finish(&self) {
        self.progress.finish();
        for (cause, number) in lock(&self.repeats).take_unshown() {
            self.say(format_args!("and {number} more: {cause}; -v lists them all"));
        }
    }

    /// Tells of damage, which even `--quiet` does not hide.
    pub(crate) fn damage(&self, subject: &Name, damage: impl Display) {
        self.say(format_args!("{subject}: {damage}"));
    }

    /// `--quiet` does not hide a warning, and under `--strict` one fails the run.
    pub(crate) fn warn(&self, subject: &Name, message: impl Display) {
        self.has_warned.store(true, Ordering::Relaxed);
        self.say(format_args!("{subject}: warning: {message}"));
    }

    /// Gives a failure that need not end the run as a warning, with its hint.
    pub(crate) fn warn_of(&self, failure: &Failure) {
        let subject = failure.subject().unwrap_or(&Name::Description("this run"));
        match hint(failure) {
            Some(hint) => self.warn(subject, format_args!("{}\nhint: {hint}", failure.cause())),
            None => self.warn(subject, failure.cause()),
        }
    }

    /// Tells of the damage that parity has met while a file was read, if any.
    pub(crate) fn report_repairs(&self, subject: &Name, health: Option<ParityHealth>) {
        let Some(health) = health.filter(|health| health.lost > 0) else { return };
        self.has_repaired.store(true, Ordering::Relaxed);
        let outcome = if health.is_repairable() {
            format!("parity has repaired what was read, exactly\nhint: {}", repair_hint(subject))
        } else {
            "parity cannot repair all of that".into()
        };
        self.warn(subject, format_args!("{}; {outcome}", ParityFindings(health)));
    }

    pub(crate) fn has_repaired(&self) -> bool {
        self.has_repaired.load(Ordering::Relaxed)
    }

    pub(crate) fn has_warned(&self) -> bool {
        self.has_warned.load(Ordering::Relaxed)
    }

    pub(crate) fn notice(&self, subject: &Name, message: impl Display) {
        if self.verbosity != Verbosity::Quiet {
            self.say(format_args!("{subject}: {message}"));
        }
    }

    pub(crate) fn say(&self, message: impl Display) {
        with_terminal(|| write_stderr(&format!("aegis-enc: {message}\n")));
    }
}

impl Observer for Console {
    fn on_read(&self, len: u64) {
        self.progress.advance(len);
    }

    fn on_terminal(&self) {
        self.progress.mute();
    }

    fn on_stalled_search(&self, name: &Name) {
        self.notice(name, "it does not start with a sound header; waiting for up to 16 MiB more, in case armor follows or parity can repair it");
    }

    fn on_wait(&self, path: &Path) {
        self.notice(&Name::of(path), "waiting for another run that is changing it");
    }
}
