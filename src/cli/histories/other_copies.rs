//! Finding the snapshots that have what the chosen one lacks.

use std::collections::BTreeMap;
use std::ops::{Bound, ControlFlow};

use super::open::OpenHistory;
use crate::archive::{Parents, Selection, normalize_path};
use crate::history::Matches;
use crate::history::snapshot::{RunId, SnapshotHeader};

impl OpenHistory<'_> {
    /// For each of `paths` that another snapshot has a good copy of, the newest such snapshot. The
    /// earlier ones in the group of `current` come before any other.
    pub(crate) fn last_copies<'p>(
        &self,
        current: &RunId,
        paths: &[&'p [u8]],
    ) -> BTreeMap<&'p [u8], RunId> {
        let mut found = BTreeMap::new();
        if paths.is_empty() || self.reader.has_plugin() {
            return found;
        }
        let index = self.index();
        let Some(current) = index.get(current).map(|info| &info.header) else { return found };
        let is_acceptable = index.acceptance();
        let acceptable = index
            .opened
            .iter()
            .rev()
            .filter(|info| is_acceptable(info) || info.header.series() == current.series());
        let mut others: Vec<&SnapshotHeader> =
            acceptable.map(|info| &info.header).filter(|other| other.id != current.id).collect();
        others.sort_by_key(|other| {
            (other.group() != current.group(), other.age_order() > current.age_order())
        });

        let selection = Selection::new(paths, None, Parents::Unwanted);
        let test = |path: &[u8], is_directory: bool| selection.is_selected(path, is_directory);
        let mut missing = paths.to_vec();
        // The result only improves a message, so a snapshot that cannot be read is passed over.
        let _ = self.reader.search(others.into_iter(), Some(&test), &mut |header, matches| {
            if let Ok(matches) = &matches {
                found.extend(
                    missing
                        .extract_if(.., |path| has_good_copy(matches, path))
                        .map(|path| (path, header.id)),
                );
            }
            if missing.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }
}

fn has_good_copy(matches: &Matches, path: &[u8]) -> bool {
    let mut name = normalize_path(path);
    if matches.unreadable.contains(&name) {
        return false;
    }
    let versions = &matches.versions.0;
    if versions.contains_key(&name[..]) {
        return true;
    }
    if !name.is_empty() {
        name.push(b'/');
    }
    let mut from_name = versions.range::<[u8], _>((Bound::Included(&name[..]), Bound::Unbounded));
    from_name.next().is_some_and(|(below, _)| below.starts_with(&name))
}
