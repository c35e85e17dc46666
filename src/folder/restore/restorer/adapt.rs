//! Changing an entry as the options ask, before it is restored.

use super::Restorer;
use crate::archive::{Entry, EntryKind};
use crate::folder::restore::attributes::SET_ID_BITS;
use crate::folder::restore::options::Ownership;
use crate::os;

impl Restorer<'_> {
    /// Returns `None` if nothing is left of the entry's path.
    pub(super) fn adapt(&mut self, entry: Entry) -> Option<Entry> {
        let mut entry = self.adapt_path_and_mode(entry)?;
        self.drop_privileges(&mut entry);
        Some(entry)
    }

    pub(super) fn adapt_path_and_mode(&mut self, entry: Entry) -> Option<Entry> {
        let is_directory = entry.kind == EntryKind::Directory;
        let Some(mut entry) = self.options.strip(entry) else {
            self.summary.stripped_away += usize::from(!is_directory);
            return None;
        };
        entry.mode &= !self.options.mode_mask;
        Some(entry)
    }

    /// Takes a file's set-id bits and capabilities away, if owners are restored without them.
    pub(super) fn drop_privileges(&mut self, entry: &mut Entry) {
        if self.options.ownership == Ownership::Stored && entry.kind == EntryKind::File {
            let attribute_count = entry.attributes.len();
            entry.attributes.retain(|(name, _)| name != os::CAPABILITIES.as_bytes());
            if entry.mode & SET_ID_BITS != 0 || entry.attributes.len() < attribute_count {
                self.summary.unprivileged += 1;
            }
            entry.mode &= !SET_ID_BITS;
        }
    }
}
