//! Which snapshots `prune` keeps, and why. Nothing here reads a file or the clock.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp};

use super::path_set::PathSet;
use super::snapshot::{RunId, SnapshotHeader};

/// How long the two snapshots around a mass change are kept.
const MASS_CHANGE_GRACE: SignedDuration = SignedDuration::from_hours(366 * 24);

/// How many snapshots each rule keeps. `usize::MAX` stands for no limit.
#[derive(Clone, Copy, Default)]
pub(crate) struct Retention {
    pub last: usize,
    pub hourly: usize,
    pub daily: usize,
    pub weekly: usize,
    pub monthly: usize,
    pub yearly: usize,
    /// As in restic, this counts back from the date of the group's latest snapshot.
    pub within: Option<Span>,
}

/// The facts about a snapshot that the rules need.
pub(super) struct SnapshotSummary {
    pub header: SnapshotHeader,
    pub unreadable: PathSet,
}

/// Why a snapshot is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum KeepReason {
    Newest,
    /// The snapshot's date is in the future, so one of the clocks is wrong.
    Future,
    Last,
    Within,
    Hourly,
    Daily,
    Weekly,
    Monthly,
    Yearly,
    /// As in restic, a rule that has kept fewer snapshots than its count also keeps the oldest one.
    Oldest,
    /// The next snapshot has lost or changed most of this one's files.
    BeforeMassChange,
    MassChange,
    /// A later snapshot that is kept could not read something that this one has.
    LastGoodCopy,
    /// No rule was given, so only the snapshots that were named go.
    NotDropped,
}

/// The snapshots that are kept, each with its reasons.
pub(super) type Kept = BTreeMap<RunId, BTreeSet<KeepReason>>;

/// Numbers the hour, day, week, month or year that a time is in.
type Period = fn(DateTime) -> (i16, i16);

/// Splits `summaries` into groups. Each group is sorted oldest first, and so are the groups by their
/// first snapshots.
pub(super) fn groups(summaries: &[SnapshotSummary]) -> Vec<Vec<&SnapshotSummary>> {
    let mut sorted: Vec<&SnapshotSummary> = summaries.iter().collect();
    sorted.sort_by_key(|summary| summary.header.age_order());
    let mut numbers = HashMap::new();
    let mut groups: Vec<Vec<&SnapshotSummary>> = Vec::new();
    for summary in sorted {
        let number = *numbers.entry(summary.header.group()).or_insert(groups.len());
        groups.resize_with(groups.len().max(number + 1), Vec::new);
        groups[number].push(summary);
    }
    groups
}

impl Retention {
    /// The rules apply to each group separately, so no snapshot can displace one of another group.
    pub(super) fn decide(
        &self,
        summaries: &[SnapshotSummary],
        now: Timestamp,
        zone: &TimeZone,
    ) -> Kept {
        let mut kept = Kept::new();
        for group in groups(summaries) {
            let ids: Vec<RunId> = group.iter().map(|summary| summary.header.id).collect();
            self.apply_rules(&ids, now, zone, &mut kept);
            keep_mass_changes(&group, now, &mut kept);
            keep_last_good_copies(&group, &mut kept);
        }
        kept
    }

    fn apply_rules(&self, ids: &[RunId], now: Timestamp, zone: &TimeZone, kept: &mut Kept) {
        let (future, mut past): (Vec<RunId>, Vec<RunId>) = ids.iter().partition(|id| id.time > now);
        if let Some(newest) = ids.last() {
            keep(kept, newest, KeepReason::Newest);
        }
        for id in &future {
            keep(kept, id, KeepReason::Future);
        }
        for id in past.iter().rev().take(self.last) {
            keep(kept, id, KeepReason::Last);
        }

        // The other rules go by dates. The sort is stable, so ranks decide between equal dates.
        past.sort_by_key(|id| id.time);
        let (Some(oldest), Some(latest)) = (past.first(), past.last()) else { return };
        if let Some(span) = self.within {
            let start = zone.to_datetime(latest.time).saturating_sub(span);
            for id in past.iter().filter(|id| zone.to_datetime(id.time) > start) {
                keep(kept, id, KeepReason::Within);
            }
        }
        let rules: [(KeepReason, usize, Period); 5] = [
            (KeepReason::Hourly, self.hourly, |time| {
                (time.year(), time.day_of_year() * 24 + i16::from(time.hour()))
            }),
            (KeepReason::Daily, self.daily, |time| (time.year(), time.day_of_year())),
            (KeepReason::Weekly, self.weekly, |time| {
                (time.iso_week_date().year(), time.iso_week_date().week().into())
            }),
            (KeepReason::Monthly, self.monthly, |time| (time.year(), time.month().into())),
            (KeepReason::Yearly, self.yearly, |time| (time.year(), 0)),
        ];
        for (reason, count, period_of) in rules {
            let mut periods = HashSet::new();
            for id in past.iter().rev() {
                if periods.len() < count && periods.insert(period_of(zone.to_datetime(id.time))) {
                    keep(kept, id, reason);
                }
            }
            if periods.len() < count {
                keep(kept, oldest, KeepReason::Oldest);
            }
        }
    }
}

fn keep(kept: &mut Kept, id: &RunId, reason: KeepReason) {
    kept.entry(*id).or_default().insert(reason);
}

/// Keeps the first snapshot of each run of mass changes, and the one before it. A clock that is
/// wrong for one run cannot end the year early: both dates must be a year old, by our clock and by
/// the group's newest snapshot.
fn keep_mass_changes(group: &[&SnapshotSummary], now: Timestamp, kept: &mut Kept) {
    let today = group.last().map_or(now, |newest| newest.header.id.time.min(now));
    for [before, after] in group.array_windows().map(|pair| pair.map(|summary| &summary.header)) {
        let age = today.duration_since(before.id.time.max(after.id.time));
        if after.is_mass_change && !before.is_mass_change && age <= MASS_CHANGE_GRACE {
            keep(kept, &before.id, KeepReason::BeforeMassChange);
            keep(kept, &after.id, KeepReason::MassChange);
        }
    }
}

/// Goes from the newest snapshot to the oldest, with the paths that still lack a good copy.
fn keep_last_good_copies(group: &[&SnapshotSummary], kept: &mut Kept) {
    let mut wanted: BTreeSet<&[u8]> = BTreeSet::new();
    for SnapshotSummary { header, unreadable } in group.iter().rev() {
        if kept.contains_key(&header.id) {
            wanted.extend(unreadable.keys());
        }
        let found: Vec<&[u8]> = wanted.extract_if(.., |path| !unreadable.covers(path)).collect();
        for path in found {
            keep(kept, &header.id, KeepReason::LastGoodCopy);
            wanted.extend(unreadable.below(path));
        }
    }
}
