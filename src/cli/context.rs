//! What every command is given.

use std::env;

use crate::cipher::{Backend, BackendKind};
use crate::cli::report::Console;
use crate::failure::{Failure, Result, UsageFault};

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub console: &'a Console,
    pub backend: Backend,
    backend_was_chosen: bool,
}

impl<'a> Context<'a> {
    pub(crate) fn new(console: &'a Console, option: Option<BackendKind>) -> Result<Self, Failure> {
        let variable = env::var_os("AEGIS_ENC_BACKEND").filter(|name| !name.is_empty());
        let chosen = match (option, variable) {
            (None, Some(name)) => Some(
                BackendKind::ALL
                    .into_iter()
                    .find(|kind| name.eq_ignore_ascii_case(kind.name()))
                    .ok_or(UsageFault::UnknownBackend)?,
            ),
            (option, _) => option,
        };
        let backend = match chosen {
            Some(kind) => Backend::detect(kind).ok_or(UsageFault::MissingBackend(kind))?,
            None => Backend::best(),
        };
        Ok(Self { console, backend, backend_was_chosen: chosen.is_some() })
    }

    /// The back ends to test or time, fastest first.
    pub(crate) fn backends(&self) -> Vec<Backend> {
        if self.backend_was_chosen { vec![self.backend] } else { Backend::available().collect() }
    }
}
