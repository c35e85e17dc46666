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
    /// A backup cannot rely on this part, and stores its contents again.
    PartLost(Failure),
    /// A backup stores the contents of this part, and of others like it, again with more parity.
    LacksParity,
    /// This part has been rekeyed or replaced, and the backup cannot tell who can read it now.
    PartReplaced,
    /// This damage was found, and reading continues.
    Damage(Failure),
    /// The disk cannot read some of this file, and those bytes count as damage.
    BadSector,
    /// Parity has made up for damage to this file.
    Repaired(ParityHealth),
    /// A backup does not build on this damaged snapshot.
    SnapshotPassedOver(Failure),
    /// The backup stores everything again.
    FullBackup(FullBackupReason),
    /// The backup builds on a snapshot of the host with this name.
    OtherHost(Vec<u8>),
    /// This new snapshot lacks the contents of `lost` files, and its parent has `total` files.
    MassChange { lost: usize, total: usize },
    /// The history has a snapshot that is newer than this state.
    StateIsBehind,
    /// This state is damaged, or is some other file.
    StateUnreadable,
    /// This file was not a state, and has been moved to the name that is given.
    StateSetAside(Name),
    /// The backup goes on without the default state, for this reason.
    StateUnusable(Failure),
    /// The disk is full, so the run has removed this many parts that it had written.
    PartsRemoved(usize),
    /// This file of a snapshot cannot be restored from the parts.
    FileLost,
    /// Salvage gives the surviving pieces of a lost file under this name.
    Remains,
    /// This damaged part has been marked, so the next backup does not rely on it.
    PartMarked,
    /// This damaged part could not be marked.
    PartNotMarked,
    /// This part has been read, and is sound.
    PartChecked { len: u64, took: Duration },
    /// This snapshot has been checked, and all of its files can be restored.
    SnapshotChecked { len: u64, is_complete: bool, is_newest: bool, took: Duration },
}

pub(crate) enum FullBackupReason {
    OtherSigner,
    OtherKeys,
    /// No snapshot is known to come from a writer who had more than the public key.
    NothingTrusted,
    /// Only a plugin could open the snapshots, and a dry run starts none.
    NeedsPlugin,
    StateMissing,
    StateDamaged,
    /// The state's snapshot is no longer in the history as it was written.
    StateOutdated,
}
