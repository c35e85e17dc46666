//! The frame engine. Every job takes three steps on a [`buffer::FrameBuffer`]:
//! [`input::FrameInput`] fills the buffer, a [`Transform`] opens or seals its frames, and
//! [`output::FrameOutput`] writes the result.
//!
//! `pipeline` repeats those steps until the input ends. `reader` and `writer` take them when their
//! caller asks.

mod buffer;
mod input;
mod output;
mod pipeline;
mod reader;
#[cfg(test)]
mod tests;
mod transform;
mod writer;

pub(crate) use buffer::frames_in_buffer;
pub(crate) use output::{OnDamage, Outcome};
pub(crate) use pipeline::{Driver, Parallel, Serial};
pub(crate) use reader::FrameReader;
pub(crate) use transform::{Transform, WHOLE};
pub(crate) use writer::FrameWriter;
