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
pub(crate) use entry::{Entry, EntryKind, MAX_EXTENTS, components, is_overlong, is_overlong_path};
pub(crate) use framing::starts_as_ours;
pub(crate) use pax::{ACCESS_ACL, DEFAULT_ACL};
#[cfg(any(test, fuzzing))]
pub(crate) use plaintext::Plaintext;
pub(crate) use read::{Event, Purpose, TarWarning, Visit, read};
pub(crate) use selection::{Parents, Selection, normal};
pub(crate) use tar_writer::Writer;
