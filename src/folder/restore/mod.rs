//! Making a tree from an archive.

mod destination;
mod details;
mod relay;
mod restorer;
mod spellings;

pub(crate) use relay::relay;
pub(crate) use restorer::{OnExisting, Restorer, Rules};
