//! The one walk through a directory tree, for `--recursive`, `--delete` and `pack`.

mod clutter;
mod exclude;
mod pattern;
mod source_names;
mod trail;
mod tree;

pub(crate) use clutter::{is_clutter, is_empty_source};
pub(crate) use exclude::{Excludes, InputKind, SUFFIX, has_suffix};
pub(crate) use pattern::Doubt;
pub(crate) use trail::Trail;
pub(crate) use tree::{Found, Step, Walk, has_gone};
