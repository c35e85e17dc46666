//! Finding and reading the snapshot that a backup builds on, in the history or in the state.

use std::path::Path;

use jiff::Timestamp;

use super::parent_choice::{ParentChoice, choose_parent};
use super::settings::{BackupKeys, BackupSettings};
use super::target::BackupTarget;
use crate::api::Decryptor;
use crate::disk::NoObserver;
use crate::error::Error;
use crate::failure::{Failure, HistoryError, Result, Status};
use crate::format::Strictness;
use crate::history::directory::{History, is_unavailable};
use crate::history::events::{FullBackupReason, HistoryEvent, HistorySink};
use crate::history::index::{SnapshotIndex, Trust};
use crate::history::reader::{HistoryReader, OpenedSnapshot};
use crate::history::selection::may_be_newer;
use crate::history::snapshot::{Origin, RunId, Snapshot, SnapshotHeader};
use crate::keys::VerifyingKey;
use crate::keys::plugin::PLUGIN;
use crate::name::Name;

pub(super) struct ParentSearch<'a> {
    pub target: &'a BackupTarget<'a>,
    pub settings: &'a BackupSettings,
    /// The run's host, and the series that it takes unless its parent has one.
    pub origin: &'a Origin,
    pub sink: &'a dyn HistorySink,
}

#[derive(Default)]
pub(super) struct SearchResult {
    pub parent: Option<FoundParent>,
    /// The highest rank of any snapshot that the run trusts.
    pub highest_rank: u64,
}

pub(super) struct FoundParent {
    pub snapshot: Snapshot,
    pub is_own_host: bool,
    /// Whether every snapshot that may be newer is known to be another host's.
    pub is_newest: bool,
    pub evidence: ParentEvidence,
}

/// How the run knows its parent.
pub(super) enum ParentEvidence {
    /// The snapshot has been decrypted, and has this signer.
    Opened(Option<VerifyingKey>),
    /// The state has a copy, and the snapshot's file is as it was written.
    Remembered,
    /// The state has a copy, but the file is gone or has changed. The copy serves only for comparing.
    Outdated,
}

impl ParentSearch<'_> {
    pub(super) fn run(&self, keys: &mut dyn BackupKeys) -> Result<SearchResult> {
        if self.target.history.snapshots.is_empty() {
            Ok(SearchResult::default())
        } else if self.settings.can_read_history {
            self.search_history(keys)
        } else {
            Ok(self.search_state())
        }
    }

    fn report_full_backup(&self, name: &Name, reason: FullBackupReason) {
        if !self.settings.starts_over {
            self.sink.on_history(name, HistoryEvent::FullBackup(reason));
        }
    }

    fn search_history(&self, keys: &mut dyn BackupKeys) -> Result<SearchResult> {
        let history = &self.target.history;
        let mut decryptor = Decryptor {
            keyring: keys.keyring().clone(),
            backend: Some(self.settings.options.backend),
        };
        let delegate_count = decryptor.keyring.delegates.len();
        if self.settings.is_dry_run {
            decryptor.keyring.delegates.retain(|key| key.slot_type() != &PLUGIN);
        }
        let lacks_plugin = decryptor.keyring.delegates.len() < delegate_count;
        let reader = HistoryReader {
            history,
            decryptor: &decryptor,
            sink: self.sink,
            strictness: Strictness::Strict,
            threads: 1,
        };

        let mut unopened = Vec::new();
        let last = match self.read_last(&reader, keys, &mut unopened) {
            Err(failure) if lacks_plugin && is_wrong_secret(&failure) => {
                self.report_full_backup(&history.name(), FullBackupReason::NeedsPlugin);
                return Ok(SearchResult::default());
            }
            // The secrets are new, so some older snapshots at most will open.
            Err(failure)
                if self.settings.starts_over
                    && !matches!(failure.status(), Status::Failed | Status::Usage) =>
            {
                None
            }
            Err(failure) if is_wrong_secret(&failure) => {
                let name = failure.subject().cloned().unwrap_or(history.name());
                return Err(Failure::new(&name, HistoryError::OtherSecret("secret")));
            }
            last => last?,
        };
        let index = self.read_index(&reader, last.as_ref(), unopened);
        self.open_parent(&reader, index, last)
    }

    /// Reads the last snapshot by name that is not damaged, and fails if any secret does not fit it.
    fn read_last(
        &self,
        reader: &HistoryReader<'_>,
        keys: &mut dyn BackupKeys,
        damaged: &mut Vec<(RunId, Failure)>,
    ) -> Result<Option<OpenedSnapshot>> {
        let history = reader.history;
        for id in history.snapshots.iter().rev() {
            self.try_secrets_on(&history.snapshot_path(id), keys)?;
            match reader.read_snapshot(id, &self.origin.series, None) {
                Err(failure) if failure.status() == Status::Damaged => {
                    self.pass_over(id, failure, damaged);
                }
                read => return read.map(Some),
            }
        }
        // No snapshot could be opened, so the secrets are tried on a part. Otherwise a mistyped
        // passphrase would go unnoticed.
        if let Some(part) = history.parts.last() {
            self.try_secrets_on(&history.part_path(part), keys)?;
        }
        Ok(None)
    }

    /// Even a run that starts over tries its secrets, so that new files share the old Argon2 salt.
    fn try_secrets_on(&self, path: &Path, keys: &mut dyn BackupKeys) -> Result<()> {
        let header = match History::read_info(path) {
            Ok(info) => info.header,
            Err(failure) if failure.status() == Status::Damaged => return Ok(()),
            Err(failure) => return Err(failure),
        };
        match keys.try_on(&header, self.settings.options.backend) {
            Some(secret) if !self.settings.starts_over => {
                Err(Failure::new(&Name::of(path), HistoryError::OtherSecret(secret)))
            }
            _ => Ok(()),
        }
    }

    fn pass_over(&self, id: &RunId, failure: Failure, unopened: &mut Vec<(RunId, Failure)>) {
        let name = Name::of(&self.target.history.snapshot_path(id));
        self.sink.on_history(&name, HistoryEvent::SnapshotPassedOver(failure));
        unopened.push((*id, HistoryError::PartUnlike.into()));
    }

    /// Reads the first lines of the snapshots that have not been tried yet. A plugin may need a touch
    /// for each, so with one only `last` counts.
    fn read_index(
        &self,
        reader: &HistoryReader<'_>,
        last: Option<&OpenedSnapshot>,
        mut unopened: Vec<(RunId, Failure)>,
    ) -> SnapshotIndex {
        let ids = &reader.history.snapshots;
        let untried = &ids[..ids.len() - unopened.len() - usize::from(last.is_some())];
        let mut headers = Vec::from_iter(
            last.map(|last| (last.snapshot.header.clone(), last.authorship.clone())),
        );
        for id in untried.iter().filter(|_| !reader.has_plugin()) {
            match reader.read_header(id) {
                Ok(header) => headers.push(header),
                Err(failure) => unopened.push((*id, failure)),
            }
        }
        let trust = Trust {
            signers: Vec::from_iter(
                self.settings.options.signer.as_ref().map(|key| key.public.clone()),
            ),
            series: self.target.state.origin.as_ref().map(|origin| origin.series.clone()),
            expects_series: self.target.is_known(),
            trusts_all: self.settings.trusts_all_snapshots,
        };
        SnapshotIndex::new(headers, unopened, &trust)
    }

    fn open_parent(
        &self,
        reader: &HistoryReader<'_>,
        mut index: SnapshotIndex,
        mut last: Option<OpenedSnapshot>,
    ) -> Result<SearchResult> {
        let trusted = index.opened.iter().filter(|info| info.is_trusted);
        let highest_rank = trusted.map(|info| info.header.rank).max().unwrap_or(0);
        let host = &self.origin.host;
        while let Some(ParentChoice { parent, is_own_host }) =
            choose_parent(&index, host, self.target.is_known())
        {
            let header: SnapshotHeader = parent.header.clone();
            let series = header.series().unwrap_or(&self.origin.series);
            let is_parent = |last: &OpenedSnapshot| {
                last.snapshot.header.id == header.id && last.snapshot.series == *series
            };
            let read = last
                .take()
                .filter(is_parent)
                .map_or_else(|| reader.read_snapshot(&header.id, series, None), Ok);
            let mut opened = match read {
                Err(failure) if !is_unavailable(&failure) => {
                    index.opened.retain(|info| info.header.id != header.id);
                    self.pass_over(&header.id, failure, &mut index.unopened);
                    continue;
                }
                read => read?,
            };
            if let Some(health) = opened.report.parity {
                self.sink.on_history(&opened.name, HistoryEvent::Repaired(health));
            }
            let is_newest = is_own_host && is_newest_of_host(&index, &header);
            let highest_rank = highest_rank.max(header.rank);
            opened.snapshot.header.origin = header.origin;
            let evidence = ParentEvidence::Opened(opened.authorship.signer);
            let parent =
                FoundParent { snapshot: opened.snapshot, is_own_host, is_newest, evidence };
            return Ok(SearchResult { parent: Some(parent), highest_rank });
        }
        if !index.opened.is_empty() {
            let event = HistoryEvent::FullBackup(FullBackupReason::NothingTrusted);
            self.sink.on_history(&reader.history.name(), event);
        }
        Ok(SearchResult { parent: None, highest_rank })
    }

    fn search_state(&self) -> SearchResult {
        let BackupTarget { history, state, state_path, .. } = self.target;
        let name = state_path.as_deref().map_or(history.name(), Name::of);
        let record = state.last_snapshot.as_ref();
        let parsed = record.and_then(|record| {
            Snapshot::parse(&record.listing[..], &self.origin.series, None).ok()
        });
        let (Some(record), Some(mut snapshot)) = (record, parsed) else {
            let is_damaged = record.is_some()
                || !state.is_tidy && state_path.as_deref().is_some_and(Path::exists);
            let reason = if is_damaged {
                FullBackupReason::StateDamaged
            } else {
                FullBackupReason::StateMissing
            };
            self.report_full_backup(&name, reason);
            return SearchResult::default();
        };
        // A state of version 0.3 has the parts' checksums beside its snapshot.
        for part in &mut snapshot.parts {
            if let Some(digits) = record.checksums.get(&part.id.to_string()) {
                part.checksum = base16ct::lower::decode_vec(digits)
                    .ok()
                    .and_then(|bytes| bytes.try_into().ok());
            }
        }
        let id = snapshot.header.id;
        let recorded_hash = record.checksums.get(&id.snapshot_name());
        let is_intact = hash_of_file(&history.snapshot_path(&id))
            .is_ok_and(|hash| Some(&hash) == recorded_hash);
        let is_newest = is_intact && history.snapshots.last() == Some(&id);
        if !is_intact {
            self.report_full_backup(&name, FullBackupReason::StateOutdated);
        } else if !is_newest {
            self.sink.on_history(&name, HistoryEvent::StateIsBehind);
        }
        let evidence =
            if is_intact { ParentEvidence::Remembered } else { ParentEvidence::Outdated };
        let is_own_host = snapshot.header.host().is_none_or(|host| host == self.origin.host);
        let highest_rank = snapshot.header.rank;
        let is_newest = is_newest && is_own_host;
        SearchResult {
            parent: Some(FoundParent { snapshot, is_own_host, is_newest, evidence }),
            highest_rank,
        }
    }
}

/// Whether a reader who asks for the host of `parent` would get that snapshot.
fn is_newest_of_host(index: &SnapshotIndex, parent: &SnapshotHeader) -> bool {
    let now = Timestamp::now();
    let mut newer = index.opened.iter().filter(|info| info.header.age_order() > parent.age_order());
    newer.all(|info| info.is_trusted && info.header.host() != parent.host())
        && !index.unopened.iter().any(|(id, _)| may_be_newer(id, &parent.id, now))
}

fn is_wrong_secret(failure: &Failure) -> bool {
    matches!(failure.cause(), Failure::Library(Error::WrongSecret))
}

/// The hash by which a state recognises its snapshot's file.
pub(super) fn hash_of_file(path: &Path) -> Result<String> {
    Ok(History::open(path, &NoObserver)?.hash()?.to_string())
}
