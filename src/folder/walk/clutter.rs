//! Telling a source that is empty, as the mount point of a missing disk is.

use std::ffi::OsStr;
use std::path::Path;

use super::exclude::{Excludes, InputKind};
use super::tree::{Step, Walk};
use crate::disk::{FileSet, is_temporary};
use crate::os::Kind;

/// What file managers and file systems make by themselves, in lower case.
const NAMES: [&str; 16] = [
    "$recycle.bin",
    ".directory",
    ".documentrevisions-v100",
    ".ds_store",
    ".fseventsd",
    ".localized",
    ".metadata_never_index",
    ".spotlight-v100",
    ".temporaryitems",
    ".trashes",
    "@eadir",
    "desktop.ini",
    "ehthumbs.db",
    "lost+found",
    "system volume information",
    "thumbs.db",
];
const PREFIXES: [&str; 2] = ["._", ".trash-"];

/// Whether a system leaves a file or folder of this name behind, so that it is no sign of any data.
pub(crate) fn is_clutter(name: &OsStr) -> bool {
    let lower = name.to_string_lossy().to_ascii_lowercase();
    NAMES.contains(&&*lower)
        || PREFIXES.iter().any(|prefix| lower.starts_with(prefix))
        || is_temporary(name)
}

/// Whether the directory `root` has no file or link but clutter, what is excluded, and `outputs`.
/// What cannot be read may be anything, and is reported by the walk that needs it. InputSpec a `device`,
/// other file systems do not count.
pub(crate) fn is_empty_source(
    root: &Path,
    excludes: &Excludes,
    outputs: &FileSet,
    device: Option<u64>,
) -> bool {
    let Ok(mut walk) = Walk::of(root, excludes, InputKind::Plaintext) else { return false };
    while let Some(step) = walk.next() {
        let found = match step {
            Step::Entry(found) => found,
            Step::Unreadable(..) | Step::Displaced(_) => return false,
            Step::Excluded(_) | Step::Vanished(_) | Step::Restless => continue,
        };
        let stat = found.node.stat;
        let is_output = outputs.surely_contains(&found.path, &stat);
        match stat.kind {
            _ if is_output || is_clutter(found.name.as_os_str()) => {}
            Kind::Regular | Kind::Symlink => return false,
            Kind::Directory if device.is_some() && stat.device() != device => {}
            Kind::Directory if walk.enter(&found).is_err() => return false,
            _ => {}
        }
    }
    true
}
