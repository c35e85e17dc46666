//! Parity: the whole file under a Reed-Solomon erasure code. See docs/format.md.
//!
//! This layer knows no secret, and decides nothing about authenticity. Where it cannot repair the
//! data, it passes on whatever is stored, and the frames' tags decide whether that is authentic.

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

pub(crate) use block::ParityPercent;
pub(super) use block::VERSION;
pub(super) use decode::ParityDecoder;
pub(super) use encode::ParityEncoder;
pub(crate) use health::ParityHealth;
pub(super) use repair::repair;
pub(super) use window::MAX_LOST_AT_START;
