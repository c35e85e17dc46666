//! The failures that can end a command, or its work on one file.
//!
//! A failure is a variant if a caller matches on it, or if several places raise it. Any other
//! failure is a [`Message`], which is written where it happens.

mod archive;
mod command;
mod files;
mod findings;
mod history;
mod slots;
mod status;

use std::io;

pub(crate) use archive::{ArchiveError, ArchiveResult, Stopped};
pub(crate) use command::{
    EditError, ProgramError, SecretError, TypingError, UsageError, VerifyError,
};
pub(crate) use files::{DiskError, PlanError, RestoreError};
pub(crate) use findings::ParityFindings;
pub(crate) use history::HistoryError;
pub(crate) use slots::SlotSummary;
pub(crate) use status::Status;

use crate::cipher::BackendKind;
use crate::error::Error;
use crate::name::Name;
use crate::os;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Library(#[from] Error),
    #[error(transparent)]
    Archive(ArchiveError),
    #[error(transparent)]
    Usage(#[from] UsageError),
    #[error(transparent)]
    Secret(#[from] SecretError),
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Edit(#[from] EditError),
    #[error(transparent)]
    Verify(#[from] VerifyError),
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Restore(#[from] RestoreError),
    #[error(transparent)]
    History(#[from] HistoryError),
    #[error("there were warnings, and --strict was given")]
    Warned,
    #[error("the self-test failed")]
    SelfTest,
    #[error("the back end {} gives wrong results on this CPU, so nothing was done", .0.name())]
    FaultyBackend(BackendKind),

    #[error("{}", .0.text)]
    Message(Box<Message>),

    /// Says which file another failure concerns.
    #[error("{0}: {1}")]
    About(Name, Box<Failure>),
    /// Makes another failure's hint name `rekey`'s `--new-*` options.
    #[error("{0}")]
    OfNewSecret(Box<Failure>),
    /// Makes another failure's hint fit `list` and `unpack`.
    #[error("{0}")]
    OfArchive(Box<Failure>),
    /// Gives a damaged snapshot a hint of its own, because a snapshot cannot be salvaged.
    #[error("{0}")]
    OfSnapshot(Box<Failure>),
}

/// A failure that is only printed. No caller needs to tell it from others, so it has no variant.
#[derive(Debug)]
pub(crate) struct Message {
    status: Status,
    text: String,
    pub hint: Option<String>,
}

impl From<ArchiveError> for Failure {
    fn from(error: ArchiveError) -> Self {
        if let ArchiveError::Plaintext(error) = error { error.into() } else { Self::Archive(error) }
    }
}

impl Failure {
    pub(crate) fn new(subject: &Name, failure: impl Into<Self>) -> Self {
        Self::About(subject.clone(), Box::new(failure.into()))
    }

    pub(crate) fn message(status: Status, text: impl Into<String>) -> Self {
        Self::Message(Box::new(Message { status, text: text.into(), hint: None }))
    }

    /// The command line asks for something that cannot be done.
    pub(crate) fn usage(text: impl Into<String>) -> Self {
        Self::message(Status::Usage, text)
    }

    /// A failure with the general exit code.
    pub(crate) fn general(text: impl Into<String>) -> Self {
        Self::message(Status::Failed, text)
    }

    /// Adds the user's next step to a failure that [`Self::message`] has made.
    pub(crate) fn with_hint(mut self, hint: impl Into<String>) -> Self {
        if let Self::Message(message) = &mut self {
            message.hint = Some(hint.into());
        }
        self
    }

    pub(crate) fn status(&self) -> Status {
        Status::of(self)
    }

    pub(crate) fn of_new_secret(self) -> Self {
        Self::OfNewSecret(Box::new(self))
    }

    /// The file that the failure concerns.
    pub(crate) fn subject(&self) -> Option<&Name> {
        match self {
            Self::About(name, _) => Some(name),
            Self::OfSnapshot(inner) | Self::OfArchive(inner) => inner.subject(),
            _ => None,
        }
    }

    /// The innermost failure, without the wrappers that add a file name or change the hint.
    pub(crate) fn cause(&self) -> &Self {
        match self {
            Self::About(_, inner)
            | Self::OfNewSecret(inner)
            | Self::OfArchive(inner)
            | Self::OfSnapshot(inner) => inner.cause(),
            _ => self,
        }
    }

    pub(crate) fn is_disk_full(&self) -> bool {
        let error: &io::Error = match self.cause() {
            Self::Disk(
                DiskError::Create(error) | DiskError::Sync(error) | DiskError::Rename(error),
            ) => error,
            Self::Library(Error::Write(error)) => error,
            _ => return false,
        };
        matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
    }

    /// Whether the job ran out of memory, space or descriptors, and so may succeed with fewer jobs
    /// in parallel. Such a job has not changed anything yet.
    pub(crate) fn is_shortage(&self) -> bool {
        use io::ErrorKind::{OutOfMemory, QuotaExceeded, StorageFull};
        let error: &io::Error = match self.cause() {
            Self::Disk(DiskError::Open(error) | DiskError::Create(error)) => error,
            Self::Library(Error::Write(error)) => error,
            cause => return matches!(cause, Self::Library(Error::Memory { .. })),
        };
        matches!(error.kind(), OutOfMemory | QuotaExceeded | StorageFull)
            || os::is_out_of_descriptors(error)
    }
}

pub(crate) trait About<T> {
    /// Says which file an error concerns.
    fn about(self, subject: &Name) -> Result<T>;
}

impl<T, F: Into<Failure>> About<T> for Result<T, F> {
    fn about(self, subject: &Name) -> Result<T> {
        self.map_err(|failure| Failure::new(subject, failure))
    }
}
