//! Parity: the whole file under a Reed-Solomon erasure code. See docs/format.md.
//!
//! It knows no secret, and decides nothing about what is authentic. Where it cannot repair, it
//! hands on what is there, and the tags judge that.

mod block;
mod code;
mod encode;
mod health;
mod random;
mod repair;
mod stream;
mod window;

pub(crate) use block::Percent;
pub(super) use block::VERSION;
pub(super) use encode::ParityEncoder;
pub(crate) use health::Health;
pub(crate) use repair::repair;
pub(super) use window::MOST_LOST_AT_START;

use super::{Decoder, Layer};
use crate::error::Result;
use crate::format::Strictness;
use crate::source::Source;
use window::Window;

/// Looks for the blocks of a file with parity. `start` is what has been read from `stored` already.
pub(super) fn find(
    stored: &mut dyn Source,
    start: Vec<u8>,
    strictness: Strictness,
) -> Result<Option<(Layer, Box<dyn Decoder>)>> {
    let mut window = Window::new(stored, start);
    let Some(file) = window.elect(stored)? else {
        let first = window.first_word().filter(|_| strictness != Strictness::Strict);
        return Ok(first.map(|first| {
            let decoder = stream::StreamDecoder::guessing(window, first);
            (Layer::Parity(first.file.percent), Box::new(decoder) as _)
        }));
    };
    let decoder: Box<dyn Decoder> = match window.extent() {
        Some(extent) => Box::new(random::RandomDecoder::new(stored, extent, file, strictness)?),
        None => Box::new(stream::StreamDecoder::new(window, file, strictness)),
    };
    Ok(Some((Layer::Parity(file.percent), decoder)))
}
