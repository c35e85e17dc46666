//! The checks that keep a forgotten option or an absent disk from spoiling a history.

use std::collections::HashMap;

use super::parent::ParentSnapshot;
use crate::failure::{Failure, HistoryError, Result};
use crate::folder::{SourcePath, SourceRoot, SourceScanner};
use crate::format::Header;
use crate::history::snapshot::{Item, KeyDigest};
use crate::key_diff::KeyDiff;
use crate::name::Name;
use crate::os::FileKind;

/// Refuses a run that lacks a key or the signature of the snapshot with this `header`. `diff` compares
/// the run's keys with that header, and `digests` are the snapshot's and the run's, if both are known.
pub(super) fn check_keys(
    header: &Header,
    diff: &KeyDiff,
    digests: Option<(&KeyDigest, &KeyDigest)>,
    will_sign: bool,
) -> Result<(), HistoryError> {
    if !diff.lost.is_empty() {
        return Err(HistoryError::KeyLeftOut(diff.lost.to_string()));
    }
    // If the secrets open every slot, the header proves more than digests that `rekey` has outdated.
    if let Some((old, new)) = digests.filter(|_| !diff.unknown.is_empty()) {
        let count = old.public_keys.difference(&new.public_keys).count();
        if count > 0 {
            return Err(HistoryError::KeyLeftOut(crate::plural::count(count, "public key")));
        }
    }
    if header.layout.is_signed && !will_sign {
        return Err(HistoryError::SignatureLeftOut);
    }
    Ok(())
}

/// Refuses a run whose snapshot would lack a whole source of its parent. `given` are the run's own
/// sources, in the order of `roots` if they are paths.
pub(super) fn check_sources(
    parent: &ParentSnapshot,
    given: &[SourcePath],
    roots: &[SourceRoot],
    scanner: &SourceScanner<'_>,
) -> Result<()> {
    let indexes: HashMap<&[u8], usize> =
        given.iter().enumerate().map(|(index, source)| (&source.absolute[..], index)).collect();
    for source in &parent.header.sources {
        let root = match indexes.get(&source.absolute[..]) {
            Some(index) => roots.get(*index),
            None if parent.is_own_host => {
                return Err(Failure::new(
                    &Name::stored(&source.absolute),
                    HistoryError::SourceNotGiven,
                ));
            }
            None => None,
        };
        if let Some(root) =
            root.filter(|root| has_become_empty(root, &source.stored, parent, scanner))
        {
            return Err(Failure::new(&Name::of(&root.given), HistoryError::SourceEmpty));
        }
    }
    Ok(())
}

fn has_become_empty(
    root: &SourceRoot,
    stored: &[u8],
    parent: &ParentSnapshot,
    scanner: &SourceScanner<'_>,
) -> bool {
    match root.node.stat.kind {
        FileKind::Regular | FileKind::Symlink => parent.has_files_in(stored),
        _ if !scanner.has_nothing(root) => false,
        _ => {
            parent.at_path(stored).is_some_and(Item::is_file_or_link)
                || parent.may_have_files_in(stored)
        }
    }
}
