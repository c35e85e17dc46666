//! Restoring symbolic and hard links.

use std::io;
use std::time::SystemTime;

use super::{EntryState, ExistingFile, Restorer};
use crate::archive::{Entry, EntryKind};
use crate::disk::DirEntry;
use crate::failure::{Failure, RestoreError, Result};
use crate::folder::restore::attributes::FileAttributes;
use crate::folder::restore::destination::{RestorePath, safe_components};
use crate::folder::restore::spellings::PathKey;
use crate::folder::{MetadataLoss, RestoreEvent};
use crate::name::Name;
use crate::os::{FileKind, FileMetadata};

impl Restorer<'_> {
    /// Defers a hard link until the next commit if its target is waiting for that commit. Returns
    /// whether the link was deferred.
    fn defer_hard_link(&mut self, entry: &Entry, place: &RestorePath) -> bool {
        let Ok(names) = safe_components(&entry.link) else { return false };
        let target = PathKey::of(&names);
        let links = &mut self.waiting_links;
        let must_wait =
            self.made.get(&target) == Some(&EntryState::Queued) || links.involves(target);
        if !must_wait || links.is_full() {
            return false;
        }
        links.push(entry.clone(), place.key, target);
        true
    }

    pub(super) fn make_link(
        &mut self,
        entry: &Entry,
        place: &RestorePath,
        display_path: &Name,
    ) -> Result<()> {
        if entry.kind == EntryKind::HardLink && self.defer_hard_link(entry, place) {
            return Ok(());
        }
        let dir_entry = &place.dir_entry;
        let target = (entry.kind == EntryKind::HardLink).then(|| self.link_target(entry));
        if let Some(Ok(target)) = &target
            && are_linked(target, dir_entry)
        {
            self.skip(place, true);
            return Ok(());
        }
        let is_copy_of_target = || match &target {
            Some(Ok(target)) => is_copy(target, dir_entry).unwrap_or(false),
            _ => false,
        };
        let old = match self.existing_file(entry, place)? {
            ExistingFile::Nothing => None,
            ExistingFile::Replaced(old, seen) => Some((old, seen)),
            // An interrupted `--force` run can replace a file under its first name, and leave its
            // other names linked to the old, identical copy. Those names are linked again.
            ExistingFile::Kept(old) if is_copy_of_target() => Some((old, SystemTime::now())),
            ExistingFile::Kept(_) => {
                let matches_entry = target.is_none()
                    && dir_entry
                        .parent
                        .read_link(&dir_entry.name)
                        .is_ok_and(|link| link == entry.link);
                if matches_entry {
                    // The run that created the link may have been killed before it set the link's
                    // owner and time.
                    self.set_link_attributes(dir_entry, entry, display_path);
                }
                self.skip(place, matches_entry);
                return Ok(());
            }
        };
        match target.transpose()? {
            Some(target) => self.committer.link(dir_entry, old, |name| {
                target.parent.hard_link(&target.name, &dir_entry.parent, name)
            })?,
            None => {
                self.committer.link(dir_entry, old, |name| {
                    dir_entry.parent.create_symlink(name, &entry.link)
                })?;
                self.set_link_attributes(dir_entry, entry, display_path);
            }
        }
        self.made.insert(place.key, EntryState::Committed);
        self.count(display_path, 0);
        Ok(())
    }

    fn set_link_attributes(&mut self, dir_entry: &DirEntry, entry: &Entry, display_path: &Name) {
        if let Some((uid, gid)) = FileAttributes::of(entry, self.accounts.as_ref()).owner
            && let Err(error) = dir_entry.parent.set_link_owner(&dir_entry.name, uid, gid)
        {
            self.sink.on_restore(display_path, RestoreEvent::Lacks(MetadataLoss::Owner(error)));
        }
        // A link works just as well without its time, so an error is ignored.
        let _ = dir_entry.parent.set_link_time(&dir_entry.name, entry.modified);
    }

    fn link_target(&mut self, entry: &Entry) -> Result<DirEntry> {
        let found =
            safe_components(&entry.link).and_then(|names| self.destination.find(&names, false));
        if let Ok(Some(target)) = found {
            match self.state_after_commit(target.key) {
                Some(EntryState::Committed) => return Ok(target.dir_entry),
                Some(EntryState::Skipped) => {
                    return Err(Failure::general(format!(
                        "is a hard link to {}, which was skipped and has other contents",
                        Name::stored(&entry.link)
                    ))
                    .with_hint("unpack this path alone, to get the archive's contents under it"));
                }
                _ => {}
            }
        }
        Err(RestoreError::LinkToOther(Name::stored(&entry.link)).into())
    }
}

/// Whether two names are links to one file. Some drives give different files the same number.
fn are_linked(one: &DirEntry, other: &DirEntry) -> bool {
    let Ok(Some(one)) = one.current_stat() else { return false };
    let Ok(Some(other)) = other.current_stat() else { return false };
    one.id.is_some() && (one.id, one.len, one.modified) == (other.id, other.len, other.modified)
}

/// Whether two files differ in nothing but their identity, so that linking them loses nothing.
fn is_copy(one: &DirEntry, other: &DirEntry) -> io::Result<bool> {
    let metadata_of = |dir_entry: &DirEntry| {
        let FileMetadata { stat, uid, gid, .. } = dir_entry.parent.metadata(&dir_entry.name)?;
        io::Result::Ok((stat.kind, stat.len, stat.mode, stat.modified, uid, gid))
    };
    let hash = |dir_entry: &DirEntry| {
        let (file, _) = dir_entry.parent.open_file(&dir_entry.name)?;
        blake3::Hasher::new().update_reader(file).map(|hasher| hasher.finalize())
    };
    let metadata = metadata_of(one)?;
    if metadata != metadata_of(other)? {
        return Ok(false);
    }
    let (kind, ..) = metadata;
    if kind == FileKind::Symlink {
        return Ok(one.parent.read_link(&one.name)? == other.parent.read_link(&other.name)?);
    }
    Ok(hash(one)? == hash(other)?)
}
