//! Single files: reading an input, and writing an output that appears whole or not at all.

mod commit;
mod direct;
mod hashing;
mod input;
mod location;
mod observer;
mod output;
mod place;
mod redirects;
mod target;
mod text_guard;

pub(crate) use commit::{Change, Committer, Durability, Existing, Original, PendingFile};
pub(crate) use commit::{DirectoryLock, Queue, Spot};
pub(crate) use commit::{gains_by_grouping, is_abandoned, is_made_by_us, is_temporary};
pub(crate) use direct::print;
pub(crate) use hashing::Hashing;
pub(crate) use input::{Input, starts_as_encrypted};
pub(crate) use location::{FileSet, Location, fold, parent_of};
pub(crate) use observer::{Observer, Unobserved};
pub(crate) use output::{Content, Output, Policy};
pub(crate) use place::Place;
pub(crate) use redirects::{redirected_files, separate_stdout};
pub(crate) use target::{Route, Target};
