//! Detecting an empty source, such as the mount point of a disk that is not mounted.

use std::ffi::OsStr;
use std::path::Path;

use super::entry::{Step, WalkEntry};
use super::exclude::{Excludes, InputKind};
use super::tree::Walk;
use crate::disk::is_temporary;
use crate::os::FileKind;

/// The names of the files that file managers and file systems create by themselves, in lower case.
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

/// Whether the directory `root` has no file or link, apart from clutter, excluded files and what
/// `is_output` accepts. If a `device` is given, other file systems do not count.
pub(crate) fn is_empty_source(
    root: &Path,
    excludes: &Excludes,
    is_output: &dyn Fn(&WalkEntry) -> bool,
    device: Option<u64>,
) -> bool {
    let counts = |entry: &WalkEntry| !is_clutter(entry.name.as_os_str()) && !is_output(entry);
    let should_enter = |entry: &WalkEntry| {
        counts(entry) && (device.is_none() || entry.node.stat.device() == device)
    };
    // A directory that cannot be read may hold anything. The walk that needs it reports the error.
    let Ok(walk) = Walk::of(root, excludes, InputKind::Plaintext) else { return false };
    for step in walk.entering_only(should_enter) {
        match step {
            Step::Entry(entry) => {
                if matches!(entry.node.stat.kind, FileKind::Regular | FileKind::Symlink)
                    && counts(&entry)
                {
                    return false;
                }
            }
            Step::Unreadable(..) | Step::Displaced(_) => return false,
            Step::Excluded(_) | Step::Vanished(_) | Step::StillChanging => {}
        }
    }
    true
}
