//! Reading a history's parts. The snapshot has a digest of every file and piece, which shows whether
//! the bytes from a part are right. So reading can always go on past damage.

use super::directory::is_unavailable;
use super::events::HistoryEvent;
use super::input::Access;
use super::reader::HistoryReader;
use super::snapshot::{Digest, Part, PartId, Series};
use crate::archive::{
    self, ContentHasher, Entry, EntryKind, Event, EventHandler, Parents, ReadMode, Selection,
    Stopped,
};
use crate::failure::{Failure, HistoryError, Result};
use crate::file::ParityHealth;
use crate::format::Strictness;
use crate::name::Name;

/// The condition of a part, as far as the part was read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PartCondition {
    Sound,
    /// Some blocks are damaged, and parity has repaired all those that were needed.
    Repaired(ParityHealth),
    /// The part could not be read, and may be intact. The error has already been reported.
    Unavailable,
    /// The part is damaged. The damage has already been reported.
    Damaged,
}

/// How a snapshot finds a member in its part.
pub(super) enum Address<'a> {
    Name(&'a [u8]),
    /// The offset of the marker before the member's own zstd frame.
    Offset(u64),
}

impl HistoryReader<'_> {
    /// Passes the entries with these names to `visit`. If `names` is empty, the whole part is read
    /// in order.
    pub(super) fn read_part(
        &self,
        id: &PartId,
        names: &[&[u8]],
        visit: EventHandler<'_>,
    ) -> Result<PartCondition, Stopped> {
        match self.try_to_read_part(id, names, visit) {
            Err(Failure::Archive(archive::Error::Stopped(_))) => Err(Stopped),
            Err(failure) => Ok(self.report_part(id, failure)),
            Ok(condition) => Ok(condition),
        }
    }

    /// Reads all of a part and checks its length. `on_member` gets the size and digest of each intact
    /// member, once for each address by which a restore could fetch it.
    pub(super) fn scan_part(
        &self,
        part: &Part,
        series: &Series,
        on_member: &mut dyn FnMut(Address<'_>, u64, &Digest),
    ) -> PartCondition {
        let mut current: Option<(Entry, ContentHasher)> = None;
        let mut just_ended: Option<(u64, Digest)> = None;
        let read = self.read_part(&part.id, &[], &mut |event| {
            match (event, &mut current, just_ended.take()) {
                (Event::Start(entry), ..) => current = Some((entry, ContentHasher::default())),
                (Event::Data(offset, bytes), Some((_, hasher)), _) => hasher.add(offset, bytes),
                (Event::End, ..) => {
                    if let Some((entry, hasher)) = current.take()
                        && entry.kind == EntryKind::File
                    {
                        let digest = series.digest(&hasher.finish(entry.size));
                        on_member(Address::Name(&entry.path), entry.size, &digest);
                        just_ended = Some((entry.size, digest));
                    }
                }
                (Event::OwnFrame(offset), _, Some((size, digest))) => {
                    on_member(Address::Offset(offset), size, &digest);
                }
                _ => {}
            }
            Ok(())
        });
        match read.unwrap_or(PartCondition::Damaged) {
            PartCondition::Sound if self.history.check_part(part).is_err() => {
                self.report_part(&part.id, HistoryError::PartUnlike)
            }
            condition => condition,
        }
    }

    pub(super) fn part_name(&self, id: &PartId) -> Name {
        Name::of(&self.history.part_path(id))
    }

    /// Reports why some of a part cannot be read, and returns the condition that this shows.
    pub(super) fn report_part(&self, id: &PartId, failure: impl Into<Failure>) -> PartCondition {
        let failure: Failure = failure.into();
        let name = self.part_name(id);
        if !is_unavailable(&failure) {
            self.sink.on_history(&name, HistoryEvent::Damage(failure));
            return PartCondition::Damaged;
        }
        let has_subject = failure.subject().is_some();
        self.sink.fail(&if has_subject { failure } else { Failure::new(&name, failure) });
        PartCondition::Unavailable
    }

    /// Marks a damaged part, so that the next backup heals the history, and reports the outcome.
    pub(crate) fn mark_part(&self, id: &PartId) {
        let is_marked = self.history.mark_damaged(id).is_ok();
        let event = if is_marked { HistoryEvent::PartMarked } else { HistoryEvent::PartNotMarked };
        self.sink.on_history(&self.part_name(id), event);
    }

    fn try_to_read_part(
        &self,
        id: &PartId,
        names: &[&[u8]],
        visit: EventHandler<'_>,
    ) -> Result<PartCondition> {
        let access = if names.is_empty() { Access::InOrder } else { Access::Random };
        let mut plaintext =
            self.open(&self.history.part_path(id), access, Strictness::Salvage)?.plaintext;
        let mut selection = Selection::new(names, None, Parents::Unwanted);
        let mut condition = PartCondition::Sound;
        archive::read(&mut plaintext, &mut selection, ReadMode::Salvage, &mut |event| {
            let Event::Damage(damage) = event else { return visit(event) };
            condition = self.report_part(id, damage);
            Ok(())
        })?;
        let report = plaintext.report();
        let losses = report.parity_losses();
        for damage in [report.header_damage, report.layer_damage].into_iter().flatten() {
            condition = self.report_part(id, damage);
        }
        Ok(match losses {
            Some(health) if condition == PartCondition::Sound => PartCondition::Repaired(health),
            _ => condition,
        })
    }
}
