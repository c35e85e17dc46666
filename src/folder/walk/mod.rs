//! The one walk through a directory tree, for `--recursive`, `--delete` and `pack`.

mod clutter;
mod dir_stack;
mod exclude;
mod pattern;
mod source_names;
mod tree;

pub(crate) use clutter::{is_clutter, is_empty_source};
pub(crate) use dir_stack::DirStack;
pub(crate) use exclude::{Excludes, InputKind, SUFFIX, has_suffix};
pub(crate) use pattern::PatternWarning;
pub(crate) use tree::{Step, Walk, WalkEntry, has_gone};
