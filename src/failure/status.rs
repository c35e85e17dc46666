//! The exit codes.

use std::process::ExitCode;

use super::Failure;
use super::archive::ArchiveError;
use super::command::{SecretError, VerifyError};
use super::history::HistoryError;
use crate::error::{Error, ErrorKind, PluginError, PromptError};

/// The variants are in order of precedence: if a run has several, the greatest sets the exit code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    #[default]
    Done,
    Repairable,
    Salvaged,
    /// A backup has written its snapshot, or found it current, but could not read everything.
    Incomplete,
    Usage,
    Differs,
    WrongSecret,
    Unsupported,
    Failed,
    WrongSigner,
    Damaged,
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Done => 0,
            Status::Failed => 1,
            Status::Usage => 2,
            Status::WrongSecret => 3,
            Status::Damaged => 4,
            Status::Unsupported => 5,
            Status::Salvaged => 6,
            Status::WrongSigner => 7,
            Status::Repairable => 8,
            Status::Differs => 9,
            Status::Incomplete => 10,
        })
    }
}

impl Status {
    pub(super) fn of(failure: &Failure) -> Self {
        match failure.cause() {
            Failure::Message(message) => message.status,
            Failure::Usage(_) => Self::Usage,
            Failure::Secret(
                SecretError::Wrong(..)
                | SecretError::NoSlotForPlugin(_)
                | SecretError::NeedsPassphrase,
            ) => Self::WrongSecret,
            Failure::Verify(VerifyError::Repairable(_)) => Self::Repairable,
            Failure::Verify(VerifyError::Differs(_)) => Self::Differs,
            Failure::Archive(ArchiveError::NewerSnapshot(_)) => Self::Unsupported,
            Failure::History(error) => Self::of_history(error),
            Failure::Verify(_) | Failure::Archive(_) => Self::Damaged,
            Failure::Library(error) => Self::of_error(error),
            _ => Self::Failed,
        }
    }

    fn of_history(error: &HistoryError) -> Self {
        use HistoryError::*;
        match error {
            LooksRemote | NeedsState(_) | SignatureLeftOut => Self::Usage,
            OtherSecret(_) | KeyLeftOut(_) => Self::WrongSecret,
            PartMissing | PartUnlike | PartMarked | LacksFiles(_) | HarmlessDamage
            | LacksPart(_) | OnlyCopyDamaged => Self::Damaged,
            Busy | NoSnapshot | NoneAt | Renamed(_) | Absent | StateNotSaved(_)
            | SourceNotGiven | SourceEmpty | SourcePerhapsEmptied | OutputEmpty
            | PartLostMeanwhile | NotMounted | KeptChanging | SnapshotArrived => Self::Failed,
        }
    }

    fn of_error(error: &Error) -> Self {
        match (error, error.kind()) {
            (Error::Delegate(_, cause), _) => Self::of_error(cause),
            (
                Error::Prompt(PromptError::NoTerminal { .. })
                | Error::Plugin(PluginError::NoTerminal),
                _,
            ) => Self::Usage,
            (Error::Prompt(PromptError::WrongForKey(_)), _) | (_, ErrorKind::WrongSecret) => {
                Self::WrongSecret
            }
            (_, ErrorKind::WrongSigner) => Self::WrongSigner,
            (_, ErrorKind::Damaged) => Self::Damaged,
            (_, ErrorKind::Unsupported | ErrorKind::KdfLimit) => Self::Unsupported,
            (_, ErrorKind::Io | ErrorKind::InvalidInput) => Self::Failed,
        }
    }
}
