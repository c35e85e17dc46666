//! Whether a run waits for the disk.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Durability {
    Synced,
    Unsynced,
}

impl Durability {
    pub(crate) fn unless(no_sync: bool) -> Self {
        if no_sync { Self::Unsynced } else { Self::Synced }
    }
}
