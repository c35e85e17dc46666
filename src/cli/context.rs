//! The console and the cipher back end, which every command is given.

use std::env;

use crate::cipher::{Backend, BackendKind};
use crate::cli::messages::Console;
use crate::failure::{Failure, Result, UsageError};
use crate::name::Name;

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
                    .ok_or(UsageError::UnknownBackend)?,
            ),
            (option, _) => option,
        };
        let backend = match chosen {
            Some(kind) => named_backend(kind)?,
            None => default_backend(console)?,
        };
        Ok(Self { console, backend, backend_was_chosen: chosen.is_some() })
    }

    /// The back ends to test or time, fastest first.
    pub(crate) fn backends(&self) -> Vec<Backend> {
        if self.backend_was_chosen { vec![self.backend] } else { Backend::available().collect() }
    }
}

fn named_backend(kind: BackendKind) -> Result<Backend> {
    let backend = Backend::detect(kind).ok_or(UsageError::MissingBackend(kind))?;
    if backend.is_correct() { Ok(backend) } else { Err(Failure::FaultyBackend(kind)) }
}

/// Warns of each faster back end that had to be passed over.
fn default_backend(console: &Console) -> Result<Backend> {
    let chosen = Backend::fastest_correct().ok_or(Failure::FaultyBackend(BackendKind::Portable))?;
    for faulty in Backend::available().take_while(|faster| faster.kind() != chosen.kind()) {
        if console.is_strict {
            // The run would exit 1 in the end, and a faulty CPU is a reason not to start it.
            return Err(Failure::FaultyBackend(faulty.kind()));
        }
        let warning =
            format_args!("the back end {faulty} gives wrong results, so {chosen} is used");
        console.warn(&Name::Description("this CPU"), warning);
    }
    Ok(chosen)
}
