//! The condition of each part that a restore has read.

use crate::archive::{EventHandler, Stopped};
use crate::failure::{Failure, HistoryError};
use crate::history::events::HistoryEvent;
use crate::history::parts::PartCondition;
use crate::history::reader::HistoryReader;
use crate::history::snapshot::{PartId, PartNumber, Snapshot};

/// A part may be read many times, and its troubles are reported only once.
pub(super) struct PartLog<'a> {
    pub reader: &'a HistoryReader<'a>,
    pub snapshot: &'a Snapshot,
    conditions: Vec<PartCondition>,
}

impl<'a> PartLog<'a> {
    pub(super) fn new(reader: &'a HistoryReader<'a>, snapshot: &'a Snapshot) -> Self {
        Self { reader, snapshot, conditions: vec![PartCondition::Sound; snapshot.parts.len()] }
    }

    fn id(&self, part: PartNumber) -> &'a PartId {
        &self.snapshot.parts[part as usize].id
    }

    pub(super) fn read_part(
        &mut self,
        part: PartNumber,
        names: &[&[u8]],
        visit: EventHandler<'_>,
    ) -> Result<(), Stopped> {
        let condition = self.reader.read_part(self.id(part), names, visit)?;
        self.note(part, condition);
        Ok(())
    }

    pub(super) fn note(&mut self, part: PartNumber, condition: PartCondition) {
        if !self.has_failed(part) && condition != PartCondition::Sound {
            self.conditions[part as usize] = condition;
        }
    }

    fn has_failed(&self, part: PartNumber) -> bool {
        matches!(
            self.conditions[part as usize],
            PartCondition::Damaged | PartCondition::Unavailable
        )
    }

    /// Reports `failure`, unless the part has failed before.
    pub(super) fn report(&mut self, part: PartNumber, failure: Failure) {
        if !self.has_failed(part) {
            self.note(part, self.reader.report_part(self.id(part), failure));
        }
    }

    /// Makes sure that a part which has not given some contents has been reported.
    pub(super) fn blame(&mut self, part: PartNumber) {
        self.report(part, HistoryError::PartUnlike.into());
    }

    /// Reports the repairs that parity has made, and returns whether any part is damaged.
    pub(super) fn finish(self) -> bool {
        for (part, condition) in self.snapshot.parts.iter().zip(&self.conditions) {
            if let PartCondition::Repaired(health) = condition {
                self.reader
                    .sink
                    .on_history(&self.reader.part_name(&part.id), HistoryEvent::Repaired(*health));
            }
        }
        self.conditions.contains(&PartCondition::Damaged)
    }
}
