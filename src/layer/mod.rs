//! The outer forms that a file can have. A layer sees only ciphertext.

mod armor;
mod binary;
mod lookalike;
mod parity;
mod rewindable;
mod unwrapped;
mod wrapped;

pub(crate) use armor::{BEGIN as ARMOR_BEGIN, END as ARMOR_END};
#[cfg(test)]
pub(crate) use parity::fft;
pub(crate) use parity::{Health, Percent, repair};
pub(crate) use unwrapped::Unwrapped;
pub(crate) use wrapped::Wrapped;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Layer {
    #[default]
    Binary,
    Armor,
    Parity(Percent),
}

/// Other text that a file was found in, such as a mail's.
#[derive(Clone, Default)]
pub(crate) struct Surroundings {
    pub before: String,
    pub after: String,
}

impl Layer {
    /// How many of `threads` are left for the frames. Writing parity takes one for itself.
    pub(crate) fn threads_left(self, threads: usize) -> usize {
        if matches!(self, Self::Parity(_)) && threads > 1 { threads - 1 } else { threads }
    }
}
