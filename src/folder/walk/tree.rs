//! Each directory comes before its contents, and those in the order of their names' bytes.
//!
//! A tree changes while it is walked, and what moves from ahead of the walk to behind it would be
//! missed. So afterwards each directory that has changed is listed again, and what is new in it follows.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::dir_stack::DirStack;
use super::exclude::{CACHE_TAG, Excludes, InputKind};
use crate::os::{self, Directory, Kind, Node, Stat};

/// A busy directory always has something new, so the walk must give up at some point.
const MAX_PASSES: usize = 5;
/// A change within this time of the one before may leave a directory's ctime as it is.
const COARSEST_TICK: Duration = Duration::from_secs(3);

/// Something that is in the tree: `name` in `parent`.
pub(crate) struct WalkEntry {
    pub parent: Directory,
    pub name: PathBuf,
    /// From the top of the walk.
    pub relative: PathBuf,
    /// As the user would name it.
    pub path: PathBuf,
    /// How many names `relative` has.
    pub depth: usize,
    pub node: Node,
    /// Whether another file was found under this name before, and this one was moved over it.
    pub is_replacement: bool,
}

pub(crate) enum Step {
    /// A directory's contents follow only if the caller passes it to [`Walk::enter`].
    Entry(Box<WalkEntry>),
    Excluded(PathBuf),
    Unreadable(PathBuf, io::Error),
    /// It was listed, but was gone when its turn came, and has not come back.
    Vanished(PathBuf),
    /// A directory has taken the place of a file that was found, or the reverse.
    Displaced(PathBuf),
    /// Each pass has found new names, so there may be more.
    Restless,
}

/// What is remembered of one name. Hashes keep it small, since there is one for each in the tree.
#[derive(Clone, Copy)]
struct Seen {
    name: u64,
    /// `None` if it was excluded, or could not be looked at.
    kind: Option<Kind>,
    id: u32,
    size_and_time: u32,
}

/// What is remembered of a directory that has been listed.
struct Listed {
    name: OsString,
    /// As it was just before. `None` if that cannot show whether it has changed since.
    stat: Option<Stat>,
    /// What has had its turn. It is sorted by name whenever the directory is listed.
    seen: Vec<Seen>,
    /// The numbers of the directories in it that were entered.
    children: Vec<usize>,
}

/// A directory that the walk is in. Both lists are taken from their ends.
struct Level {
    number: usize,
    /// How many of its `seen` are from earlier passes.
    earlier: usize,
    is_cache: bool,
    names: Vec<OsString>,
    /// The directories in it that an earlier pass has listed.
    to_revisit: Vec<usize>,
}

pub(crate) struct Walk {
    root: PathBuf,
    excludes: Excludes,
    kind: InputKind,
    dir_stack: DirStack,
    levels: Vec<Level>,
    /// The first is the top.
    listed: Vec<Listed>,
    hasher: RandomState,
    started: SystemTime,
    passes: usize,
    has_found_new: bool,
    vanished: BTreeSet<PathBuf>,
}

impl Walk {
    /// Walks the contents of `top`, which is `root` to the user.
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
            dir_stack: DirStack::new(top.clone()),
            levels: Vec::new(),
            listed: Vec::new(),
            hasher: RandomState::new(),
            started: SystemTime::now(),
            passes: 1,
            has_found_new: false,
            vanished: BTreeSet::new(),
        };
        walk.add_directory(&top, OsStr::new(""))?;
        Ok(walk)
    }

    /// The same for a path that the user has given, which may be a link.
    pub(crate) fn of(root: &Path, excludes: &Excludes, kind: InputKind) -> io::Result<Self> {
        Self::new(Directory::open_path(root)?, root, excludes, kind)
    }

    /// Makes the contents of the directory that was just found come next.
    pub(crate) fn enter(&mut self, found: &WalkEntry) -> io::Result<Directory> {
        let directory = found.parent.enter(&found.name)?;
        let parent = self.levels.last().map_or(0, |level| level.number);
        let number = self.add_directory(&directory, found.name.as_os_str())?;
        self.listed[parent].children.push(number);
        self.dir_stack.push(found.name.as_os_str(), directory.clone());
        Ok(directory)
    }

    /// Takes note that what was just found has gone, or become something else. It gets another turn
    /// if a later pass finds its name.
    pub(crate) fn lose(&mut self, found: WalkEntry) {
        if let Some(level) = self.levels.last().filter(|_| !found.is_replacement) {
            self.listed[level.number].seen.pop();
        }
        self.note_vanished(found.path);
    }

    fn note_vanished(&mut self, path: PathBuf) {
        if let Some(level) = self.levels.last() {
            self.listed[level.number].stat = None;
        }
        self.vanished.insert(path);
    }

    fn add_directory(&mut self, directory: &Directory, name: &OsStr) -> io::Result<usize> {
        let number = self.listed.len();
        self.listed.push(Listed {
            name: name.into(),
            stat: None,
            seen: Vec::new(),
            children: Vec::new(),
        });
        self.start_level(directory, number).map(|()| number)
    }

    /// Lists the directory unless it is known to be unchanged.
    fn start_level(&mut self, directory: &Directory, number: usize) -> io::Result<()> {
        let (listed, stat) = (&mut self.listed[number], directory.stat()?);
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

    /// Takes the next name of the directory that the walk is in. `None` if it has nothing new.
    fn look_at(&mut self, name: PathBuf) -> Option<Step> {
        let &Level { number, earlier, is_cache, .. } = self.levels.last()?;
        let relative = os::join([self.dir_stack.path(), &name]);
        let path = os::join([&self.root, &relative]);
        let looked = self.dir_stack.here().and_then(|parent| Ok((parent.look(&name)?, parent)));
        let stat = looked.as_ref().ok().map(|(node, _)| node.stat);
        let is_directory = stat.is_some_and(|stat| stat.kind == Kind::Directory);
        let is_cached =
            is_cache && !name.as_os_str().as_encoded_bytes().starts_with(CACHE_TAG.as_bytes());
        let is_excluded = is_cached || self.excludes.matches(&relative, is_directory, self.kind);
        let now = Seen {
            name: self.hasher.hash_one(&name),
            kind: stat.filter(|_| !is_excluded).map(|stat| stat.kind),
            id: self.hasher.hash_one(stat.map(|stat| stat.id)) as u32,
            size_and_time: self.hasher.hash_one(stat.map(|stat| (stat.len, stat.modified))) as u32,
        };

        let seen = &mut self.listed[number].seen;
        let before = seen[..earlier].binary_search_by_key(&now.name, |seen| seen.name).ok();
        if let Some(index) = before {
            let was = std::mem::replace(&mut seen[index], now);
            if (was.kind == Some(Kind::Directory)) != is_directory
                && was.kind.is_some()
                && now.kind.is_some()
            {
                return Some(Step::Displaced(path));
            }
            // What was written after the start is only a later version, and no walk can have them all.
            let is_older = stat?.modified.is_some_and(|time| time < self.started);
            // FAT and FUSE give a file a new number once it has left the cache.
            let is_other = was.id != now.id
                && (was.size_and_time != now.size_and_time || os::keeps_inode_numbers(&path));
            if is_excluded || is_directory || !is_older || !is_other {
                return None;
            }
        } else if is_excluded || !looked.as_ref().is_err_and(has_gone) {
            seen.push(now);
        }

        if is_excluded {
            return Some(Step::Excluded(path));
        }
        self.has_found_new = true;
        match looked {
            Ok((node, parent)) => {
                self.vanished.remove(&path);
                let (depth, is_replacement) = (self.dir_stack.depth() + 1, before.is_some());
                Some(Step::Entry(Box::new(WalkEntry {
                    parent,
                    name,
                    relative,
                    path,
                    depth,
                    node,
                    is_replacement,
                })))
            }
            Err(error) if has_gone(&error) => {
                self.note_vanished(path);
                None
            }
            Err(error) => Some(Step::Unreadable(path, error)),
        }
    }
}

impl Iterator for Walk {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        while let Some(level) = self.levels.last_mut() {
            if let Some(name) = level.names.pop() {
                if let Some(step) = self.look_at(name.into()) {
                    return Some(step);
                }
            } else if let Some(number) = level.to_revisit.pop() {
                self.revisit(number);
            } else {
                self.levels.pop();
                self.dir_stack.pop();
                if self.levels.is_empty() && std::mem::take(&mut self.has_found_new) {
                    if self.passes == MAX_PASSES {
                        return Some(Step::Restless);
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

/// Whether an error means that what was listed is no longer there.
pub(crate) fn has_gone(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Whether any change from now on will show in the ctime.
fn has_settled(stat: &Stat) -> bool {
    let since_1970 = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    // FAT has no ctime, and need not date a directory that changes.
    stat.changed.1 != 0
        && stat.changed.0 < since_1970.saturating_sub(COARSEST_TICK).as_secs().cast_signed()
}
