//! Reading a history's parts. They only supply bytes, which a snapshot's hashes then judge, so
//! reading always goes on past damage.

use std::collections::{HashMap, HashSet};
use std::io::{self, IoSliceMut, Seek, SeekFrom};
use std::ops::Range;

use super::History;
use super::directory::is_unavailable;
use crate::api::Decryptor;
use crate::archive::{
    self, ContentHasher, EntryKind, Event, Hash, Parents, Purpose, Selection, Stopped, Visit,
};
use crate::disk::Input;
use crate::error::Error;
use crate::failure::{Failure, HistoryError, Result};
use crate::file::{self, Health};
use crate::folder::{PartEvent, Sink};
use crate::format::Strictness;
use crate::history::snapshot::{Item, Part, PartId, Snapshot};
use crate::name::Name;
use crate::source::Source;

pub(crate) struct PartReader<'a> {
    pub history: &'a History,
    pub decryptor: &'a Decryptor,
    pub sink: &'a dyn Sink,
}

/// How a part was found to be, as far as it was read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PartCondition {
    Sound,
    /// Parity has lost blocks, and made up for those that were needed.
    Repaired(Health),
    /// The part could not be read, and may be sound. That has failed in the sink.
    Unavailable,
    /// The sink has been told what is wrong.
    Damaged,
}

impl PartReader<'_> {
    /// Gives the entries with these names to `visit`. InputSpec no names, it reads every byte, in order.
    pub(super) fn read(
        &self,
        id: &PartId,
        names: &[&[u8]],
        visit: Visit<'_>,
    ) -> Result<PartCondition, Stopped> {
        match self.try_to_read(id, names, visit) {
            Err(Failure::Archive(archive::Error::Stopped(_))) => Err(Stopped),
            Err(failure) if is_unavailable(&failure) => {
                let has_subject = failure.subject().is_some();
                self.sink.fail(&if has_subject {
                    failure
                } else {
                    Failure::new(&self.name(id), failure)
                });
                Ok(PartCondition::Unavailable)
            }
            Err(failure) => Ok(self.report(id, failure)),
            Ok(condition) => Ok(condition),
        }
    }

    pub(super) fn name(&self, id: &PartId) -> Name {
        Name::of(&self.history.part_path(id))
    }

    pub(super) fn report(&self, id: &PartId, damage: impl Into<Failure>) -> PartCondition {
        self.sink.on_part(&self.name(id), PartEvent::Damage(damage.into()));
        PartCondition::Damaged
    }

    fn try_to_read(&self, id: &PartId, names: &[&[u8]], visit: Visit<'_>) -> Result<PartCondition> {
        let input = History::open(&self.history.part_path(id), self.sink)?;
        let locked =
            file::open(PartInput { input, may_jump: !names.is_empty() }, Strictness::Salvage)?;
        let mut plaintext = self.decryptor.unlock(locked)?.reader()?;
        let (mut selection, mut condition) =
            (Selection::new(names, None, Parents::Unwanted), PartCondition::Sound);
        archive::read(&mut plaintext, &mut selection, Purpose::Salvage, &mut |event| {
            let Event::Damage(damage) = event else { return visit(event) };
            condition = self.report(id, damage);
            Ok(())
        })?;
        let report = plaintext.report();
        let losses = report.losses();
        for damage in [report.header_damage, report.layer_damage].into_iter().flatten() {
            condition = self.report(id, damage);
        }
        Ok(match losses {
            Some(health) if condition == PartCondition::Sound => PartCondition::Repaired(health),
            _ => condition,
        })
    }
}

/// A part's file. One that may not jump is read as a stream, which checks its parity blocks too.
struct PartInput<'a> {
    input: Input<'a>,
    may_jump: bool,
}

impl Source for PartInput<'_> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize, Error> {
        self.input.read(buffers)
    }

    fn extent(&mut self) -> Option<Range<u64>> {
        self.input.extent().filter(|_| self.may_jump)
    }

    fn jump(&mut self, offset: u64) -> Result<(), Error> {
        self.input.jump(offset)
    }
}

impl Seek for PartInput<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        if self.may_jump { self.input.seek(target) } else { Err(io::ErrorKind::NotSeekable.into()) }
    }
}

/// Checks any number of snapshots against their parts, and reads each part once.
pub(crate) struct Checker<'a> {
    reader: PartReader<'a>,
    /// The fingerprints of the files that each part was found to hold.
    holdings: HashMap<PartId, HashSet<Fingerprint>>,
    unavailable: HashSet<PartId>,
}

/// Stands for a name, a size and a hash, in less memory.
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
    pub(crate) fn new(reader: PartReader<'a>) -> Self {
        Self { reader, holdings: HashMap::new(), unavailable: HashSet::new() }
    }

    /// Reads the parts of `snapshot` that have not been read yet, and returns how each was found.
    pub(crate) fn read_new_parts(
        &mut self,
        snapshot: &Snapshot,
    ) -> Vec<(Name, Part, PartCondition)> {
        let mut found = Vec::new();
        for part in &snapshot.parts {
            if !self.holdings.contains_key(&part.id) {
                found.push((self.reader.name(&part.id), *part, self.read(part)));
            }
        }
        found
    }

    fn read(&mut self, part: &Part) -> PartCondition {
        let (held, mut current) = (self.holdings.entry(part.id).or_default(), None);
        let read = self.reader.read(&part.id, &[], &mut |event| {
            match (event, &mut current) {
                (Event::Start(entry), _) => current = Some((entry, ContentHasher::default())),
                (Event::Data(offset, bytes), Some((_, hasher))) => hasher.add(offset, bytes),
                (Event::End, _) => {
                    if let Some((entry, hasher)) = current.take()
                        && entry.kind == EntryKind::File
                    {
                        held.insert(fingerprint(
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

    pub(crate) fn has_read_all_of(&self, snapshot: &Snapshot) -> bool {
        snapshot.parts.iter().all(|part| !self.unavailable.contains(&part.id))
    }

    /// The files of `snapshot` that its parts cannot give, and the hard links to them.
    pub(crate) fn lost_files<'s>(&self, snapshot: &'s Snapshot) -> Vec<&'s Item> {
        let (mut lost, mut lost_paths) = (Vec::new(), HashSet::new());
        for item in &snapshot.items {
            let is_lost = match item.stored_at().zip(item.hash()) {
                Some(((part, _), _)) if self.unavailable.contains(part) => false,
                Some(((part, name), hash)) => !self
                    .holdings
                    .get(part)
                    .is_some_and(|held| held.contains(&fingerprint(name, item.size, hash))),
                None => {
                    item.kind == crate::history::snapshot::ItemKind::HardLink
                        && lost_paths.contains(&item.link)
                }
            };
            if is_lost {
                lost.push(item);
                lost_paths.insert(&item.path);
            }
        }
        lost
    }
}
