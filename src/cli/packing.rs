//! What `pack` and `backup` do about their sources.

use crate::cli::args::Secrets;
use crate::cli::report::Console;
use crate::disk::{FileSet, Place};
use crate::folder::{Root, Survey};
use crate::name::Name;

/// Warns of the sources that are empty, and returns the others.
pub(crate) fn check_sources<'r>(
    roots: &'r [Root],
    survey: &Survey<'_>,
    console: &Console,
) -> Vec<&'r Root> {
    let mut with_contents = Vec::new();
    for root in roots {
        if survey.is_empty(root) {
            console.warn(&Name::of(&root.given), "no file to pack was found in it");
        } else {
            with_contents.push(root);
        }
    }
    with_contents
}

/// The files that open the archive. Public keys and the signing key do not.
pub(crate) fn secret_files(secrets: &Secrets) -> FileSet {
    let mut files = FileSet::default();
    for place in secrets.files().into_iter().map(Place::new) {
        if let Ok(stat) = place.stat() {
            files.insert(place.location(), &stat);
        }
    }
    files
}
