//! The options of a restore, and the rules for which existing files it may replace.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::destination::safe_components;
use crate::archive::{Entry, EntryKind};
use crate::disk::{Durability, FileSet};
use crate::failure::{About, DiskError, PlanError, RestoreError, Result};
use crate::name::Name;
use crate::os::{self, AttributeKind, Directory, FileKind, FileMetadata, Stat};

/// The action to take when a file already exists at an entry's path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnExisting {
    Refuse,
    Replace,
    Keep,
}

/// Who owns what is restored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ownership {
    /// The user who restores. No ACL, set-id bit or capability is restored.
    Restorer,
    /// The stored owners, with their ACLs, but without set-id bits and capabilities.
    Stored,
    StoredWithPrivileges,
}

#[derive(Clone)]
pub(crate) struct RestoreOptions {
    /// Where the entries go. An empty path is the working directory.
    pub directory: PathBuf,
    pub on_existing: OnExisting,
    /// Whether the entries are the user's own backup, so that replacing may also widen an existing
    /// directory's mode, and remove an empty directory.
    pub is_own_backup: bool,
    pub ownership: Ownership,
    /// How many names are taken off the start of each path.
    pub strip_components: usize,
    /// The permission bits that are cleared from every mode, whatever the archive says.
    pub mode_mask: u32,
    pub durability: Durability,
    pub files_in_use: FileSet,
}

impl RestoreOptions {
    /// Takes the leading names off the entry's path, and off a hard link's target. Returns `None` if no
    /// name is left of the path.
    pub(super) fn strip(&self, mut entry: Entry) -> Option<Entry> {
        let stripped = |path: &[u8]| {
            let names = path.split(|byte| *byte == b'/').filter(|name| !name.is_empty());
            Some(names.skip(self.strip_components).collect::<Vec<_>>().join(&b'/'))
                .filter(|rest| !rest.is_empty())
        };
        if self.strip_components > 0 {
            entry.path = stripped(&entry.path)?;
            if entry.kind == EntryKind::HardLink {
                // A link whose target has been left out fails later, with the right message.
                entry.link = stripped(&entry.link).unwrap_or_default();
            }
        }
        Some(entry)
    }

    pub(super) fn restores_owners(&self) -> bool {
        self.ownership != Ownership::Restorer
    }

    /// Whether existing files and directories are made as the backup has them.
    pub(crate) fn reverts_existing(&self) -> bool {
        self.is_own_backup && self.on_existing == OnExisting::Replace
    }

    /// Opens the file that is in the place of `entry`, if setting its mode, time and owner would make it
    /// a restored file. Its contents are still to be compared.
    pub(crate) fn open_existing(&self, entry: &Entry) -> Option<(File, FileMetadata)> {
        let entry = self.strip(entry.clone())?;
        if entry.attributes.iter().any(|(name, _)| name != os::CAPABILITIES.as_bytes()) {
            return None;
        }
        let names = safe_components(&entry.path).ok()?;
        let (name, above) = names.split_last()?;
        let mut directory = Directory::open_path(&self.directory).ok()?;
        for name in above {
            directory = directory.enter(name.as_ref()).ok()?;
        }
        // Another hard link to the file must not get the new metadata too.
        let is_suitable = |node: &FileMetadata| {
            node.stat.kind == FileKind::Regular
                && node.stat.len == entry.size
                && node.stat.links == 1
                && (self.restores_owners() || node.uid == os::own_ids().0)
        };
        directory.metadata(name.as_ref()).ok().filter(is_suitable)?;
        let (file, node) =
            directory.open_file(name.as_ref()).ok().filter(|(_, node)| is_suitable(node))?;
        let mut attributes = Vec::new();
        for name in os::attribute_names(&file).ok()? {
            if os::attribute_kind(name.as_encoded_bytes()) != AttributeKind::Automatic {
                let value = os::attribute(&file, &name).ok()??;
                attributes.push((name.into_encoded_bytes(), value));
            }
        }
        (attributes == entry.attributes).then_some((file, node))
    }

    /// The path that `--dry-run` reports for `entry`, or `None` if the entry would not be written.
    pub(crate) fn planned_path(&self, entry: &Entry) -> Result<Option<PathBuf>> {
        let Some(entry) = &self.strip(entry.clone()) else { return Ok(None) };
        let names = safe_components(&entry.path).about(&Name::stored(&entry.path))?;
        let path: PathBuf = [self.directory.as_os_str()].iter().chain(&names).collect();
        if names.is_empty() || entry.kind == EntryKind::Special {
            return Ok(None);
        }
        let Ok(old) = os::stat_link(&path) else { return Ok(Some(path)) };
        if old.kind == FileKind::Directory && entry.kind == EntryKind::Directory {
            return Ok(None);
        }
        let is_empty_directory = || {
            Directory::open_path(&path)
                .and_then(|open| open.names())
                .is_ok_and(|names| names.is_empty())
        };
        if old.kind == FileKind::Directory && self.reverts_existing() && is_empty_directory() {
            return Ok(Some(path));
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
