//! Deciding which entries of a source belong in an archive or a snapshot.

use std::io;
use std::path::Path;

use super::source_root::SourceRoot;
use crate::archive::exceeds_path_limits;
use crate::disk::{FileSet, is_temporary};
use crate::failure::{DiskError, Failure};
use crate::folder::events::{PackEvent, Sink, WalkEvent};
use crate::folder::walk::{Excludes, InputKind, Step, Walk, WalkEntry, has_gone, is_empty_source};
use crate::name::Name;
use crate::os::{self, FileKind};

/// A file, directory or link that belongs in the archive.
pub(crate) struct SourceEntry {
    pub found: Box<WalkEntry>,
    /// The entry's name in the archive.
    pub stored: Vec<u8>,
}

pub(crate) enum Scanned {
    Entry(SourceEntry),
    /// The stored name of something that could not be opened. The failure has been reported.
    Unreadable(Vec<u8>),
}

pub(crate) struct SourceScanner<'a> {
    pub excludes: Excludes,
    pub stays_on_file_system: bool,
    /// The archive that the run writes, under each of its names.
    pub outputs: FileSet,
    /// Says whether an entry is left out without a word, as a history's own files are.
    pub is_ignored: &'a dyn Fn(&WalkEntry) -> bool,
    pub sink: &'a dyn Sink,
}

impl SourceScanner<'_> {
    /// Whether `root` is a directory with nothing worth packing, as a missing disk's mount point is.
    pub(crate) fn is_empty(&self, root: &SourceRoot) -> bool {
        let device = root.node.stat.device().filter(|_| self.stays_on_file_system);
        root.node.stat.kind == FileKind::Directory
            && is_empty_source(&root.given, &self.excludes, &|entry| self.is_output(entry), device)
    }

    fn is_output(&self, entry: &WalkEntry) -> bool {
        self.outputs.certainly_contains(&entry.path, &entry.node.stat) || (self.is_ignored)(entry)
    }

    /// Whether `root` is empty, or is a kind of file that is never packed.
    pub(crate) fn has_nothing(&self, root: &SourceRoot) -> bool {
        self.is_empty(root)
            || !matches!(
                root.node.stat.kind,
                FileKind::Directory | FileKind::Regular | FileKind::Symlink
            )
    }

    /// Whether a source that was not empty at the start has been removed or emptied since.
    pub(crate) fn is_gone(&self, root: &SourceRoot) -> bool {
        os::kind_at(&root.real) != Some(root.node.stat.kind) || self.is_empty(root)
    }

    /// Warns of the sources that are empty, and returns the others.
    pub(crate) fn nonempty_roots<'r>(&self, roots: &'r [SourceRoot]) -> Vec<&'r SourceRoot> {
        let mut nonempty = Vec::new();
        for root in roots {
            if self.is_empty(root) {
                self.sink.on_pack(&root.given, PackEvent::EmptySource);
            } else {
                nonempty.push(root);
            }
        }
        nonempty
    }

    /// Yields `root` and everything below it that belongs in the archive, and reports the rest.
    pub(crate) fn scan<'s>(&'s self, root: &'s SourceRoot) -> impl Iterator<Item = Scanned> + 's {
        let mut top = root.as_entry();
        let mut walk = None;
        let mut failure = None;
        if top.node.stat.kind == FileKind::Directory && self.should_enter(root, &top) {
            match self.walk_below(root, &mut top) {
                Ok(contents) => walk = Some(contents),
                Err(error) => failure = Some(Step::Unreadable(root.given.clone(), error)),
            }
        }
        let steps = [Step::Entry(top.into())].into_iter().chain(failure);
        steps.chain(walk.into_iter().flatten()).filter_map(move |step| self.classify(root, step))
    }

    fn walk_below<'w>(&'w self, root: &'w SourceRoot, top: &mut WalkEntry) -> io::Result<Walk<'w>> {
        let directory = top.parent.enter(&top.name)?;
        let walk = Walk::new(directory.clone(), &top.path, &self.excludes, InputKind::Plaintext)?;
        top.directory = Some(directory);
        Ok(walk.entering_only(|entry| self.should_enter(root, entry)))
    }

    /// Nothing below an overlong path could be stored, and each entry would only repeat the failure.
    fn should_enter(&self, root: &SourceRoot, directory: &WalkEntry) -> bool {
        !self.is_output(directory)
            && !self.is_skipped_mount(root, directory)
            && !exceeds_path_limits(&root.stored_name_of(&directory.relative))
    }

    /// Whether `entry` is on another file system than `root`, and the scan is to stay on one.
    pub(in crate::folder) fn is_skipped_mount(&self, root: &SourceRoot, entry: &WalkEntry) -> bool {
        self.stays_on_file_system && entry.node.stat.device() != root.node.stat.device()
    }

    fn classify(&self, root: &SourceRoot, step: Step) -> Option<Scanned> {
        match step {
            Step::Entry(found) if self.belongs_in_archive(root, &found) => {
                let stored = root.stored_name_of(&found.relative);
                return Some(Scanned::Entry(SourceEntry { found, stored }));
            }
            Step::Entry(_) => {}
            Step::Unreadable(path, error) => {
                self.report_unreadable(&path, error);
                let relative = path.strip_prefix(&root.given).unwrap_or(&path);
                return Some(Scanned::Unreadable(root.stored_name_of(relative)));
            }
            Step::Excluded(path) => self.sink.on_pack(&path, PackEvent::Excluded),
            Step::Vanished(path) => self.sink.on_pack(&path, PackEvent::Vanished),
            Step::Displaced(path) => self.sink.on_pack(&path, PackEvent::Displaced),
            Step::StillChanging => self.sink.on_walk(&root.given, WalkEvent::StillChanging),
        }
        None
    }

    /// Whether `entry` is to be packed. If not, the reason is reported.
    fn belongs_in_archive(&self, root: &SourceRoot, entry: &WalkEntry) -> bool {
        let stat = entry.node.stat;
        let reason = match stat.kind {
            _ if (self.is_ignored)(entry) => return false,
            FileKind::Regular | FileKind::Directory
                if self.outputs.certainly_contains(&entry.path, &stat) =>
            {
                PackEvent::IsTheArchive
            }
            FileKind::Regular if is_temporary(entry.name.as_os_str()) => PackEvent::Temporary,
            FileKind::Directory if self.is_skipped_mount(root, entry) => {
                // The mount point is stored, without its contents.
                self.sink.on_pack(&entry.path, PackEvent::OtherFileSystem);
                return true;
            }
            FileKind::Regular | FileKind::Symlink | FileKind::Directory => return true,
            _ => PackEvent::Special,
        };
        self.sink.on_pack(&entry.path, reason);
        false
    }

    /// Deals with an entry that the caller could not open. Returns whether it counts as unreadable,
    /// which a file that has merely vanished from a directory does not.
    pub(in crate::folder) fn handle_open_error(&self, entry: &WalkEntry, error: io::Error) -> bool {
        if has_gone(&error) && entry.depth > 0 {
            entry.mark_vanished();
            return false;
        }
        self.report_unreadable(&entry.path, error);
        true
    }

    pub(in crate::folder) fn report_unreadable(&self, path: &Path, error: io::Error) {
        self.sink.fail(&Failure::new(&Name::of(path), DiskError::Open(error)));
    }
}
