//! Helpers that the unit tests of several modules share.

pub(crate) mod allocation;
pub(crate) mod devices;
pub(crate) mod fixtures;
pub(crate) mod random;
