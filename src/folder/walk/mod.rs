//! The one walk through a directory tree, for batches, mirrors, archives and histories.

mod clutter;
mod dir_stack;
mod entry;
mod exclude;
mod pattern;
mod source_names;
mod tree;

pub(crate) use clutter::{is_clutter, is_empty_source};
pub(crate) use dir_stack::DirStack;
pub(crate) use entry::{Step, WalkEntry, has_gone};
pub(crate) use exclude::{Excludes, InputKind, SUFFIX, has_suffix};
pub(crate) use pattern::PatternWarning;
pub(crate) use tree::Walk;
