//! A problem with the file it concerns, and the exit codes.

use std::process::ExitCode;

use super::name::Name;
use super::problem::Problem;

/// In order of precedence: of several, the greatest is the exit code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    #[default]
    Done,
    Salvaged,
    Usage,
    WrongSecret,
    Unsupported,
    Failed,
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
        })
    }
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub subject: Option<Name>,
    pub problem: Problem,
}

impl<P: Into<Problem>> From<P> for Failure {
    fn from(problem: P) -> Self {
        Self { subject: None, problem: problem.into() }
    }
}

impl Failure {
    pub(crate) fn new(subject: &Name, problem: impl Into<Problem>) -> Self {
        Self { subject: Some(subject.clone()), problem: problem.into() }
    }
}

pub(crate) trait About<T> {
    /// Says which file an error concerns.
    fn about(self, subject: &Name) -> Result<T, Failure>;
}

impl<T, P: Into<Problem>> About<T> for Result<T, P> {
    fn about(self, subject: &Name) -> Result<T, Failure> {
        self.map_err(|problem| Failure::new(subject, problem))
    }
}
