//! The exit codes.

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
