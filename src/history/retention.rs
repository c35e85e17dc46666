//! Which snapshots `prune` keeps, and why. Nothing here reads a file or the clock.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::snapshot::{Part, RunId, Snapshot};

/// How many snapshots each rule keeps.
#[derive(Clone, Copy, Default)]
pub(crate) struct Retention {
    pub last: usize,
    pub daily: usize,
    pub weekly: usize,
    pub monthly: usize,
    pub yearly: usize,
}

/// The facts about a snapshot that pruning needs.
pub(crate) struct SnapshotSummary {
    pub(super) id: RunId,
    pub(super) sources: BTreeSet<Vec<u8>>,
    pub(super) is_complete: bool,
    pub(super) parts: Vec<Part>,
}

impl From<Snapshot> for SnapshotSummary {
    fn from(snapshot: Snapshot) -> Self {
        let is_complete = snapshot.is_complete();
        let sources = snapshot.head.sources.into_iter().map(|source| source.absolute).collect();
        Self { id: snapshot.head.id, sources, is_complete, parts: snapshot.parts }
    }
}

/// Why a snapshot is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum KeepReason {
    Newest,
    /// The snapshot's date is in the future, so one of the clocks is wrong.
    Future,
    Last,
    Daily,
    Weekly,
    Monthly,
    Yearly,
    /// As in restic, a rule that has kept fewer snapshots than its count also keeps the oldest one.
    Oldest,
}

/// The snapshots that are kept, each with its reasons.
pub(super) type Kept = BTreeMap<RunId, BTreeSet<KeepReason>>;

/// Numbers the day, week, month or year that a date is in.
type Period = fn(Date) -> (i16, i16);

impl Retention {
    /// `summaries` are oldest first. The rules apply separately to each set of sources, and to the
    /// complete and the incomplete snapshots.
    pub(super) fn decide(
        &self,
        summaries: &[SnapshotSummary],
        now: Timestamp,
        zone: &TimeZone,
    ) -> Kept {
        let mut groups: BTreeMap<_, Vec<RunId>> = BTreeMap::new();
        for summary in summaries {
            groups.entry((&summary.sources, summary.is_complete)).or_default().push(summary.id);
        }
        let mut kept = Kept::new();
        for ids in groups.values() {
            self.apply(ids, now, zone, &mut kept);
        }
        kept
    }

    fn apply(&self, ids: &[RunId], now: Timestamp, zone: &TimeZone, kept: &mut Kept) {
        let mut keep = |id: &RunId, reason| _ = kept.entry(*id).or_default().insert(reason);
        let (future, past): (Vec<RunId>, Vec<RunId>) = ids.iter().partition(|id| id.time > now);
        if let Some(newest) = ids.last() {
            keep(newest, KeepReason::Newest);
        }
        for id in &future {
            keep(id, KeepReason::Future);
        }
        for id in past.iter().rev().take(self.last) {
            keep(id, KeepReason::Last);
        }
        let rules: [(KeepReason, usize, Period); 4] = [
            (KeepReason::Daily, self.daily, |date| (date.year(), date.day_of_year())),
            (KeepReason::Weekly, self.weekly, |date| {
                (date.iso_week_date().year(), date.iso_week_date().week().into())
            }),
            (KeepReason::Monthly, self.monthly, |date| (date.year(), date.month().into())),
            (KeepReason::Yearly, self.yearly, |date| (date.year(), 0)),
        ];
        for (reason, count, period_of) in rules {
            let mut periods = HashSet::new();
            for id in past.iter().rev() {
                if periods.len() < count
                    && periods.insert(period_of(zone.to_datetime(id.time).date()))
                {
                    keep(id, reason);
                }
            }
            if periods.len() < count
                && let Some(oldest) = past.first()
            {
                keep(oldest, KeepReason::Oldest);
            }
        }
    }
}
