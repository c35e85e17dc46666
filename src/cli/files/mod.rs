//! Reading one input and writing one output.

mod direct;
mod input;
mod output;
mod sealed;
mod target;
mod text_guard;
mod transfer;

pub(super) use direct::print;
pub(super) use input::Input;
pub(super) use output::{Content, Output, Policy};
pub(super) use sealed::Sealed;
pub(super) use target::{Route, Target};
pub(super) use transfer::blame;
