//! Putting trees into an archive.

mod packer;
mod sources;

pub(crate) use packer::{OwnSecrets, Packer};
pub(crate) use sources::{Root, Survey};
