//! The events that a mirror reports, beside those of any batch.

use crate::folder::Sink;
use crate::name::Name;

pub(crate) trait MirrorSink: Sink {
    fn on_mirror(&self, name: &Name, event: MirrorEvent);
}

pub(crate) enum MirrorEvent {
    /// This output is the first that is not known to have the keys and the signer that are wanted.
    HasOtherKeys,
    /// This output was removed, because its input is gone.
    Removed,
    /// This part of the mirror cannot be read, so nothing in it is removed.
    NotTidied,
    /// Nothing is removed from the mirror, because something has failed.
    RemovalsCancelled,
}
