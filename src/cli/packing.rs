//! What `pack` and `backup` do about their sources.

use crate::cli::args::SecretArgs;
use crate::cli::messages::Console;
use crate::disk::{FileSet, InputSource};
use crate::folder::{SourceRoot, SourceScanner};
use crate::name::Name;

/// Warns of the sources that are empty, and returns the others.
pub(crate) fn check_sources<'r>(
    roots: &'r [SourceRoot],
    scanner: &SourceScanner<'_>,
    console: &Console,
) -> Vec<&'r SourceRoot> {
    let mut with_contents = Vec::new();
    for root in roots {
        if scanner.is_empty(root) {
            console.warn(&Name::of(&root.given), "no file to pack was found in it");
        } else {
            with_contents.push(root);
        }
    }
    with_contents
}

/// The files that open the archive. Public keys and the signing key do not.
pub(crate) fn secret_files(secrets: &SecretArgs) -> FileSet {
    let mut files = FileSet::default();
    for source in secrets.files().into_iter().map(InputSource::new) {
        if let Ok(stat) = source.stat() {
            files.insert(source.location(), &stat);
        }
    }
    files
}
