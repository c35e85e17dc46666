//! Restoring a directory tree from an archive.

mod attributes;
mod destination;
mod options;
mod relay;
mod restorer;
mod spellings;

pub(crate) use options::{OnExisting, Ownership, RestoreOptions};
pub(crate) use relay::relay;
pub(crate) use restorer::Restorer;
