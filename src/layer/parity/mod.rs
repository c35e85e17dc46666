//! Parity: the whole file under a Reed-Solomon erasure code. See docs/format.md.
//!
//! It knows no secret, and decides nothing about what is authentic. Where it cannot repair, it
//! hands on what is there, and the tags judge that.

mod block;
mod code;
mod decode;
mod encode;
pub(crate) mod fft;
mod health;
mod random;
mod repair;
mod stream;
#[cfg(test)]
mod tests;
mod window;

pub(crate) use block::Percent;
pub(super) use block::VERSION;
pub(super) use decode::ParityDecoder;
pub(super) use encode::ParityEncoder;
pub(crate) use health::Health;
pub(crate) use repair::repair;
pub(super) use window::MAX_LOST_AT_START;
