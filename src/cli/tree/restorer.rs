//! Making the files of an archive, each whole or not at all.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::destination::{Destination, Details, Key, Spot, safe_names};
use crate::archive::{Entry, EntryKind, Event, Stopped};
use crate::cli::batch::Tally;
use crate::cli::commit::{Change, Committer, Durability, Existing, PendingFile, gains_by_grouping};
use crate::cli::location::{FileSet, Location, fold, parent_of};
use crate::cli::os::{self, Accounts, Kind, Stat};
use crate::cli::report::{About, Failure, Name, Result, Verbosity, escape_bytes};
use crate::error::{Error, os_message};

/// Files share one wait for the disk up to these limits. Each holds two descriptors until then.
const MOST_FILES_IN_GROUP: usize = 256;
const MOST_BYTES_IN_GROUP: u64 = 64 << 20;

pub(crate) struct Rules {
    /// Empty for the working directory.
    pub directory: PathBuf,
    pub force: bool,
    pub same_owner: bool,
    pub durability: Durability,
    pub files_in_use: FileSet,
}

impl Rules {
    /// What `--dry-run` says that an entry would be written to, if anything.
    pub(crate) fn foresee(&self, entry: &Entry) -> Result<Option<PathBuf>> {
        let names = safe_names(&entry.path).about(&Name::stored(&entry.path))?;
        let path: PathBuf = [self.directory.as_os_str()].iter().chain(&names).collect();
        match os::stat_link(&path) {
            _ if names.is_empty() || entry.kind == EntryKind::Special => Ok(None),
            Ok(old) if old.kind == Kind::Directory && entry.kind == EntryKind::Directory => {
                Ok(None)
            }
            Ok(old) => self
                .check_replaceable(&path, &old, self.force)
                .about(&Name::of(&path))
                .map(|()| Some(path)),
            Err(_) => Ok(Some(path)),
        }
    }

    fn check_replaceable(&self, path: &Path, old: &Stat, is_allowed: bool) -> Result<()> {
        match old.kind {
            Kind::Regular | Kind::Symlink if !is_allowed => Err(Failure::Exists),
            Kind::Regular if self.files_in_use.contains(&Location::of(path), old) => {
                Err(Failure::OutputIsInput)
            }
            Kind::Regular | Kind::Symlink => Ok(()),
            _ => Err(Failure::InTheWay),
        }
    }
}

/// A file whose data is still coming.
struct Writing {
    file: PendingFile,
    entry: Entry,
    spot: Spot,
    existing: Existing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Made {
    InGroup,
    Named,
}

pub(crate) struct Restorer<'a> {
    rules: Rules,
    tally: &'a Tally<'a>,
    committer: Committer<'a>,
    destination: Destination,
    accounts: Accounts,
    writing: Option<Writing>,
    group: Vec<(Key, Change)>,
    group_len: usize,
    group_bytes: u64,
    /// The files and links of this run, which alone may be linked to.
    made: HashMap<Key, Made>,
    /// Under `--force`, their names as a file system that ignores case would see them.
    folded: HashSet<Key>,
    /// Whether salvage has lost anything so far.
    has_lost: bool,
    warned_of: HashSet<&'static str>,
    entries: usize,
    len: u64,
}

impl<'a> Restorer<'a> {
    pub(crate) fn new(rules: Rules, tally: &'a Tally<'a>) -> Result<Self> {
        let (committer, top) =
            (Committer::new(rules.durability, tally.context.console), rules.directory.join("."));
        let is_ours = !top.is_dir();
        committer
            .create_directory(&rules.directory, 0o700)
            .or_else(|it| if is_ours { Err(it) } else { Ok(()) })?;
        let destination = Destination::open(&rules.directory, is_ours)
            .map_err(Failure::Open)
            .about(&Name::of(&top))?;
        let are_grouped = rules.durability == Durability::Synced && gains_by_grouping(&top);
        let group_len =
            if are_grouped { (os::spare_descriptors() / 3).min(MOST_FILES_IN_GROUP) } else { 1 };
        os::make_room_for_descriptors(2 * group_len);
        let (accounts, writing, group, made, folded, warned_of) = Default::default();
        Ok(Self {
            rules,
            tally,
            committer,
            destination,
            accounts,
            writing,
            group,
            group_len,
            group_bytes: 0,
            made,
            folded,
            has_lost: false,
            warned_of,
            entries: 0,
            len: 0,
        })
    }

    /// One entry's failure is tallied, and the rest go on unless the disk is full.
    pub(crate) fn handle(&mut self, event: Event<'_>) -> Result<(), Stopped> {
        let handled = match event {
            Event::Start(entry) => self.start(entry),
            Event::Data(offset, bytes) => self.write(offset, bytes),
            Event::End => self.writing.take().map_or(Ok(()), |writing| self.end(writing)),
            // The index says all that a directory needs, and its files may have survived.
            Event::Lost(entry) if entry.kind == EntryKind::Directory => self.start(entry),
            Event::Damage(_) | Event::Lost(_) | Event::LostUnknown => {
                (self.writing, self.has_lost) = (None, true);
                Ok(())
            }
            Event::Trailing => Ok(()),
        };
        let Err(failure) = handled else { return Ok(()) };
        let is_full = failure.is_shortage();
        self.writing = None;
        self.fail(failure);
        if is_full { Err(Stopped) } else { Ok(()) }
    }

    fn fail(&self, failure: Failure) {
        self.tally.fail(&Failure::OfArchive(failure.into()));
    }

    /// Returns how many entries were made, and their length.
    pub(crate) fn finish(mut self) -> (usize, u64) {
        self.writing = None;
        self.commit();
        let Self { destination, committer, tally, .. } = self;
        destination.finish(|path, applied| {
            [path, parent_of(path)].into_iter().for_each(|it| committer.note_changed(it));
            tally.passes(applied.about(&Name::of(path)));
        });
        tally.passes(committer.finish());
        (self.entries, self.len)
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
            self.warn_once(&stored, "a leading / is left out of this name, and of any others");
        }
        let shown = Name::of(&self.destination.shown(&names));
        let made = match (entry.kind, self.destination.find(&names, true).about(&shown)?) {
            (EntryKind::Directory, spot) => self.make_directory(&entry, &names, spot, &shown),
            (_, None) => return Err(Failure::new(&stored, Failure::UnsafeName)),
            (EntryKind::File, Some(spot)) => return self.start_file(entry, spot).about(&shown),
            (_, Some(spot)) => self.make_link(&entry, &spot),
        };
        match made {
            Err(Failure::LinkToOther(_)) if self.has_lost => {
                self.tally.context.console.damage(&stored, "lost")
            }
            made => made.about(&shown).map(|()| self.count(&shown, 0))?,
        }
        Ok(())
    }

    /// What is at `spot` now, if it may be replaced. As in tar, the later of two entries wins.
    fn displaced(&mut self, spot: &Spot) -> Result<Option<Stat>> {
        let is_ours = self.is_named(spot.key());
        let old = os::missing_is_none(spot.parent.look(&spot.name).map(|node| node.stat));
        let folded = || Key::new(spot.folder, fold(spot.name.as_os_str()).as_ref());
        let has_twin = self.rules.force && !self.folded.insert(folded()) && !is_ours;
        let Some(old) = old.map_err(Failure::Create)? else { return Ok(None) };
        // What is there may be another entry of this archive, under another spelling.
        if has_twin
            && !spot.parent.names().map_err(Failure::Open)?.iter().any(|it| *it == spot.name)
        {
            return Err(Failure::Appeared);
        }
        self.rules.check_replaceable(&spot.path, &old, is_ours || self.rules.force)?;
        if is_ours {
            self.tally
                .context
                .console
                .warn(&Name::of(&spot.path), "it is in the archive twice; the later is kept");
        }
        Ok(Some(old))
    }

    /// Whether this run has made the file. One that is still waiting for its name gets it now.
    fn is_named(&mut self, key: Key) -> bool {
        if self.made.get(&key) == Some(&Made::InGroup) {
            self.commit();
        }
        self.made.contains_key(&key)
    }

    fn make_directory(
        &mut self,
        entry: &Entry,
        names: &[&OsStr],
        spot: Option<Spot>,
        shown: &Name,
    ) -> Result<()> {
        let is_there =
            |it: &Spot| it.parent.look(&it.name).is_ok_and(|it| it.stat.kind == Kind::Directory);
        if let Some(spot) = spot.filter(|it| !is_there(it)) {
            if self.displaced(&spot)?.is_some() {
                spot.parent.remove_file(&spot.name).map_err(Failure::Remove)?;
                self.made.remove(&spot.key());
            }
            // This is nearly its final mode, in case the run is killed before it gets that.
            let mode = entry.mode & 0o755 | 0o700;
            self.destination
                .create(&spot.parent, spot.folder, spot.name.as_os_str(), mode)
                .map_err(Failure::Create)?;
        }
        let (directory, folder) = self.destination.enter(names, false)?;
        if self.destination.plan(folder, self.details(entry)) && !entry.attributes.is_empty() {
            self.set_attributes(&*directory.file().map_err(Failure::Open)?, entry, shown);
        }
        Ok(())
    }

    fn make_link(&mut self, entry: &Entry, spot: &Spot) -> Result<()> {
        let target =
            (entry.kind == EntryKind::HardLink).then(|| self.link_target(entry)).transpose()?;
        let id = |it: &Spot| it.parent.look(&it.name).ok().and_then(|node| node.stat.id);
        if target.as_ref().is_some_and(|target| id(target).is_some() && id(target) == id(spot)) {
            return Ok(());
        }
        let (replaces, Details { modified, owner, .. }) =
            (self.displaced(spot)?.is_some(), self.details(entry));
        let create = |name: &Path| match target {
            Some(target) => target.parent.hard_link(&target.name, &spot.parent, name),
            None => spot.parent.create_symlink(name, &entry.link, modified, owner),
        };
        self.committer
            .link((&spot.parent, &spot.name), &spot.path, replaces, create)
            .map_err(Failure::Create)?;
        self.made.insert(spot.key(), Made::Named);
        Ok(())
    }

    fn link_target(&mut self, entry: &Entry) -> Result<Spot> {
        let target = safe_names(&entry.link).and_then(|names| self.destination.find(&names, false));
        let target = target.ok().flatten().filter(|target| self.is_named(target.key()));
        target.ok_or_else(|| Failure::LinkToOther(Name::stored(&entry.link)))
    }

    fn start_file(&mut self, entry: Entry, spot: Spot) -> Result<()> {
        let existing = self
            .displaced(&spot)?
            .map_or(Existing::Nothing, |old| Existing::Output(old, SystemTime::now()));
        let file = PendingFile::new(&spot.parent, &spot.name, 0o600, self.rules.durability, None);
        self.writing =
            Some(Writing { file: file.map_err(Failure::Create)?, entry, spot, existing });
        Ok(())
    }

    fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let Some(Writing { file, spot, .. }) = &mut self.writing else { return Ok(()) };
        let written = file.skip_to(offset).and_then(|()| file.write_all(bytes));
        written.map_err(|error| Failure::new(&Name::of(&spot.path), Error::write(error)))
    }

    fn end(&mut self, Writing { mut file, entry, spot, existing }: Writing) -> Result<()> {
        let shown = Name::of(&spot.path);
        file.skip_to(entry.size)
            .and_then(|()| file.finish())
            .map_err(Error::write)
            .about(&shown)?;
        self.set_attributes(&file.file, &entry, &shown);
        self.details(&entry).apply(&file.file).about(&shown)?;
        self.made.insert(spot.key(), Made::InGroup);
        self.group.push((spot.key(), Change::new(file, &spot.path, existing)));
        self.group_bytes = self.group_bytes.saturating_add(entry.size);
        if self.group.len() >= self.group_len || self.group_bytes >= MOST_BYTES_IN_GROUP {
            self.commit();
        }
        Ok(())
    }

    fn commit(&mut self) {
        let files: Vec<_> =
            self.group.iter().map(|(key, it)| (*key, it.name(), it.len())).collect();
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

    fn details(&self, entry: &Entry) -> Details {
        let owner = self.rules.same_owner.then(|| self.accounts.ids(&entry.owner));
        Details { mode: entry.mode, modified: entry.modified, owner }
    }

    fn set_attributes(&mut self, file: &File, entry: &Entry, shown: &Name) {
        for (name, value) in &entry.attributes {
            match name.starts_with(b"user.").then(|| os::set_attribute(file, name, value)) {
                None => self.warn_once(
                    shown,
                    "ACLs, and attributes outside `user.`, are left out here and elsewhere",
                ),
                Some(Err(error)) if error.kind() == io::ErrorKind::Unsupported => {
                    self.warn_once(
                        shown,
                        "this file system keeps no attributes, so all are left out",
                    );
                }
                Some(Err(error)) => {
                    let (name, cause) = (escape_bytes(name), os_message(&error));
                    self.tally
                        .context
                        .console
                        .warn(shown, format_args!("left out its attribute {name}: {cause}"));
                }
                Some(Ok(())) => {}
            }
        }
    }

    fn warn_once(&mut self, name: &Name, warning: &'static str) {
        if self.warned_of.insert(warning) {
            self.tally.context.console.warn(name, warning);
        }
    }

    fn count(&mut self, name: &Name, len: u64) {
        (self.entries, self.len) = (self.entries + 1, self.len.saturating_add(len));
        if self.tally.context.console.verbosity == Verbosity::Verbose {
            self.tally.tell(name, "unpacked");
        }
    }
}
