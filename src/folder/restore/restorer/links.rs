//! Restoring symbolic and hard links.

use std::collections::HashSet;
use std::io;
use std::time::SystemTime;

use super::{Made, Occupant, Restorer};
use crate::archive::{Entry, EntryKind};
use crate::disk::DirEntry;
use crate::failure::{RestoreError, Result};
use crate::folder::restore::destination::{RestorePath, safe_names};
use crate::folder::restore::details::FileAttributes;
use crate::folder::restore::spellings::Key;
use crate::folder::{MetadataLoss, RestoreEvent};
use crate::name::Name;
use crate::os::{Kind, Node};

/// Each waiting link keeps its whole entry in memory.
const MAX_WAITING_LINKS: usize = 1024;

/// Hard links to files that do not have their names yet. Committing each such file at once would
/// cost a wait for the disk for every link.
#[derive(Default)]
pub(super) struct WaitingLinks {
    entries: Vec<Entry>,
    /// The links' own names and their targets. No later entry may take one of these before them.
    names: HashSet<Key>,
}

impl WaitingLinks {
    pub(super) fn concerns(&self, key: Key) -> bool {
        self.names.contains(&key)
    }

    pub(super) fn take(&mut self) -> Vec<Entry> {
        self.names.clear();
        std::mem::take(&mut self.entries)
    }
}

impl Restorer<'_> {
    /// Puts a hard link off until the next commit, if its target is waiting for that.
    fn put_off(&mut self, entry: &Entry, place: &RestorePath) -> bool {
        let Ok(names) = safe_names(&entry.link) else { return false };
        let target = names.iter().fold(Key::default(), |key, name| key.join(name));
        let links = &mut self.waiting_links;
        let must_wait = self.made.get(&target) == Some(&Made::InQueue) || links.concerns(target);
        if !must_wait || links.entries.len() == MAX_WAITING_LINKS {
            return false;
        }
        links.names.extend([target, place.key]);
        links.entries.push(entry.clone());
        true
    }

    pub(super) fn make_link(
        &mut self,
        entry: &Entry,
        place: &RestorePath,
        shown: &Name,
    ) -> Result<()> {
        if entry.kind == EntryKind::HardLink && self.put_off(entry, place) {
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
        let old = match self.occupant(entry, place)? {
            Occupant::Nothing => None,
            Occupant::Replaced(old, seen) => Some((old, seen)),
            // An interrupted `--force` leaves the first name of a file new, and its others as they were.
            Occupant::Kept(old) if matches!(&target, Some(Ok(target)) if is_copy(target, dir_entry).unwrap_or(false)) => {
                Some((old, SystemTime::now()))
            }
            Occupant::Kept(_) => {
                let is_alike = target.is_none()
                    && dir_entry
                        .parent
                        .read_link(&dir_entry.name)
                        .is_ok_and(|link| link == entry.link);
                if is_alike {
                    // The run that made it may have been killed before it got this far.
                    self.set_link_details(dir_entry, entry, shown);
                }
                self.skip(place, is_alike);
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
                self.set_link_details(dir_entry, entry, shown);
            }
        }
        self.made.insert(place.key, Made::Named);
        self.count(shown, 0);
        Ok(())
    }

    fn set_link_details(&mut self, dir_entry: &DirEntry, entry: &Entry, shown: &Name) {
        if let Some((uid, gid)) = FileAttributes::of(entry, self.accounts.as_ref()).owner
            && let Err(error) = dir_entry.parent.set_link_owner(&dir_entry.name, uid, gid)
        {
            self.sink.on_restore(shown, RestoreEvent::Lacks(MetadataLoss::Owner(error)));
        }
        // A link serves as well without its date.
        let _ = dir_entry.parent.set_link_time(&dir_entry.name, entry.modified);
    }

    fn link_target(&mut self, entry: &Entry) -> Result<DirEntry> {
        let found = safe_names(&entry.link).and_then(|names| self.destination.find(&names, false));
        if let Ok(Some(target)) = found {
            match self.what_became_of(target.key) {
                Some(Made::Named) => return Ok(target.dir_entry),
                Some(Made::Skipped) => {
                    return Err(RestoreError::LinkToSkipped(Name::stored(&entry.link)).into());
                }
                _ => {}
            }
        }
        Err(RestoreError::LinkToOther(Name::stored(&entry.link)).into())
    }
}

/// Whether two names are links to one file. Some drives give different files the same number.
fn are_linked(one: &DirEntry, other: &DirEntry) -> bool {
    let (Ok(Some(one)), Ok(Some(other))) = (one.current_stat(), other.current_stat()) else {
        return false;
    };
    one.id.is_some() && (one.id, one.len, one.modified) == (other.id, other.len, other.modified)
}

/// Whether two files differ in nothing but their identity, so that linking them loses nothing.
fn is_copy(one: &DirEntry, other: &DirEntry) -> io::Result<bool> {
    let describe = |dir_entry: &DirEntry| {
        let Node { stat, uid, gid, .. } = dir_entry.parent.look(&dir_entry.name)?;
        io::Result::Ok((stat.kind, stat.len, stat.mode, stat.modified, uid, gid))
    };
    let hash = |dir_entry: &DirEntry| {
        let (file, _) = dir_entry.parent.open_file(&dir_entry.name)?;
        blake3::Hasher::new().update_reader(file).map(|hasher| hasher.finalize())
    };
    match describe(one)? {
        details if details != describe(other)? => Ok(false),
        (Kind::Symlink, ..) => {
            Ok(one.parent.read_link(&one.name)? == other.parent.read_link(&other.name)?)
        }
        _ => Ok(hash(one)? == hash(other)?),
    }
}
