//! Removing snapshots and parts, in an order that leaves the history valid if the run is killed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::directory::{History, is_unavailable};
use super::parts::PartCondition;
use super::path_set::PathSet;
use super::reader::HistoryReader;
use super::retention::{KeepReason, Kept, Retention, SnapshotSummary, groups};
use super::snapshot::{
    Contents, Digest, MAX_PIECE_LEN, Part, PartId, RunId, Series, Snapshot, SnapshotHeader,
    adopt_legacy,
};
use crate::disk::{Committer, DirEntry, Durability};
use crate::failure::{About, DiskError, Failure, HistoryError, Result};
use crate::folder::Sink;
use crate::name::Name;
use crate::os;

/// A part that no snapshot names is kept this long, because its snapshot may still be being written
/// or synced.
const GRACE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// What `prune` must know of a history's snapshots. They are added one at a time, so that only one
/// is in memory.
#[derive(Default)]
pub(crate) struct PruneSurvey {
    summaries: Vec<SnapshotSummary>,
    needed_parts: HashMap<RunId, Vec<Part>>,
    uses: BTreeMap<PartId, PartUse>,
}

/// The contents that any snapshot takes from one part.
struct PartUse {
    series: Series,
    /// The start of each digest. A chance match only makes `prune` read a part needlessly.
    digests: HashSet<u64>,
    /// A large file of version 1 shares no digest with the pieces that it is later cut into, so the
    /// two are matched by the file's size.
    sizes_of_large_whole_files: HashSet<u64>,
    sizes_of_cut_files: HashSet<u64>,
}

fn short(digest: &Digest) -> u64 {
    u128::from_be_bytes(*digest) as u64
}

pub(crate) struct PrunePlan {
    /// The snapshots that could be read, in their groups.
    pub groups: Vec<Vec<SnapshotHeader>>,
    /// The snapshots that stay, each with its reasons.
    pub kept: BTreeMap<RunId, BTreeSet<KeepReason>>,
    /// The files that are to be removed.
    pub snapshots: Vec<PathBuf>,
    pub parts: Vec<PathBuf>,
    markers: Vec<PathBuf>,
    /// The kept parts that hold another copy of something in a part that is to be removed.
    only_copies: Vec<(Part, PartUse)>,
}

impl PruneSurvey {
    pub(crate) fn add(&mut self, snapshot: Snapshot) {
        let mut uses: Vec<PartUse> = Vec::new();
        for part in &snapshot.parts {
            uses.push(self.uses.remove(&part.id).unwrap_or_else(|| PartUse {
                series: snapshot.series.clone(),
                digests: HashSet::new(),
                sizes_of_large_whole_files: HashSet::new(),
                sizes_of_cut_files: HashSet::new(),
            }));
        }
        // The digests of another series mean nothing beside these.
        let are_comparable: Vec<bool> =
            uses.iter().map(|known| known.series == snapshot.series).collect();
        for item in &snapshot.items {
            match item.contents() {
                Some(Contents::Whole(whole)) if are_comparable[whole.part as usize] => {
                    let part_use = &mut uses[whole.part as usize];
                    part_use.digests.insert(short(&whole.digest));
                    if item.size > MAX_PIECE_LEN as u64 {
                        part_use.sizes_of_large_whole_files.insert(item.size);
                    }
                }
                Some(Contents::Pieces(list)) => {
                    for piece in list
                        .stored(&snapshot.pieces)
                        .filter(|piece| are_comparable[piece.part as usize])
                    {
                        uses[piece.part as usize].digests.insert(short(&piece.digest));
                        uses[piece.part as usize].sizes_of_cut_files.insert(item.size);
                    }
                }
                _ => {}
            }
        }
        self.uses.extend(snapshot.parts.iter().map(|part| part.id).zip(uses));
        let unreadable = PathSet::new(snapshot.gaps().map(|(item, _)| &*item.path));
        self.needed_parts.insert(snapshot.header.id, snapshot.parts);
        self.summaries.push(SnapshotSummary { header: snapshot.header, unreadable });
    }

    /// Decides what goes. With no `retention`, only the `dropped` snapshots do. A kept snapshot that
    /// lacks a part is reported to `sink`, and then the plan must not be carried out.
    pub(crate) fn plan(
        mut self,
        history: &History,
        retention: Option<Retention>,
        dropped: &BTreeSet<RunId>,
        sink: &dyn Sink,
    ) -> PrunePlan {
        let now = Timestamp::now();
        self.summaries.retain(|summary| !dropped.contains(&summary.header.id));
        adopt_legacy(self.summaries.iter_mut().map(|summary| &mut summary.header));
        let kept: Kept = match retention {
            Some(retention) => retention.decide(&self.summaries, now, &TimeZone::system()),
            None => self
                .summaries
                .iter()
                .map(|summary| (summary.header.id, [KeepReason::NotDropped].into()))
                .collect(),
        };
        let needed = self.check_needed_parts(history, &kept, sink);

        let mut released: BTreeSet<PartId> = BTreeSet::new();
        let mut released_by_rules: BTreeSet<PartId> = BTreeSet::new();
        for (id, parts) in self.needed_parts.iter().filter(|(id, _)| !kept.contains_key(id)) {
            let unneeded =
                parts.iter().map(|part| part.id).filter(|part| !needed.contains_key(part));
            released.extend(unneeded.clone());
            released_by_rules.extend(unneeded.filter(|_| !dropped.contains(id)));
        }
        let mut removed_parts: BTreeSet<&PartId> = BTreeSet::new();
        for id in history.parts.iter().filter(|id| !needed.contains_key(id)) {
            if released.contains(id) || is_abandoned(history, id, now) {
                removed_parts.insert(id);
            }
        }
        let has_no_part =
            |id: &&PartId| removed_parts.contains(id) || history.parts.binary_search(id).is_err();
        let unkept = history.snapshots.iter().filter(|id| !kept.contains_key(id));
        let headers = |group: Vec<&SnapshotSummary>| {
            group.iter().map(|summary| summary.header.clone()).collect()
        };
        PrunePlan {
            groups: groups(&self.summaries).into_iter().map(headers).collect(),
            snapshots: unkept.map(|id| history.snapshot_path(id)).collect(),
            parts: removed_parts.iter().map(|id| history.part_path(id)).collect(),
            markers: history
                .marked
                .iter()
                .filter(has_no_part)
                .map(|id| history.marker_path(id))
                .collect(),
            only_copies: self.only_copies(&released_by_rules, &needed),
            kept,
        }
    }

    /// Returns the parts that the kept snapshots need, and reports each snapshot that lacks one.
    fn check_needed_parts(
        &self,
        history: &History,
        kept: &Kept,
        sink: &dyn Sink,
    ) -> BTreeMap<PartId, Part> {
        let mut needed = BTreeMap::new();
        let mut checks: HashMap<PartId, Option<Failure>> = HashMap::new();
        for id in kept.keys() {
            for part in &self.needed_parts[id] {
                needed.insert(part.id, *part);
                match checks.entry(part.id).or_insert_with(|| history.check_part(part).err()) {
                    Some(failure) if is_unavailable(failure) => sink.fail(failure),
                    Some(_) => {
                        let lack = HistoryError::LacksPart(Name::of(&history.part_path(&part.id)));
                        sink.fail(&Failure::new(&Name::of(&history.snapshot_path(id)), lack));
                    }
                    None => {}
                }
            }
        }
        needed
    }

    /// The `needed` parts that have contents in common with the `released` ones.
    fn only_copies(
        &mut self,
        released: &BTreeSet<PartId>,
        needed: &BTreeMap<PartId, Part>,
    ) -> Vec<(Part, PartUse)> {
        let mut digests = HashSet::new();
        let mut sizes = HashSet::new();
        for part_use in released.iter().filter_map(|id| self.uses.remove(id)) {
            digests.extend(part_use.digests);
            sizes.extend(part_use.sizes_of_large_whole_files);
        }
        let mut only_copies = Vec::new();
        for part in needed.values() {
            if let Some(part_use) = self.uses.remove(&part.id)
                && !(part_use.digests.is_disjoint(&digests)
                    && part_use.sizes_of_cut_files.is_disjoint(&sizes))
            {
                only_copies.push((*part, part_use));
            }
        }
        only_copies
    }
}

impl PrunePlan {
    /// Reads each part that is about to become the only copy of something. If one is damaged, that is
    /// reported, and the plan must not be carried out. Returns the damaged parts.
    pub(crate) fn check_only_copies(&mut self, reader: &HistoryReader<'_>) -> Vec<PartId> {
        let mut damaged = Vec::new();
        for (part, PartUse { series, mut digests, .. }) in self.only_copies.drain(..) {
            let condition = reader.scan_part(&part, &series, &mut |_, _, digest| {
                digests.remove(&short(digest));
            });
            if condition != PartCondition::Unavailable
                && (condition == PartCondition::Damaged || !digests.is_empty())
            {
                reader.sink.fail(&Failure::new(
                    &reader.part_name(&part.id),
                    HistoryError::OnlyCopyDamaged,
                ));
                damaged.push(part.id);
            }
        }
        damaged
    }

    /// Removes the snapshots, and once that is on disk, the parts. Returns the bytes freed.
    pub(crate) fn carry_out(&self, history: &History, sink: &dyn Sink) -> Result<u64> {
        let committer = Committer::new(Durability::Synced, sink);
        let mut freed = 0;
        for path in &self.snapshots {
            freed += remove(path, &committer)?;
        }
        // An earlier run may have been killed before its own removals were on disk.
        committer.note_changed(&history.directory);
        committer.finish()?;
        // The lock does not hold back a sync tool, and a new snapshot may need any part.
        let now = History::list(&history.directory)?;
        let is_known = |id: &RunId| self.kept.contains_key(id);
        if !now.snapshots.iter().chain(now.renamed.iter().map(|(id, _)| id)).all(is_known) {
            return Err(Failure::new(&history.name(), HistoryError::SnapshotArrived));
        }
        for path in self.parts.iter().chain(&self.markers) {
            freed += remove(path, &committer)?;
        }
        committer.finish()?;
        Ok(freed)
    }
}

/// Whether a part that no snapshot names may go. An unfinished run may still resume with it, until a
/// later run has finished. A sync tool may have just brought it with an old time, and any clock may
/// have been wrong, so all three of its times must be older than the grace period.
fn is_abandoned(history: &History, id: &PartId, now: Timestamp) -> bool {
    let Ok(stat) = os::stat_link(&history.part_path(id)) else { return false };
    let is_old = |time: Option<SystemTime>| {
        let time = time.and_then(|time| Timestamp::try_from(time).ok());
        time.is_some_and(|time| now.duration_since(time) > GRACE)
    };
    history.snapshots.last().is_some_and(|last| last.count > id.run.count)
        && [id.run.time.try_into().ok(), stat.modified, stat.change_time()].into_iter().all(is_old)
}

/// Removes a file if it is there, and returns its length.
pub(super) fn remove(path: &Path, committer: &Committer<'_>) -> Result<u64> {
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
