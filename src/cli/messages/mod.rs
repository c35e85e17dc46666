//! Messages for the user: failures with their exit codes, notices and progress.

mod console;
mod hints;
mod progress;
mod quoting;
mod redact;
mod repeats;
mod stderr;
mod table;
mod verdict;

pub(crate) use console::{Console, Verbosity};
pub(crate) use progress::{Work, with_terminal};
pub(crate) use quoting::{add_path_to_json, json_line, path_for_shell, shell_quoted};
pub(crate) use redact::hide_secret_keys;
pub(crate) use stderr::write_stderr;
pub(crate) use table::{Align, table};
pub(crate) use verdict::verdict_json;

pub(super) const OTHER_TEXT: &str =
    "passed over the text around the armor, which is not authenticated";
