//! Restoring only the metadata of a file whose contents are right already.

use super::{EntryState, Restorer};
use crate::archive::Entry;
use crate::disk::Durability;
use crate::failure::{About, DiskError, RestoreError, Result};
use crate::folder::RestoreEvent;
use crate::folder::restore::attributes::{FileAttributes, SET_ID_BITS, attribute};
use crate::folder::restore::destination::safe_components;
use crate::name::Name;
use crate::os::{self, Stat};

impl Restorer<'_> {
    /// `compared` is the file as it was when its contents were found to be right.
    pub(super) fn keep_unchanged(&mut self, mut entry: Entry, compared: &Stat) -> Result<()> {
        let path = entry.path.clone();
        let names = safe_components(&path).about(&Name::stored(&path))?;
        self.make_parents(&names)?;
        let name = &Name::of(&self.destination.display_path(&names));
        let place = self
            .destination
            .find(&names, true)
            .about(name)?
            .ok_or(RestoreError::UnsafeName)
            .about(name)?;
        // The same guards apply as if the file were replaced.
        self.existing_file(&entry, &place).about(name)?;
        let (file, node) = place
            .dir_entry
            .parent
            .open_file(&place.dir_entry.name)
            .map_err(DiskError::Open)
            .about(name)?;
        if !compared.is_unchanged(&node.stat) {
            return Err(DiskError::ModifiedConcurrently).about(name);
        }

        // The file has the stored capabilities already. If its owner and set-id bits are the stored
        // ones too, then leaving them grants nothing new.
        let owner = FileAttributes::of(&entry, self.accounts.as_ref()).owner;
        let has_owner = owner.is_none_or(|owner| owner == (node.uid, node.gid));
        if !has_owner || entry.mode & SET_ID_BITS & !node.mode != 0 {
            self.drop_privileges(&mut entry);
        }
        let mut wanted = FileAttributes::of(&entry, self.accounts.as_ref());
        if has_owner {
            wanted.existing_set_id_bits = node.mode & SET_ID_BITS;
        }
        if !has_owner || wanted.mode != node.mode || wanted.modified != node.modified {
            let capabilities = attribute(&entry, os::CAPABILITIES.as_bytes());
            wanted.finish(&file, capabilities.filter(|_| owner.is_some()), &mut |loss| {
                self.sink.on_restore(name, RestoreEvent::Lacks(loss))
            });
            if self.options.durability == Durability::Synced {
                os::sync_file(&file).map_err(DiskError::Sync).about(name)?;
            }
        }
        self.made.insert(place.key, EntryState::Committed);
        self.count(name, entry.size);
        Ok(())
    }
}
