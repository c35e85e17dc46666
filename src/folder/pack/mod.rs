//! Putting trees into an archive.

mod packer;
mod sources;

pub(crate) use packer::Packer;
pub(crate) use sources::{Root, Survey};
