//! The facts about a backup run, which its snapshot's first line holds.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::item::{Item, ItemKind};
use super::names::RunId;
use super::series::Series;
use crate::folder::SourcePath;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SnapshotHeader {
    pub id: RunId,
    /// Whether the snapshot has version 1.
    pub is_legacy: bool,
    pub sources: Vec<SourcePath>,
    /// A snapshot of version 1 has no origin, unless the later snapshots have adopted it.
    pub origin: Option<Origin>,
    pub rank: u64,
    /// The snapshots that were there when the series began. Those of version 1 share its origin.
    pub adopts: BTreeSet<RunId>,
    /// Whether most of the parent's files are gone from this snapshot, or have other contents.
    pub is_mass_change: bool,
    /// The first line of version 1 has no totals, so they are known only once all of it is read.
    pub totals: Totals,
    pub keys: KeyDigest,
}

/// Who has written a snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub series: Series,
    pub host: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Totals {
    /// The number of files, counted under each of their names.
    pub files: u64,
    pub size: u64,
    /// The length of the parts that no earlier snapshot needed.
    pub added: u64,
    pub unreadable: u64,
}

impl Totals {
    pub(super) fn count(&mut self, item: &Item) {
        self.files += u64::from(matches!(item.kind, ItemKind::File(_) | ItemKind::HardLink(_)));
        self.size = self.size.saturating_add(item.size);
        self.unreadable += u64::from(item.gap().is_some());
    }
}

/// Salted digests that let a later run compare its keys with this run's. They reveal nothing else.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KeyDigest {
    pub salt: [u8; 32],
    /// One digest of all the keys and the signer.
    pub all: [u8; 32],
    /// A digest of each public key. Version 1 lists none.
    pub public_keys: BTreeSet<[u8; 32]>,
}

/// The snapshots that `prune` counts together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GroupKey<'a> {
    origin: Option<&'a Origin>,
    sources: BTreeSet<&'a [u8]>,
}

impl SnapshotHeader {
    /// A value that is greater for the newer of two snapshots, whatever the clocks said.
    pub(crate) fn age_order(&self) -> (u64, RunId) {
        (self.rank, self.id)
    }

    pub(crate) fn series(&self) -> Option<&Series> {
        Some(&self.origin.as_ref()?.series)
    }

    pub(crate) fn host(&self) -> Option<&[u8]> {
        Some(&self.origin.as_ref()?.host)
    }

    pub(crate) fn group(&self) -> GroupKey<'_> {
        let sources = self.sources.iter().map(|source| &source.absolute[..]).collect();
        GroupKey { origin: self.origin.as_ref(), sources }
    }
}

/// Gives the snapshots of version 1 the origin of the later ones that adopt them, if the later ones
/// all have the same. Otherwise a planted snapshot could draw real ones into its own group.
pub(crate) fn adopt_legacy<'a>(headers: impl Iterator<Item = &'a mut SnapshotHeader>) {
    let (legacy, current): (Vec<_>, Vec<_>) = headers.partition(|header| header.is_legacy);
    let Some(first) = current.first() else { return };
    if current.iter().any(|header| header.origin != first.origin) {
        return;
    }
    let adopted: BTreeSet<&RunId> = current.iter().flat_map(|header| &header.adopts).collect();
    for header in legacy {
        if adopted.contains(&header.id) {
            header.origin.clone_from(&first.origin);
        }
    }
}
