//! Which snapshot a reader takes. Nothing here reads a file or the clock.

use jiff::Timestamp;

use super::index::SnapshotIndex;
use super::snapshot::RunId;
use crate::failure::{HistoryError, Result, UsageError};

/// Names one snapshot of a history.
#[derive(Clone)]
pub(crate) enum When {
    /// The one with the latest date up to this time.
    By(Timestamp),
    IdStart(String),
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Snapshot(RunId),
    /// This snapshot does not open, and may be the one that is wanted. Taking an older one instead
    /// would give old files with no sign of it.
    Unopened(RunId),
    /// The wanted snapshot may have been planted.
    Untrusted(RunId),
    Nothing,
}

/// Chooses the newest snapshot, or the one with the latest date up to `until`. If a `host` is given,
/// only its snapshots count.
pub(crate) fn choose(
    index: &SnapshotIndex,
    until: Option<Timestamp>,
    host: Option<&[u8]>,
    now: Timestamp,
) -> Choice {
    let is_in_time = |id: &RunId| until.is_none_or(|until| id.time <= until);
    let candidates = index.opened.iter().filter(|info| {
        is_in_time(&info.header.id) && host.is_none_or(|host| info.header.host() == Some(host))
    });
    // The index is sorted by rank, and of equal dates the last one wins.
    let best = candidates.max_by_key(|info| until.map(|_| info.header.id.time));
    let best_id = best.map(|info| info.header.id);
    let may_be_better = |id: &RunId| match (best_id, until) {
        (None, _) => true,
        (Some(best), None) => may_be_newer(id, &best, now),
        (Some(best), Some(_)) => (id.time, id) > (best.time, &best),
    };
    let mut unopened = index.unopened.iter().map(|(id, _)| id);
    if let Some(id) = unopened.rfind(|id| is_in_time(id) && may_be_better(id)) {
        return Choice::Unopened(*id);
    }
    match best {
        Some(info) if index.acceptance()(info) => Choice::Snapshot(info.header.id),
        Some(info) => Choice::Untrusted(info.header.id),
        None => Choice::Nothing,
    }
}

/// Whether a snapshot whose rank cannot be read may be newer than `other`, by its name. After two
/// copies of a history have been merged, the newer snapshot may have the lower count.
pub(super) fn may_be_newer(id: &RunId, other: &RunId, now: Timestamp) -> bool {
    id > other || other.time < id.time && id.time <= now
}

/// Chooses among sorted `ids` without opening any snapshot, and so by counts instead of ranks.
pub(crate) fn choose_by_name(ids: &[RunId], when: Option<&When>) -> Result<RunId> {
    let chosen = match when {
        None => ids.last(),
        Some(When::By(until)) => ids.iter().filter(|id| id.time <= *until).max_by_key(|id| id.time),
        Some(When::IdStart(start)) => return choose_by_id(ids, start),
    };
    Ok(*chosen.ok_or(HistoryError::NoneAt)?)
}

/// The one ID that starts with `start`.
pub(crate) fn choose_by_id(ids: &[RunId], start: &str) -> Result<RunId> {
    let mut fitting = ids.iter().filter(|id| id.to_string().starts_with(start));
    match (fitting.next(), fitting.next()) {
        (Some(id), None) => Ok(*id),
        (Some(_), Some(_)) => Err(UsageError::SeveralIds(start.into()).into()),
        // Digits alone were more likely meant as a time.
        (None, _) if !start.contains('-') => Err(UsageError::NoSuchId(start.into()).into()),
        (None, _) => Err(HistoryError::NoneAt.into()),
    }
}
