//! Putting trees into an archive.

mod contents;
mod packer;
mod sources;

pub(super) use contents::SourceFile;
pub(super) use packer::{Added, Store};
pub(crate) use packer::{OwnSecrets, Packer};
pub(super) use sources::Member;
pub(super) use sources::stored_name;
pub(crate) use sources::{Root, Survey};
