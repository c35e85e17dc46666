//! Between an archive and the disk: walking a tree into one, and restoring a tree from one.

mod acl_text;
mod destination;
mod details;
mod opening;
mod packer;
mod relay;
mod restorer;
mod sources;
mod spellings;

pub(super) use opening::OpenArchive;
pub(super) use packer::Packer;
pub(super) use relay::relay;
pub(super) use restorer::{OnExisting, Restorer, Rules};
pub(super) use sources::{Root, Survey};
