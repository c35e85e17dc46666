//! When a file's times can show that it has not changed.

use std::time::{Duration, SystemTime};

use crate::history::snapshot::{Contents, FileRecord};
use crate::os::{self, FileId, FileMetadata, Stat, Time};

/// A program that writes through `mmap` sets a file's time only with its first write to a page, until
/// the system has saved that page. Systems save pages well within this time.
const MAPPED_WRITE_WINDOW: Duration = Duration::from_secs(600);

/// The record of a file whose reading starts now.
pub(super) fn new_record(node: &FileMetadata) -> FileRecord {
    let changed = change_time(&node.stat);
    let now = SystemTime::now();
    let needs_recheck =
        is_within_a_tick(&node.stat, now) || may_be_mapped(node.modified, changed, now);
    FileRecord { contents: Contents::Empty, inode: inode(&node.stat), changed, needs_recheck }
}

/// Whether a file was modified so shortly before `read_at` that later writes may have left no trace.
/// A modification time alone may have been set to any date, so the change time must be recent too.
pub(super) fn may_be_mapped(modified: Time, changed: Time, read_at: SystemTime) -> bool {
    let is_recent = |time| {
        os::system_time(time).is_some_and(|time| {
            !read_at.duration_since(time).is_ok_and(|age| age >= MAPPED_WRITE_WINDOW)
        })
    };
    is_recent(modified) && is_recent(changed)
}

/// Whether the file system only repeats the modification time as the change time, as FAT, exFAT and
/// images with fixed times do. An edit that keeps the time then leaves no trace.
pub(super) fn lacks_change_time(modified: Time, changed: Time) -> bool {
    changed == modified && is_round(changed)
}

/// Whether the file has the inode and change time of `record`. File systems without change times
/// also number their files anew at each mount, so there the inode does not count.
pub(super) fn is_same_file(record: &FileRecord, modified: Time, changed: Time, inode: u64) -> bool {
    record.changed == changed && (record.inode == inode || lacks_change_time(modified, changed))
}

pub(super) fn inode(stat: &Stat) -> u64 {
    stat.id.map_or(0, |FileId(_, inode)| inode)
}

pub(super) fn change_time(stat: &Stat) -> Time {
    Time { seconds: stat.changed.0, nanoseconds: stat.changed.1.clamp(0, 999_999_999) as u32 }
}

fn is_round(time: Time) -> bool {
    time.nanoseconds.is_multiple_of(10_000_000)
}

/// Whether an edit from now on might fall in the same tick of the clock, and so leave no trace.
fn is_within_a_tick(stat: &Stat, now: SystemTime) -> bool {
    // A round time comes from a file system whose clock may tick only every 2 seconds.
    let tick = Duration::from_millis(if is_round(change_time(stat)) { 3000 } else { 100 });
    let times = [stat.modified, stat.change_time()];
    times.into_iter().flatten().any(|time| os::time_between(time, now) < tick)
}
