//! Removing snapshots and parts, in an order that leaves the history valid if the run is killed.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::directory::{History, is_unavailable};
use super::retention::{Retention, SnapshotSummary};
use super::snapshot::{PartId, RunId};
use crate::disk::{Committer, DirEntry, Durability};
use crate::failure::{About, DiskError, Failure, HistoryError, Result, Status};
use crate::folder::Sink;
use crate::name::Name;
use crate::os;

/// A part that no snapshot names is kept this long, because its snapshot may still be being written
/// or synced.
const GRACE: SignedDuration = SignedDuration::from_hours(7 * 24);

pub(crate) struct PrunePlan {
    /// The files that are to be removed.
    pub snapshots: Vec<PathBuf>,
    pub parts: Vec<PathBuf>,
    pub kept: usize,
}

impl History {
    /// `summaries` are all the history's snapshots, oldest first. A kept snapshot that lacks a part is
    /// reported to `sink`, and then the plan must not be carried out.
    pub(crate) fn plan_prune(
        &self,
        summaries: &[SnapshotSummary],
        retention: Retention,
        sink: &dyn Sink,
    ) -> PrunePlan {
        let now = Timestamp::now();
        let kept = retention.decide(summaries, now, &TimeZone::system());
        let mut snapshots = Vec::new();
        let mut released = HashSet::new();
        let mut checks: BTreeMap<PartId, Option<Failure>> = BTreeMap::new();
        for summary in summaries {
            let path = self.snapshot_path(&summary.id);
            if !kept.contains_key(&summary.id) {
                released.extend(summary.parts.iter().map(|part| part.id));
                snapshots.push(path);
                continue;
            }
            for part in &summary.parts {
                match checks.entry(part.id).or_insert_with(|| self.check_part(part).err()) {
                    Some(failure) if is_unavailable(failure) => sink.fail(failure),
                    Some(_) => {
                        let error = Failure::message(
                            Status::Damaged,
                            format!("it lacks the part {}", Name::of(&self.part_path(&part.id))),
                        );
                        sink.fail(&Failure::new(&Name::of(&path), error));
                    }
                    None => {}
                }
            }
        }
        let mut parts = Vec::new();
        for id in self.parts.iter().filter(|id| !checks.contains_key(id)) {
            let path = self.part_path(id);
            if released.contains(id) || is_abandoned(id, &path, now) {
                parts.push(path);
            }
        }
        PrunePlan { snapshots, parts, kept: kept.len() }
    }

    /// Removes the snapshots, and once that is on disk, the parts. Returns the bytes freed.
    pub(crate) fn prune(&self, plan: &PrunePlan, sink: &dyn Sink) -> Result<u64> {
        let committer = Committer::new(Durability::Synced, sink);
        let mut freed = 0;
        for path in &plan.snapshots {
            freed += remove(path, &committer)?;
        }
        // An earlier run may have been killed before its own removals were on disk.
        committer.note_changed(&self.directory);
        committer.finish()?;
        // The lock does not hold back a sync tool, and a new snapshot may need any part.
        let is_known = |id: &RunId| self.snapshots.binary_search(id).is_ok();
        if !Self::list(&self.directory)?.snapshots.iter().all(is_known) {
            return Err(Failure::new(&self.name(), HistoryError::SnapshotArrived));
        }
        for path in &plan.parts {
            freed += remove(path, &committer)?;
        }
        committer.finish()?;
        Ok(freed)
    }
}

/// Whether a part is older than the grace period. The writer's clock may have been wrong, so both
/// the time in the part's name and its modification time must be that old.
fn is_abandoned(id: &PartId, path: &Path, now: Timestamp) -> bool {
    let is_old = |time: Timestamp| now.duration_since(time) > GRACE;
    let modified =
        os::stat_link(path).ok().and_then(|stat| Timestamp::try_from(stat.modified?).ok());
    is_old(id.run.time) && modified.is_some_and(is_old)
}

fn remove(path: &Path, committer: &Committer<'_>) -> Result<u64> {
    let dir_entry = DirEntry::at(path);
    let name = Name::of(path);
    let Some(stat) = dir_entry.current_stat().map_err(DiskError::Remove).about(&name)? else {
        return Ok(0);
    };
    if committer.remove(&dir_entry, stat, SystemTime::now(), || true)? {
        Ok(stat.len)
    } else {
        Err(Failure::new(&name, DiskError::Changed))
    }
}
