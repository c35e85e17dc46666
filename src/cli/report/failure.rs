//! A problem with the file it concerns.

use super::name::Name;
use super::problem::Problem;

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
