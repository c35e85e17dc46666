//! Making the files of an archive, each whole or not at all.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::io::{self, Write};
use std::mem::{self, Discriminant};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::destination::{Destination, Finding, Place, UNFINISHED, safe_names};
use super::details::{Details, Loss, attribute};
use super::spellings::Key;
use crate::archive::{Entry, EntryKind, Event, Stopped};
use crate::cli::report::Verbosity;
use crate::disk::{
    Change, Committer, Durability, Existing, FileSet, PendingFile, Spot, gains_by_grouping,
    is_made_by_us, parent_of,
};
use crate::error::{Error, os_message};
use crate::failure::{About, DiskFault, Failure, PlanFault, RestoreFault, Result};
use crate::folder::Tally;
use crate::name::{Name, escape_bytes};
use crate::os::{self, Accounts, Kind, Node, Stat};

/// Files share one wait for the disk up to these limits. Each holds two descriptors until then.
const MOST_FILES_IN_GROUP: usize = 256;
const MOST_BYTES_IN_GROUP: u64 = 64 << 20;

/// What becomes of a file that is where an entry goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnExisting {
    Refuse,
    Replace,
    Keep,
}

pub(crate) struct Rules {
    /// Empty for the working directory.
    pub directory: PathBuf,
    pub on_existing: OnExisting,
    pub same_owner: bool,
    pub durability: Durability,
    pub files_in_use: FileSet,
}

impl Rules {
    /// What `--dry-run` says that an entry would be written to, if anything.
    pub(crate) fn foresee(&self, entry: &Entry) -> Result<Option<PathBuf>> {
        let names = safe_names(&entry.path).about(&Name::stored(&entry.path))?;
        let path: PathBuf = [self.directory.as_os_str()].iter().chain(&names).collect();
        if names.is_empty() || entry.kind == EntryKind::Special {
            return Ok(None);
        }
        let Ok(old) = os::stat_link(&path) else { return Ok(Some(path)) };
        if old.kind == Kind::Directory && entry.kind == EntryKind::Directory {
            return Ok(None);
        }
        let gives_way = self.gives_way(&path, &old, entry).about(&Name::of(&path))?;
        Ok(gives_way.then_some(path))
    }

    /// Whether `old`, which this run has not made, is replaced by `entry` or else kept.
    fn gives_way(&self, path: &Path, old: &Stat, entry: &Entry) -> Result<bool> {
        let is_directory = entry.kind == EntryKind::Directory;
        match (old.kind, self.on_existing) {
            // Someone has put this folder on another disk, and would not want the link to go.
            (Kind::Symlink, _) if is_directory && os::is_directory(path) => {
                Err(Failure::Restore(RestoreFault::LinkedFolder))
            }
            (Kind::Regular | Kind::Symlink, OnExisting::Refuse) => {
                Err(Failure::Disk(DiskFault::Exists))
            }
            (Kind::Regular | Kind::Symlink, OnExisting::Keep) if !is_directory => Ok(false),
            (Kind::Regular | Kind::Symlink, OnExisting::Replace) => {
                self.check_unused(path, old).map(|()| true)
            }
            _ => Err(Failure::Disk(DiskFault::InTheWay)),
        }
    }

    fn check_unused(&self, path: &Path, old: &Stat) -> Result<()> {
        if self.files_in_use.contains_path(path, old) {
            Err(Failure::Plan(PlanFault::OutputIsInput))
        } else {
            Ok(())
        }
    }

    /// Whether this may be a run again over what an earlier one has restored.
    fn is_rerun(&self) -> bool {
        self.on_existing != OnExisting::Refuse
    }
}

/// What is where an entry goes.
enum Occupant {
    Nothing,
    /// It is replaced, if it is still as it was at this time.
    Replaced(Stat, SystemTime),
    Kept(Stat),
}

/// A file whose data is still coming.
struct Writing {
    file: PendingFile,
    entry: Entry,
    place: Place,
    existing: Existing,
}

/// What has become of a file or link of the archive.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Made {
    InGroup,
    /// Only such a file may be linked to.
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
    rules: Rules,
    tally: &'a Tally<'a>,
    committer: Committer<'a>,
    destination: Destination,
    /// Set if owners are restored.
    accounts: Option<Accounts>,
    writing: Option<Writing>,
    group: Vec<(Key, Change)>,
    group_len: usize,
    group_bytes: u64,
    made: HashMap<Key, Made>,
    /// The directories above what was asked for, by their paths. Each waits until something in it comes.
    parents: BTreeMap<PathBuf, Entry>,
    /// Whether salvage has lost anything so far.
    has_lost: bool,
    has_stopped: bool,
    warnings: Warnings<'a>,
    restored: Restored,
}

impl<'a> Restorer<'a> {
    pub(crate) fn new(rules: Rules, tally: &'a Tally<'a>) -> Result<Self> {
        let (committer, top) =
            (Committer::new(rules.durability, tally.context.console), rules.directory.join("."));
        let is_new = !os::is_directory(&top);
        if is_new {
            committer.create_directory(parent_of(&rules.directory), 0o700)?;
            committer.create_directory(&rules.directory, UNFINISHED)?;
        }
        let destination = Destination::open(&rules.directory, is_new)
            .map_err(DiskFault::Open)
            .about(&Name::of(&top))?;
        let are_grouped = rules.durability == Durability::Synced && gains_by_grouping(&top);
        let group_len =
            if are_grouped { (os::spare_descriptors() / 3).min(MOST_FILES_IN_GROUP) } else { 1 };
        os::make_room_for_descriptors(2 * group_len);
        Ok(Self {
            accounts: rules.same_owner.then(Accounts::default),
            rules,
            tally,
            committer,
            destination,
            writing: None,
            group: Vec::new(),
            group_len,
            group_bytes: 0,
            made: HashMap::new(),
            parents: BTreeMap::new(),
            has_lost: false,
            has_stopped: false,
            warnings: Warnings { tally, given: HashSet::new(), losses: HashSet::new() },
            restored: Restored::default(),
        })
    }

    /// One entry's failure is tallied, and the rest go on unless the disk is full.
    pub(crate) fn handle(&mut self, event: Event<'_>) -> Result<(), Stopped> {
        let handled = match event {
            Event::Start(entry) => self.start(entry),
            Event::Data(offset, bytes) => self.write(offset, bytes),
            Event::End => self.writing.take().map_or(Ok(()), |writing| self.end(writing)),
            Event::Parent(entry) => self.keep_parent(entry),
            // The index says nearly all that a directory needs, and its files may have survived.
            Event::Lost(entry) if entry.kind == EntryKind::Directory => self.start(entry),
            Event::Damage(_) | Event::Lost(_) | Event::LostUnknown => {
                (self.writing, self.has_lost) = (None, true);
                Ok(())
            }
            Event::Oddity(_) => Ok(()),
        };
        self.deal_with_findings();
        let Err(failure) = handled else { return Ok(()) };
        self.has_stopped = failure.is_shortage();
        self.writing = None;
        self.fail(failure);
        if self.has_stopped { Err(Stopped) } else { Ok(()) }
    }

    fn fail(&self, failure: Failure) {
        self.tally.fail(&Failure::OfArchive(failure.into()));
    }

    /// `was_all_read` says that the archive came to its end.
    pub(crate) fn finish(mut self, was_all_read: bool) -> Restored {
        self.writing = None;
        self.commit();
        let Self { destination, committer, tally, mut warnings, .. } = self;
        destination.finish(was_all_read && !self.has_stopped, |path, finished| {
            committer.note_changed(path);
            committer.note_changed(parent_of(path));
            match finished.about(&Name::of(path)) {
                Ok(losses) => {
                    for loss in losses {
                        warnings.lost(&Name::of(path), loss);
                    }
                }
                Err(failure) => tally.fail(&failure),
            }
        });
        tally.passes(committer.finish());
        self.restored
    }

    fn deal_with_findings(&mut self) {
        let console = self.tally.context.console;
        for finding in mem::take(&mut self.destination.findings) {
            match finding {
                Finding::Merged(path) => {
                    console.warn(
                        &Name::of(&path),
                        "this file system takes it for another folder of the archive",
                    );
                }
                Finding::Leftover(spot) if self.remove_leftover(&spot) => {
                    self.restored.leftovers += 1
                }
                Finding::Leftover(spot) => self.tally.warn_if_leftover(&spot.path),
            }
        }
    }

    fn remove_leftover(&self, spot: &Spot) -> bool {
        let Ok(Some(stat)) = spot.current_stat() else { return false };
        self.rules.is_rerun()
            && is_made_by_us(spot.name.as_os_str())
            && self.rules.check_unused(&spot.path, &stat).is_ok()
            && matches!(self.committer.remove(spot, stat, SystemTime::now(), || true), Ok(true))
    }

    fn keep_parent(&mut self, entry: Entry) -> Result<()> {
        let Ok(names) = safe_names(&entry.path) else { return Ok(()) };
        // Some tars have a directory after its contents.
        if self.destination.has_entered(&names) {
            return self.start(entry);
        }
        self.parents.insert(names.iter().collect(), entry);
        Ok(())
    }

    fn start(&mut self, entry: Entry) -> Result<()> {
        let stored = Name::stored(&entry.path);
        if entry.kind == EntryKind::Special {
            self.tally
                .context
                .console
                .warn(&stored, "left out: it is a device, a FIFO or of an unknown type");
            return Ok(());
        }
        let path = entry.path.clone();
        let names = safe_names(&path).about(&stored)?;
        if path.starts_with(b"/") {
            self.warnings.once(&stored, "a leading / is left out of this name, and of any others");
        }
        self.make_parents(&names)?;
        let shown = Name::of(&self.destination.shown(&names));
        let made = match (entry.kind, self.destination.find(&names, true).about(&shown)?) {
            (EntryKind::Directory, place) => self.make_directory(&entry, &names, place, &shown),
            (_, None) => return Err(Failure::new(&stored, RestoreFault::UnsafeName)),
            (EntryKind::File, Some(place)) => self.start_file(entry, place),
            (_, Some(place)) => self.make_link(&entry, &place, &shown),
        };
        match made {
            Err(Failure::Restore(RestoreFault::LinkToOther(_))) if self.has_lost => {
                self.tally.context.console.damage(&stored, "lost")
            }
            made => made.about(&shown)?,
        }
        Ok(())
    }

    fn make_parents(&mut self, names: &[&OsStr]) -> Result<()> {
        let mut above = PathBuf::new();
        for name in names {
            if self.parents.is_empty() {
                break;
            }
            if let Some(parent) = self.parents.remove(&above) {
                self.start(parent)?;
            }
            above.push(name);
        }
        Ok(())
    }

    /// As in tar, the later of two entries with one name wins.
    fn occupant(&mut self, entry: &Entry, place: &Place) -> Result<Occupant> {
        let (earlier, path) = (self.what_became_of(place.key), &place.spot.path);
        let old = place.spot.current_stat().map_err(DiskFault::Create)?;
        if self.rules.is_rerun()
            && earlier.is_none()
            && old.map_or(entry.kind != EntryKind::Directory, |old| old.kind != Kind::Directory)
            && self.destination.spellings.is_taken_by_twin(place.folded, old.is_some())
        {
            return Err(DiskFault::Appeared.into());
        }
        let Some(old) = old else { return Ok(Occupant::Nothing) };
        if earlier == Some(Made::Named) && old.kind != Kind::Directory {
            self.rules.check_unused(path, &old)?;
            self.tally
                .context
                .console
                .warn(&Name::of(path), "it is in the archive twice; the later is kept");
        } else if !self.rules.gives_way(path, &old, entry)? {
            return Ok(Occupant::Kept(old));
        }
        Ok(Occupant::Replaced(old, SystemTime::now()))
    }

    /// A file that is still waiting for its name gets it now.
    fn what_became_of(&mut self, key: Key) -> Option<Made> {
        if self.made.get(&key) == Some(&Made::InGroup) {
            self.commit();
        }
        self.made.get(&key).copied()
    }

    /// Leaves what is at `place`. If it `is_alike`, it passes for the entry, and may be linked to.
    fn skip(&mut self, place: &Place, is_alike: bool) {
        let name = Name::of(&place.spot.path);
        self.made.insert(place.key, if is_alike { Made::Named } else { Made::Skipped });
        self.restored.skipped += 1;
        if !is_alike {
            self.tally
                .context
                .console
                .warn(&name, "skipped, though it is not as the archive has it");
        } else if self.tally.context.console.verbosity == Verbosity::Verbose {
            self.tally.tell(&name, "skipped: it is there already");
        }
    }

    fn make_directory(
        &mut self,
        entry: &Entry,
        names: &[&OsStr],
        place: Option<Place>,
        shown: &Name,
    ) -> Result<()> {
        let spot = place
            .as_ref()
            .map_or_else(|| Spot::at(&self.rules.directory.join(".")), |place| place.spot.clone());
        let old = spot.current_stat().map_err(DiskFault::Create)?;
        let mut was_reopened = false;
        if let Some(old) = old.filter(|old| old.kind == Kind::Directory) {
            was_reopened = self.reopen(&spot, &old, entry);
        } else if let Some(place) = &place
            && let Occupant::Replaced(old, seen) = self.occupant(entry, place)?
        {
            if !self.committer.remove(&spot, old, seen, || true)? {
                return Err(DiskFault::Overtaken.into());
            }
            self.made.remove(&place.key);
        }
        let (directory, number) = self.destination.enter(names, true)?;
        if was_reopened {
            self.destination.adopt(number);
        }
        if self.destination.is_ours(number) {
            let file = directory.file().map_err(DiskFault::Open)?;
            let details = Details::start(&file, entry, self.accounts.as_ref(), &mut |loss| {
                self.warnings.lost(shown, loss)
            });
            self.destination.plan(number, details);
        } else if self.rules.is_rerun() && place.is_some() {
            self.destination.plan(number, Details::of(entry, None));
        }
        self.count(shown, 0);
        Ok(())
    }

    /// Makes a directory unfinished again if it keeps us out only by the mode that the archive gave
    /// it. Returns whether it did. The other bits may have been cut for a lost access list.
    fn reopen(&self, spot: &Spot, old: &Stat, entry: &Entry) -> bool {
        self.rules.is_rerun()
            && old.mode & 0o700 != 0o700
            && old.mode & 0o700 == entry.mode & 0o700
            && old.mode & 0o007 & !entry.mode == 0
            && !spot.parent.may_work_in(&spot.name)
            && spot.parent.set_mode_of(&spot.name, UNFINISHED).is_ok()
    }

    fn make_link(&mut self, entry: &Entry, place: &Place, shown: &Name) -> Result<()> {
        let spot = &place.spot;
        let id = |spot: &Spot| spot.current_stat().ok()??.id;
        let target = (entry.kind == EntryKind::HardLink).then(|| self.link_target(entry));
        let is_there = match &target {
            Some(target) => {
                target.as_ref().is_ok_and(|target| id(target).is_some() && id(target) == id(spot))
            }
            None => false,
        };
        if is_there {
            self.skip(place, true);
            return Ok(());
        }
        let old = match self.occupant(entry, place)? {
            Occupant::Nothing => None,
            Occupant::Replaced(old, seen) => Some((old, seen)),
            // An interrupted `--force` leaves the first name of a file new, and its others as they were.
            Occupant::Kept(old) if matches!(&target, Some(Ok(target)) if is_copy(target, spot).unwrap_or(false)) => {
                Some((old, SystemTime::now()))
            }
            Occupant::Kept(_) => {
                let is_alike = target.is_none()
                    && spot.parent.read_link(&spot.name).is_ok_and(|link| link == entry.link);
                if is_alike {
                    // The run that made it may have been killed before it got this far.
                    self.set_link_details(spot, entry, shown);
                }
                self.skip(place, is_alike);
                return Ok(());
            }
        };
        match target.transpose()? {
            Some(target) => self.committer.link(spot, old, |name| {
                target.parent.hard_link(&target.name, &spot.parent, name)
            })?,
            None => {
                self.committer
                    .link(spot, old, |name| spot.parent.create_symlink(name, &entry.link))?;
                self.set_link_details(spot, entry, shown);
            }
        }
        self.made.insert(place.key, Made::Named);
        self.count(shown, 0);
        Ok(())
    }

    fn set_link_details(&mut self, spot: &Spot, entry: &Entry, shown: &Name) {
        if let Some((uid, gid)) = Details::of(entry, self.accounts.as_ref()).owner
            && let Err(error) = spot.parent.set_link_owner(&spot.name, uid, gid)
        {
            self.warnings.lost(shown, Loss::Owner(error));
        }
        // A link serves as well without its date.
        let _ = spot.parent.set_link_time(&spot.name, entry.modified);
    }

    fn link_target(&mut self, entry: &Entry) -> Result<Spot> {
        match safe_names(&entry.link).and_then(|names| self.destination.find(&names, false)) {
            Ok(Some(target)) => match self.what_became_of(target.key) {
                Some(Made::Named) => Ok(target.spot),
                Some(Made::Skipped) => {
                    Err(Failure::Restore(RestoreFault::LinkToSkipped(Name::stored(&entry.link))))
                }
                _ => Err(Failure::Restore(RestoreFault::LinkToOther(Name::stored(&entry.link)))),
            },
            _ => Err(Failure::Restore(RestoreFault::LinkToOther(Name::stored(&entry.link)))),
        }
    }

    fn start_file(&mut self, entry: Entry, place: Place) -> Result<()> {
        let existing = match self.occupant(&entry, &place)? {
            Occupant::Nothing => Existing::Nothing,
            Occupant::Replaced(old, seen) => Existing::Output(old, seen),
            Occupant::Kept(old) => {
                let is_dated =
                    os::system_time(entry.modified).is_some_and(|time| old.is_dated(time));
                self.skip(&place, old.kind == Kind::Regular && old.len == entry.size && is_dated);
                return Ok(());
            }
        };
        let file = PendingFile::new(
            &place.spot.parent,
            &place.spot.name,
            0o600,
            self.rules.durability,
            None,
        );
        self.writing =
            Some(Writing { file: file.map_err(DiskFault::Create)?, entry, place, existing });
        Ok(())
    }

    fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let Some(Writing { file, place, .. }) = &mut self.writing else { return Ok(()) };
        let written = file.skip_to(offset).and_then(|()| file.write_all(bytes));
        written.map_err(|error| Failure::new(&Name::of(&place.spot.path), Error::write(error)))
    }

    fn end(&mut self, Writing { mut file, entry, place, existing }: Writing) -> Result<()> {
        let shown = Name::of(&place.spot.path);
        file.skip_to(entry.size)
            .and_then(|()| file.finish())
            .map_err(Error::write)
            .about(&shown)?;
        if file.has_filled_holes {
            self.warnings.once(
                &shown,
                "this file system makes no holes, so zeros take up space here and elsewhere",
            );
        }
        let lost = &mut |loss| self.warnings.lost(&shown, loss);
        let capabilities = attribute(&entry, os::CAPABILITIES.as_bytes());
        Details::start(&file.file, &entry, self.accounts.as_ref(), lost).finish(
            &file.file,
            capabilities,
            lost,
        );
        self.made.insert(place.key, Made::InGroup);
        self.group.push((place.key, Change::new(file, &place.spot.path, existing)));
        self.group_bytes = self.group_bytes.saturating_add(entry.size);
        if self.group.len() >= self.group_len || self.group_bytes >= MOST_BYTES_IN_GROUP {
            self.commit();
        }
        Ok(())
    }

    fn commit(&mut self) {
        let files: Vec<_> =
            self.group.iter().map(|(key, change)| (*key, change.name(), change.len())).collect();
        let results =
            self.committer.commit(self.group.drain(..).map(|(_, change)| change).collect());
        for ((key, name, len), result) in files.into_iter().zip(results) {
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
        self.group_bytes = 0;
    }

    fn count(&mut self, name: &Name, len: u64) {
        self.restored.entries += 1;
        self.restored.len = self.restored.len.saturating_add(len);
        if self.tally.context.console.verbosity == Verbosity::Verbose {
            self.tally.tell(name, "unpacked");
        }
    }
}

/// Whether two files differ in nothing but their identity, so that linking them loses nothing.
fn is_copy(one: &Spot, other: &Spot) -> io::Result<bool> {
    let describe = |spot: &Spot| {
        let Node { stat, uid, gid, .. } = spot.parent.look(&spot.name)?;
        io::Result::Ok((stat.kind, stat.len, stat.mode, stat.modified, uid, gid))
    };
    let hash = |spot: &Spot| {
        let (file, _) = spot.parent.open_file(&spot.name)?;
        blake3::Hasher::new().update_reader(file).map(|hasher| hasher.finalize())
    };
    match describe(one)? {
        details if details != describe(other)? => Ok(false),
        (Kind::Symlink, ..) => {
            Ok(one.parent.read_link(&one.name)? == other.parent.read_link(&other.name)?)
        }
        _ => Ok(hash(one)? == hash(other)?),
    }
}

/// What a file system cannot do for one file it cannot do for any, so most warnings come once.
struct Warnings<'a> {
    tally: &'a Tally<'a>,
    given: HashSet<&'static str>,
    losses: HashSet<(Discriminant<Loss>, io::ErrorKind)>,
}

impl Warnings<'_> {
    fn once(&mut self, name: &Name, warning: &'static str) {
        if self.given.insert(warning) {
            self.tally.context.console.warn(name, warning);
        }
    }

    fn lost(&mut self, name: &Name, loss: Loss) {
        let console = self.tally.context.console;
        let (what, error) = match &loss {
            Loss::Rights => {
                return self.once(name, "ACLs and capabilities are left out here and elsewhere; --same-owner restores them");
            }
            Loss::SystemAttribute => {
                return self
                    .once(name, "attributes outside `user.` are left out here and elsewhere");
            }
            Loss::Attribute(_, error) if error.kind() == io::ErrorKind::Unsupported => {
                return self
                    .once(name, "this file system keeps no attributes, so all are left out");
            }
            Loss::Attribute(attribute, error) => {
                let (attribute, cause) = (escape_bytes(attribute), os_message(error));
                return console
                    .warn(name, format_args!("left out its attribute {attribute}: {cause}"));
            }
            Loss::Owner(error) => ("owner", error),
            Loss::Mode(error) => ("mode", error),
            Loss::Time(error) => ("time", error),
            Loss::Acl(error) => ("ACL", error),
        };
        let is_first = self.losses.insert((mem::discriminant(&loss), error.kind()));
        if console.verbosity == Verbosity::Verbose {
            console.warn(name, format_args!("cannot set its {what}: {}", os_message(error)));
        } else if is_first {
            console.warn(
                name,
                format_args!("cannot set its {what}: {}; -v lists any others", os_message(error)),
            );
        }
    }
}
