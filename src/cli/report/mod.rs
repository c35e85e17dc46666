//! What the user is told: failures with their exit codes, notices and progress.

mod console;
mod failure;
mod name;
mod problem;
mod progress;
mod usage;

pub(super) use console::{Console, Verbosity, count, write_stderr};
pub(super) use failure::{About, Failure, Status};
pub(super) use name::{Name, escape};
pub(super) use problem::{Problem, Slots};
pub(super) use progress::{Progress, Work};
pub(super) use usage::Usage;
