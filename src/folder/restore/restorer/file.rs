//! One file of an archive, from its first byte until it is ready for its name.

use std::io::Write;
use std::mem;

use crate::archive::Entry;
use crate::disk::{Change, Durability, Existing, PendingFile};
use crate::error::Error;
use crate::failure::{DiskError, Result};
use crate::folder::RestoreEvent;
use crate::folder::restore::destination::RestorePath;
use crate::folder::restore::details::{FileAttributes, attribute};
use crate::os::{self, Accounts};

/// A file up to this size waits in memory, so that any thread can make all of it.
const MAX_BUFFERED_LEN: u64 = 128 << 10;

pub(super) struct NewFile {
    pub entry: Entry,
    pub place: RestorePath,
    existing: Existing,
    durability: Durability,
    /// The file's start, for as long as there is nothing on disk.
    held: Vec<u8>,
    on_disk: Option<PendingFile>,
}

impl NewFile {
    pub(super) fn new(
        entry: Entry,
        place: RestorePath,
        existing: Existing,
        durability: Durability,
    ) -> Self {
        Self { entry, place, existing, durability, held: Vec::new(), on_disk: None }
    }

    pub(super) fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let follows_held = self.on_disk.is_none() && offset == self.held.len() as u64;
        if follows_held && self.entry.size <= MAX_BUFFERED_LEN {
            self.held.extend_from_slice(bytes);
            return Ok(());
        }
        let file = self.take_from_disk()?;
        let file = self.on_disk.insert(file);
        Ok(file.skip_to(offset).and_then(|()| file.write_all(bytes)).map_err(Error::write)?)
    }

    /// Makes the file first, if it is still only in memory.
    fn take_from_disk(&mut self) -> Result<PendingFile> {
        if let Some(file) = self.on_disk.take() {
            return Ok(file);
        }
        let dir_entry = &self.place.dir_entry;
        let mut file =
            PendingFile::new(&dir_entry.parent, &dir_entry.name, 0o600, self.durability, None)
                .map_err(DiskError::Create)?;
        file.write_all(&mem::take(&mut self.held)).map_err(Error::write)?;
        Ok(file)
    }

    /// Ends the contents and sets the details. Owners are restored if there are `accounts`.
    pub(super) fn finish(
        mut self,
        accounts: Option<&Accounts>,
        events: &mut Vec<RestoreEvent>,
    ) -> Result<Change> {
        let mut file = self.take_from_disk()?;
        file.skip_to(self.entry.size).and_then(|()| file.finish()).map_err(Error::write)?;
        if file.has_filled_holes {
            events.push(RestoreEvent::FilledHoles);
        }
        let lost = &mut |loss| events.push(RestoreEvent::Lacks(loss));
        let capabilities = attribute(&self.entry, os::CAPABILITIES.as_bytes());
        let details = FileAttributes::start(&file.file, &self.entry, accounts, lost);
        details.finish(&file.file, capabilities, lost);
        Ok(Change::new(file, &self.place.dir_entry.path, self.existing))
    }
}
