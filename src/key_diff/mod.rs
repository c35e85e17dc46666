//! The one comparison of a file's keys and signer with those that a new file would have.
//!
//! [`KeyComparer`] gathers the evidence, by marks and by trial decryption. [`KeyDiff`] is what
//! follows from that evidence. Each command then adds its own few lines of policy.

mod comparer;
mod diff;
#[cfg(test)]
mod tests;

pub(crate) use comparer::{Key, KeyComparer};
pub(crate) use diff::{KeyDiff, SignerDiff};
