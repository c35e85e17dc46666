//! The one way in which a named file is made, replaced or removed.
//!
//! A command writes a [`PendingFile`], and describes what is to become of it as a [`Change`].
//! A [`CommitQueue`] gathers changes, and the [`Committer`] carries them out as a group.

mod change;
mod durability;
mod group;
mod lock;
mod pending;
mod queue;
mod temporary;
mod tidy;
mod unsynced;

pub(crate) use change::{Change, Existing, InputToRemove};
pub(crate) use durability::Durability;
pub(crate) use group::{Committer, benefits_from_group_sync};
pub(crate) use lock::DirectoryLock;
pub(crate) use pending::PendingFile;
pub(crate) use queue::CommitQueue;
pub(crate) use temporary::{is_abandoned, is_own_temporary_name, is_temporary};
pub(crate) use tidy::DirEntry;
