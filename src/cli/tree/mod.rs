//! Between an archive and the disk: walking a tree into one, and restoring a tree from one.

mod destination;
mod opening;
mod packer;
mod relay;
mod restorer;
mod walk;

pub(super) use opening::OpenArchive;
pub(super) use packer::Packer;
pub(super) use relay::relay;
pub(super) use restorer::{Restorer, Rules};
pub(super) use walk::{Root, Walk};
