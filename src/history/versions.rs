//! Telling which snapshots have a new version of some paths.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use super::snapshot::{Item, ItemKind, Snapshot};
use crate::archive::Selection;

/// Follows some paths from one snapshot to the next.
pub(crate) struct VersionTracker {
    hashing: RandomState,
    /// A hash of the selected items in the previous snapshot.
    last_version: u64,
}

impl VersionTracker {
    pub(crate) fn new() -> Self {
        let hashing = RandomState::new();
        Self { last_version: hashing.build_hasher().finish(), hashing }
    }

    /// Whether the items in `selection` differ between `snapshot` and the previous snapshot.
    pub(crate) fn has_changed(
        &mut self,
        snapshot: &Snapshot,
        selection: &mut Selection<'_>,
    ) -> bool {
        let selected: Vec<&Item> =
            snapshot.items.iter().filter(|item| selection.admits(&item.entry())).collect();
        // A hard link has the contents of its target, which may lie outside the selection.
        let links = selected.iter().filter(|item| item.kind == ItemKind::HardLink);
        let link_targets: HashSet<&[u8]> = links.map(|link| &*link.link).collect();
        let targets = snapshot.items.iter().filter(|item| link_targets.contains(&*item.path));
        let mut hasher = self.hashing.build_hasher();
        for item in targets.chain(selected) {
            item.as_restored().hash(&mut hasher);
        }
        let version = hasher.finish();
        std::mem::replace(&mut self.last_version, version) != version
    }
}
