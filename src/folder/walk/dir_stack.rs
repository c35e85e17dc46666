//! The chain of open directories from the top of a tree to one inside it. No link is followed.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use crate::os::Directory;

/// A tree may be deeper than we have descriptors, so only this many of the innermost directories stay open.
const LAST_KEPT_OPEN: usize = 8;
/// One in this many of the outer directories stays open too, so that the others can be opened from there.
const CHECKPOINT_EVERY: usize = 32;

pub(crate) struct DirStack {
    top: Directory,
    steps: Vec<(OsString, Option<Directory>)>,
    /// The steps' names, joined.
    path: PathBuf,
}

impl DirStack {
    pub(crate) fn new(top: Directory) -> Self {
        Self { top, steps: Vec::new(), path: PathBuf::new() }
    }

    pub(crate) fn depth(&self) -> usize {
        self.steps.len()
    }

    /// The path from the top to the innermost directory.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Goes down into `directory`, which is `name` in the innermost directory.
    pub(crate) fn push(&mut self, name: &OsStr, directory: Directory) {
        self.path.push(name);
        self.steps.push((name.into(), None));
        self.hold(self.steps.len() - 1, directory);
    }

    fn hold(&mut self, index: usize, directory: Directory) {
        self.steps[index].1 = Some(directory);
        // Windows has handles to spare, and only an open one keeps its directory in place.
        if let Some(older) = index.checked_sub(LAST_KEPT_OPEN)
            && !(older + 1).is_multiple_of(CHECKPOINT_EVERY)
            && !cfg!(windows)
        {
            self.steps[older].1 = None;
        }
    }

    pub(crate) fn pop(&mut self) {
        self.steps.pop();
        self.path.pop();
    }

    /// Goes up until the stack is a prefix of the path `names`.
    pub(crate) fn retreat_towards(&mut self, names: &[&OsStr]) {
        let shared =
            self.steps.iter().zip(names).take_while(|((step, _), name)| step == *name).count();
        while self.depth() > shared {
            self.pop();
        }
    }

    /// The innermost directory.
    pub(crate) fn here(&mut self) -> io::Result<Directory> {
        let last_open = self.steps.iter().rposition(|(_, directory)| directory.is_some());
        let held = last_open.and_then(|index| self.steps[index].1.as_ref());
        let mut directory = held.unwrap_or(&self.top).clone();
        for index in last_open.map_or(0, |index| index + 1)..self.steps.len() {
            directory = directory.enter(self.steps[index].0.as_ref())?;
            self.hold(index, directory.clone());
        }
        Ok(directory)
    }
}
