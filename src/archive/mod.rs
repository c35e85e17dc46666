//! Archives: a pax tar in zstd frames, with an index in skippable ones. See docs/format.md.
//!
//! This module sees only plaintext that has been authenticated. But anyone with a public key can
//! send an archive, so nothing in an archive is trusted. The module never touches the file system.

mod compress;
mod content_hash;
mod decompress;
mod entry;
mod framing;
mod index;
mod member_frame;
mod pax;
mod plaintext;
mod read;
mod selection;
mod tar_reader;
mod tar_writer;
#[cfg(test)]
mod tests;

pub(crate) use crate::failure::{ArchiveError as Error, Stopped};
pub(crate) use content_hash::{ContentHasher, Hash};
pub(crate) use entry::{
    Entry, EntryKind, MAX_EXTENTS, components, exceeds_name_limits, exceeds_path_limits,
    exceeds_twice_the_path_limits,
};
pub(crate) use framing::has_archive_magic;
pub(crate) use member_frame::{MemberDecoder, MemberEncoder};
pub(crate) use pax::{ACCESS_ACL, DEFAULT_ACL};
#[cfg(any(test, fuzzing))]
pub(crate) use plaintext::Plaintext;
pub(crate) use read::{Event, EventHandler, ReadMode, TarWarning, read};
pub(crate) use selection::{Parents, Selection, normalize_path};
pub(crate) use tar_writer::Writer;
