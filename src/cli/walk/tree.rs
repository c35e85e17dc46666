//! Each directory comes before its contents, and those in the order of their names' bytes.
//!
//! A tree changes while it is walked, and what moves from ahead of the walk to behind it would be
//! missed. So afterwards each directory that has changed is listed again, and its new names follow.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::exclude::{CACHE_TAG, Excludes, InputKind};
use super::trail::Trail;
use crate::cli::os::{Directory, Kind, Node, Stat};

/// A busy directory always has something new, so the walk must give up at some point.
const MOST_PASSES: usize = 5;
/// A change within this time of the one before may leave a directory's ctime as it is.
const COARSEST_TICK: Duration = Duration::from_secs(3);

/// Something that is in the tree: `name` in `parent`.
pub(crate) struct Found {
    pub parent: Directory,
    pub name: PathBuf,
    /// From the top of the walk.
    pub relative: PathBuf,
    /// As the user would name it.
    pub path: PathBuf,
    /// How many names `relative` has.
    pub depth: usize,
    pub node: Node,
}

pub(crate) enum Step {
    /// A directory's contents follow only if the caller passes it to [`Walk::enter`].
    Found(Box<Found>),
    Excluded(PathBuf),
    Unreadable(PathBuf, io::Error),
    /// It was listed, but was gone when its turn came, and has not come back.
    Vanished(PathBuf),
    /// Each pass has found new names, so there may be more.
    Restless,
}

/// What is remembered of a directory that has been listed.
struct Listed {
    name: OsString,
    /// As it was just before. `None` if that cannot show whether it has changed since.
    stat: Option<Stat>,
    /// The hashes of the names that have had their turn, sorted.
    names: Vec<u64>,
    /// The numbers of the directories in it that were entered.
    children: Vec<usize>,
}

/// A directory that the walk is in. Both lists are taken from their ends.
struct Level {
    number: usize,
    is_cache: bool,
    names: Vec<OsString>,
    /// The directories in it that an earlier pass has listed.
    to_revisit: Vec<usize>,
}

pub(crate) struct Walk<'a> {
    root: PathBuf,
    excludes: &'a Excludes,
    kind: InputKind,
    trail: Trail,
    levels: Vec<Level>,
    /// The first is the top.
    listed: Vec<Listed>,
    hasher: RandomState,
    passes: usize,
    has_found_new: bool,
    vanished: BTreeSet<PathBuf>,
}

impl<'a> Walk<'a> {
    /// Walks the contents of `top`, which is `root` to the user.
    pub(crate) fn new(
        top: Directory,
        root: &Path,
        excludes: &'a Excludes,
        kind: InputKind,
    ) -> io::Result<Self> {
        let mut walk = Self {
            root: root.into(),
            excludes,
            kind,
            trail: Trail::new(top.clone()),
            levels: Vec::new(),
            listed: Vec::new(),
            hasher: RandomState::new(),
            passes: 1,
            has_found_new: false,
            vanished: BTreeSet::new(),
        };
        walk.add_directory(&top, OsStr::new(""))?;
        Ok(walk)
    }

    /// The same for a path that the user has given, which may be a link.
    pub(crate) fn of(root: &Path, excludes: &'a Excludes, kind: InputKind) -> io::Result<Self> {
        Self::new(Directory::open_path(root)?, root, excludes, kind)
    }

    /// Makes the contents of the directory that was just found come next.
    pub(crate) fn enter(&mut self, found: &Found) -> io::Result<Directory> {
        let directory = found.parent.enter(&found.name)?;
        let parent = self.levels.last().map_or(0, |level| level.number);
        let number = self.add_directory(&directory, found.name.as_os_str())?;
        self.listed[parent].children.push(number);
        self.trail.push(found.name.as_os_str(), directory.clone());
        Ok(directory)
    }

    /// Takes note that what was just found has gone, or become something else. It gets another turn
    /// if a later pass finds its name.
    pub(crate) fn lose(&mut self, name: &Path, path: PathBuf) {
        if let Some(level) = self.levels.last() {
            let listed = &mut self.listed[level.number];
            if let Ok(index) = listed.names.binary_search(&self.hasher.hash_one(name.as_os_str())) {
                listed.names.remove(index);
            }
            listed.stat = None;
        }
        self.vanished.insert(path);
    }

    fn add_directory(&mut self, directory: &Directory, name: &OsStr) -> io::Result<usize> {
        let number = self.listed.len();
        self.listed.push(Listed {
            name: name.into(),
            stat: None,
            names: Vec::new(),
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
            names.retain(|name| listed.names.binary_search(&self.hasher.hash_one(name)).is_err());
            names.sort_unstable_by(|one, other| other.cmp(one));
            listed.names.extend(names.iter().map(|name| self.hasher.hash_one(name)));
            listed.names.sort_unstable();
            listed.stat = is_settled.then_some(stat);
        }
        let to_revisit = listed.children.iter().rev().copied().collect();
        let is_cache = !names.is_empty() && self.excludes.is_cache(directory, self.kind);
        self.levels.push(Level { number, is_cache, names, to_revisit });
        Ok(())
    }

    /// A directory that can no longer be opened has moved, and then turns up under its new name.
    fn revisit(&mut self, number: usize) {
        let name = self.listed[number].name.clone();
        if let Ok(directory) = self.trail.here().and_then(|parent| parent.enter(name.as_ref()))
            && self.start_level(&directory, number).is_ok()
        {
            self.trail.push(&name, directory);
        }
    }

    fn look_at(&mut self, name: PathBuf, is_in_cache: bool) -> Option<Step> {
        let relative = self.trail.path().join(&name);
        let path = self.root.join(&relative);
        let looked = self.trail.here().and_then(|parent| Ok((parent.look(&name)?, parent)));
        let is_directory = looked.as_ref().is_ok_and(|(node, _)| node.stat.kind == Kind::Directory);
        let is_cached =
            is_in_cache && !name.as_os_str().as_encoded_bytes().starts_with(CACHE_TAG.as_bytes());
        if is_cached || self.excludes.matches(&relative, is_directory, self.kind) {
            return Some(Step::Excluded(path));
        }
        self.has_found_new = true;
        match looked {
            Ok((node, parent)) => {
                self.vanished.remove(&path);
                let depth = self.trail.depth() + 1;
                Some(Step::Found(Box::new(Found { parent, name, relative, path, depth, node })))
            }
            Err(error) if has_gone(&error) => {
                self.lose(&name, path);
                None
            }
            Err(error) => Some(Step::Unreadable(path, error)),
        }
    }
}

impl Iterator for Walk<'_> {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        while let Some(level) = self.levels.last_mut() {
            if let Some(name) = level.names.pop() {
                let is_in_cache = level.is_cache;
                if let Some(step) = self.look_at(name.into(), is_in_cache) {
                    return Some(step);
                }
            } else if let Some(number) = level.to_revisit.pop() {
                self.revisit(number);
            } else {
                self.levels.pop();
                self.trail.pop();
                if self.levels.is_empty() && std::mem::take(&mut self.has_found_new) {
                    if self.passes == MOST_PASSES {
                        return Some(Step::Restless);
                    }
                    self.passes += 1;
                    if let Err(error) = self.trail.here().and_then(|top| self.start_level(&top, 0))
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
