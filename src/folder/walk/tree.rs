//! The iterator over a directory tree. Each directory comes before its contents, and the contents
//! come in the order of their names' bytes.
//!
//! A tree may change while it is walked, and a file that moves from ahead of the walk to behind it
//! would be missed. So the walk makes further passes, in which it lists each changed directory
//! again and yields the entries that are new.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::dir_stack::DirStack;
use super::entry::{Step, VanishedSlot, WalkEntry, has_gone};
use super::exclude::{CACHE_TAG, Excludes, InputKind};
use crate::os::{self, Directory, FileKind, Stat};

/// A busy directory always has something new, so the walk must give up at some point.
const MAX_PASSES: usize = 5;
/// A change within this time of the one before may leave a directory's ctime as it is.
const COARSEST_TICK: Duration = Duration::from_secs(3);

/// The walk's record of one name. Hashes keep it small, since there is one for each name in the tree.
#[derive(Clone, Copy)]
struct SeenEntry {
    name: u64,
    /// The kind is `None` if the entry was excluded, or could not be examined.
    kind: Option<FileKind>,
    id: u32,
    size_and_time: u32,
}

/// The walk's record of a directory that has been listed.
struct ListedDirectory {
    name: OsString,
    /// The directory just before it was listed, or `None` if its times could hide a later change.
    stat: Option<Stat>,
    /// The entries that have been visited. They are sorted by name whenever the directory is listed.
    seen: Vec<SeenEntry>,
    /// The indexes in `Walk::listed` of the subdirectories that were entered.
    children: Vec<usize>,
}

/// A directory that the walk is in. Both lists are consumed from their ends.
struct Level {
    /// The directory's index in `Walk::listed`.
    number: usize,
    /// How many of the directory's `seen` entries are from earlier passes.
    earlier: usize,
    is_cache: bool,
    names: Vec<OsString>,
    /// The subdirectories that an earlier pass has listed.
    to_revisit: Vec<usize>,
}

type PathFilter<'a> = dyn Fn(&Path) -> bool + 'a;

pub(crate) struct Walk<'a> {
    root: PathBuf,
    excludes: Excludes,
    kind: InputKind,
    should_enter: Box<dyn Fn(&WalkEntry) -> bool + 'a>,
    is_ignored: Option<Box<PathFilter<'a>>>,
    dir_stack: DirStack,
    levels: Vec<Level>,
    /// The first of these is the top directory.
    listed: Vec<ListedDirectory>,
    hasher: RandomState,
    started: SystemTime,
    passes: usize,
    has_found_new: bool,
    vanished: BTreeSet<PathBuf>,
    just_vanished: VanishedSlot,
    /// A step that must follow the one that was just yielded.
    queued: Option<Step>,
}

impl<'a> Walk<'a> {
    /// Walks the contents of `top`, which the user knows by the path `root`.
    pub(crate) fn new(
        top: Directory,
        root: &Path,
        excludes: &Excludes,
        kind: InputKind,
    ) -> io::Result<Self> {
        let mut walk = Self {
            root: root.into(),
            excludes: excludes.for_source(root),
            kind,
            should_enter: Box::new(|_| true),
            is_ignored: None,
            dir_stack: DirStack::new(top.clone()),
            levels: Vec::new(),
            listed: Vec::new(),
            hasher: RandomState::new(),
            started: SystemTime::now(),
            passes: 1,
            has_found_new: false,
            vanished: BTreeSet::new(),
            just_vanished: VanishedSlot::default(),
            queued: None,
        };
        walk.add_directory(&top, OsStr::new(""))?;
        Ok(walk)
    }

    /// Walks the contents of a path that the user has given, which may be a link.
    pub(crate) fn of(root: &Path, excludes: &Excludes, kind: InputKind) -> io::Result<Self> {
        Self::new(Directory::open_path(root)?, root, excludes, kind)
    }

    /// Makes the walk enter only the directories that pass `filter`. The others are still yielded.
    pub(crate) fn entering_only(self, filter: impl Fn(&WalkEntry) -> bool + 'a) -> Self {
        Self { should_enter: Box::new(filter), ..self }
    }

    /// Makes the walk pass over the paths for which `filter` is true, without examining them.
    pub(crate) fn ignoring(self, filter: impl Fn(&Path) -> bool + 'a) -> Self {
        Self { is_ignored: Some(Box::new(filter)), ..self }
    }

    /// Enters `entry` if it is a directory that passes the filter. Returns `None` if it has vanished.
    fn descend_into(&mut self, mut entry: WalkEntry) -> Option<Step> {
        if entry.node.stat.kind == FileKind::Directory && (self.should_enter)(&entry) {
            match self.enter(&entry) {
                Ok(directory) => entry.directory = Some(directory),
                Err(error) if has_gone(&error) => {
                    self.forget_last_entry(entry.path, entry.is_replacement);
                    return None;
                }
                Err(error) => self.queued = Some(Step::Unreadable(entry.path.clone(), error)),
            }
        }
        Some(Step::Entry(entry.into()))
    }

    fn enter(&mut self, entry: &WalkEntry) -> io::Result<Directory> {
        let directory = entry.parent.enter(&entry.name)?;
        let parent = self.levels.last().map_or(0, |level| level.number);
        let number = self.add_directory(&directory, entry.name.as_os_str())?;
        self.listed[parent].children.push(number);
        self.dir_stack.push(entry.name.as_os_str(), directory.clone());
        Ok(directory)
    }

    /// Forgets an entry that has vanished, so that a later pass yields it again if its name returns.
    fn forget_last_entry(&mut self, path: PathBuf, is_replacement: bool) {
        if !is_replacement && let Some(level) = self.levels.last() {
            self.listed[level.number].seen.pop();
        }
        self.note_vanished(path);
    }

    fn note_vanished(&mut self, path: PathBuf) {
        if let Some(level) = self.levels.last() {
            self.listed[level.number].stat = None;
        }
        self.vanished.insert(path);
    }

    fn add_directory(&mut self, directory: &Directory, name: &OsStr) -> io::Result<usize> {
        let number = self.listed.len();
        self.listed.push(ListedDirectory {
            name: name.into(),
            stat: None,
            seen: Vec::new(),
            children: Vec::new(),
        });
        self.start_level(directory, number).map(|()| number)
    }

    /// Lists the directory unless it is known to be unchanged.
    fn start_level(&mut self, directory: &Directory, number: usize) -> io::Result<()> {
        let listed = &mut self.listed[number];
        let stat = directory.stat()?;
        let mut names = Vec::new();
        if !listed.stat.is_some_and(|was| was.is_unchanged(&stat)) {
            let is_settled = has_settled(&stat);
            names = directory.names()?;
            names.sort_unstable_by(|one, other| other.cmp(one));
            listed.seen.sort_unstable_by_key(|seen| seen.name);
            listed.stat = is_settled.then_some(stat);
        }
        let to_revisit = listed.children.iter().rev().copied().collect();
        let is_cache = !names.is_empty() && self.excludes.is_cache(directory, self.kind);
        self.levels.push(Level { number, earlier: listed.seen.len(), is_cache, names, to_revisit });
        Ok(())
    }

    /// A directory that can no longer be opened has moved, and then turns up under its new name.
    fn revisit(&mut self, number: usize) {
        let name = self.listed[number].name.clone();
        if let Ok(directory) = self.dir_stack.here().and_then(|parent| parent.enter(name.as_ref()))
            && self.start_level(&directory, number).is_ok()
        {
            self.dir_stack.push(&name, directory);
        }
    }

    /// Examines one name in the current directory. Returns `None` if there is nothing new to yield.
    fn visit(&mut self, name: PathBuf) -> Option<Step> {
        let &Level { number, earlier, is_cache, .. } = self.levels.last()?;
        let relative = os::join([self.dir_stack.path(), &name]);
        let path = os::join([&self.root, &relative]);
        if self.is_ignored.as_ref().is_some_and(|is_ignored| is_ignored(&path)) {
            return None;
        }
        let lookup = self.dir_stack.here().and_then(|parent| Ok((parent.metadata(&name)?, parent)));
        let stat = lookup.as_ref().ok().map(|(node, _)| node.stat);
        let is_directory = stat.is_some_and(|stat| stat.kind == FileKind::Directory);
        let is_cached =
            is_cache && !name.as_os_str().as_encoded_bytes().starts_with(CACHE_TAG.as_bytes());
        let is_excluded = is_cached || self.excludes.matches(&relative, is_directory, self.kind);
        let now = SeenEntry {
            name: self.hasher.hash_one(&name),
            kind: stat.filter(|_| !is_excluded).map(|stat| stat.kind),
            id: self.hasher.hash_one(stat.map(|stat| stat.id)) as u32,
            size_and_time: self.hasher.hash_one(stat.map(|stat| (stat.len, stat.modified))) as u32,
        };

        let seen = &mut self.listed[number].seen;
        let before = seen[..earlier].binary_search_by_key(&now.name, |seen| seen.name).ok();
        if let Some(index) = before {
            let was = std::mem::replace(&mut seen[index], now);
            if (was.kind == Some(FileKind::Directory)) != is_directory
                && was.kind.is_some()
                && now.kind.is_some()
            {
                return Some(Step::Displaced(path));
            }
            // A file that was written after the walk began is only a later version of one that has
            // been yielded, and no walk can keep up with all of those.
            let is_older = stat?.modified.is_some_and(|time| time < self.started);
            // FAT and FUSE give a file a new number once it has left the cache.
            let is_other = was.id != now.id
                && (was.size_and_time != now.size_and_time || os::has_stable_inode_numbers(&path));
            if is_excluded || is_directory || !is_older || !is_other {
                return None;
            }
        } else if is_excluded || !lookup.as_ref().is_err_and(has_gone) {
            seen.push(now);
        }

        if is_excluded {
            return Some(Step::Excluded(path));
        }
        self.has_found_new = true;
        match lookup {
            Ok((node, parent)) => {
                self.vanished.remove(&path);
                self.descend_into(WalkEntry {
                    parent,
                    name,
                    relative,
                    path,
                    depth: self.dir_stack.depth() + 1,
                    node,
                    is_replacement: before.is_some(),
                    is_from_later_pass: self.passes > 1,
                    directory: None,
                    vanished_slot: self.just_vanished.clone(),
                })
            }
            Err(error) if has_gone(&error) => {
                self.note_vanished(path);
                None
            }
            Err(error) => Some(Step::Unreadable(path, error)),
        }
    }
}

impl Iterator for Walk<'_> {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        if let Some(step) = self.queued.take() {
            return Some(step);
        }
        if let Some((path, is_replacement)) = self.just_vanished.take() {
            self.forget_last_entry(path, is_replacement);
        }
        while let Some(level) = self.levels.last_mut() {
            if let Some(name) = level.names.pop() {
                if let Some(step) = self.visit(name.into()) {
                    return Some(step);
                }
            } else if let Some(number) = level.to_revisit.pop() {
                self.revisit(number);
            } else {
                self.levels.pop();
                self.dir_stack.pop();
                if self.levels.is_empty() && std::mem::take(&mut self.has_found_new) {
                    if self.passes == MAX_PASSES {
                        return Some(Step::StillChanging);
                    }
                    self.passes += 1;
                    if let Err(error) =
                        self.dir_stack.here().and_then(|top| self.start_level(&top, 0))
                        && !has_gone(&error)
                    {
                        return Some(Step::Unreadable(self.root.clone(), error));
                    }
                }
            }
        }
        self.vanished.pop_first().map(Step::Vanished)
    }
}

/// Whether any change from now on will show in the ctime.
fn has_settled(stat: &Stat) -> bool {
    let since_1970 = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    // FAT has no ctime, and need not date a directory that changes.
    stat.changed.1 != 0
        && stat.changed.0 < since_1970.saturating_sub(COARSEST_TICK).as_secs().cast_signed()
}
