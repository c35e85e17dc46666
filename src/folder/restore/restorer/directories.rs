//! Restoring directories, which get their details only once all that is in them is there.

use std::ffi::OsStr;
use std::path::PathBuf;

use super::{Occupant, Restorer};
use crate::archive::Entry;
use crate::disk::Spot;
use crate::failure::{DiskFault, Result};
use crate::folder::RestoreEvent;
use crate::folder::restore::destination::{Place, UNFINISHED, safe_names};
use crate::folder::restore::details::{Details, widest_mode};
use crate::name::Name;
use crate::os::{self, Directory, Kind, Stat};

impl Restorer<'_> {
    /// Keeps a directory that was not asked for, until something in it comes.
    pub(super) fn keep_parent(&mut self, entry: Entry) -> Result<()> {
        let Ok(names) = safe_names(&entry.path) else { return Ok(()) };
        // Some tars have a directory after its contents.
        if self.destination.has_entered(&names) {
            return self.start(entry);
        }
        self.parents.insert(names.iter().collect(), entry);
        Ok(())
    }

    /// Makes the directories above `names` that [`Self::keep_parent`] has kept.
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
        place: Option<Place>,
        shown: &Name,
    ) -> Result<()> {
        let spot = place
            .as_ref()
            .map_or_else(|| Spot::at(&self.rules.directory.join(".")), |place| place.spot.clone());
        let old = spot.current_stat().map_err(DiskFault::Create)?;
        let mut was_reopened = false;
        if let Some(old) = old.filter(|old| old.kind == Kind::Directory) {
            was_reopened = self.reopen(&spot, &old, entry);
        } else if let Some(place) = &place
            && let Occupant::Replaced(old, seen) = self.occupant(entry, place)?
        {
            if !self.committer.remove(&spot, old, seen, || true)? {
                return Err(DiskFault::Overtaken.into());
            }
            self.made.remove(&place.key);
        }
        let (directory, number) = self.destination.enter(names, true)?;
        if was_reopened {
            self.destination.adopt(number);
        }
        if self.destination.is_ours(number) {
            let file = directory.file().map_err(DiskFault::Open)?;
            let details = Details::start(&file, entry, self.accounts.as_ref(), &mut |loss| {
                self.sink.on_restore(shown, RestoreEvent::Lacks(loss));
            });
            self.destination.plan(number, details);
        } else {
            self.narrow(&directory, entry, shown);
            if self.rules.is_rerun() && place.is_some() {
                self.destination.plan(number, Details::of(entry, None));
            }
        }
        self.count(shown, 0);
        Ok(())
    }

    /// The files in a private directory may be readable themselves, and rely on it for protection.
    /// So a directory that was there must keep out the same people before any file goes into it.
    fn narrow(&self, directory: &Directory, entry: &Entry, shown: &Name) {
        const STICKY: u32 = 0o1000;
        let Ok(old) = directory.stat() else { return };
        let stored_mode = directory
            .file()
            .map_or(entry.mode, |file| widest_mode(&file, entry, self.accounts.as_ref()));
        let mut mode = old.mode;
        for class in [0o070, 0o007] {
            let lacks_reading = old.mode & !stored_mode & class & 0o555 != 0;
            if lacks_reading {
                mode &= stored_mode | !class;
            }
        }
        if mode == old.mode || cfg!(windows) {
            return;
        }
        // A sticky directory, such as /tmp, is meant for everyone.
        let is_narrowed = old.mode & STICKY == 0
            && directory.file().and_then(|file| os::set_mode(&file, mode)).is_ok()
            && directory.stat().is_ok_and(|now| now.mode & 0o777 == mode & 0o777);
        let event = if is_narrowed { RestoreEvent::Narrowed } else { RestoreEvent::StaysOpen };
        self.sink.on_restore(shown, event);
    }

    /// Makes a directory unfinished again if it keeps us out only by the mode that the archive gave
    /// it. Returns whether it did. The other bits may have been cut for a lost access list.
    fn reopen(&self, spot: &Spot, old: &Stat, entry: &Entry) -> bool {
        self.rules.is_rerun()
            && old.mode & 0o700 != 0o700
            && old.mode & 0o700 == entry.mode & 0o700
            && old.mode & 0o007 & !entry.mode == 0
            && !spot.parent.may_work_in(&spot.name)
            && spot.parent.set_mode_of(&spot.name, UNFINISHED).is_ok()
    }
}
