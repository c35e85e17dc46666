//! The events that the work on folders reports. Each event comes with the file or folder that it concerns.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use crate::disk::{Observer, is_abandoned};
use crate::failure::{Failure, Result};
use crate::name::Name;

/// Counts the events, and puts them into words.
pub(crate) trait Sink: Observer {
    /// One file has failed, and the others go on.
    fn fail(&self, failure: &Failure);

    fn on_walk(&self, path: &Path, event: WalkEvent);

    fn on_batch(&self, name: &Name, event: BatchEvent);

    fn on_pack(&self, path: &Path, event: PackEvent);

    fn on_restore(&self, name: &Name, event: RestoreEvent);

    fn has_failed(&self) -> bool;

    /// Whether something has failed, and nothing has succeeded.
    fn has_only_failed(&self) -> bool;

    /// Reports the failure of `check`, if it has one. Returns whether it has passed.
    fn report_if_failed(&self, check: Result<()>) -> bool {
        check.inspect_err(|failure| self.fail(failure)).is_ok()
    }

    /// Reports `path` if it is a temporary file that a killed run has left.
    fn check_for_leftover(&self, path: &Path) {
        if path.file_name().is_some_and(is_abandoned) {
            self.on_walk(path, WalkEvent::Leftover);
        }
    }
}

pub(crate) enum WalkEvent {
    /// A killed run has left this temporary file. The same file may be reported more than once.
    Leftover,
    /// New names kept appearing in this source, until the walk gave up.
    StillChanging,
    /// This is the backup that its source is being compared with.
    IsTheBackup,
}

pub(crate) enum BatchEvent {
    Skipped(SkipReason),
    /// The walk of this source has skipped so many links and special files.
    SkippedNonFiles {
        first: Name,
        count: usize,
    },
    /// The walk of this source has skipped so many files that are named as encrypted ones are.
    SkippedEncrypted {
        first: Name,
        count: usize,
    },
    NoPlaintextFound,
    NoCiphertextFound,
    OnlyClutterFound,
    /// This input was to be removed, but was skipped.
    NotRemoved,
    /// This input was skipped, though it is newer than its output.
    NewerThanOutput,
    /// This input was skipped, because the shell has redirected the run's own output into it.
    RedirectedInput,
    /// This output would decrypt to the same path as the named folder.
    ClashesWith(Name),
    /// The file system treats this folder and the named one as the same.
    MergedWith(Name),
}

/// Why a batch passes over a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SkipReason {
    OutputExists,
    Current,
    Excluded,
    AlreadyRekeyed,
    Symlink,
    Special,
    OutputDirectory,
    Secret,
    Temporary,
    HasSuffix,
    LacksSuffix,
}

pub(crate) enum PackEvent {
    /// This source holds no file to pack.
    EmptySource,
    Packed,
    Excluded,
    IsTheArchive,
    OtherFileSystem,
    /// The file was left out, because it is named as our temporary files are.
    Temporary,
    /// The socket, device or FIFO was left out.
    Special,
    Vanished,
    /// Something of another kind took the file's place after it was packed.
    Displaced,
    ChangedWhileRead,
    OpensTheArchive,
    UnreadableAttributes(io::Error),
    LeftOutAcl(OsString),
    LeftOutAttribute(OsString),
    LeftOutLargeAttribute(OsString),
}

pub(crate) enum RestoreEvent {
    Restored,
    /// The entry was skipped, because a file just like it is there.
    AlreadyThere,
    /// The entry was skipped, and the file that is there is unlike it.
    SkippedUnlike,
    /// The file system takes this folder for another of the archive.
    Merged,
    /// The device, FIFO or entry of an unknown type was left out.
    Special,
    LeadingSlash,
    /// The archive has this name twice, and the later entry is kept.
    Twice,
    /// This directory already existed with wider permissions than in the archive, and has been
    /// narrowed.
    Narrowed,
    /// An existing directory has wider permissions than in the archive, but could not be narrowed,
    /// or is shared as /tmp is.
    StaysOpen,
    /// This hard link's target was lost to damage.
    Lost,
    FilledHoles,
    Lacks(MetadataLoss),
}

/// Something that a restored file or directory lacks.
pub(crate) enum MetadataLoss {
    Owner(io::Error),
    Mode(io::Error),
    Time(io::Error),
    Acl(io::Error),
    Attribute(Vec<u8>, io::Error),
    /// An access list or capabilities, which are restored only along with the owner.
    Rights,
    /// An attribute that is never restored.
    SystemAttribute(Vec<u8>),
}
