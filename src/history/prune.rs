//! Which snapshots and parts can go, and removing them in an order that a kill cannot spoil.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::History;
use super::directory::is_unavailable;
use crate::disk::{Committer, DirEntry};
use crate::failure::{About, DiskError, Failure, HistoryError, Result};
use crate::folder::Sink;
use crate::history::snapshot::{Part, PartId, RunId, Snapshot};
use crate::name::Name;
use crate::os;

/// A part that no snapshot names stays this long, since its snapshot may be on its way.
const GRACE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// How many snapshots each rule keeps.
#[derive(Clone, Copy)]
pub(crate) struct Retention {
    pub last: usize,
    pub daily: usize,
    pub weekly: usize,
    pub monthly: usize,
    pub yearly: usize,
}

/// What pruning must know of a snapshot.
pub(crate) struct SnapshotSummary {
    id: RunId,
    sources: BTreeSet<Vec<u8>>,
    is_complete: bool,
    parts: Vec<Part>,
}

impl From<Snapshot> for SnapshotSummary {
    fn from(snapshot: Snapshot) -> Self {
        let is_complete = snapshot.is_complete();
        let sources = snapshot.head.sources.into_iter().map(|source| source.absolute).collect();
        Self { id: snapshot.head.id, sources, is_complete, parts: snapshot.parts }
    }
}

/// Numbers the day, week, month or year that a date is in.
type Period = fn(Date) -> (i16, i16);

impl Retention {
    /// Which of `ids`, oldest first, stay.
    fn apply(&self, ids: &[RunId], now: Timestamp, zone: &TimeZone) -> Vec<RunId> {
        let (mut kept, past): (Vec<RunId>, Vec<RunId>) = ids.iter().partition(|id| id.time > now);
        kept.extend(ids.last());
        kept.extend(past.iter().rev().take(self.last));
        let rules: [(usize, Period); 4] = [
            (self.daily, |date| (date.year(), date.day_of_year())),
            (self.weekly, |date| (date.iso_week_date().year(), date.iso_week_date().week().into())),
            (self.monthly, |date| (date.year(), date.month().into())),
            (self.yearly, |date| (date.year(), 0)),
        ];
        for (count, period) in rules {
            let mut periods = HashSet::new();
            for id in past.iter().rev() {
                if periods.len() < count && periods.insert(period(zone.to_datetime(id.time).date()))
                {
                    kept.push(*id);
                }
            }
            // As in restic, a rule that has places left keeps the oldest snapshot too.
            if periods.len() < count {
                kept.extend(past.first());
            }
        }
        kept
    }
}

/// The files that are to go.
pub(crate) struct PrunePlan {
    pub snapshots: Vec<PathBuf>,
    pub parts: Vec<PathBuf>,
    pub kept: usize,
}

impl PrunePlan {
    /// `summaries` are all the history's snapshots, oldest first. A kept one that lacks a part is
    /// reported to `sink`, and then nothing may be removed.
    pub(crate) fn plan(
        history: &History,
        summaries: &[SnapshotSummary],
        retention: Retention,
        sink: &dyn Sink,
    ) -> Self {
        let (now, zone) = (Timestamp::now(), TimeZone::system());
        let mut groups: BTreeMap<_, Vec<RunId>> = BTreeMap::new();
        for summary in summaries {
            groups.entry((&summary.sources, summary.is_complete)).or_default().push(summary.id);
        }
        let kept: HashSet<RunId> =
            groups.values().flat_map(|ids| retention.apply(ids, now, &zone)).collect();

        let (mut snapshots, mut released) = (Vec::new(), HashSet::new());
        let mut checks: BTreeMap<PartId, Option<Failure>> = BTreeMap::new();
        for summary in summaries {
            let path = history.snapshot_path(&summary.id);
            if !kept.contains(&summary.id) {
                released.extend(summary.parts.iter().map(|part| part.id));
                snapshots.push(path);
                continue;
            }
            for part in &summary.parts {
                match checks.entry(part.id).or_insert_with(|| history.check_part(part).err()) {
                    Some(failure) if is_unavailable(failure) => sink.fail(failure),
                    Some(_) => {
                        let fault = HistoryError::LacksPart(Name::of(&history.part_path(&part.id)));
                        sink.fail(&Failure::new(&Name::of(&path), fault));
                    }
                    None => {}
                }
            }
        }
        let mut parts = Vec::new();
        for id in history.parts.iter().filter(|id| !checks.contains_key(id)) {
            let path = history.part_path(id);
            if released.contains(id) || is_abandoned(id, &path, now) {
                parts.push(path);
            }
        }
        Self { snapshots, parts, kept: kept.len() }
    }

    /// Removes the snapshots, and once that is on disk, the parts. Returns the bytes freed.
    pub(crate) fn run(&self, history: &History, committer: &Committer<'_>) -> Result<u64> {
        let mut freed = 0;
        for path in &self.snapshots {
            freed += remove(path, committer)?;
        }
        // An earlier run may have been killed before its own removals were on disk.
        committer.note_changed(&history.directory);
        committer.finish()?;
        // The lock does not hold back a sync tool, and a new snapshot may need any part.
        let is_known = |id: &RunId| history.snapshots.binary_search(id).is_ok();
        if !History::list(&history.directory)?.snapshots.iter().all(is_known) {
            return Err(Failure::new(&history.name(), HistoryError::SnapshotArrived));
        }
        for path in &self.parts {
            freed += remove(path, committer)?;
        }
        committer.finish()?;
        Ok(freed)
    }
}

/// The writer's clock may have been wrong, so the file's own time must be as old as its name.
fn is_abandoned(id: &PartId, path: &Path, now: Timestamp) -> bool {
    let is_old = |time: Timestamp| now.duration_since(time) > GRACE;
    let modified =
        os::stat_link(path).ok().and_then(|stat| Timestamp::try_from(stat.modified?).ok());
    is_old(id.run.time) && modified.is_some_and(is_old)
}

fn remove(path: &Path, committer: &Committer<'_>) -> Result<u64> {
    let (dir_entry, name) = (DirEntry::at(path), Name::of(path));
    let Some(stat) = dir_entry.current_stat().map_err(DiskError::Remove).about(&name)? else {
        return Ok(0);
    };
    if committer.remove(&dir_entry, stat, SystemTime::now(), || true)? {
        Ok(stat.len)
    } else {
        Err(Failure::new(&name, DiskError::Changed))
    }
}
