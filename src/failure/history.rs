//! The failures of work on a history.

use super::Failure;
use crate::name::Name;
use crate::plural::count;

#[derive(Debug, thiserror::Error)]
pub(crate) enum HistoryError {
    #[error("another backup, prune, rekey or repair is at work in it")]
    Busy,
    #[error("it is a directory, and has no snapshot")]
    NoSnapshot,
    #[error("it has no snapshot that fits the date, ID or host that was given")]
    NoneAt,
    /// The variant holds the name that the snapshot should have.
    #[error("it looks like a renamed snapshot, and does not count until it has its own name again")]
    Renamed(String),

    #[error("it looks like a remote place, and a history must be a directory")]
    LooksRemote,
    #[error(
        "this machine has backed up here before, and the history is gone, so nothing was written"
    )]
    Absent,
    #[error("a backup to public keys alone needs a state, and the default one cannot be used: {0}")]
    NeedsState(Box<Failure>),
    #[error("the snapshot has been written, but the state has not: {0}")]
    StateNotSaved(Box<Failure>),
    #[error("the {0} given does not open the last snapshot, so nothing was written")]
    OtherSecret(&'static str),
    /// The variant holds the keys that are left out, in words.
    #[error("the last snapshot is also for {0} that this run lacks, so nothing was written")]
    KeyLeftOut(String),
    #[error("the last snapshot is signed, and this one would not be, so nothing was written")]
    SignatureLeftOut,
    #[error("the last snapshot has this source, which is not given, so nothing was written")]
    SourceNotGiven,
    #[error("it has no file left, where the last snapshot has some, so no snapshot was written")]
    SourceEmpty,
    #[error(
        "it has no file, and the last snapshot cannot say whether it had some, so no snapshot was written"
    )]
    SourcePerhapsEmptied,
    #[error(
        "the program gave no output, where the last snapshot has some, so no snapshot was written"
    )]
    OutputEmpty,
    #[error("was lost during this run, so no snapshot was written")]
    PartLostMeanwhile,
    #[error("a file system with files used to be mounted here, and is absent")]
    NotMounted,
    #[error("it changed while it was read, twice, so the stored copy may mix two versions")]
    KeptChanging,

    #[error("is missing")]
    PartMissing,
    #[error("is damaged, or is not the file that was written under this name")]
    PartUnlike,
    #[error("has been marked as damaged")]
    PartMarked,
    #[error("damage has cost this snapshot {}", count(*.0, "file"))]
    LacksFiles(usize),
    #[error("a part that it needs is damaged, though every file that was asked for is intact")]
    HarmlessDamage,

    #[error("it lacks the part {0}")]
    LacksPart(Name),
    #[error("it is damaged, and a part that would be removed has a copy of some of its contents")]
    OnlyCopyDamaged,
    #[error("a snapshot has arrived during this run, so no part was removed")]
    SnapshotArrived,
}
