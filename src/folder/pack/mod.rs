//! Putting trees into an archive.

mod archive_file;
mod contents;
mod packer;
mod scanner;
mod source_root;

pub(crate) use archive_file::{ArchiveFile, PackSettings, PackSummary};
pub(crate) use contents::SourceFile;
pub(crate) use packer::{Added, Attempt, KeyDetector, Packer, Store};
pub(crate) use scanner::{SourceEntry, SourceScanner};
pub(super) use source_root::stored_name;
pub(crate) use source_root::{SourcePath, SourceRoot};
