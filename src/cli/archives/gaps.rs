//! Reporting the paths that a snapshot lacks, and where else to find them.

use crate::cli::histories::OpenHistory;
use crate::cli::messages::Console;
use crate::failure::Failure;
use crate::folder::Sink;
use crate::history::snapshot::{Gap, Item, RunId, Snapshot};
use crate::name::Name;

const UNREADABLE: &str = "could not be read when the snapshot was made";

fn describe(item: &Item) -> &'static str {
    match item.gap() {
        Some(Gap { is_torn: true, .. }) => {
            "kept changing while the snapshot was made, so this copy may mix two versions"
        }
        Some(Gap { was_mount_point: true, .. }) => {
            "its file system was absent when the snapshot was made"
        }
        _ => UNREADABLE,
    }
}

fn with_last_copy(message: &str, last_copy: Option<&RunId>) -> String {
    match last_copy {
        Some(id) => format!("{message}; --at {id} has the last good copy"),
        None => message.into(),
    }
}

pub(super) fn warn_of_gaps(gaps: &[&Item], console: &Console) {
    for item in gaps {
        console.warn(&Name::stored(&item.path), describe(item));
    }
}

/// Fails each wanted path that could not be read. A torn file has been restored, and gets a warning.
pub(super) fn report_gaps(gaps: &[&Item], snapshot: &Snapshot, history: &OpenHistory<'_>) {
    let paths: Vec<&[u8]> = gaps.iter().map(|item| &*item.path).collect();
    let last_copies = history.last_copies(&snapshot.header.id, &paths);
    for item in gaps {
        let name = Name::stored(&item.path);
        let message = with_last_copy(describe(item), last_copies.get(&*item.path));
        if item.gap().is_some_and(|gap| gap.is_torn) {
            history.reporter.context.console.warn(&name, message);
        } else {
            history.reporter.fail(&Failure::new(&name, Failure::general(message)));
        }
    }
}

/// Fails each path that was asked for, and that the snapshot has no entry for.
pub(super) fn report_absent(paths: &[&[u8]], snapshot: &Snapshot, history: &OpenHistory<'_>) {
    let last_copies = history.last_copies(&snapshot.header.id, paths);
    for path in paths {
        let failure = match last_copies.get(path) {
            last_copy if snapshot.could_not_read(path) => Failure::general(with_last_copy(UNREADABLE, last_copy)),
            Some(id) => Failure::general(format!("is not in this snapshot; --at {id} has its last copy")),
            None => Failure::general("is not in this snapshot")
                .with_hint("`aegis-enc list` shows its names, and `aegis-enc list --find GLOB` searches all snapshots"),
        };
        history.reporter.fail(&Failure::new(&Name::stored(path), failure));
    }
}
