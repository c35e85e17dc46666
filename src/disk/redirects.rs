//! The files and pipes that the shell has connected to standard output and standard error.

use crate::disk::{CanonicalPath, FileSet};
use crate::os::{self, FileKind, Stat};

const STDOUT: i32 = 1;
const STDERR: i32 = 2;

fn look_at(descriptor: i32) -> Option<(CanonicalPath, Stat)> {
    let file = os::inherited_descriptor(descriptor).ok()?;
    Some((CanonicalPath::of_open(&file).unwrap_or_default(), os::stat_file(&file).ok()?))
}

/// The files that a redirection may have emptied before we started: that of standard output, and
/// that of standard error if it is empty.
pub(crate) fn redirected_files() -> FileSet {
    let mut files = FileSet::default();
    for descriptor in [STDOUT, STDERR] {
        if let Some((location, stat)) = look_at(descriptor)
            && stat.kind == FileKind::Regular
            && (descriptor == STDOUT || stat.len == 0)
        {
            files.insert(location, &stat);
        }
    }
    files
}

/// Standard output, if it is a pipe or file that standard error does not share, as a log's would.
pub(crate) fn separate_stdout() -> Option<FileSet> {
    let (location, stat) = look_at(STDOUT)?;
    let is_shared = look_at(STDERR).is_some_and(|(_, stderr)| stderr.id == stat.id);
    if is_shared || !matches!(stat.kind, FileKind::Regular | FileKind::Fifo) {
        return None;
    }
    let mut files = FileSet::default();
    files.insert(location, &stat);
    Some(files)
}
