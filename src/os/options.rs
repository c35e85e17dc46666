//! Choices that callers pass to the code for each operating system.

use super::stat::FileId;

/// Which of the processes that a program has started are killed with it.
#[derive(Clone, Copy)]
pub(crate) enum KillScope {
    All,
    /// Spares services, meaning processes that have left our session. A service that holds `pipe`
    /// open is still killed.
    SpareServices {
        #[cfg_attr(
            windows,
            allow(dead_code, reason = "Windows ends a whole job, and spares nothing")
        )]
        pipe: Option<FileId>,
    },
}

/// Whether a terminal shows what is typed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Echo {
    Hidden,
    Shown,
}
