//! What `pack` and `backup` do about their sources.

use std::path::PathBuf;

use crate::cli::args::{Packing, PassphraseSource};
use crate::cli::report::Console;
use crate::disk::{FileSet, Place};
use crate::folder::{Root, Survey};
use crate::name::Name;
use crate::os::Kind;

/// Warns of sources that will give less than was meant, and returns those that are not empty.
pub(crate) fn check_sources<'r>(
    roots: &'r [Root],
    survey: &Survey<'_>,
    console: &Console,
) -> Vec<&'r Root> {
    let (mut with_contents, mut directories) = (Vec::new(), Vec::new());
    for root in roots {
        let name = Name::of(&root.given);
        match root.node.stat.kind {
Kind::Directory => directories.push(&*root.given),
Kind::Symlink => console.warn(&name, "only this symbolic link is packed, and not what it leads to\nhint: a / at the end of a folder's name follows it"),
_ => {}
}
        if survey.is_empty(root) {
            console.warn(&name, "no file to pack was found in it");
        } else {
            with_contents.push(root);
        }
    }
    survey.excludes.report_misdirected(&directories, survey.sink);
    with_contents
}

/// The files that open the archive. Public keys and the signing key do not.
pub(crate) fn secret_files(args: &Packing) -> FileSet {
    let secrets = &args.sealing.secrets;
    let passphrase = if let Some(PassphraseSource::File(path)) = secrets.passphrase() {
        Some(path)
    } else {
        None
    };
    let paths = secrets.key.iter().map(PathBuf::as_path).chain(passphrase);
    let mut files = FileSet::default();
    for place in paths.map(Place::new) {
        if let Ok(stat) = place.stat() {
            files.insert(place.location(), &stat);
        }
    }
    files
}
