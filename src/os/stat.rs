//! What we need to know about a file.

use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// The identity of a file, which all of its names share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId(pub u64, pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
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
    pub kind: Kind,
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
    /// The file is longer, as a log becomes.
    Grew,
    /// Only the change time is new, as after a `chmod` or a rename.
    Attributes,
    /// The file has been written to, and is no longer than it was.
    Rewritten,
}

/// All that packing a file takes.
#[derive(Clone, Copy)]
pub(crate) struct Node {
    pub stat: Stat,
    /// The mode that an archive stores, which on Windows is made up.
    pub mode: u32,
    pub modified: Time,
    pub uid: u32,
    pub gid: u32,
    pub may_have_holes: bool,
}

/// Returns `None` if this system's clock cannot count that far.
pub(crate) fn system_time(Time { seconds, nanoseconds }: Time) -> Option<SystemTime> {
    let (epoch, whole) = (SystemTime::UNIX_EPOCH, Duration::from_secs(seconds.unsigned_abs()));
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

    /// Whether `later` shows the same file, unchanged. All that reads an input goes by this.
    ///
    /// A number can be reused and a modification time can be set back, but the ctime cannot. So a
    /// new name or mode counts as a change too.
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

    /// Whether the file was modified at `time`, as nearly as its file system can store that.
    ///
    /// A round modification time alone shows no rounding, since we may have set it. The ctime,
    /// which only the file system sets, must be as round.
    pub(crate) fn mtime_matches(&self, time: SystemTime) -> bool {
        const TICKS: [u32; 5] = [1_000_000_000, 10_000_000, 1_000_000, 1_000, 100];
        let Some(own) = self.modified else { return false };
        let fraction = distance(own, SystemTime::UNIX_EPOCH).subsec_nanos();
        let is_tick =
            |tick: &u32| fraction.is_multiple_of(*tick) && self.changed.1 % i64::from(*tick) == 0;
        let tolerance = match TICKS.into_iter().find(is_tick) {
            // FAT keeps only even seconds.
            Some(1_000_000_000) => Duration::from_secs(2),
            tick => Duration::from_nanos(tick.unwrap_or(1).into()),
        };
        distance(own, time) < tolerance
    }

    /// A time with no fraction may have been rounded down, by up to 2 seconds on FAT.
    pub(crate) fn is_newer_than(&self, other: &Self) -> bool {
        let (Some(ours), Some(theirs)) = (self.modified, other.modified) else { return false };
        let since_epoch = theirs.duration_since(SystemTime::UNIX_EPOCH);
        let is_round = since_epoch.is_ok_and(|time| time.subsec_nanos() == 0);
        ours.duration_since(theirs)
            .is_ok_and(|ahead| ahead > Duration::from_secs(if is_round { 2 } else { 0 }))
    }

    /// Whether `later` shows the same output at `path` as this did at the time `seen`. Unlike
    /// [`Self::is_unchanged`] it ignores the ctime, which our own links and renames change.
    ///
    /// FAT and FUSE renumber a file that has left the cache, so there the number counts only while
    /// the time may be too coarse to tell two versions apart.
    pub(crate) fn has_same_contents(&self, later: &Self, seen: SystemTime, path: &Path) -> bool {
        const COARSEST_TICK: Duration = Duration::from_secs(3);
        let age = self.modified.and_then(|modified| seen.duration_since(modified).ok());
        (self.kind, self.len, self.modified) == (later.kind, later.len, later.modified)
            && (self.id == later.id
                || age > Some(COARSEST_TICK) && !super::keeps_inode_numbers(path))
    }
}

pub(crate) fn distance(one: SystemTime, other: SystemTime) -> Duration {
    one.duration_since(other).unwrap_or_else(|earlier| earlier.duration())
}

/// Whether `path` leads to a directory. Unlike `Path::is_dir`, this takes a path of any length.
pub(crate) fn is_directory(path: &Path) -> bool {
    super::stat(path).is_ok_and(|stat| stat.kind == Kind::Directory)
}

/// The kind of what is at `path`, if anything is. A link is not followed.
pub(crate) fn kind_at(path: &Path) -> Option<Kind> {
    super::stat_link(path).ok().map(|stat| stat.kind)
}

/// What is at `path` now, and not what a cache remembers. A link is not followed.
pub(crate) fn current_stat(path: &Path) -> io::Result<Option<Stat>> {
    missing_is_none(super::refresh_stat(path).and_then(|()| super::stat_link(path)))
}

pub(crate) fn missing_is_none(stat: io::Result<Stat>) -> io::Result<Option<Stat>> {
    match stat {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        stat => stat.map(Some),
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Time {
    /// Since 1970, rounded down.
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
