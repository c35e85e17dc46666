//! The files and directories that the user has named as sources.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use crate::archive::components;
use crate::disk::CanonicalPath;
use crate::failure::{About, DiskError, Failure, Result};
use crate::folder::walk::WalkEntry;
use crate::name::Name;
use crate::os::{Directory, FileMetadata};

/// A file or directory that was named as a source.
pub(crate) struct SourceRoot {
    pub given: PathBuf,
    pub(in crate::folder) real: PathBuf,
    /// The name of the root in the archive.
    pub stored: Vec<u8>,
    pub node: FileMetadata,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SourcePath {
    pub absolute: Vec<u8>,
    /// The path of the source's own item.
    pub stored: Vec<u8>,
}

impl SourceRoot {
    pub(crate) fn all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let mut roots = Vec::new();
        for given in paths {
            roots.push(Self::new(given).map_err(DiskError::Open).about(&Name::of(given))?);
        }
        let mut sorted: Vec<(Vec<&[u8]>, &Self)> = Vec::new();
        for root in &roots {
            sorted.push((components(&root.stored).collect(), root));
        }
        sorted.sort_by(|one, other| one.0.cmp(&other.0));
        for [(outer_names, outer), (inner_names, inner)] in sorted.array_windows() {
            if inner_names.starts_with(outer_names) {
                let overlap = Failure::usage(format!(
                    "would be stored under the same name as {}, or as something in it",
                    Name::of(&outer.given)
                ));
                return Err(Failure::new(&Name::of(&inner.given), overlap));
            }
        }
        Ok(roots)
    }

    /// A source that is a symbolic link is followed, because a link alone is no backup.
    fn new(given: &Path) -> io::Result<Self> {
        let real = if given.is_symlink() { fs::canonicalize(given)? } else { given.into() };
        let node = Directory::default().metadata(&real)?;
        Ok(Self { given: given.into(), real, stored: stored_name(given), node })
    }

    /// The absolute path, which identifies this source whatever the working directory is.
    pub(crate) fn absolute(&self) -> io::Result<PathBuf> {
        if self.given.components().any(|name| name == Component::ParentDir) {
            return fs::canonicalize(&self.given);
        }
        Ok(std::path::absolute(&self.given)?.components().collect())
    }

    /// The failure for a source that had files at the start of the run, and has none at its end.
    pub(crate) fn gone_failure(&self) -> Failure {
        let failure = Failure::general("was removed or emptied while it was being packed");
        Failure::new(&Name::of(&self.given), failure)
    }

    pub(crate) fn location(&self) -> CanonicalPath {
        CanonicalPath::of(&self.real)
    }

    pub(in crate::folder) fn as_entry(&self) -> WalkEntry {
        WalkEntry::of_top(&self.real, &self.given, self.node)
    }

    /// The name in the archive of something that is `relative` to this root.
    pub(crate) fn stored_name_of(&self, relative: &Path) -> Vec<u8> {
        let top = Some(&self.stored[..]).filter(|top| *top != b".");
        let names: Vec<&[u8]> =
            top.into_iter().chain(relative.iter().map(|name| name.as_encoded_bytes())).collect();
        if names.is_empty() { b".".into() } else { names.join(&b'/') }
    }
}

/// The name of `path` in an archive. As in tar, a leading `/` and everything up to the last `..`
/// are removed.
pub(in crate::folder) fn stored_name(path: &Path) -> Vec<u8> {
    let kept = path.components().rev().map_while(|component| match component {
        Component::Normal(name) => Some(name.as_encoded_bytes()),
        _ => None,
    });
    let mut names: Vec<&[u8]> = kept.collect();
    names.reverse();
    if names.is_empty() { b".".into() } else { names.join(&b'/') }
}
