//! Making the files of an archive, each whole or not at all.

mod directories;
mod file;
mod links;
mod writer_pool;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::destination::{Destination, Finding, RestorePath, UNFINISHED, safe_names};
use super::options::RestoreOptions;
use super::spellings::Key;
use crate::archive::{Entry, EntryKind, Event, Stopped};
use crate::disk::{
    CommitQueue, Committer, DirEntry, Durability, Existing, gains_by_grouping, is_made_by_us,
    parent_of,
};
use crate::failure::{About, DiskError, Failure, RestoreError, Result};
use crate::folder::{RestoreEvent, Sink};
use crate::name::Name;
use crate::os::{self, Accounts, Kind, Stat};
use file::NewFile;
use links::WaitingLinks;
use writer_pool::{Label, WriterPool, WrittenFile};

/// Files share one wait for the disk up to these limits. Each holds two descriptors until then,
/// and one group is gathered while another waits and half a third is being made.
const MAX_FILES_IN_GROUP: usize = 1024;
const MAX_BYTES_IN_GROUP: u64 = 64 << 20;
/// Elsewhere each file needs a sync of its own, and the group only waits for them side by side.
const MAX_FILES_SYNCED_APART: usize = 64;
const WANTED_DESCRIPTORS: usize = 8 * MAX_FILES_IN_GROUP;
const FEWEST_DESCRIPTORS_FOR_HELPERS: usize = 128;

/// What is where an entry goes.
enum Occupant {
    Nothing,
    /// A file that is replaced, if it is still as it was at this time.
    Replaced(Stat, SystemTime),
    Kept(Stat),
}

/// What has become of a file or link of the archive.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Made {
    InQueue,
    /// This run has made the entry, or kept a file that passes for it. Only such a file may be linked to.
    Named,
    /// Something else is there, and was kept.
    Skipped,
}

/// What a run has done.
#[derive(Default)]
pub(crate) struct Restored {
    pub entries: usize,
    pub len: u64,
    pub skipped: usize,
    /// The temporary files of interrupted runs that it has removed.
    pub leftovers: usize,
}

pub(crate) struct Restorer<'a> {
    options: RestoreOptions,
    sink: &'a dyn Sink,
    committer: Committer<'a>,
    destination: Destination,
    /// Set if owners are restored.
    accounts: Option<Accounts>,
    /// The file whose data is still coming.
    writing: Option<NewFile>,
    writer_pool: WriterPool,
    queue: CommitQueue<Label>,
    made: HashMap<Key, Made>,
    /// The folded paths of the files since the last commit. Two that are equal may be one name here.
    uncommitted_spellings: HashSet<Key>,
    waiting_links: WaitingLinks,
    /// How many more bytes may be written before the next commit. A file takes space beside the
    /// one that it replaces until then.
    space_left: u64,
    /// The directories above what was asked for, by their paths. Each waits until something in it comes.
    parents: BTreeMap<PathBuf, Entry>,
    /// Whether salvage has lost anything so far.
    has_lost: bool,
    has_stopped: bool,
    restored: Restored,
}

impl<'a> Restorer<'a> {
    pub(crate) fn new(options: RestoreOptions, threads: usize, sink: &'a dyn Sink) -> Result<Self> {
        let (committer, top) =
            (Committer::new(options.durability, sink), options.directory.join("."));
        let is_new = !os::is_directory(&top);
        if is_new {
            committer.create_directory(parent_of(&options.directory), 0o700)?;
            committer.create_directory(&options.directory, UNFINISHED)?;
        }
        let destination = Destination::open(&options.directory, is_new)
            .map_err(DiskError::Open)
            .about(&Name::of(&top))?;
        os::raise_descriptor_limit(WANTED_DESCRIPTORS);
        let (is_local, spare) = (gains_by_grouping(&top), os::spare_descriptors());
        let are_grouped = options.durability == Durability::Synced;
        let has_helpers = is_local && threads > 1 && spare >= FEWEST_DESCRIPTORS_FOR_HELPERS;
        let max_files = (spare / if has_helpers { 6 } else { 3 }).min(MAX_FILES_IN_GROUP);
        let group_len = match (are_grouped, is_local) {
            (false, _) => 1,
            (true, true) => max_files,
            (true, false) => max_files.min(MAX_FILES_SYNCED_APART),
        };
        os::make_room_for_descriptors(if has_helpers { 5 * max_files } else { 2 * group_len });
        let writer_pool = WriterPool::new(
            if has_helpers { threads } else { 1 },
            max_files / 2,
            options.same_owner,
        );
        Ok(Self {
            accounts: options.same_owner.then(Accounts::default),
            options,
            sink,
            committer,
            destination,
            writing: None,
            writer_pool,
            queue: CommitQueue::new(group_len, MAX_BYTES_IN_GROUP, are_grouped && has_helpers),
            made: HashMap::new(),
            uncommitted_spellings: HashSet::new(),
            waiting_links: WaitingLinks::default(),
            space_left: spare_space(&top),
            parents: BTreeMap::new(),
            has_lost: false,
            has_stopped: false,
            restored: Restored::default(),
        })
    }

    /// One entry's failure is reported, and the rest go on unless the disk is full.
    pub(crate) fn handle(&mut self, event: Event<'_>) -> Result<(), Stopped> {
        let handled = match event {
            Event::Start(entry) => {
                // A file that has not ended by now is not whole.
                self.writing = None;
                self.start(entry)
            }
            Event::Data(offset, bytes) => self.write(offset, bytes),
            Event::End => {
                self.end();
                Ok(())
            }
            Event::Parent(entry) => self.defer_parent(entry),
            // The index says nearly all that a directory needs, and its files may have survived.
            Event::Lost(entry) if entry.kind == EntryKind::Directory => self.start(entry),
            Event::Damage(_) | Event::Lost(_) | Event::LostUnknown => {
                (self.writing, self.has_lost) = (None, true);
                Ok(())
            }
            Event::TarWarning(_) => Ok(()),
        };
        self.deal_with_findings();
        if let Err(failure) = handled {
            self.writing = None;
            self.fail(failure);
        }
        if self.has_stopped { Err(Stopped) } else { Ok(()) }
    }

    fn fail(&mut self, failure: Failure) {
        // The files that were under way when the disk filled up are no more news than those to come.
        if failure.is_shortage() && mem::replace(&mut self.has_stopped, true) {
            return;
        }
        self.sink.fail(&Failure::OfArchive(failure.into()));
    }

    /// `was_all_read` says that the archive came to its end.
    pub(crate) fn finish(mut self, was_all_read: bool) -> Restored {
        self.writing = None;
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
        self.restored
    }

    fn deal_with_findings(&mut self) {
        for finding in mem::take(&mut self.destination.findings) {
            match finding {
                Finding::Merged(path) => {
                    self.sink.on_restore(&Name::of(&path), RestoreEvent::Merged)
                }
                Finding::Leftover(dir_entry) if self.remove_leftover(&dir_entry) => {
                    self.restored.leftovers += 1
                }
                Finding::Leftover(dir_entry) => self.sink.check_for_leftover(&dir_entry.path),
            }
        }
    }

    fn remove_leftover(&self, dir_entry: &DirEntry) -> bool {
        let Ok(Some(stat)) = dir_entry.current_stat() else { return false };
        self.options.is_rerun()
            && is_made_by_us(dir_entry.name.as_os_str())
            && self.options.check_unused(&dir_entry.path, &stat).is_ok()
            && matches!(
                self.committer.remove(dir_entry, stat, SystemTime::now(), || true),
                Ok(true)
            )
    }

    fn start(&mut self, mut entry: Entry) -> Result<()> {
        entry.mode &= !self.options.withheld_bits;
        let path = entry.path.clone();
        let stored = || Name::stored(&path);
        if entry.kind == EntryKind::Special {
            self.sink.on_restore(&stored(), RestoreEvent::Special);
            return Ok(());
        }
        let names = safe_names(&path).map_err(|failure| Failure::new(&stored(), failure))?;
        if path.starts_with(b"/") {
            self.sink.on_restore(&stored(), RestoreEvent::LeadingSlash);
        }
        self.make_parents(&names)?;
        let shown = Name::of(&self.destination.shown(&names));
        let made = match (entry.kind, self.destination.find(&names, true).about(&shown)?) {
            (EntryKind::Directory, place) => self.make_directory(&entry, &names, place, &shown),
            (_, None) => return Err(Failure::new(&stored(), RestoreError::UnsafeName)),
            (EntryKind::File, Some(place)) => self.start_file(entry, place),
            (_, Some(place)) => self.make_link(&entry, &place, &shown),
        };
        match made {
            Err(Failure::Restore(RestoreError::LinkToOther(_))) if self.has_lost => {
                self.sink.on_restore(&stored(), RestoreEvent::Lost);
            }
            made => made.about(&shown)?,
        }
        Ok(())
    }

    /// As in tar, the later of two entries with one name wins.
    fn occupant(&mut self, entry: &Entry, place: &RestorePath) -> Result<Occupant> {
        if !self.uncommitted_spellings.insert(place.folded) {
            self.commit();
            self.uncommitted_spellings.insert(place.folded);
        }
        let earlier = self.what_became_of(place.key);
        let path = &place.dir_entry.path;
        let old = place.dir_entry.current_stat().map_err(DiskError::Create)?;
        // Where the file system ignores case, a rerun must not take the file of an entry with
        // another spelling for this entry's own.
        if self.options.is_rerun()
            && earlier.is_none()
            && old.map_or(entry.kind != EntryKind::Directory, |old| old.kind != Kind::Directory)
            && self.destination.spellings.is_taken_by_twin(place.folded, old.is_some())
        {
            return Err(DiskError::Appeared.into());
        }
        let Some(old) = old else { return Ok(Occupant::Nothing) };
        if earlier == Some(Made::Named) && old.kind != Kind::Directory {
            self.options.check_unused(path, &old)?;
            self.sink.on_restore(&Name::of(path), RestoreEvent::Twice);
        } else if !self.options.should_overwrite(path, &old, entry)? {
            return Ok(Occupant::Kept(old));
        }
        Ok(Occupant::Replaced(old, SystemTime::now()))
    }

    /// A file that is still waiting for its name gets it now.
    fn what_became_of(&mut self, key: Key) -> Option<Made> {
        if self.made.get(&key) == Some(&Made::InQueue) || self.waiting_links.concerns(key) {
            self.commit();
        }
        self.made.get(&key).copied()
    }

    /// Leaves what is at `place`. If it `is_alike`, it passes for the entry, and may be linked to.
    fn skip(&mut self, place: &RestorePath, is_alike: bool) {
        let name = Name::of(&place.dir_entry.path);
        self.made.insert(place.key, if is_alike { Made::Named } else { Made::Skipped });
        self.restored.skipped += 1;
        let event = if is_alike { RestoreEvent::AlreadyThere } else { RestoreEvent::SkippedUnlike };
        self.sink.on_restore(&name, event);
    }

    fn start_file(&mut self, entry: Entry, place: RestorePath) -> Result<()> {
        let existing = match self.occupant(&entry, &place)? {
            Occupant::Nothing => Existing::Nothing,
            Occupant::Replaced(old, seen) => Existing::Output(old, seen),
            Occupant::Kept(old) => {
                let mtime_matches =
                    os::system_time(entry.modified).is_some_and(|time| old.mtime_matches(time));
                self.skip(
                    &place,
                    old.kind == Kind::Regular && old.len == entry.size && mtime_matches,
                );
                return Ok(());
            }
        };
        self.make_room_for(entry.size);
        self.writing = Some(NewFile::new(entry, place, existing, self.options.durability));
        Ok(())
    }

    /// On a nearly full disk, commits the files that are waiting, which frees those that they replace.
    fn make_room_for(&mut self, len: u64) {
        const BLOCK_LEN: u64 = 4096;
        let needed = len.saturating_add(BLOCK_LEN);
        if needed > self.space_left {
            self.commit();
            self.space_left = spare_space(&self.options.directory.join("."));
        }
        self.space_left = self.space_left.saturating_sub(needed);
    }

    fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let Some(file) = &mut self.writing else { return Ok(()) };
        let written = file.write(offset, bytes);
        written.map_err(|failure| Failure::new(&Name::of(&file.place.dir_entry.path), failure))
    }

    fn end(&mut self) {
        let Some(file) = self.writing.take() else { return };
        self.made.insert(file.place.key, Made::InQueue);
        let finished = self.writer_pool.give(file);
        self.enqueue(finished);
    }

    fn enqueue(&mut self, finished: Vec<WrittenFile>) {
        for WrittenFile { label, events, change } in finished {
            let (key, name, _) = &label;
            for event in events {
                self.sink.on_restore(name, event);
            }
            match change.about(name) {
                Ok(change) => self.queue.push(label, change),
                Err(failure) => {
                    self.made.remove(key);
                    self.fail(failure);
                }
            }
            if self.queue.is_full() {
                let results = self.queue.advance(&self.committer);
                self.take_results(results);
            }
        }
    }

    fn commit(&mut self) {
        let finished = self.writer_pool.take_all();
        self.enqueue(finished);
        let results = self.queue.commit(&self.committer);
        self.take_results(results);
        self.uncommitted_spellings.clear();
        for link in self.waiting_links.take() {
            if let Err(failure) = self.start(link) {
                self.fail(failure);
            }
        }
    }

    fn take_results(&mut self, results: Vec<(Label, Result<()>)>) {
        for ((key, name, len), result) in results {
            match result {
                Ok(()) => {
                    self.made.insert(key, Made::Named);
                    self.count(&name, len);
                }
                Err(failure) => {
                    self.made.remove(&key);
                    self.fail(failure);
                }
            }
        }
    }

    fn count(&mut self, name: &Name, len: u64) {
        self.restored.entries += 1;
        self.restored.len = self.restored.len.saturating_add(len);
        self.sink.on_restore(name, RestoreEvent::Restored);
    }
}

/// Half of the free space, which leaves room for the file system's own records.
fn spare_space(directory: &Path) -> u64 {
    os::free_space(directory).map_or(u64::MAX, |free| free / 2)
}
