//! The frame engine. Whatever the job, it takes three steps on a [`buffer::FrameBuffer`]: a
//! [`feed::Feed`] fills it, a [`Transform`] opens or seals it, and `outlet` lets its bytes leave.
//!
//! `pipeline` repeats those steps until the input ends. `reader` and `writer` take them when their
//! caller asks.

mod buffer;
mod feed;
mod outlet;
mod pipeline;
mod reader;
#[cfg(test)]
mod tests;
mod transform;
mod turn;
mod writer;

pub(crate) use buffer::frames_in_buffer;
pub(crate) use outlet::Outcome;
pub(crate) use pipeline::{Driver, Parallel, Serial};
pub(crate) use reader::FrameReader;
pub(crate) use transform::{OnDamage, Transform, WHOLE};
pub(crate) use writer::FrameWriter;
