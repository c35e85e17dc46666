//! The one walk through a directory tree, for `--recursive`, `--delete` and `pack`.

mod clutter;
mod exclude;
mod trail;
mod tree;

pub(super) use clutter::{is_clutter, is_empty_source};
pub(super) use exclude::{Excludes, InputKind, SUFFIX, has_suffix};
pub(super) use trail::Trail;
pub(super) use tree::{Found, Step, Walk, has_gone};
