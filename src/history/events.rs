//! The events that the work on a history reports.

use std::time::Duration;

use crate::failure::Failure;
use crate::file::ParityHealth;
use crate::folder::Sink;
use crate::name::Name;

pub(crate) trait HistorySink: Sink {
    /// `name` is the file or directory that the event concerns.
    fn on_history(&self, name: &Name, event: HistoryEvent);

    /// Called when all prompts have been answered, just before the sources are read.
    fn on_start(&self);
}

pub(crate) enum HistoryEvent {
    /// A backup cannot rely on this part, and stores its files again.
    PartLost(Failure),
    /// A backup stores the files of this part, and of others like it, again with more parity.
    LacksParity,
    /// This damage was found, and reading continues.
    Damage(Failure),
    /// Parity has made up for damage to this file.
    Repaired(ParityHealth),
    /// A backup does not build on this damaged snapshot.
    SnapshotPassedOver(Failure),
    /// The backup stores everything again.
    FullBackup(FullBackupReason),
    /// The history has a snapshot that is newer than this state.
    StateIsBehind,
    /// This file was not a state, and has been moved to the name that is given.
    StateSetAside(Name),
    /// This file is not backed up, because it lies in the history's directory.
    LeftOutOfSource,
    /// This file of a snapshot cannot be restored from the parts.
    FileLost,
    /// This part has been read, and is sound.
    PartChecked { len: u64, took: Duration },
    /// This snapshot has been checked, and all of its files can be restored.
    SnapshotChecked { len: u64, is_complete: bool, is_newest: bool, took: Duration },
}

pub(crate) enum FullBackupReason {
    OtherSigner,
    OtherKeys,
    StateMissing,
    StateDamaged,
    /// The state's snapshot is no longer in the history as it was written.
    StateOutdated,
}
