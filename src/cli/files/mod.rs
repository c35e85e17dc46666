//! Reading one input and writing one output.

mod direct;
mod input;
mod output;
mod target;
mod text_guard;

pub(super) use direct::{Direct, print};
pub(super) use input::Input;
pub(super) use output::{Content, Output, Policy};
pub(super) use target::{Route, Target};
