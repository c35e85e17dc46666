//! Finding the snapshot that a backup builds on. Without one, everything is stored.

use super::directory::{History, read_snapshot};
use super::events::{FullBackupReason, HistoryEvent, HistorySink};
use super::parent::{ParentSnapshot, Requirements};
use super::settings::{BackupKeys, BackupSettings, Reuse};
use super::snapshot::{RunId, Snapshot};
use super::state::State;
use crate::api::Decryptor;
use crate::disk::{NoObserver, Target};
use crate::error::{Error, ErrorKind};
use crate::failure::{About, Failure, HistoryError, Result, Status};
use crate::file;
use crate::folder::SourceScanner;
use crate::format::{Header, Strictness};
use crate::keys::Keyring;
use crate::name::Name;

pub(super) struct ParentSearch<'a> {
    pub history: &'a History,
    pub settings: &'a BackupSettings<'a>,
    pub scanner: &'a SourceScanner<'a>,
    pub sink: &'a dyn HistorySink,
}

impl ParentSearch<'_> {
    pub(super) fn run(&self, keys: &mut dyn BackupKeys) -> Result<Option<ParentSnapshot>> {
        let Self { history, settings, scanner, .. } = self;
        let parent = match &settings.state_file {
            Some(state_file) if !settings.can_read_history => {
                self.search_state(state_file, keys)?
            }
            _ => self.search_history(keys)?,
        };
        let knows_newest = history.snapshots.is_empty()
            || parent.as_ref().is_some_and(|parent| parent.is_newest_in(history));
        if !knows_newest
            && settings.reuse != Reuse::Nothing
            && let Some(root) = settings.roots.iter().find(|root| scanner.has_nothing(root))
        {
            return Err(Failure::new(&Name::of(&root.given), HistoryError::SourcePerhapsEmptied));
        }
        Ok(parent)
    }

    /// Takes the newest snapshot that is not damaged.
    fn search_history(&self, keys: &mut dyn BackupKeys) -> Result<Option<ParentSnapshot>> {
        let options = &self.settings.options;
        let mut decryptor =
            Decryptor { keyring: keys.keyring().clone(), backend: Some(options.backend) };
        decryptor
            .keyring
            .signers
            .keys
            .extend(options.signer.as_ref().map(|key| key.public.clone()));
        for id in self.history.snapshots.iter().rev() {
            // Even a run that starts over tries its secrets on the snapshot, so that new files
            // share the old Argon2 salt.
            let read = self.read(id, &decryptor, keys);
            if self.settings.reuse == Reuse::Nothing {
                return Ok(None);
            }
            let name = Name::of(&self.history.snapshot_path(id));
            match read {
                Ok(snapshot) => return self.build_on_opened(snapshot, decryptor.keyring, keys),
                Err(failure) if failure.status() == Status::Damaged => {
                    self.sink.on_history(&name, HistoryEvent::SnapshotPassedOver(failure));
                }
                Err(failure) if failure.status() == Status::WrongSigner => {
                    self.sink
                        .on_history(&name, HistoryEvent::FullBackup(FullBackupReason::OtherSigner));
                    break;
                }
                Err(failure) => return Err(failure),
            }
        }
        // No snapshot could be opened, so the secrets are tried on a part. Otherwise a mistyped
        // passphrase would go unnoticed.
        if !self.history.snapshots.is_empty()
            && let Some(part) = self.history.newest_part()
            && let Ok(info) = History::read_info(&part)
            && let Some(secret) = keys.try_on(&info.header, options.backend)
        {
            return Err(Failure::new(&Name::of(&part), HistoryError::OtherSecret(secret)));
        }
        Ok(None)
    }

    fn read(
        &self,
        id: &RunId,
        decryptor: &Decryptor,
        keys: &mut dyn BackupKeys,
    ) -> Result<Snapshot> {
        let path = self.history.snapshot_path(id);
        let name = Name::of(&path);
        let locked =
            file::open(History::open(&path, &NoObserver)?, Strictness::Strict).about(&name)?;
        if let Some(secret) = keys.try_on(&locked.header, self.settings.options.backend) {
            return Err(Failure::new(&name, HistoryError::OtherSecret(secret)));
        }
        let mut opened = decryptor.unlock(locked).map_err(|error| match error {
            Error::WrongSecret => Failure::new(&name, HistoryError::OtherSecret("secret")),
            error => Failure::new(&name, error),
        })?;
        let snapshot = read_snapshot(&mut opened, id)?;
        if let Some(health) = opened.report().parity {
            self.sink.on_history(&name, HistoryEvent::Repaired(health));
        }
        Ok(snapshot)
    }

    fn build_on_opened(
        &self,
        snapshot: Snapshot,
        keyring: Keyring,
        keys: &dyn BackupKeys,
    ) -> Result<Option<ParentSnapshot>> {
        // A hardware token would need a touch for each part, so only the other secrets are tried.
        let has_delegates = !keyring.delegates.is_empty();
        let keyring = Keyring { delegates: Vec::new(), ..keyring };
        let options = &self.settings.options;
        let opens = |header: &Header| match file::check_keyring(header, &keyring, options.backend) {
            Err(error) => has_delegates && error.kind() == ErrorKind::WrongSecret,
            Ok(_) => true,
        };
        let requirements = Requirements { layer: options.layer, checksums: None, opens: &opens };
        self.build_on(snapshot, Some(&requirements), keys)
    }

    fn search_state(&self, file: &Target, keys: &dyn BackupKeys) -> Result<Option<ParentSnapshot>> {
        if self.settings.reuse == Reuse::Nothing || self.history.snapshots.is_empty() {
            return Ok(None);
        }
        let report = |reason| self.sink.on_history(&file.name, HistoryEvent::FullBackup(reason));
        let state = State::read(file)?;
        let snapshot = state.as_ref().and_then(|state| Snapshot::parse(&state.plaintext).ok());
        let (Some(state), Some(snapshot)) = (state, snapshot) else {
            let exists = file.existing.is_some();
            report(if exists {
                FullBackupReason::StateDamaged
            } else {
                FullBackupReason::StateMissing
            });
            return Ok(None);
        };
        if !state.matches_snapshot(self.history, &snapshot.head.id) {
            let parent = self.build_on(snapshot, None, keys)?;
            report(FullBackupReason::StateOutdated);
            return Ok(parent);
        }
        if self.history.snapshots.last() != Some(&snapshot.head.id) {
            self.sink.on_history(&file.name, HistoryEvent::StateIsBehind);
        }
        let State { checksums, plaintext } = state;
        drop(plaintext);
        let layer = self.settings.options.layer;
        let requirements = Requirements { layer, checksums: Some(&checksums), opens: &|_| true };
        self.build_on(snapshot, Some(&requirements), keys)
    }

    /// Checks the sources against `snapshot`, and makes it the parent. Only the parts that meet
    /// `requirements` are reused.
    fn build_on(
        &self,
        snapshot: Snapshot,
        requirements: Option<&Requirements<'_>>,
        keys: &dyn BackupKeys,
    ) -> Result<Option<ParentSnapshot>> {
        let mut parent = ParentSnapshot::new(snapshot);
        parent.check_sources(self.settings.roots, self.scanner)?;
        let old_keys = parent.snapshot.head.keys;
        if keys.digest(old_keys.salt) != old_keys {
            let event = HistoryEvent::FullBackup(FullBackupReason::OtherKeys);
            self.sink.on_history(&self.history.name(), event);
        } else if let Some(requirements) = requirements
            && self.settings.reuse == Reuse::Contents
        {
            parent.rely_on_parts(self.history, requirements, self.sink);
        }
        Ok(Some(parent))
    }
}
