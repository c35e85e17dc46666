//! Helpers that the unit tests of several modules share.

pub(crate) mod allocation;
// The cipher benchmark compiles `cipher` by itself, so that module cannot declare its own tests.
#[path = "../cipher/tests/mod.rs"]
mod cipher;
pub(crate) mod devices;
pub(crate) mod fixtures;
pub(crate) mod random;
