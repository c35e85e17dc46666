//! Snapshots, in words.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::history::snapshot::{RunId, SnapshotHeader};
use crate::name::escape_bytes;
use crate::plural::count;

pub(crate) fn local_time(time: Timestamp) -> String {
    TimeZone::system().to_datetime(time).strftime("%F %R").to_string()
}

/// When a snapshot was made, and how long ago, so that one that is too old stands out.
pub(crate) fn describe_age(id: &RunId) -> String {
    let age = match usize::try_from(Timestamp::now().duration_since(id.time).as_secs()) {
        Err(_) => "which is in the future".into(),
        Ok(..60) => "just now".into(),
        Ok(seconds @ ..7200) => count(seconds / 60, "minute") + " ago",
        Ok(seconds @ ..172_800) => count(seconds / 3600, "hour") + " ago",
        Ok(seconds) => count(seconds / 86_400, "day") + " ago",
    };
    format!("this snapshot was made on {}, {age}", local_time(id.time))
}

/// A snapshot's sources and host.
pub(crate) fn describe_group(header: &SnapshotHeader) -> String {
    const MAX_SOURCES: usize = 3;
    let shown =
        header.sources.iter().take(MAX_SOURCES).map(|source| escape_bytes(&source.absolute));
    let mut text = shown.collect::<Vec<_>>().join(", ");
    if header.sources.len() > MAX_SOURCES {
        text += &format!(" and {} more", header.sources.len() - MAX_SOURCES);
    }
    match header.host() {
        Some(host) => format!("{text} on {}", escape_bytes(host)),
        None => text,
    }
}

/// The start of `id` that names it among the sorted `ids`. That is its count, unless two copies of
/// the history have been merged.
pub(crate) fn short_id(id: &RunId, ids: &[RunId]) -> String {
    let first = ids.partition_point(|other| other.count < id.count);
    let is_shared = ids.get(first + 1).is_some_and(|next| next.count == id.count);
    if is_shared { id.to_string() } else { format!("{:06}", id.count) }
}
