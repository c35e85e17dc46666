//! Making a tree from an archive.

mod destination;
mod details;
mod relay;
mod restorer;
mod rules;
mod spellings;

pub(crate) use relay::relay;
pub(crate) use restorer::Restorer;
pub(crate) use rules::{OnExisting, Rules};
