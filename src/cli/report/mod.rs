//! What the user is told: failures with their exit codes, notices and progress.

mod console;
mod failure;
mod hints;
mod name;
mod parity;
mod plural;
mod progress;
mod redact;
mod slots;
mod status;
mod verdict;

pub(super) use console::{Console, Verbosity, write_stderr};
pub(super) use failure::{About, Failure, PluginFault, Result};
pub(super) use name::{Name, escape, escape_bytes, json_line, shell_quoted};
pub(super) use parity::Findings;
pub(super) use plural::{count, entries};
pub(super) use progress::{Progress, Work, with_terminal};
pub(super) use redact::hide_secret_keys;
pub(super) use slots::Slots;
pub(super) use status::Status;
pub(super) use verdict::verdict_json;

pub(super) const OTHER_TEXT: &str =
    "passed over the text around the armor, which is not authenticated";
