//! One file that is being restored, from its first byte until it is ready to be committed.

use std::io::Write;
use std::mem;

use crate::archive::Entry;
use crate::disk::{Change, Durability, Existing, PendingFile};
use crate::error::Error;
use crate::failure::{DiskError, Result};
use crate::folder::RestoreEvent;
use crate::folder::restore::attributes::{FileAttributes, attribute};
use crate::folder::restore::destination::RestorePath;
use crate::os::{self, Accounts};

/// A file up to this size is buffered in memory, so that a worker thread can do all the work of
/// creating it.
const MAX_BUFFERED_LEN: u64 = 128 << 10;

pub(super) struct NewFile {
    pub entry: Entry,
    pub place: RestorePath,
    existing: Existing,
    durability: Durability,
    /// The data received so far, until the file is created on disk.
    buffer: Vec<u8>,
    on_disk: Option<PendingFile>,
}

impl NewFile {
    pub(super) fn new(
        entry: Entry,
        place: RestorePath,
        existing: Existing,
        durability: Durability,
    ) -> Self {
        Self { entry, place, existing, durability, buffer: Vec::new(), on_disk: None }
    }

    pub(super) fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let extends_buffer = self.on_disk.is_none() && offset == self.buffer.len() as u64;
        if extends_buffer && self.entry.size <= MAX_BUFFERED_LEN {
            self.buffer.extend_from_slice(bytes);
            return Ok(());
        }
        let file = self.take_or_create_file()?;
        let file = self.on_disk.insert(file);
        Ok(file.skip_to(offset).and_then(|()| file.write_all(bytes)).map_err(Error::write)?)
    }

    /// Takes the file out of `on_disk`. If the data is still only in memory, the file is created
    /// first.
    fn take_or_create_file(&mut self) -> Result<PendingFile> {
        if let Some(file) = self.on_disk.take() {
            return Ok(file);
        }
        let dir_entry = &self.place.dir_entry;
        let mut file =
            PendingFile::new(&dir_entry.parent, &dir_entry.name, 0o600, self.durability, None)
                .map_err(DiskError::Create)?;
        file.write_all(&mem::take(&mut self.buffer)).map_err(Error::write)?;
        Ok(file)
    }

    /// Finishes the contents and sets the metadata. Owners are restored only if `accounts` is
    /// given.
    pub(super) fn finish(
        mut self,
        accounts: Option<&Accounts>,
        events: &mut Vec<RestoreEvent>,
    ) -> Result<Change> {
        let mut file = self.take_or_create_file()?;
        file.skip_to(self.entry.size).and_then(|()| file.finish()).map_err(Error::write)?;
        if file.has_filled_holes {
            events.push(RestoreEvent::FilledHoles);
        }
        let on_loss = &mut |loss| events.push(RestoreEvent::Lacks(loss));
        let capabilities = attribute(&self.entry, os::CAPABILITIES.as_bytes());
        let attributes = FileAttributes::start(&file.file, &self.entry, accounts, on_loss);
        attributes.finish(&file.file, capabilities, on_loss);
        Ok(Change::new(file, &self.place.dir_entry.path, self.existing))
    }
}
