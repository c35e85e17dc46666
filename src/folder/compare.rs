//! Comparing what a backup holds with the tree that it was made from.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::events::{Sink, WalkEvent};
use super::pack::{SourceFile, SourcePath, SourceRoot, SourceScanner, stored_name};
use super::walk::{Excludes, InputKind, Step, Walk, WalkEntry};
use crate::archive::{ContentHasher, Entry, EntryKind, Event, Hash, components, normalize_path};
use crate::failure::{DiskError, Failure, Result};
use crate::name::Name;
use crate::os::{self, FileKind, FileMetadata};

/// The entry that a backup has under one name.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum StoredEntry {
    File(Hash),
    Directory,
    Symlink(Vec<u8>),
    /// Something that no restore would make.
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Difference {
    /// The source has it, and the backup does not.
    Missing,
    Extra,
    Differs,
}

type OnDifference<'a> = &'a mut dyn FnMut(Difference, &[u8]) -> Result<()>;

/// Says whether a file is one that backups leave out on purpose, with nothing lost.
pub(crate) type MayBeMissing<'a> = &'a dyn Fn(&WalkEntry) -> bool;

/// All that a backup holds, by the names that `pack` gives.
#[derive(Default)]
pub(crate) struct Inventory {
    /// Each entry, with a flag that is set once its name has been found in the source.
    stored: BTreeMap<Vec<u8>, (StoredEntry, bool)>,
    reading: Option<(Entry, ContentHasher)>,
}

impl Inventory {
    pub(crate) fn insert(&mut self, name: &[u8], stored: StoredEntry) {
        self.stored.insert(normalize_path(name), (stored, false));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.stored.is_empty()
    }

    fn get(&self, name: &[u8]) -> Option<&StoredEntry> {
        self.stored.get(&normalize_path(name)).map(|(stored, _)| stored)
    }

    fn has_anything_in(&self, directory: &[u8]) -> bool {
        let below = if directory.is_empty() { Vec::new() } else { [directory, b"/"].concat() };
        self.stored.range(below.clone()..).next().is_some_and(|(next, _)| next.starts_with(&below))
    }

    /// Gives each root the name that the backup has for it, however its path is spelled now.
    /// `recorded` are the sources of a snapshot. An archive records none, and is matched by names.
    pub(crate) fn rename_roots(&self, roots: &mut [SourceRoot], recorded: &[SourcePath]) {
        let has_parent = |name: &[u8]| {
            let parent = &name[..memchr::memrchr(b'/', name).unwrap_or(0)];
            !name.is_empty() && self.stored.contains_key(parent)
        };
        let tops: Vec<&[u8]> =
            self.stored.keys().map(Vec::as_slice).filter(|name| !has_parent(name)).collect();
        let is_only_root = roots.len() == 1;
        for root in roots {
            if let Some(name) = self.name_for(root, recorded, &tops, is_only_root) {
                root.stored = if name.is_empty() { b".".into() } else { name };
            }
        }
    }

    fn name_for(
        &self,
        root: &SourceRoot,
        recorded: &[SourcePath],
        tops: &[&[u8]],
        is_only_root: bool,
    ) -> Option<Vec<u8>> {
        let real = os::real_path(&root.given).ok()?;
        let is_same = |source: &&SourcePath| {
            let path = os::path_from_bytes(&source.absolute);
            path.is_some_and(|path| os::real_path(path).is_ok_and(|path| path == real))
        };
        if let Some(source) = recorded.iter().find(is_same) {
            return Some(source.stored.clone());
        }
        let own = normalize_path(&root.stored);
        if self.stored.contains_key(&own) || !own.is_empty() && self.has_anything_in(&own) {
            return None;
        }
        let full_names = [root.absolute().ok()?, real].map(|path| stored_name(&path));
        let ends_with = |name: &[u8], end: &[u8]| {
            name.strip_suffix(end).is_some_and(|start| start.is_empty() || start.ends_with(b"/"))
        };
        // The backup was made from a directory above the source, or by its full path.
        let fitting = tops.iter().filter(|top| full_names.iter().any(|full| ends_with(full, top)));
        if let Some(top) = fitting.max_by_key(|top| top.len()) {
            return Some(top.to_vec());
        }
        // The source has been moved, or the backup was made from inside it.
        let last_name = components(&full_names[0]).next_back()?;
        match tops.iter().filter(|top| ends_with(top, last_name)).collect::<Vec<_>>()[..] {
            [top] => Some(top.to_vec()),
            [] if is_only_root && tops == [b""] => Some(Vec::new()),
            _ => None,
        }
    }

    /// Records one event from the reading of an archive or a snapshot.
    pub(crate) fn take(&mut self, event: Event<'_>) {
        match (event, &mut self.reading) {
            (Event::Start(entry), _) => self.reading = Some((entry, ContentHasher::default())),
            (Event::Data(offset, bytes), Some((_, hasher))) => hasher.add(offset, bytes),
            (Event::End, _) => {
                let Some((entry, hasher)) = self.reading.take() else { return };
                let stored = match entry.kind {
                    EntryKind::File => StoredEntry::File(hasher.finish(entry.size)),
                    EntryKind::Directory => StoredEntry::Directory,
                    EntryKind::Symlink => StoredEntry::Symlink(entry.link),
                    EntryKind::HardLink => {
                        self.get(&entry.link).cloned().unwrap_or(StoredEntry::Other)
                    }
                    EntryKind::Special => StoredEntry::Other,
                };
                self.insert(&entry.path, stored);
            }
            _ => {}
        }
    }

    /// Adds the folders of `mirror`, which stands for `root`. The caller reads the mirror's files.
    pub(crate) fn add_folders(&mut self, mirror: &Path, root: &SourceRoot, excludes: &Excludes) {
        let Ok(walk) = Walk::of(mirror, excludes, InputKind::Ciphertext) else { return };
        self.insert(&root.stored, StoredEntry::Directory);
        for step in walk {
            if let Step::Entry(entry) = step
                && entry.directory.is_some()
            {
                self.insert(&root.stored_name_of(&entry.relative), StoredEntry::Directory);
            }
        }
    }

    /// Reports each difference from the trees at `roots`. A file that cannot be read is a failure.
    pub(crate) fn compare(
        mut self,
        roots: &[SourceRoot],
        scanner: &SourceScanner<'_>,
        may_be_missing: MayBeMissing<'_>,
        report: OnDifference<'_>,
    ) -> Result<()> {
        for root in roots {
            self.compare_tree(root, scanner, may_be_missing, report)?;
        }
        let excludes: Vec<Excludes> =
            roots.iter().map(|root| scanner.excludes.for_source(&root.given)).collect();
        for (name, (stored, is_in_source)) in &self.stored {
            let mut sources = roots.iter().zip(&excludes);
            if !is_in_source
                && !sources
                    .any(|(root, excludes)| is_ancestor_or_excluded(name, stored, root, excludes))
            {
                report(Difference::Extra, if name.is_empty() { b"." } else { name })?;
            }
        }
        Ok(())
    }

    fn compare_tree(
        &mut self,
        root: &SourceRoot,
        scanner: &SourceScanner<'_>,
        may_be_missing: MayBeMissing<'_>,
        report: OnDifference<'_>,
    ) -> Result<()> {
        let sink = scanner.sink;
        if let Err(error) =
            self.compare_one(root, &root.as_entry(), sink, may_be_missing, report)?
        {
            scanner.report_unreadable(&root.given, error);
        }
        if root.node.stat.kind != FileKind::Directory {
            return Ok(());
        }
        let walk = match Walk::of(&root.given, &scanner.excludes, InputKind::Plaintext) {
            Ok(walk) => walk,
            Err(error) => {
                scanner.report_unreadable(&root.given, error);
                return Ok(());
            }
        };
        // The places where the backup itself lies in this source, if it does.
        let mut backups: Vec<PathBuf> = Vec::new();
        let should_enter = |entry: &WalkEntry| {
            !scanner.is_skipped_mount(root, entry) && !(scanner.is_ignored)(entry)
        };
        for step in walk.entering_only(should_enter) {
            match step {
                Step::Entry(entry) if (scanner.is_ignored)(&entry) => {}
                Step::Entry(entry) => {
                    if scanner.outputs.certainly_contains(&entry.path, &entry.node.stat) {
                        sink.on_walk(&entry.path, WalkEvent::IsTheBackup);
                        backups.push(entry.relative.clone());
                    }
                    if backups.iter().any(|backup| belongs_to(backup, &entry)) {
                        continue;
                    }
                    if let Err(error) =
                        self.compare_one(root, &entry, sink, may_be_missing, report)?
                    {
                        scanner.handle_open_error(&entry, error);
                    }
                }
                Step::Excluded(_) => {}
                Step::Unreadable(path, error) => scanner.report_unreadable(&path, error),
                Step::Vanished(path) => {
                    scanner.report_unreadable(&path, io::ErrorKind::NotFound.into())
                }
                Step::Displaced(path) => {
                    sink.fail(&Failure::new(&Name::of(&path), DiskError::Changed))
                }
                Step::StillChanging => sink.on_walk(&root.given, WalkEvent::StillChanging),
            }
        }
        Ok(())
    }

    /// The inner error says that the source could not be read.
    fn compare_one(
        &mut self,
        root: &SourceRoot,
        found: &WalkEntry,
        sink: &dyn Sink,
        may_be_missing: MayBeMissing<'_>,
        report: OnDifference<'_>,
    ) -> Result<io::Result<()>> {
        let name = root.stored_name_of(&found.relative);
        let key = normalize_path(&name);
        let Some((stored, is_in_source)) = self.stored.get_mut(&key) else {
            // Another program's tar may name a folder only in the paths of its files.
            let is_implied =
                found.node.stat.kind == FileKind::Directory && self.has_anything_in(&key);
            if !is_implied && !may_be_missing(found) {
                report(Difference::Missing, &name)?;
            }
            return Ok(Ok(()));
        };
        *is_in_source = true;
        match matches_backup(found, stored, sink) {
            Ok(true) => {}
            Ok(false) => report(Difference::Differs, &name)?,
            Err(error) => return Ok(Err(error)),
        }
        Ok(Ok(()))
    }
}

/// Whether `found` is a part of the backup at `backup`, and not another file that was put beside it.
fn belongs_to(backup: &Path, found: &WalkEntry) -> bool {
    let is_ours = found.node.stat.kind == FileKind::Directory
        || found.relative.extension() == Some("aegis".as_ref());
    found.relative == backup || is_ours && found.relative.starts_with(backup)
}

fn matches_backup(found: &WalkEntry, stored: &StoredEntry, sink: &dyn Sink) -> io::Result<bool> {
    match (found.node.stat.kind, stored) {
        (FileKind::Directory, StoredEntry::Directory) => Ok(true),
        (FileKind::Symlink, StoredEntry::Symlink(target)) => {
            Ok(found.parent.read_link(&found.name)? == *target)
        }
        (FileKind::Regular, StoredEntry::File(hash)) => {
            let (file, node) = found.parent.open_file(&found.name)?;
            // If the file system misreports holes, the backup is wrong. The comparison must notice
            // that, so it reads every byte.
            let node = FileMetadata { may_have_holes: false, ..node };
            let mut source = SourceFile::new(&file, node, sink, &|_| false);
            let is_same = node.stat.kind == FileKind::Regular && source.hash() == *hash;
            match source.failure.take() {
                Some(error) => Err(io::Error::other(error)),
                None => Ok(is_same && source.modification().is_none()),
            }
        }
        _ => Ok(false),
    }
}

/// Whether `name` is a folder above `root`, or something in `root` that is excluded.
fn is_ancestor_or_excluded(
    name: &[u8],
    stored: &StoredEntry,
    root: &SourceRoot,
    excludes: &Excludes,
) -> bool {
    let mut names = components(name);
    let is_directory = *stored == StoredEntry::Directory;
    for own in components(&root.stored) {
        match names.next() {
            Some(name) if name == own => {}
            Some(_) => return false,
            None => return is_directory,
        }
    }
    let relative: PathBuf =
        names.map(|name| os::file_name(name).unwrap_or(OsStr::new("?"))).collect();
    excludes.matches_path_or_ancestor(&relative, is_directory, InputKind::Plaintext, Path::new(""))
        || excludes.is_in_cache(&root.given, &relative)
}
