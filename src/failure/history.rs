//! The failures of work on a history.

use crate::plural::count;

#[derive(Debug, thiserror::Error)]
pub(crate) enum HistoryError {
    #[error("another backup or prune is at work in it")]
    Busy,
    #[error("it is a directory, and has no snapshot")]
    NoSnapshot,
    #[error("it has no snapshot that fits --at")]
    NoneAt,
    #[error("the {0} given does not open the last snapshot, so nothing was written")]
    OtherSecret(&'static str),
    #[error("the last snapshot has this source, which is not given, so nothing was written")]
    SourceNotGiven,
    #[error("it has no file left, where the last snapshot has some, so no snapshot was written")]
    SourceEmpty,
    #[error(
        "it has no file, and the last snapshot cannot say whether it had some, so no snapshot was written"
    )]
    SourcePerhapsEmptied,
    #[error("is missing")]
    PartMissing,
    #[error("is damaged, or is not the file that was written under this name")]
    PartUnlike,
    #[error("was lost during this run, so no snapshot was written")]
    PartLostMeanwhile,
    #[error("damage has cost this snapshot {}", count(*.0, "file"))]
    LacksFiles(usize),
    #[error("could not be read when the snapshot was made")]
    WasUnreadable,

    #[error("a snapshot has arrived during this run, so no part was removed")]
    SnapshotArrived,
}
