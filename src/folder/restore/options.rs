//! The options of a restore, and the rules for which existing files it may replace.

use std::path::{Path, PathBuf};

use super::destination::safe_components;
use crate::archive::{Entry, EntryKind};
use crate::disk::{Durability, FileSet};
use crate::failure::{About, DiskError, PlanError, RestoreError, Result};
use crate::name::Name;
use crate::os::{self, FileKind, Stat};

/// The action to take when a file already exists at an entry's path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnExisting {
    Refuse,
    Replace,
    Keep,
}

pub(crate) struct RestoreOptions {
    /// Where the entries go. An empty path is the working directory.
    pub directory: PathBuf,
    pub on_existing: OnExisting,
    pub same_owner: bool,
    /// The permission bits that are cleared from every mode, whatever the archive says.
    pub mode_mask: u32,
    pub durability: Durability,
    pub files_in_use: FileSet,
}

impl RestoreOptions {
    /// The path that `--dry-run` reports for `entry`, or `None` if the entry would not be written.
    pub(crate) fn planned_path(&self, entry: &Entry) -> Result<Option<PathBuf>> {
        let names = safe_components(&entry.path).about(&Name::stored(&entry.path))?;
        let path: PathBuf = [self.directory.as_os_str()].iter().chain(&names).collect();
        if names.is_empty() || entry.kind == EntryKind::Special {
            return Ok(None);
        }
        let Ok(old) = os::stat_link(&path) else { return Ok(Some(path)) };
        if old.kind == FileKind::Directory && entry.kind == EntryKind::Directory {
            return Ok(None);
        }
        let should_overwrite = self.should_overwrite(&path, &old, entry).about(&Name::of(&path))?;
        Ok(should_overwrite.then_some(path))
    }

    /// Whether `entry` replaces `old`, which existed before this run. If not, `old` is kept.
    pub(super) fn should_overwrite(&self, path: &Path, old: &Stat, entry: &Entry) -> Result<bool> {
        let is_directory = entry.kind == EntryKind::Directory;
        match (old.kind, self.on_existing) {
            // A symlink to a directory usually means that someone has moved the folder to another
            // disk, and would not want the link replaced.
            (FileKind::Symlink, _) if is_directory && os::is_directory(path) => {
                Err(RestoreError::LinkedFolder.into())
            }
            (FileKind::Regular | FileKind::Symlink, OnExisting::Refuse) => {
                Err(DiskError::Exists.into())
            }
            (FileKind::Regular | FileKind::Symlink, OnExisting::Keep) if !is_directory => Ok(false),
            (FileKind::Regular | FileKind::Symlink, OnExisting::Replace) => {
                self.check_unused(path, old).map(|()| true)
            }
            _ => Err(DiskError::InTheWay.into()),
        }
    }

    pub(super) fn check_unused(&self, path: &Path, old: &Stat) -> Result<()> {
        if self.files_in_use.may_contain_path(path, old) {
            Err(PlanError::OutputIsInput.into())
        } else {
            Ok(())
        }
    }

    /// Whether this run may be restoring over the results of an earlier run.
    pub(super) fn is_rerun(&self) -> bool {
        self.on_existing != OnExisting::Refuse
    }
}
