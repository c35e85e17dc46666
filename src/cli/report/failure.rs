//! A problem with the file it concerns.

use super::key_hints::SecretOptions;
use super::name::Name;
use super::problem::Problem;

#[derive(Debug)]
pub(crate) struct Failure {
    pub subject: Option<Name>,
    pub problem: Problem,
    options: &'static SecretOptions,
}

impl<P: Into<Problem>> From<P> for Failure {
    fn from(problem: P) -> Self {
        Self { subject: None, problem: problem.into(), options: &SecretOptions::PLAIN }
    }
}

impl Failure {
    pub(crate) fn new(subject: &Name, problem: impl Into<Problem>) -> Self {
        Self { subject: Some(subject.clone()), ..Self::from(problem) }
    }

    /// Makes the hint name `rekey`'s `--new-*` options.
    pub(crate) fn of_new_secret(self) -> Self {
        Self { options: &SecretOptions::NEW, ..self }
    }

    pub(super) fn hint(&self) -> Option<String> {
        self.problem.hint(self.options)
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
