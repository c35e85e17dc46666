//! The items that a walk yields.

use std::cell::Cell;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::os::{Directory, FileMetadata};

pub(crate) enum Step {
    Entry(Box<WalkEntry>),
    Excluded(PathBuf),
    /// A name could not be examined, or the directory that was just yielded could not be listed.
    Unreadable(PathBuf, io::Error),
    /// A name was listed, but was gone when the walk reached it, and has not come back.
    Vanished(PathBuf),
    /// A directory has taken the place of a file that was yielded, or the reverse.
    Displaced(PathBuf),
    /// Every pass has found new names, so the walk has given up, and may have missed some.
    StillChanging,
}

/// Carries the path of a vanished entry, and its `is_replacement`, from the caller back to the walk.
pub(super) type VanishedSlot = Rc<Cell<Option<(PathBuf, bool)>>>;

/// A file, directory or link in the tree, which is called `name` in the directory `parent`.
pub(crate) struct WalkEntry {
    pub parent: Directory,
    pub name: PathBuf,
    /// The path from the top of the walk.
    pub relative: PathBuf,
    /// The path as the user would spell it.
    pub path: PathBuf,
    /// How many names `relative` has.
    pub depth: usize,
    pub node: FileMetadata,
    /// Whether another file was yielded under this name before, and this one was moved over it.
    pub is_replacement: bool,
    /// Whether the entry appeared while the tree was walked, and so comes out of order.
    pub is_from_later_pass: bool,
    /// The entry itself, if it is a directory that the walk has entered.
    pub directory: Option<Directory>,
    pub(super) vanished_slot: VanishedSlot,
}

impl WalkEntry {
    /// The entry for the top of a tree, which the user has named as `path`.
    pub(crate) fn of_top(real_path: &Path, path: &Path, node: FileMetadata) -> Self {
        Self {
            parent: Directory::default(),
            name: real_path.into(),
            relative: PathBuf::new(),
            path: path.into(),
            depth: 0,
            node,
            is_replacement: false,
            is_from_later_pass: false,
            directory: None,
            vanished_slot: VanishedSlot::default(),
        }
    }

    /// Tells the walk that this file was gone when the caller tried to open it. The walk yields the
    /// file again if it comes back, and otherwise yields [`Step::Vanished`] at the end.
    pub(crate) fn mark_vanished(&self) {
        self.vanished_slot.set(Some((self.path.clone(), self.is_replacement)));
    }
}

/// Whether an error means that a name which was listed is no longer there.
pub(crate) fn has_gone(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
