//! Why an archive cannot be read.

use crate::error::{self, ErrorKind};

pub(crate) type ArchiveResult<T, E = ArchiveError> = Result<T, E>;

/// The reader's caller has failed for a reason of its own, and asks the reader to stop.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("stopped")]
pub(crate) struct Stopped;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ArchiveError {
    #[error(transparent)]
    Plaintext(#[from] error::Error),
    #[error(transparent)]
    Stopped(#[from] Stopped),
    #[error("it decrypts to something other than a tar archive, plain or in zstd")]
    NotAnArchive,
    #[error("the archive is damaged: the entry at byte {0} of its tar is malformed")]
    Malformed(u64),
    #[error("the archive was cut short before it was encrypted")]
    Cut,
    #[error("the archive is damaged: zstd says \"{0}\"")]
    Zstd(String),
    #[error("the archive is damaged: its index is malformed")]
    Index,
    #[error("the archive is damaged: its index disagrees with its contents")]
    Disagreement,
    #[error("the archive is past a limit: it has {0}")]
    Limit(&'static str),
    #[error("the snapshot is damaged: its line {0} is malformed or missing")]
    Snapshot(u64),
    #[error("snapshot version {0} needs a newer aegis-enc")]
    NewerSnapshot(u64),
    #[error(
        "the snapshot is past a limit: 10 million entries, 50 million pieces, 64 MiB in a line or 8 GiB in all"
    )]
    SnapshotLimit,
}

impl ArchiveError {
    /// Whether the error is damage to the encrypted file, which salvage can skip.
    pub(crate) fn is_lost_plaintext(&self) -> bool {
        matches!(self, Self::Plaintext(error) if error.kind() == ErrorKind::Damaged)
    }
}
