//! What the user is told: failures with their exit codes, notices and progress.

mod console;
mod failure;
mod key_hints;
mod name;
mod plural;
mod problem;
mod progress;
mod status;
mod usage;

pub(super) use console::{Console, Verbosity, write_stderr};
pub(super) use failure::{About, Failure};
pub(super) use name::{Name, escape};
pub(super) use plural::count;
pub(super) use problem::{Problem, Slots};
pub(super) use progress::{Progress, Work};
pub(super) use status::Status;
pub(super) use usage::Usage;
