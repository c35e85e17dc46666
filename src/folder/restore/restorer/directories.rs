//! Restoring directories, which get their attributes only after all of their contents.

use std::ffi::OsStr;
use std::path::PathBuf;

use super::{ExistingFile, Restorer};
use crate::archive::{Entry, components};
use crate::disk::DirEntry;
use crate::failure::{DiskError, Result};
use crate::folder::RestoreEvent;
use crate::folder::restore::attributes::{FileAttributes, SET_ID_BITS, widest_allowed_mode};
use crate::folder::restore::destination::{RestorePath, UNFINISHED_MODE, safe_components};
use crate::folder::restore::options::Ownership;
use crate::name::Name;
use crate::os::{self, Directory, FileKind, Stat};

impl Restorer<'_> {
    /// Remembers a directory that was not asked for, so that it can be created if something inside
    /// it is restored.
    pub(super) fn defer_parent(&mut self, entry: Entry) -> Result<()> {
        let Ok(names) = safe_components(&entry.path) else { return Ok(()) };
        // Some tars have a directory after its contents.
        if self.destination.has_entered(&names) {
            return self.start(entry);
        }
        self.parents.insert(names.iter().collect(), entry);
        Ok(())
    }

    /// Makes the directories above `names` that [`Self::defer_parent`] has kept.
    pub(super) fn make_parents(&mut self, names: &[&OsStr]) -> Result<()> {
        let mut above = PathBuf::new();
        for name in names {
            if self.parents.is_empty() {
                break;
            }
            if let Some(parent) = self.parents.remove(&above) {
                self.start(parent)?;
            }
            above.push(name);
        }
        Ok(())
    }

    pub(super) fn make_directory(
        &mut self,
        entry: &Entry,
        names: &[&OsStr],
        restore_path: Option<RestorePath>,
        display_path: &Name,
    ) -> Result<()> {
        let dir_entry = restore_path.as_ref().map_or_else(
            || DirEntry::at(&self.options.directory.join(".")),
            |restore_path| restore_path.dir_entry.clone(),
        );
        let old = dir_entry.current_stat().map_err(DiskError::Create)?;
        let mut was_reopened = false;
        if let Some(old) = old.filter(|old| old.kind == FileKind::Directory) {
            was_reopened = self.reopen(&dir_entry, &old, entry);
        } else if let Some(restore_path) = &restore_path
            && let ExistingFile::Replaced(old, seen) = self.existing_file(entry, restore_path)?
        {
            if !self.committer.remove(&dir_entry, old, seen, || true)? {
                return Err(DiskError::ModifiedConcurrently.into());
            }
            self.made.remove(&restore_path.key);
        }
        let (directory, number) = self.destination.enter(names, true)?;
        let is_reverted = self.options.reverts_existing() && restore_path.is_some();
        if is_reverted && !self.destination.was_created_by_us(number) {
            self.narrow(&directory, entry);
        }
        if was_reopened || is_reverted {
            self.destination.adopt(number);
        }
        if self.destination.was_created_by_us(number) {
            let file = directory.file().map_err(DiskError::Open)?;
            let mut attributes =
                FileAttributes::start(&file, entry, self.accounts.as_ref(), &mut |loss| {
                    self.sink.on_restore(display_path, RestoreEvent::Lacks(loss));
                });
            attributes.existing_set_id_bits = old
                .filter(|old| old.kind == FileKind::Directory)
                .map_or(0, |old| old.mode & SET_ID_BITS);
            let new_set_id_bits = attributes.mode & SET_ID_BITS & !attributes.existing_set_id_bits;
            if self.options.ownership == Ownership::Stored && new_set_id_bits != 0 {
                attributes.mode &= !new_set_id_bits;
                self.summary.unprivileged += 1;
            }
            self.destination.plan(number, attributes);
        } else {
            if let Some(event) = self.narrow(&directory, entry) {
                self.sink.on_restore(display_path, event);
            }
            if self.options.is_rerun() && restore_path.is_some() {
                self.destination.plan(number, FileAttributes::of(entry, None));
            }
        }
        self.count(display_path, 0);
        Ok(())
    }

    /// The files in a private directory may have open permissions themselves, and rely on the
    /// directory for protection. So an existing directory is made as private as the archive's
    /// before any file goes into it. Returns the outcome, if the directory was more open.
    fn narrow(&self, directory: &Directory, entry: &Entry) -> Option<RestoreEvent> {
        const STICKY: u32 = 0o1000;
        let old = directory.stat().ok()?;
        let mut stored_mode = directory
            .file()
            .map_or(entry.mode, |file| widest_allowed_mode(&file, entry, self.accounts.as_ref()));
        let stored_owner = FileAttributes::of(entry, self.accounts.as_ref()).owner;
        if let Some((_, stored_gid)) = stored_owner
            && directory.metadata(".".as_ref()).is_ok_and(|node| node.gid != stored_gid)
        {
            // The directory keeps its own group, which is not the archive's. So that group gets no
            // more access than others do.
            stored_mode &= !0o070 | (stored_mode & 0o007) << 3;
        }
        let mut mode = old.mode;
        for class in [0o070, 0o007] {
            let lacks_reading = old.mode & !stored_mode & class & 0o555 != 0;
            if lacks_reading {
                mode &= stored_mode | !class;
            }
        }
        if mode == old.mode || cfg!(windows) {
            return None;
        }
        // A sticky directory, such as /tmp, is meant for everyone.
        let is_narrowed = old.mode & STICKY == 0
            && directory.file().and_then(|file| os::set_mode(&file, mode)).is_ok()
            && directory.stat().is_ok_and(|now| now.mode & 0o777 == mode & 0o777);
        Some(if is_narrowed { RestoreEvent::Narrowed } else { RestoreEvent::StaysOpen })
    }

    /// Makes a directory writable again, if an earlier run has given it the archive's read-only mode, or
    /// if this run will give it the stored mode anyway. Returns whether it did.
    fn reopen(&self, dir_entry: &DirEntry, old: &Stat, entry: &Entry) -> bool {
        // Only the owner's bits must match, since a lost ACL narrows the others.
        let has_stored_mode =
            old.mode & 0o700 == entry.mode & 0o700 && old.mode & 0o007 & !entry.mode == 0;
        let is_reverted =
            self.options.reverts_existing() && components(&entry.path).next().is_some();
        self.options.is_rerun()
            && old.mode & 0o700 != 0o700
            && (has_stored_mode || is_reverted)
            && !dir_entry.parent.has_full_access(&dir_entry.name)
            && dir_entry.parent.set_mode_at(&dir_entry.name, UNFINISHED_MODE).is_ok()
    }
}
