//! Deciding which of the history's parts a new snapshot may need.

use std::collections::BTreeSet;

use super::catalog::{Catalog, PartStatus, used_weights};
use super::settings::{BackupKeys, BackupSettings};
use crate::error::ErrorKind;
use crate::failure::{Failure, HistoryError, Result};
use crate::file::{self, Layer};
use crate::format::Header;
use crate::history::directory::{FileInfo, History};
use crate::history::events::{HistoryEvent, HistorySink};
use crate::history::snapshot::{Part, PartId, Series, Snapshot};
use crate::history::state::Record;
use crate::keys::Keyring;
use crate::name::Name;

pub(super) struct PartChecks<'a> {
    pub history: &'a History,
    pub settings: &'a BackupSettings,
    /// The layer that new files get.
    pub layer: Layer,
    pub sink: &'a dyn HistorySink,
}

/// Why a part cannot be relied on.
enum Flaw {
    Lost(Failure),
    /// The part's header is not the one that the parent recorded, and some slots cannot be tried.
    Replaced,
    LacksParity,
}

impl PartChecks<'_> {
    /// The status of each of the parent's parts. Those that are reusable get their present checksums.
    pub(super) fn statuses(&self, parent: &mut Snapshot, keys: &dyn BackupKeys) -> Vec<PartStatus> {
        let used = used_weights(parent);
        let mut has_reported_parity = false;
        let mut has_reported_replacement = false;
        let mut statuses = Vec::new();
        for (part, used) in parent.parts.iter_mut().zip(used) {
            let name = Name::of(&self.history.part_path(&part.id));
            let report_once = |has_reported: &mut bool, event| {
                if !std::mem::replace(has_reported, true) {
                    self.sink.on_history(&name, event);
                }
            };
            let mut status = PartStatus::Retired;
            match self.check(part, keys) {
                Err(Flaw::Lost(failure)) => {
                    self.sink.on_history(&name, HistoryEvent::PartLost(failure))
                }
                Err(Flaw::Replaced) => {
                    report_once(&mut has_reported_replacement, HistoryEvent::PartReplaced)
                }
                Err(Flaw::LacksParity) => {
                    report_once(&mut has_reported_parity, HistoryEvent::LacksParity)
                }
                // What is still needed of this part is stored again, so that `prune` can free it.
                Ok(_) if used < part.weight.div_ceil(2) => {}
                Ok(info) => {
                    part.checksum = Some(info.checksum());
                    status = PartStatus::Reusable;
                }
            }
            statuses.push(status);
        }
        statuses
    }

    /// Adds to `catalog` the parts that unfinished runs have written with the same series and keys.
    pub(super) fn resume(
        &self,
        records: &[Record],
        series: &Series,
        keys: &mut dyn BackupKeys,
        catalog: &mut Catalog,
    ) {
        let mut known: BTreeSet<PartId> = catalog.parts.iter().map(|part| part.id).collect();
        for record in records {
            let Ok(listing) = Snapshot::parse(&record.listing[..], series, None) else { continue };
            let [part] = &listing.parts[..] else { continue };
            let old_keys = &listing.header.keys;
            if listing.series == *series
                && keys.digest(old_keys.salt) == *old_keys
                && let Ok(info) = self.check(part, keys)
                && Some(info.checksum()) == part.checksum
                // This also makes the new files share the part's Argon2 salt.
                && keys.try_on(&info.header, self.settings.options.backend).is_none()
                && known.insert(part.id)
            {
                catalog.add_resumed(listing);
            }
        }
    }

    fn check(&self, part: &Part, keys: &dyn BackupKeys) -> Result<FileInfo, Flaw> {
        let info = self.history.check_part(part).map_err(Flaw::Lost)?;
        if self.history.marked.contains(&part.id) {
            return Err(Flaw::Lost(HistoryError::PartMarked.into()));
        }
        let diff = keys.compare_with(&info.header, self.settings.options.backend);
        if diff.has_other_keys() || !self.opens(&info.header, keys.keyring()) {
            Err(Flaw::Lost(HistoryError::PartUnlike.into()))
        } else if !diff.unknown.is_empty()
            && part.checksum.is_some_and(|recorded| recorded != info.checksum())
        {
            Err(Flaw::Replaced)
        } else if percent(info.layer) < percent(self.layer) {
            Err(Flaw::LacksParity)
        } else {
            Ok(info)
        }
    }

    /// Whether the run's secrets open a file and its signer has signed it, as far as that can be told.
    fn opens(&self, header: &Header, keyring: &Keyring) -> bool {
        if !self.settings.can_read_history {
            return true;
        }
        // A hardware token would need a touch for each part, so only the other secrets are tried.
        let options = &self.settings.options;
        let mut own = Keyring { delegates: Vec::new(), ..keyring.clone() };
        own.signers.keys.extend(options.signer.as_ref().map(|key| key.public.clone()));
        match file::check_keyring(header, &own, options.backend) {
            Err(error) => !keyring.delegates.is_empty() && error.kind() == ErrorKind::WrongSecret,
            Ok(_) => true,
        }
    }
}

fn percent(layer: Layer) -> u8 {
    if let Layer::Parity(percent) = layer { percent.get() } else { 0 }
}
