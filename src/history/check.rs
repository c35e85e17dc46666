//! Checking snapshots against their parts, and every file against its hash.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use super::directory::{History, OpenedSnapshot};
use super::events::{HistoryEvent, HistorySink};
use super::parts::{PartCondition, PartReader};
use super::snapshot::{Item, ItemKind, Part, PartId, Snapshot};
use crate::api::Decryptor;
use crate::archive::{ContentHasher, EntryKind, Event, Hash};
use crate::failure::{Failure, HistoryError, Status, VerifyError};
use crate::name::Name;

impl History {
    /// Checks each of `snapshots`, and each part that they need. Every result goes to the sink.
    pub(crate) fn check(
        &self,
        snapshots: impl Iterator<Item = OpenedSnapshot>,
        decryptor: &Decryptor,
        sink: &dyn HistorySink,
    ) {
        let mut checker = Checker::new(PartReader { history: self, decryptor, sink });
        let mut reported_paths = HashSet::new();
        for OpenedSnapshot { snapshot, name, stored_len, report } in snapshots {
            let started = Instant::now();
            checker.check_new_parts(&snapshot);
            let lost = checker.lost_files(&snapshot);
            for item in &lost {
                if reported_paths.insert(item.path.clone()) {
                    sink.on_history(&Name::stored(&item.path), HistoryEvent::FileLost);
                }
            }
            if !lost.is_empty() {
                sink.fail(&Failure::new(&name, HistoryError::LacksFiles(lost.len())));
            } else if !checker.has_read_all_of(&snapshot) {
                sink.fail(&Failure::new(
                    &name,
                    Failure::general(
                        "was not checked in full, because a part that it needs could not be read",
                    ),
                ));
            } else if let Some(health) = report.parity_losses() {
                sink.fail(&Failure::new(&name, VerifyError::on_parity(health)));
            } else {
                let is_complete = snapshot.is_complete();
                let is_newest = self.snapshots.last() == Some(&snapshot.head.id);
                sink.on_history(
                    &name,
                    HistoryEvent::SnapshotChecked {
                        len: stored_len,
                        is_complete,
                        is_newest,
                        took: started.elapsed(),
                    },
                );
            }
        }
    }
}

/// Checks any number of snapshots against their parts, and reads each part once.
struct Checker<'a> {
    reader: PartReader<'a>,
    /// The fingerprints of the files that each part was found to hold.
    part_contents: HashMap<PartId, HashSet<Fingerprint>>,
    unavailable: HashSet<PartId>,
}

/// A short hash of a file's name, size and content hash, which takes less memory than they would.
type Fingerprint = [u8; 16];

fn fingerprint(name: &[u8], size: u64, hash: &Hash) -> Fingerprint {
    let mut fingerprint = Fingerprint::default();
    blake3::Hasher::new()
        .update(hash)
        .update(&size.to_be_bytes())
        .update(name)
        .finalize_xof()
        .fill(&mut fingerprint);
    fingerprint
}

impl<'a> Checker<'a> {
    fn new(reader: PartReader<'a>) -> Self {
        Self { reader, part_contents: HashMap::new(), unavailable: HashSet::new() }
    }

    /// Reads and reports the parts of `snapshot` that have not been read yet.
    fn check_new_parts(&mut self, snapshot: &Snapshot) {
        let sink = self.reader.sink;
        for part in &snapshot.parts {
            if self.part_contents.contains_key(&part.id) {
                continue;
            }
            let name = self.reader.name(&part.id);
            let started = Instant::now();
            match self.read(part) {
                PartCondition::Sound => {
                    sink.on_history(
                        &name,
                        HistoryEvent::PartChecked {
                            len: part.plaintext_len,
                            took: started.elapsed(),
                        },
                    );
                }
                PartCondition::Repaired(health) => {
                    sink.fail(&Failure::new(&name, VerifyError::on_parity(health)));
                }
                PartCondition::Damaged => sink.fail(&Failure::new(
                    &name,
                    Failure::message(Status::Damaged, "failed verification"),
                )),
                PartCondition::Unavailable => {}
            }
        }
    }

    fn read(&mut self, part: &Part) -> PartCondition {
        let fingerprints = self.part_contents.entry(part.id).or_default();
        let mut current = None;
        let read = self.reader.read(&part.id, &[], &mut |event| {
            match (event, &mut current) {
                (Event::Start(entry), _) => current = Some((entry, ContentHasher::default())),
                (Event::Data(offset, bytes), Some((_, hasher))) => hasher.add(offset, bytes),
                (Event::End, _) => {
                    if let Some((entry, hasher)) = current.take()
                        && entry.kind == EntryKind::File
                    {
                        fingerprints.insert(fingerprint(
                            &entry.path,
                            entry.size,
                            &hasher.finish(entry.size),
                        ));
                    }
                }
                _ => {}
            }
            Ok(())
        });
        match read.unwrap_or(PartCondition::Damaged) {
            PartCondition::Sound if self.reader.history.check_part(part).is_err() => {
                self.reader.report(&part.id, HistoryError::PartUnlike)
            }
            PartCondition::Unavailable => {
                self.unavailable.insert(part.id);
                PartCondition::Unavailable
            }
            condition => condition,
        }
    }

    fn has_read_all_of(&self, snapshot: &Snapshot) -> bool {
        snapshot.parts.iter().all(|part| !self.unavailable.contains(&part.id))
    }

    /// The files of `snapshot` that cannot be restored from its parts, and the hard links to them.
    fn lost_files<'s>(&self, snapshot: &'s Snapshot) -> Vec<&'s Item> {
        let mut lost = Vec::new();
        let mut lost_paths = HashSet::new();
        for item in &snapshot.items {
            let is_lost = match item.stored_at().zip(item.hash()) {
                Some(((part, _), _)) if self.unavailable.contains(part) => false,
                Some(((part, name), hash)) => {
                    !self.part_contents.get(part).is_some_and(|fingerprints| {
                        fingerprints.contains(&fingerprint(name, item.size, hash))
                    })
                }
                None => item.kind == ItemKind::HardLink && lost_paths.contains(&item.link),
            };
            if is_lost {
                lost.push(item);
                lost_paths.insert(&item.path);
            }
        }
        lost
    }
}
