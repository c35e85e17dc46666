//! All that a backup takes over from the history before it reads its sources.

use std::collections::BTreeSet;

use super::catalog::{Catalog, PartStatus};
use super::parent::ParentSnapshot;
use super::parent_search::{FoundParent, ParentEvidence, ParentSearch, SearchResult};
use super::refusals::{check_keys, check_sources};
use super::reliance::PartChecks;
use super::settings::{BackupKeys, BackupSettings};
use super::target::BackupTarget;
use crate::failure::{About, Failure, HistoryError, Result};
use crate::file::Layer;
use crate::folder::{SourcePath, SourceRoot, SourceScanner};
use crate::history::directory::{FileInfo, History};
use crate::history::events::{FullBackupReason, HistoryEvent, HistorySink};
use crate::history::snapshot::{Origin, RunId, Series, Snapshot, SnapshotHeader, Totals};
use crate::kdf;
use crate::name::Name;
use crate::os;

pub(super) struct Basis {
    /// The new snapshot's header, without what only the walk can show.
    pub header: SnapshotHeader,
    pub parent: Option<ParentSnapshot>,
    pub catalog: Catalog,
    pub layer: Layer,
    /// Whether the parent would serve as well as a new snapshot, if the tree has not changed.
    pub can_skip_snapshot: bool,
}

/// The run for which a basis is wanted.
pub(super) struct BasisBuilder<'a> {
    pub target: &'a BackupTarget<'a>,
    pub settings: &'a BackupSettings,
    pub sources: Vec<SourcePath>,
    pub roots: &'a [SourceRoot],
    pub scanner: &'a SourceScanner<'a>,
    pub sink: &'a dyn HistorySink,
}

impl BasisBuilder<'_> {
    /// Finds the parent, and refuses the run if it lacks something that the parent has.
    pub(super) fn build(self, keys: &mut dyn BackupKeys) -> Result<Basis> {
        let Self { target, settings, sink, .. } = self;
        let history = &target.history;
        let mut origin = self.own_origin()?;
        let SearchResult { parent, highest_rank } =
            ParentSearch { target, settings, origin: &origin, sink }.run(keys)?;
        if let Some(parent) = &parent {
            origin.series = parent.snapshot.series.clone();
        }

        let current_parent =
            parent.as_ref().filter(|parent| !matches!(parent.evidence, ParentEvidence::Outdated));
        let model = self.model_file(current_parent)?;
        let full_reason = match &model {
            Some((id, file)) => self
                .compare_keys(file, current_parent, keys)
                .about(&Name::of(&history.snapshot_path(id)))?,
            None => None,
        };
        let model = self.check_newer_file(current_parent, keys)?.or(model);
        let relies_on_parent =
            current_parent.is_some() && full_reason.is_none() && !settings.is_full;
        let old_layer = model
            .map(|(_, file)| file.layer)
            .filter(|layer| matches!(layer, Layer::Parity(_)))
            .unwrap_or_default();
        let layer = settings.layer.unwrap_or(old_layer);
        let header = self.new_header(origin, highest_rank, parent.as_ref(), keys)?;

        let mut basis = Basis {
            header,
            parent: None,
            catalog: Catalog::default(),
            layer,
            can_skip_snapshot: false,
        };
        let checks = PartChecks { history, settings, layer, sink };
        let is_newest =
            parent.as_ref().is_some_and(|parent| parent.is_newest || !parent.is_own_host);
        if let Some(FoundParent { mut snapshot, is_own_host, is_newest, .. }) = parent {
            let statuses = if relies_on_parent {
                checks.statuses(&mut snapshot, keys)
            } else {
                vec![PartStatus::Ignored; snapshot.parts.len()]
            };
            let Snapshot { header, items, pieces, parts, .. } = snapshot;
            basis.can_skip_snapshot = relies_on_parent
                && is_newest
                && layer == old_layer
                && !header.is_legacy
                && header.sources == self.sources
                && statuses.iter().all(|status| *status == PartStatus::Reusable);
            basis.catalog = Catalog::of_parent(parts, statuses, pieces);
            basis.parent = Some(ParentSnapshot::new(header, items, is_own_host));
        }
        if !settings.starts_over {
            self.check_sources(basis.parent.as_ref(), is_newest)?;
        }

        if let Some(reason) = full_reason {
            sink.on_history(&history.name(), HistoryEvent::FullBackup(reason));
        }
        if let Some(host) = basis
            .parent
            .as_ref()
            .filter(|parent| !parent.is_own_host)
            .and_then(|parent| parent.header.host())
        {
            sink.on_history(&history.name(), HistoryEvent::OtherHost(host.into()));
        }
        if let Some(series) = basis.header.series().filter(|_| !settings.is_full) {
            checks.resume(&target.state.unfinished_parts, series, keys, &mut basis.catalog);
        }
        Ok(basis)
    }

    /// The origin of a snapshot that has no parent.
    fn own_origin(&self) -> Result<Origin> {
        let mut origin = match &self.target.state.origin {
            Some(saved) => saved.clone(),
            None => Origin { series: Series::random()?, host: os::host_name() },
        };
        if let Some(host) = &self.settings.host {
            origin.host.clone_from(host);
        }
        Ok(origin)
    }

    /// The snapshot whose keys, signature and parity the run must keep up: the parent, or else the last
    /// one by name whose header can be read.
    fn model_file(&self, parent: Option<&FoundParent>) -> Result<Option<(RunId, FileInfo)>> {
        let history = &self.target.history;
        let read =
            |id: &RunId| History::read_info(&history.snapshot_path(id)).map(|file| (*id, file));
        match parent {
            Some(parent) => read(&parent.snapshot.header.id).map(Some),
            None => Ok(history.snapshots.iter().rev().find_map(|id| read(id).ok())),
        }
    }

    /// A state may be stale, so a writer that cannot read a newer snapshot must keep up that one's keys,
    /// signature and parity too. Returns that snapshot's file, if there is one.
    fn check_newer_file(
        &self,
        parent: Option<&FoundParent>,
        keys: &dyn BackupKeys,
    ) -> Result<Option<(RunId, FileInfo)>> {
        let Some(parent) =
            parent.filter(|parent| matches!(parent.evidence, ParentEvidence::Remembered))
        else {
            return Ok(None);
        };
        let newer = self.model_file(None)?.filter(|(id, _)| *id > parent.snapshot.header.id);
        if let Some((id, file)) = &newer {
            self.compare_keys(file, None, keys)
                .about(&Name::of(&self.target.history.snapshot_path(id)))?;
        }
        Ok(newer)
    }

    /// Refuses a run that leaves out a key or the signature of `model`. If `model` is the file of
    /// `parent`, returns any difference that keeps the run from reusing the parent's parts.
    fn compare_keys(
        &self,
        model: &FileInfo,
        parent: Option<&FoundParent>,
        keys: &dyn BackupKeys,
    ) -> Result<Option<FullBackupReason>, HistoryError> {
        let options = &self.settings.options;
        let diff = keys.compare_with(&model.header, options.backend);
        let old_digest = parent.map(|parent| &parent.snapshot.header.keys);
        let new_digest = old_digest.map(|old| keys.digest(old.salt));
        let digests = old_digest.zip(new_digest.as_ref());
        if !self.settings.starts_over {
            check_keys(&model.header, &diff, digests, options.signer.is_some())?;
        }
        let has_same_digest = digests.is_some_and(|(old, new)| old.all == new.all);
        let has_same_keys = match parent.map(|parent| &parent.evidence) {
            None => return Ok(None),
            Some(ParentEvidence::Opened(signer)) => {
                if signer.as_ref() != options.signer.as_ref().map(|key| &key.public) {
                    let is_replaced = signer.is_some() && !self.settings.starts_over;
                    return Ok(Some(if is_replaced {
                        FullBackupReason::OtherSigner
                    } else {
                        FullBackupReason::OtherKeys
                    }));
                }
                !diff.has_other_keys() && (diff.unknown.is_empty() || has_same_digest)
            }
            Some(_) => has_same_digest,
        };
        Ok((!has_same_keys).then_some(FullBackupReason::OtherKeys))
    }

    /// `is_newest` says whether `parent` shows what the sources held last time.
    fn check_sources(&self, parent: Option<&ParentSnapshot>, is_newest: bool) -> Result<()> {
        if let Some(parent) = parent {
            check_sources(parent, &self.sources, self.roots, self.scanner)?;
        }
        if !is_newest
            && !self.target.history.snapshots.is_empty()
            && let Some(root) = self.roots.iter().find(|root| self.scanner.has_nothing(root))
        {
            return Err(Failure::new(&Name::of(&root.given), HistoryError::SourcePerhapsEmptied));
        }
        Ok(())
    }

    fn new_header(
        &self,
        origin: Origin,
        highest_rank: u64,
        parent: Option<&FoundParent>,
        keys: &dyn BackupKeys,
    ) -> Result<SnapshotHeader> {
        let history = &self.target.history;
        let id = history.next_id()?;
        let mut adopts: BTreeSet<RunId> = history.snapshots.iter().copied().collect();
        match parent.map(|parent| &parent.snapshot.header) {
            Some(old) if !old.is_legacy => adopts.retain(|id| old.adopts.contains(id)),
            None if self.target.is_known() => adopts.clear(),
            _ => {}
        }
        let mut salt = [0; 32];
        kdf::fill_random(&mut salt)?;
        Ok(SnapshotHeader {
            id,
            is_legacy: false,
            sources: self.sources.clone(),
            origin: Some(origin),
            rank: u64::try_from(id.time.as_second())
                .unwrap_or(0)
                .max(highest_rank.saturating_add(1)),
            adopts,
            is_mass_change: false,
            totals: Totals::default(),
            keys: keys.digest(salt),
        })
    }
}
