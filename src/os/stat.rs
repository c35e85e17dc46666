//! File metadata, in a form that is the same on every operating system.

use std::time::{Duration, SystemTime};

/// The identity of a file, which all of its names share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId(pub u64, pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    Regular,
    Directory,
    Symlink,
    /// A disk or partition.
    Block,
    Fifo,
    /// A character device or socket.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stat {
    pub kind: FileKind,
    /// `None` for a terminal or socket, and on a drive that does not number its files.
    pub id: Option<FileId>,
    pub len: u64,
    pub links: u64,
    pub mode: u32,
    pub modified: Option<SystemTime>,
    /// The inode's ctime, which cannot be set back.
    pub changed: (i64, i64),
}

/// How a file has changed, as far as its size and times show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Modification {
    /// The file is longer, as when a log is appended to.
    Grew,
    /// Only the change time is new, as after a `chmod` or a rename.
    Attributes,
    /// The file has been written to, and has not grown.
    Rewritten,
}

/// The metadata that is needed to pack a file.
#[derive(Clone, Copy)]
pub(crate) struct FileMetadata {
    pub stat: Stat,
    /// The mode that an archive stores. Windows has no modes, so a plausible one is made up there.
    pub mode: u32,
    pub modified: Time,
    pub uid: u32,
    pub gid: u32,
    pub may_have_holes: bool,
    pub is_socket: bool,
}

/// Returns `None` if this system's clock cannot count that far.
pub(crate) fn system_time(Time { seconds, nanoseconds }: Time) -> Option<SystemTime> {
    let epoch = SystemTime::UNIX_EPOCH;
    let whole = Duration::from_secs(seconds.unsigned_abs());
    let time = if seconds < 0 { epoch.checked_sub(whole) } else { epoch.checked_add(whole) };
    time?.checked_add(Duration::from_nanos(nanoseconds.into()))
}

impl Stat {
    /// The number of the file system that holds the file.
    pub(crate) fn device(&self) -> Option<u64> {
        self.id.map(|FileId(device, _)| device)
    }

    pub(crate) fn change_time(&self) -> Option<SystemTime> {
        system_time(Time { seconds: self.changed.0, nanoseconds: self.changed.1.try_into().ok()? })
    }

    /// Whether `later` shows the same file, unchanged. All code that reads an input uses this test.
    ///
    /// An inode number can be reused and a modification time can be set back, but the ctime cannot.
    /// The ctime is therefore compared too, so a rename or a `chmod` also counts as a change.
    pub(crate) fn is_unchanged(&self, later: &Self) -> bool {
        self == later
    }

    pub(crate) fn modification(&self, later: &Self) -> Option<Modification> {
        if self.is_unchanged(later) {
            None
        } else if later.len > self.len {
            Some(Modification::Grew)
        } else if (later.len, later.modified) == (self.len, self.modified) {
            Some(Modification::Attributes)
        } else {
            Some(Modification::Rewritten)
        }
    }

    /// Whether the file's modification time equals `time`, within the file system's resolution.
    ///
    /// The resolution is guessed from how round the timestamps are. We may have set a round
    /// modification time ourselves, so the ctime, which only the file system sets, must be equally
    /// round.
    pub(crate) fn mtime_matches(&self, time: SystemTime) -> bool {
        const RESOLUTIONS_IN_NS: [u32; 5] = [1_000_000_000, 10_000_000, 1_000_000, 1_000, 100];
        let Some(modified) = self.modified else { return false };
        let mtime_ns = time_between(modified, SystemTime::UNIX_EPOCH).subsec_nanos();
        let ctime_ns = self.changed.1;
        let fits_both_times =
            |step: &u32| mtime_ns.is_multiple_of(*step) && ctime_ns % i64::from(*step) == 0;
        let tolerance = match RESOLUTIONS_IN_NS.into_iter().find(fits_both_times) {
            // FAT keeps only even seconds.
            Some(1_000_000_000) => Duration::from_secs(2),
            Some(resolution) => Duration::from_nanos(resolution.into()),
            None => Duration::from_nanos(1),
        };
        time_between(modified, time) < tolerance
    }

    /// Whether this file was modified after `other`. A time in whole seconds may have been rounded
    /// down, by up to 2 seconds on FAT, so such a time must be exceeded by more than 2 seconds.
    pub(crate) fn is_newer_than(&self, other: &Self) -> bool {
        let Some(ours) = self.modified else { return false };
        let Some(theirs) = other.modified else { return false };
        let since_epoch = theirs.duration_since(SystemTime::UNIX_EPOCH);
        let is_round = since_epoch.is_ok_and(|time| time.subsec_nanos() == 0);
        let margin = Duration::from_secs(if is_round { 2 } else { 0 });
        ours.duration_since(theirs).is_ok_and(|ahead| ahead > margin)
    }
}

pub(crate) fn time_between(one: SystemTime, other: SystemTime) -> Duration {
    one.duration_since(other).unwrap_or_else(|earlier| earlier.duration())
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Time {
    /// Seconds since 1970, rounded down.
    pub seconds: i64,
    pub nanoseconds: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Owner {
    pub uid: u32,
    pub gid: u32,
    pub user: Vec<u8>,
    pub group: Vec<u8>,
}
