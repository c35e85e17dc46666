//! Restoring the entries of an archive. Each file appears either complete or not at all.

mod adapt;
mod commit;
mod directories;
mod file;
mod links;
mod unchanged;
mod waiting_links;
mod writer_pool;

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::path::PathBuf;
use std::time::SystemTime;

use super::destination::{Destination, Finding, RestorePath, UNFINISHED_MODE, safe_components};
use super::options::RestoreOptions;
use super::spellings::PathKey;
use crate::archive::{Entry, EntryKind, Event, Stopped};
use crate::disk::{
    CommitQueue, Committer, DirEntry, Durability, Existing, benefits_from_group_sync,
    is_own_temporary_name, parent_of,
};
use crate::failure::{About, DiskError, Failure, RestoreError, Result};
use crate::folder::{RestoreEvent, Sink};
use crate::name::Name;
use crate::os::{self, Accounts, FileKind, Stat};
use file::NewFile;
use waiting_links::WaitingLinks;
use writer_pool::{FileLabel, WriterPool};

/// A group of files shares one wait for the disk, up to these limits. Each file holds two
/// descriptors until its group is committed. Up to two and a half groups are open at once: one is
/// being synced, one is being gathered, and half of a third is being written.
const MAX_FILES_IN_GROUP: usize = 1024;
const MAX_BYTES_IN_GROUP: u64 = 64 << 20;
/// Where the file system cannot sync a whole group at once, each file needs its own sync, and a
/// group only lets those syncs run in parallel.
const MAX_FILES_SYNCED_SEPARATELY: usize = 64;
/// Only a full commit clears the set of spellings, so one is forced now and then to bound its memory.
const MAX_UNCOMMITTED_SPELLINGS: usize = 50_000;
const WANTED_DESCRIPTORS: usize = 8 * MAX_FILES_IN_GROUP;
const MIN_DESCRIPTORS_FOR_WORKERS: usize = 128;

/// The file, if any, that already exists at an entry's path.
enum ExistingFile {
    Nothing,
    /// A file that will be replaced, provided that it is still as it was when seen at this time.
    Replaced(Stat, SystemTime),
    Kept(Stat),
}

/// The state of a file or link from the archive.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EntryState {
    Queued,
    /// This run has created the entry, or has kept an existing file that matches it. A hard link
    /// may point only to such a file.
    Committed,
    /// A different file exists at the path, and was kept.
    Skipped,
}

/// The totals of a restore.
#[derive(Default)]
pub(crate) struct RestoreSummary {
    pub entries: usize,
    pub len: u64,
    pub skipped: usize,
    /// How many temporary files of interrupted runs were removed.
    pub leftovers: usize,
    /// How many entries have lost a set-id bit or capabilities, though their owners were restored.
    pub unprivileged: usize,
    /// How many files and links had no name left after stripping.
    pub stripped_away: usize,
}

pub(crate) struct Restorer<'a> {
    options: RestoreOptions,
    sink: &'a dyn Sink,
    committer: Committer<'a>,
    destination: Destination,
    /// Set if owners are restored.
    accounts: Option<Accounts>,
    /// The file whose data is still coming.
    current_file: Option<NewFile>,
    writer_pool: WriterPool,
    queue: CommitQueue<FileLabel>,
    made: BTreeMap<PathKey, EntryState>,
    /// The case-folded paths of the files since the last commit. Two files with the same folded
    /// path may have the same name on this file system, so they must not be in one group.
    uncommitted_spellings: HashSet<PathKey>,
    waiting_links: WaitingLinks,
    /// How many more bytes may be written before the next commit. Until a file is committed, it
    /// takes disk space in addition to the file that it replaces.
    space_left: u64,
    /// The ancestors of the selected paths. Each is created only when an entry inside it arrives.
    parents: BTreeMap<PathBuf, Entry>,
    /// Whether salvage has lost anything so far.
    has_lost: bool,
    has_stopped: bool,
    summary: RestoreSummary,
}

impl<'a> Restorer<'a> {
    pub(crate) fn new(options: RestoreOptions, threads: usize, sink: &'a dyn Sink) -> Result<Self> {
        let committer = Committer::new(options.durability, sink);
        let top = options.directory.join(".");
        let is_new = !os::is_directory(&top);
        if is_new {
            committer.create_directory(parent_of(&options.directory), 0o700)?;
            committer.create_directory(&options.directory, UNFINISHED_MODE)?;
        }
        let destination = Destination::open(&options.directory, is_new)
            .map_err(DiskError::Open)
            .about(&Name::of(&top))?;
        os::raise_descriptor_limit(WANTED_DESCRIPTORS);
        let is_local = benefits_from_group_sync(&top);
        let spare_descriptors = os::spare_descriptors();
        let are_grouped = options.durability == Durability::Synced;
        let has_workers =
            is_local && threads > 1 && spare_descriptors >= MIN_DESCRIPTORS_FOR_WORKERS;
        let max_files =
            (spare_descriptors / if has_workers { 6 } else { 3 }).min(MAX_FILES_IN_GROUP);
        let group_len = match (are_grouped, is_local) {
            (false, _) => 1,
            (true, true) => max_files,
            (true, false) => max_files.min(MAX_FILES_SYNCED_SEPARATELY),
        };
        os::grow_descriptor_table(if has_workers { 5 * max_files } else { 2 * group_len });
        let writer_pool = WriterPool::new(
            if has_workers { threads } else { 1 },
            max_files / 2,
            options.restores_owners(),
        );
        Ok(Self {
            accounts: options.restores_owners().then(Accounts::default),
            options,
            sink,
            committer,
            destination,
            current_file: None,
            writer_pool,
            queue: CommitQueue::new(group_len, MAX_BYTES_IN_GROUP, are_grouped && has_workers),
            made: BTreeMap::new(),
            uncommitted_spellings: HashSet::new(),
            waiting_links: WaitingLinks::default(),
            space_left: Self::spare_space(&top),
            parents: BTreeMap::new(),
            has_lost: false,
            has_stopped: false,
            summary: RestoreSummary::default(),
        })
    }

    /// One entry's failure is reported, and the rest go on unless the disk is full.
    pub(crate) fn handle(&mut self, event: Event<'_>) -> Result<(), Stopped> {
        let handled = match event {
            Event::Start(entry) => {
                // If the previous file never got its `End`, the file is incomplete and is
                // discarded.
                self.current_file = None;
                self.adapt(entry).map_or(Ok(()), |entry| self.start(entry))
            }
            Event::Unchanged(entry, stat) => self
                .adapt_path_and_mode(entry)
                .map_or(Ok(()), |entry| self.keep_unchanged(entry, &stat)),
            Event::Data(offset, bytes) => self.write(offset, bytes),
            Event::End => {
                self.end();
                Ok(())
            }
            Event::Parent(entry) => {
                self.adapt(entry).map_or(Ok(()), |entry| self.defer_parent(entry))
            }
            // The index holds nearly all of a directory's metadata, and the directory's files may
            // have survived, so the directory is restored anyway.
            Event::Lost(entry) if entry.kind == EntryKind::Directory => {
                self.adapt(entry).map_or(Ok(()), |entry| self.start(entry))
            }
            Event::Damage(_) | Event::Lost(_) | Event::UnknownEntriesLost => {
                self.current_file = None;
                self.has_lost = true;
                Ok(())
            }
            Event::TarWarning(_) | Event::OwnFrame(_) => Ok(()),
        };
        self.handle_findings();
        if let Err(failure) = handled {
            self.current_file = None;
            self.fail(failure);
        }
        if self.has_stopped { Err(Stopped) } else { Ok(()) }
    }

    fn fail(&mut self, failure: Failure) {
        // Once the disk is full, every file in progress fails in the same way, so only the first
        // such failure is reported.
        if failure.is_shortage() {
            if self.has_stopped {
                return;
            }
            self.has_stopped = true;
        }
        self.sink.fail(&Failure::OfArchive(failure.into()));
    }

    /// Commits the remaining files and finishes the directories. `was_all_read` says whether the
    /// archive was read to its end.
    pub(crate) fn finish(mut self, was_all_read: bool) -> RestoreSummary {
        self.current_file = None;
        self.commit();
        let Self { destination, committer, sink, .. } = self;
        destination.finish(was_all_read && !self.has_stopped, |path, finished| {
            committer.note_changed(path);
            committer.note_changed(parent_of(path));
            match finished.about(&Name::of(path)) {
                Ok(losses) => {
                    for loss in losses {
                        sink.on_restore(&Name::of(path), RestoreEvent::Lacks(loss));
                    }
                }
                Err(failure) => sink.fail(&failure),
            }
        });
        sink.report_if_failed(committer.finish());
        self.summary
    }

    fn handle_findings(&mut self) {
        for finding in mem::take(&mut self.destination.findings) {
            match finding {
                Finding::Merged(path) => {
                    self.sink.on_restore(&Name::of(&path), RestoreEvent::Merged)
                }
                Finding::Leftover(dir_entry) if self.remove_leftover(&dir_entry) => {
                    self.summary.leftovers += 1
                }
                Finding::Leftover(dir_entry) => self.sink.check_for_leftover(&dir_entry.path),
            }
        }
    }

    fn remove_leftover(&self, dir_entry: &DirEntry) -> bool {
        let Ok(Some(stat)) = dir_entry.current_stat() else { return false };
        self.options.is_rerun()
            && is_own_temporary_name(dir_entry.name.as_os_str())
            && self.options.check_unused(&dir_entry.path, &stat).is_ok()
            && matches!(
                self.committer.remove(dir_entry, stat, SystemTime::now(), || true),
                Ok(true)
            )
    }

    fn start(&mut self, entry: Entry) -> Result<()> {
        let path = entry.path.clone();
        let stored_name = || Name::stored(&path);
        if entry.kind == EntryKind::Special {
            self.sink.on_restore(&stored_name(), RestoreEvent::Special);
            return Ok(());
        }
        let names =
            safe_components(&path).map_err(|failure| Failure::new(&stored_name(), failure))?;
        if path.starts_with(b"/") {
            self.sink.on_restore(&stored_name(), RestoreEvent::LeadingSlash);
        }
        self.make_parents(&names)?;
        let display_path = Name::of(&self.destination.display_path(&names));
        let made = match (entry.kind, self.destination.find(&names, true).about(&display_path)?) {
            (EntryKind::Directory, place) => {
                self.make_directory(&entry, &names, place, &display_path)
            }
            (_, None) => return Err(Failure::new(&stored_name(), RestoreError::UnsafeName)),
            (EntryKind::File, Some(place)) => self.start_file(entry, place),
            (_, Some(place)) => self.make_link(&entry, &place, &display_path),
        };
        match made {
            Err(Failure::Restore(RestoreError::LinkToOther(_))) if self.has_lost => {
                self.sink.on_restore(&stored_name(), RestoreEvent::Lost);
            }
            made => made.about(&display_path)?,
        }
        Ok(())
    }

    /// Decides what to do with any file that exists at `place`. As in tar, the later of two entries
    /// with the same name wins.
    fn existing_file(&mut self, entry: &Entry, place: &RestorePath) -> Result<ExistingFile> {
        if self.uncommitted_spellings.len() >= MAX_UNCOMMITTED_SPELLINGS
            || !self.uncommitted_spellings.insert(place.folded)
        {
            self.commit();
            self.uncommitted_spellings.insert(place.folded);
        }
        let earlier = self.state_after_commit(place.key);
        let path = &place.dir_entry.path;
        let old = place.dir_entry.current_stat().map_err(DiskError::Create)?;
        let involves_file = match old {
            Some(old) => old.kind != FileKind::Directory,
            None => entry.kind != EntryKind::Directory,
        };
        // If the file system ignores case, the existing file may come from an earlier entry with
        // another spelling. A rerun must not mistake that file for this entry's own.
        if self.options.is_rerun()
            && earlier.is_none()
            && involves_file
            && self.destination.spellings.is_taken_by_other_spelling(place.folded, old.is_some())
        {
            return Err(DiskError::Appeared.into());
        }
        let Some(old) = old else { return Ok(ExistingFile::Nothing) };
        if old.kind == FileKind::Directory
            && self.options.reverts_existing()
            && place.dir_entry.parent.remove_directory(&place.dir_entry.name).is_ok()
        {
            return Ok(ExistingFile::Nothing);
        }
        if earlier == Some(EntryState::Committed) && old.kind != FileKind::Directory {
            self.options.check_unused(path, &old)?;
            self.sink.on_restore(&Name::of(path), RestoreEvent::Twice);
        } else if !self.options.should_overwrite(path, &old, entry)? {
            return Ok(ExistingFile::Kept(old));
        }
        Ok(ExistingFile::Replaced(old, SystemTime::now()))
    }

    /// The state of the entry at `key`. If a pending commit involves that path, the commit is done
    /// first.
    fn state_after_commit(&mut self, key: PathKey) -> Option<EntryState> {
        if self.made.get(&key) == Some(&EntryState::Queued) || self.waiting_links.involves(key) {
            self.commit();
        }
        self.made.get(&key).copied()
    }

    /// Keeps the existing file at `place`. If `matches_entry` is set, that file matches the entry,
    /// and hard links may point to it.
    fn skip(&mut self, place: &RestorePath, matches_entry: bool) {
        let name = Name::of(&place.dir_entry.path);
        self.made.insert(
            place.key,
            if matches_entry { EntryState::Committed } else { EntryState::Skipped },
        );
        self.summary.skipped += 1;
        let event =
            if matches_entry { RestoreEvent::AlreadyThere } else { RestoreEvent::SkippedUnlike };
        self.sink.on_restore(&name, event);
    }

    fn start_file(&mut self, entry: Entry, place: RestorePath) -> Result<()> {
        let existing = match self.existing_file(&entry, &place)? {
            ExistingFile::Nothing => Existing::Nothing,
            ExistingFile::Replaced(old, seen) => Existing::Output(old, seen),
            ExistingFile::Kept(old) => {
                let mtime_matches =
                    os::system_time(entry.modified).is_some_and(|time| old.mtime_matches(time));
                let matches_entry =
                    old.kind == FileKind::Regular && old.len == entry.size && mtime_matches;
                self.skip(&place, matches_entry);
                return Ok(());
            }
        };
        self.make_room_for(entry.size);
        self.current_file = Some(NewFile::new(entry, place, existing, self.options.durability));
        Ok(())
    }

    fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let Some(file) = &mut self.current_file else { return Ok(()) };
        let written = file.write(offset, bytes);
        written.map_err(|failure| Failure::new(&Name::of(&file.place.dir_entry.path), failure))
    }

    fn end(&mut self) {
        let Some(file) = self.current_file.take() else { return };
        self.made.insert(file.place.key, EntryState::Queued);
        let finished = self.writer_pool.submit(file);
        self.enqueue(finished);
    }

    fn count(&mut self, name: &Name, len: u64) {
        self.summary.entries += 1;
        self.summary.len = self.summary.len.saturating_add(len);
        self.sink.on_restore(name, RestoreEvent::Restored);
    }
}
