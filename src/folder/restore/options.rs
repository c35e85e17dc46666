//! What a restore may replace.

use std::path::{Path, PathBuf};

use super::destination::safe_names;
use crate::archive::{Entry, EntryKind};
use crate::disk::{Durability, FileSet};
use crate::failure::{About, DiskError, PlanError, RestoreError, Result};
use crate::name::Name;
use crate::os::{self, Kind, Stat};

/// What becomes of a file that is where an entry goes.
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
    /// The permission bits that nothing gets, whatever the archive says.
    pub withheld_bits: u32,
    pub durability: Durability,
    pub files_in_use: FileSet,
}

impl RestoreOptions {
    /// What `--dry-run` says that an entry would be written to, if anything.
    pub(crate) fn planned_path(&self, entry: &Entry) -> Result<Option<PathBuf>> {
        let names = safe_names(&entry.path).about(&Name::stored(&entry.path))?;
        let path: PathBuf = [self.directory.as_os_str()].iter().chain(&names).collect();
        if names.is_empty() || entry.kind == EntryKind::Special {
            return Ok(None);
        }
        let Ok(old) = os::stat_link(&path) else { return Ok(Some(path)) };
        if old.kind == Kind::Directory && entry.kind == EntryKind::Directory {
            return Ok(None);
        }
        let should_overwrite = self.should_overwrite(&path, &old, entry).about(&Name::of(&path))?;
        Ok(should_overwrite.then_some(path))
    }

    /// Whether `old`, which this run has not made, is replaced by `entry` or else kept.
    pub(super) fn should_overwrite(&self, path: &Path, old: &Stat, entry: &Entry) -> Result<bool> {
        let is_directory = entry.kind == EntryKind::Directory;
        match (old.kind, self.on_existing) {
            // Someone has put this folder on another disk, and would not want the link to go.
            (Kind::Symlink, _) if is_directory && os::is_directory(path) => {
                Err(RestoreError::LinkedFolder.into())
            }
            (Kind::Regular | Kind::Symlink, OnExisting::Refuse) => Err(DiskError::Exists.into()),
            (Kind::Regular | Kind::Symlink, OnExisting::Keep) if !is_directory => Ok(false),
            (Kind::Regular | Kind::Symlink, OnExisting::Replace) => {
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

    /// Whether this may be a run again over what an earlier one has restored.
    pub(super) fn is_rerun(&self) -> bool {
        self.on_existing != OnExisting::Refuse
    }
}
