//! Which snapshot a backup builds on. Nothing here reads a file or the clock.

use crate::history::index::{SnapshotIndex, SnapshotInfo};

pub(in crate::history) struct ParentChoice<'a> {
    pub parent: &'a SnapshotInfo,
    pub is_own_host: bool,
}

/// Chooses the newest trusted snapshot of `host`, or else the newest trusted one.
///
/// Version 0.3 recorded no series or host. So that an upgrade stores nothing twice, a history that
/// has only its snapshots counts as this host's, and is trusted. That ends once this machine has
/// written to the history, which `is_known` says, or hiding the later snapshots would bring it back.
pub(in crate::history) fn choose_parent<'a>(
    index: &'a SnapshotIndex,
    host: &[u8],
    is_known: bool,
) -> Option<ParentChoice<'a>> {
    let is_all_legacy = index.opened.iter().all(|info| info.header.is_legacy);
    let is_own = |info: &SnapshotInfo| is_all_legacy || info.header.host() == Some(host);
    let trusted = index.opened.iter().filter(|info| info.is_trusted || is_all_legacy && !is_known);
    let parent = trusted.max_by_key(|info| (is_own(info), info.header.age_order()))?;
    Some(ParentChoice { parent, is_own_host: is_own(parent) })
}
