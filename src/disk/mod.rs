//! Single files: reading an input, and writing an output that appears whole or not at all.

mod case_folding;
mod commit;
mod direct;
mod file_set;
mod hashing;
mod input;
mod input_source;
mod local_directory;
mod local_reading;
mod location;
mod name_index;
mod observer;
mod output;
mod redirects;
mod target;
#[cfg(test)]
mod tests;
mod text_guard;

pub(crate) use case_folding::fold;
pub(crate) use commit::{
    Change, CommitQueue, Committer, DirEntry, DirectoryLock, Durability, Existing, InputToRemove,
    PendingFile, benefits_from_group_sync, is_abandoned, is_own_temporary_name, is_temporary,
};
pub(crate) use direct::print;
pub(crate) use file_set::FileSet;
pub(crate) use hashing::HashingReader;
pub(crate) use input::{Input, starts_as_encrypted};
pub(crate) use input_source::InputSource;
pub(crate) use local_directory::{DirectoryCache, LocalDirectory};
pub(crate) use location::CanonicalPath;
pub(crate) use name_index::{DirectoryNames, parent_of};
pub(crate) use observer::{NoObserver, Observer};
pub(crate) use output::{ContentKind, Output, WritePolicy};
pub(crate) use redirects::{redirected_files, separate_stdout};
pub(crate) use target::{Target, TargetKind};
