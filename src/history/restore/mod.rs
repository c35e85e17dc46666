//! Replaying a snapshot's tree as archive events.
//!
//! Folders and other entries that need no part come first, and then the files.

mod part_log;
mod pieces;
mod replay;
mod requested;
mod whole_files;

pub(crate) use replay::{OpenExisting, Order, RestoreSettings, restore};
