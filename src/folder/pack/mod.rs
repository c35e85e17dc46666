//! Putting trees into an archive.

mod contents;
mod packer;
mod sources;

pub(crate) use contents::SourceFile;
pub(crate) use packer::{Added, KeyDetector, Packer, Store};
pub(super) use sources::stored_name;
pub(crate) use sources::{SourceEntry, SourceRoot, SourceScanner};
