//! Reading a history's parts. The snapshot has a hash of every file, which shows whether the bytes
//! from a part are right. So reading can always go on past damage.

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

/// The condition of a part, as far as the part was read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PartCondition {
    Sound,
    /// Some blocks are damaged, and parity has repaired all those that were needed.
    Repaired(ParityHealth),
    /// The part could not be read, and may be intact. The error has already been reported.
    Unavailable,
    /// The part is damaged. The damage has already been reported.
    Damaged,
}

impl PartReader<'_> {
    /// Passes the entries with these names to `visit`. If `names` is empty, the whole part is read
    /// in order.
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
            file::open(PartInput { input, may_seek: !names.is_empty() }, Strictness::Salvage)?;
        let mut plaintext = self.decryptor.unlock(locked)?.reader()?;
        let mut selection = Selection::new(names, None, Parents::Unwanted);
        let mut condition = PartCondition::Sound;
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

/// A part's file. If seeking is not allowed, the file is read as a stream, which checks its parity
/// blocks too.
struct PartInput<'a> {
    input: Input<'a>,
    may_seek: bool,
}

impl Source for PartInput<'_> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize, Error> {
        self.input.read(buffers)
    }

    fn extent(&mut self) -> Option<Range<u64>> {
        self.input.extent().filter(|_| self.may_seek)
    }

    fn jump(&mut self, offset: u64) -> Result<(), Error> {
        self.input.jump(offset)
    }
}

impl Seek for PartInput<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        if self.may_seek { self.input.seek(target) } else { Err(io::ErrorKind::NotSeekable.into()) }
    }
}
