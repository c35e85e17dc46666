//! Keeping hundreds of failures of one kind from filling the screen.

use std::collections::{BTreeMap, HashSet};

use crate::failure::{DiskError, Failure, RestoreError};

const MAX_SHOWN: usize = 5;

#[derive(Default)]
pub(super) struct Repeats {
    /// How often each cause has come up, by its words.
    counts: BTreeMap<String, usize>,
    hints: HashSet<String>,
}

impl Repeats {
    /// Whether to show `failure`. Only repeated failures to put a file in its place are suppressed.
    /// The user needs the name of every file that is damaged or unreadable.
    pub(super) fn should_show(&mut self, failure: &Failure) -> bool {
        let cause = match failure.cause() {
            Failure::Disk(error @ (DiskError::Exists | DiskError::InTheWay)) => error.to_string(),
            Failure::Restore(RestoreError::NoWayThrough(_)) => {
                "a link or a file is where a directory is needed".into()
            }
            Failure::Restore(RestoreError::LinkToOther(_)) => {
                "is a hard link to a file that this run has not restored".into()
            }
            _ => return true,
        };
        let count = self.counts.entry(cause).or_default();
        *count += 1;
        *count <= MAX_SHOWN
    }

    pub(super) fn is_new_hint(&mut self, hint: &str) -> bool {
        self.hints.insert(hint.into())
    }

    pub(super) fn take_unshown(&mut self) -> Vec<(String, usize)> {
        let repeated =
            std::mem::take(&mut self.counts).into_iter().filter(|(_, count)| *count > MAX_SHOWN);
        repeated.map(|(cause, count)| (cause, count - MAX_SHOWN)).collect()
    }
}
