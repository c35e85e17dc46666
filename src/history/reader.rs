//! Opening a history's files, and reading its snapshots.

use std::io::{self, Read};
use std::path::Path;

use super::directory::History;
use super::events::HistorySink;
use super::input::{Access, HistoryInput};
use super::snapshot::{PathFilter, RunId, Series, Snapshot, SnapshotHeader};
use crate::api::Decryptor;
use crate::error::Error;
use crate::failure::{About, ArchiveResult, Failure, Result, Status};
use crate::file::{self, ReadReport};
use crate::format::Strictness;
use crate::keys::VerifyingKey;
use crate::keys::plugin::PLUGIN;
use crate::name::Name;

#[derive(Clone, Copy)]
pub(crate) struct HistoryReader<'a> {
    pub history: &'a History,
    pub decryptor: &'a Decryptor,
    pub sink: &'a dyn HistorySink,
    /// How a snapshot's own damage is treated. Parts are always read past damage.
    pub strictness: Strictness,
    pub threads: usize,
}

/// The evidence that an encrypted file itself gives about its writer.
#[derive(Clone)]
pub(crate) struct Authorship {
    /// Whether someone who knows only a public key could have written the file.
    pub has_public_slot: bool,
    pub signer: Option<VerifyingKey>,
}

/// A snapshot that has been decrypted and parsed.
pub(crate) struct OpenedSnapshot {
    pub snapshot: Snapshot,
    pub name: Name,
    /// The length of the snapshot's file.
    pub stored_len: u64,
    pub report: ReadReport,
    pub authorship: Authorship,
}

/// A file whose header has been checked.
pub(super) struct OpenFile<'a> {
    pub plaintext: file::Reader<HistoryInput<'a>>,
    stored_len: u64,
    authorship: Authorship,
    /// The error that has ended reading. A parser sees only that some I/O error occurred.
    failure: Option<Error>,
}

impl Read for OpenFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.plaintext.frames.read(buffer).map_err(|error| {
            self.failure = Some(error);
            io::Error::from(io::ErrorKind::InvalidData)
        })
    }
}

impl OpenFile<'_> {
    /// Replaces a parser's error with the error of decryption that has caused it, if there is one.
    fn blame<T>(&mut self, parsed: ArchiveResult<T>) -> Result<T> {
        parsed.map_err(|error| self.failure.take().map_or(error.into(), Failure::from))
    }
}

impl<'a> HistoryReader<'a> {
    /// Whether opening a file may start a plugin, which may need a touch each time.
    pub(crate) fn has_plugin(&self) -> bool {
        self.decryptor.keyring.delegates.iter().any(|key| key.slot_type() == &PLUGIN)
    }

    /// How many threads may open files beside the calling one.
    pub(super) fn worker_count(&self) -> usize {
        if self.threads > 1 && !self.has_plugin() { self.threads } else { 0 }
    }

    pub(super) fn open(
        &self,
        path: &Path,
        access: Access,
        strictness: Strictness,
    ) -> Result<OpenFile<'a>> {
        let name = Name::of(path);
        let input = History::open(path, self.sink)?;
        let stored_len = input.stat.len;
        let locked =
            file::open(HistoryInput::new(input, access, self.sink), strictness).about(&name)?;
        let has_public_slot =
            locked.header.slot_types().any(|slot| slot.is_none_or(|slot| slot.is_public));
        let plaintext =
            self.decryptor.unlock(locked).and_then(|opened| opened.reader()).about(&name)?;
        let authorship = Authorship { has_public_slot, signer: plaintext.report().signer };
        Ok(OpenFile { plaintext, stored_len, authorship, failure: None })
    }

    /// Reads only the first line of a snapshot.
    pub(super) fn read_header(&self, id: &RunId) -> Result<(SnapshotHeader, Authorship)> {
        let path = self.history.snapshot_path(id);
        let mut file = self.open(&path, Access::Random, self.strictness)?;
        let parsed = SnapshotHeader::parse(&mut file);
        let header = file.blame(parsed).about(&Name::of(&path))?;
        check_id(&header, id).about(&Name::of(&path))?;
        Ok((header, file.authorship))
    }

    /// Reads a snapshot. `legacy_series` and `filter` are as for [`Snapshot::parse`].
    pub(crate) fn read_snapshot(
        &self,
        id: &RunId,
        legacy_series: &Series,
        filter: Option<PathFilter<'_>>,
    ) -> Result<OpenedSnapshot> {
        let path = self.history.snapshot_path(id);
        let name = Name::of(&path);
        let mut file = self.open(&path, Access::InOrder, self.strictness)?;
        let parsed = Snapshot::parse(&mut file, legacy_series, filter);
        let snapshot = file.blame(parsed).about(&name)?;
        check_id(&snapshot.header, id).about(&name)?;
        let report = file.plaintext.report();
        Ok(OpenedSnapshot {
            snapshot,
            name,
            stored_len: file.stored_len,
            report,
            authorship: file.authorship,
        })
    }

    /// Reads the snapshots `ids`, which are sorted, from the last to the first. In that order each
    /// snapshot of version 1 can take the series of a later one, whose digests are then comparable
    /// with its own.
    pub(crate) fn read_backwards(
        &self,
        ids: &[RunId],
    ) -> Result<impl Iterator<Item = Result<OpenedSnapshot>>> {
        let mut series = Series::random()?;
        Ok(ids.iter().rev().map(move |id| {
            let opened = self.read_snapshot(id, &series, None)?;
            series = opened.snapshot.series.clone();
            Ok(opened)
        }))
    }
}

fn check_id(header: &SnapshotHeader, named: &RunId) -> Result<()> {
    if header.id == *named {
        return Ok(());
    }
    let message =
        format!("the snapshot is damaged: it was written as {}, and has been renamed", header.id);
    Err(Failure::message(Status::Damaged, message))
}
