//! Checking snapshots against their parts, and every file and piece against its digest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use super::events::HistoryEvent;
use super::parts::{Address, PartCondition};
use super::reader::{HistoryReader, OpenedSnapshot};
use super::snapshot::{
    Contents, Digest, Item, ItemKind, Part, PartId, PartNumber, Series, Snapshot,
};
use crate::archive::components;
use crate::failure::{Failure, HistoryError, Status, VerifyError};
use crate::mutex::lock;
use crate::name::Name;
use crate::os::{self, Directory};
use crate::threads::with_helpers;

impl HistoryReader<'_> {
    /// Checks each of `snapshots`, and each part that they need. Every result goes to the sink.
    /// Returns the paths of those parts.
    pub(crate) fn check(
        &self,
        snapshots: impl Iterator<Item = OpenedSnapshot>,
    ) -> HashSet<PathBuf> {
        let mut checker = Checker {
            reader: self,
            scans: HashMap::new(),
            faulty_parts: BTreeSet::new(),
            reported_paths: HashSet::new(),
            is_first: true,
        };
        for opened in snapshots {
            checker.check_snapshot(&opened);
            checker.is_first = false;
        }
        checker.update_markers();
        checker.scans.keys().map(|(id, _)| self.history.part_path(id)).collect()
    }
}

/// Checks any number of snapshots against their parts, and reads each part once for each series.
struct Checker<'a> {
    reader: &'a HistoryReader<'a>,
    scans: HashMap<(PartId, Series), PartScan>,
    /// The parts that lack something that a snapshot takes from them.
    faulty_parts: BTreeSet<PartId>,
    reported_paths: HashSet<Box<[u8]>>,
    /// The snapshots come newest first.
    is_first: bool,
}

struct PartScan {
    condition: PartCondition,
    /// The fingerprints of the members that the part was found to hold, sorted.
    members: Vec<Fingerprint>,
}

/// A short hash of a member's address, size and digest, which takes less memory than they would.
type Fingerprint = [u8; 16];

fn fingerprint(address: Address<'_>, size: u64, digest: &Digest) -> Fingerprint {
    let mut hasher = blake3::Hasher::new();
    hasher.update(digest).update(&size.to_be_bytes());
    match address {
        Address::Name(name) => hasher.update(b"n").update(name),
        Address::Offset(offset) => hasher.update(b"o").update(&offset.to_be_bytes()),
    };
    *hasher.finalize().as_bytes().first_chunk().expect("a hash is longer than a fingerprint")
}

impl Checker<'_> {
    fn check_snapshot(&mut self, opened: &OpenedSnapshot) {
        let OpenedSnapshot { snapshot, name, .. } = opened;
        let sink = self.reader.sink;
        let started = Instant::now();
        self.scan_new_parts(snapshot);
        let scans: Vec<&PartScan> = snapshot
            .parts
            .iter()
            .map(|part| &self.scans[&(part.id, snapshot.series.clone())])
            .collect();
        let lost = lost_files(snapshot, &scans, &mut self.faulty_parts);
        for item in &lost {
            if self.reported_paths.insert(item.path.clone()) {
                sink.on_history(&Name::stored(&item.path), HistoryEvent::FileLost);
            }
        }
        let failure: Failure = if !lost.is_empty() {
            HistoryError::LacksFiles(lost.len()).into()
        } else if let Some(item) = first_unrestorable(&snapshot.items) {
            let path = Name::stored(&item.path);
            let message =
                format!("a restore would refuse its path {path}, which is unsafe or impossible");
            Failure::message(Status::Damaged, message)
        } else if scans.iter().any(|scan| scan.condition == PartCondition::Unavailable) {
            Failure::general(
                "was not checked in full, because a part that it needs could not be read",
            )
        } else if let Some(health) = opened.report.parity_losses() {
            VerifyError::on_parity(health).into()
        } else {
            let event = HistoryEvent::SnapshotChecked {
                len: opened.stored_len,
                is_complete: snapshot.is_complete(),
                is_newest: self.is_first,
                took: started.elapsed(),
            };
            return sink.on_history(name, event);
        };
        sink.fail(&Failure::new(name, failure));
    }

    /// Reads and reports the parts of `snapshot` that have not been read yet, several at a time.
    fn scan_new_parts(&mut self, snapshot: &Snapshot) {
        let key = |part: &Part| (part.id, snapshot.series.clone());
        let mut parts: Vec<&Part> =
            snapshot.parts.iter().filter(|part| !self.scans.contains_key(&key(part))).collect();
        // With the largest parts first, the threads finish at about the same time.
        parts.sort_by_key(|part| Reverse(part.weight));
        let helpers = self.reader.worker_count().min(parts.len()).saturating_sub(1);
        let queue = Mutex::new(parts.into_iter());
        let next_part = || lock(&queue).next();
        let scans = Mutex::new(&mut self.scans);
        let work = || {
            while let Some(part) = next_part() {
                let scan = scan_and_report(self.reader, part, &snapshot.series);
                lock(&scans).insert(key(part), scan);
            }
        };
        with_helpers(helpers, work, work);
    }

    /// Marks the damaged parts, and removes the markers of the sound ones.
    fn update_markers(&self) {
        let history = self.reader.history;
        let conditions: BTreeMap<&PartId, PartCondition> =
            self.scans.iter().map(|((id, _), scan)| (id, scan.condition)).collect();
        for (id, condition) in conditions {
            if condition == PartCondition::Damaged || self.faulty_parts.contains(id) {
                // A backup notices a missing part by itself.
                if os::kind_at(&history.part_path(id)).is_some() {
                    self.reader.mark_part(id);
                }
            } else if condition == PartCondition::Sound
                && os::kind_at(&history.marker_path(id)).is_some()
            {
                // A marker that cannot be removed only makes a backup store more than it must.
                let _ = Directory::default().remove_file(&history.marker_path(id));
            }
        }
    }
}

fn scan_and_report(reader: &HistoryReader<'_>, part: &Part, series: &Series) -> PartScan {
    let started = Instant::now();
    let mut members = Vec::new();
    let condition = reader.scan_part(part, series, &mut |address, size, digest| {
        members.push(fingerprint(address, size, digest));
    });
    members.sort_unstable();
    members.shrink_to_fit();
    let name = reader.part_name(&part.id);
    let fail = |failure: Failure| reader.sink.fail(&Failure::new(&name, failure));
    match condition {
        PartCondition::Sound => {
            let event =
                HistoryEvent::PartChecked { len: part.plaintext_len, took: started.elapsed() };
            reader.sink.on_history(&name, event);
        }
        PartCondition::Repaired(health) => fail(VerifyError::on_parity(health).into()),
        PartCondition::Damaged => fail(Failure::message(Status::Damaged, "failed verification")),
        PartCondition::Unavailable => {}
    }
    PartScan { condition, members }
}

/// The files of `snapshot` that cannot be restored from its parts, and the hard links to them.
/// `scans` are in the order of the snapshot's parts. The parts that are to blame go to `faulty_parts`.
fn lost_files<'s>(
    snapshot: &'s Snapshot,
    scans: &[&PartScan],
    faulty_parts: &mut BTreeSet<PartId>,
) -> Vec<&'s Item> {
    let mut lacks = |part: PartNumber, member: Fingerprint| {
        let scan = scans[part as usize];
        let is_lacking = scan.condition != PartCondition::Unavailable
            && scan.members.binary_search(&member).is_err();
        if is_lacking {
            faulty_parts.insert(snapshot.parts[part as usize].id);
        }
        is_lacking
    };
    let mut lost = Vec::new();
    let mut lost_paths = HashSet::new();
    for item in &snapshot.items {
        let mut is_lost =
            matches!(&item.kind, ItemKind::HardLink(target) if lost_paths.contains(target));
        if let Some(whole) = item.whole() {
            let address = Address::Name(item.member_name());
            is_lost |= lacks(whole.part, fingerprint(address, item.size, &whole.digest));
        } else if let Some(Contents::Pieces(list)) = item.contents() {
            for piece in list.stored(&snapshot.pieces) {
                let address = Address::Offset(piece.offset.into());
                is_lost |=
                    lacks(piece.part, fingerprint(address, piece.len.get().into(), &piece.digest));
            }
        }
        if is_lost {
            lost.push(item);
            lost_paths.insert(&item.path);
        }
    }
    lost
}

/// An item that a restore would refuse on every system: one whose path is unsafe, or that needs a
/// directory where the snapshot has a file or link. A name that only Windows refuses is no damage.
fn first_unrestorable(items: &[Item]) -> Option<&Item> {
    let mut sorted: Vec<&Item> = items.iter().filter(|item| item.gap().is_none()).collect();
    for item in &sorted {
        let is_top = components(&item.path).next().is_none();
        if is_top && !item.is_directory()
            || components(&item.path).any(|name| name == b".." || name.contains(&0))
        {
            return Some(item);
        }
    }
    // In this order, whatever lies below a path comes right after it.
    sorted.sort_by(|one, other| components(&one.path).cmp(components(&other.path)));
    for [item, next] in sorted.array_windows() {
        let mut next_names = components(&next.path);
        if components(&item.path).all(|name| next_names.next() == Some(name)) {
            let needs_directory = next.is_directory() || next_names.next().is_some();
            if item.is_directory() != needs_directory {
                return Some(next);
            }
        }
    }
    None
}
