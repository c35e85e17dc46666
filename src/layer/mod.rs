//! The outer forms that a file can have. A layer sees only ciphertext.

mod armor;
mod binary;
mod lookalike;
mod parity;
mod reader;
mod repair;
mod rewindable;
mod writer;

use std::io::{self, IoSlice, Write};
use std::panic::{RefUnwindSafe, UnwindSafe};

pub(crate) use armor::{BEGIN as ARMOR_BEGIN, END as ARMOR_END};
#[cfg(test)]
pub(crate) use parity::fft;
pub(crate) use parity::{ParityHealth, ParityPercent};
pub(crate) use reader::LayerReader;
pub(crate) use repair::repair;
pub(crate) use writer::LayerWriter;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Layer {
    #[default]
    Binary,
    Armor,
    Parity(ParityPercent),
}

/// Other text that a file was found in, such as a mail's.
#[derive(Clone, Default)]
pub(crate) struct SurroundingText {
    pub before: String,
    pub after: String,
}

impl Layer {
    /// How many of `threads` are left for the frames. Writing parity takes one for itself.
    pub(crate) fn threads_for_frames(self, threads: usize) -> usize {
        if matches!(self, Self::Parity(_)) && threads > 1 { threads - 1 } else { threads }
    }
}

/// A public type holds an encoder, and its users may rely on the marker traits.
trait Encoder: Send + Sync + UnwindSafe + RefUnwindSafe {
    fn write(&mut self, parts: &[IoSlice<'_>], stored: &mut dyn Write) -> io::Result<usize>;

    fn finish(&mut self, _stored: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
}
