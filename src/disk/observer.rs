//! The events that the work on a file reports while it is under way.

use std::path::Path;

use crate::name::Name;

pub(crate) trait Observer: Sync {
    /// This many more bytes of input have been read.
    fn on_read(&self, len: u64);

    /// The data itself is typed or shown on a terminal.
    fn on_terminal(&self);

    /// Another run has held the lock on `path` for a long time.
    fn on_wait(&self, path: &Path);

    /// A pipe has started with no sound header, and now gives nothing.
    fn on_stalled_search(&self, name: &Name);
}

/// The observer of a file that is only looked at, and is no part of the work.
pub(crate) struct NoObserver;

impl Observer for NoObserver {
    fn on_read(&self, _len: u64) {}

    fn on_terminal(&self) {}

    fn on_wait(&self, _path: &Path) {}

    fn on_stalled_search(&self, _name: &Name) {}
}
