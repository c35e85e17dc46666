//! The exit codes.

use crate::error::{Error, ErrorKind, PluginError, PromptError};
use crate::failure::{Failure, SecretFault, Verdict};
use std::process::ExitCode;

/// In order of precedence: of several, the greatest is the exit code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    #[default]
    Done,
    Repairable,
    Salvaged,
    Usage,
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
        })
    }
}

impl Status {
    pub(crate) fn of(failure: &Failure) -> Self {
        match failure.cause() {
            Failure::Usage(_) => Self::Usage,
            Failure::Secret(
                SecretFault::Wrong(..)
                | SecretFault::NoSlotForPlugin(_)
                | SecretFault::SplitMirror(_)
                | SecretFault::WrongOldPassphrase,
            ) => Self::WrongSecret,
            Failure::Verdict(Verdict::Repairable(_)) => Self::Repairable,
            Failure::Verdict(Verdict::NoParity) => Self::Failed,
            Failure::Verdict(_) | Failure::Archive(_) => Self::Damaged,
            Failure::Library(error) => Self::of_error(error),
            _ => Self::Failed,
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
