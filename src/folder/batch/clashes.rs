//! Names in an encrypted tree that a restore could not keep apart.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::disk::{fold, parent_of};
use crate::folder::walk::{Excludes, InputKind, SUFFIX, Step, Walk, has_suffix};
use crate::folder::{BatchEvent, Sink};
use crate::name::Name;
use crate::os::{self, Directory, FileKind};

/// To be called once the outputs are as this run leaves them.
pub(super) fn report_clashes(directories: &[PathBuf], new_files: &[PathBuf], sink: &dyn Sink) {
    let beside_directories = directories.iter().map(|path| path.with_added_extension(&SUFFIX[1..]));
    let mut files: Vec<_> = beside_directories.chain(new_files.iter().cloned()).collect();
    files.retain(|file| clashes_with_folder(file));
    files.sort_unstable();
    files.dedup();
    for file in files {
        sink.on_batch(
            &Name::of(&file),
            BatchEvent::ClashesWith(Name::of(&file.with_extension(""))),
        );
    }

    let mut spellings: HashMap<String, &Path> = HashMap::new();
    for directory in directories {
        let first = *spellings.entry(fold(directory.as_os_str())).or_insert(directory);
        if first.parent() == directory.parent() && !are_apart(first, directory) {
            sink.on_batch(&Name::of(directory), BatchEvent::MergedWith(Name::of(first)));
        }
    }
}

/// Whether `file` is an output that would be decrypted to where a folder with outputs is.
fn clashes_with_folder(file: &Path) -> bool {
    let folder = file.with_extension("");
    if os::kind_at(file) != Some(FileKind::Regular)
        || os::kind_at(&folder) != Some(FileKind::Directory)
    {
        return false;
    }
    let Ok(walk) = Walk::of(&folder, &Excludes::default(), InputKind::Ciphertext) else {
        return false;
    };
    for step in walk {
        if let Step::Entry(entry) = step
            && entry.node.stat.kind == FileKind::Regular
            && has_suffix(&entry.name)
        {
            return true;
        }
    }
    false
}

/// Whether two names in one directory are the same, or else are both stored.
fn are_apart(one: &Path, other: &Path) -> bool {
    if one == other || !os::is_directory(one) || !os::is_directory(other) {
        return true;
    }
    let Ok(names) = Directory::open_path(parent_of(one)).and_then(|parent| parent.names()) else {
        return true;
    };
    [one, other].iter().all(|path| names.iter().any(|name| path.file_name() == Some(name)))
}
