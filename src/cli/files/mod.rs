//! Reading one input and writing one output.

mod direct;
mod directories;
mod input;
mod output;
mod pending;
mod sealed;
mod target;
mod text_guard;
mod transfer;

pub(super) use direct::print;
pub(super) use directories::{Directories, parent_of};
pub(super) use input::Input;
pub(super) use output::{Content, Durability, Output, Policy};
pub(super) use sealed::Sealed;
pub(super) use target::{Route, Target};
pub(super) use transfer::blame;
