//! Reading a history's parts. They only supply bytes, which a snapshot's hashes then judge, so
//! reading always goes on past damage.

use std::io::{self, IoSliceMut, Seek, SeekFrom};
use std::ops::Range;

use super::directory::{History, is_unavailable};
use super::events::{HistoryEvent, HistorySink};
use super::snapshot::PartId;
use crate::api::Decryptor;
use crate::archive::{self, Event, EventHandler, Parents, ReadMode, Selection, Stopped};
use crate::disk::Input;
use crate::error::Error;
use crate::failure::{Failure, Result};
use crate::file::{self, ParityHealth};
use crate::format::Strictness;
use crate::name::Name;
use crate::source::Source;

pub(crate) struct PartReader<'a> {
    pub history: &'a History,
    pub decryptor: &'a Decryptor,
    pub sink: &'a dyn HistorySink,
}

/// How a part was found to be, as far as it was read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PartCondition {
    Sound,
    /// Parity has lost blocks, and made up for those that were needed.
    Repaired(ParityHealth),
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
        visit: EventHandler<'_>,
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
        self.sink.on_history(&self.name(id), HistoryEvent::Damage(damage.into()));
        PartCondition::Damaged
    }

    fn try_to_read(
        &self,
        id: &PartId,
        names: &[&[u8]],
        visit: EventHandler<'_>,
    ) -> Result<PartCondition> {
        let input = History::open(&self.history.part_path(id), self.sink)?;
        let locked =
            file::open(PartInput { input, may_jump: !names.is_empty() }, Strictness::Salvage)?;
        let mut plaintext = self.decryptor.unlock(locked)?.reader()?;
        let (mut selection, mut condition) =
            (Selection::new(names, None, Parents::Unwanted), PartCondition::Sound);
        archive::read(&mut plaintext, &mut selection, ReadMode::Salvage, &mut |event| {
            let Event::Damage(damage) = event else { return visit(event) };
            condition = self.report(id, damage);
            Ok(())
        })?;
        let report = plaintext.report();
        let losses = report.parity_losses();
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
