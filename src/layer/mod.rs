//! The outer forms that a file can have. A layer sees only ciphertext.

mod armor;
mod binary;
mod lookalike;
mod parity;
mod taped;
mod unwrapped;
mod wrapped;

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
