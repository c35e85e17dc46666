//! Telling whether two paths lead to one place, on file systems that ignore case too.
//!
//! Inode numbers are not enough. A file that is yet to be made has none, and FUSE gives each
//! spelling of a name its own.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard};

use unicode_normalization::UnicodeNormalization;

use crate::mutex::lock;
use crate::os::{self, Directory, FileId, FileKind, Stat};

pub(crate) fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A path with no links among its directories, and each name spelled as the file system stores it.
/// A location has only one spelling, so it is compared as bytes, which is several times faster.
/// The default is the unknown location of a pipe or descriptor.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct CanonicalPath(OsString);

impl CanonicalPath {
    /// The location of the name `path`, even if that name is a link or does not exist.
    pub(crate) fn of(path: &Path) -> Self {
        let (mut name_index, name) = (name_index(), path.file_name().unwrap_or_default());
        let directory = name_index.resolve(parent_of(path));
        Self(name_index.join_stored(directory, name).into())
    }

    /// The location of a name that is known not to exist, or that was read from its directory.
    pub(crate) fn as_spelled(path: &Path) -> Self {
        let directory = name_index().resolve(parent_of(path));
        Self(os::join([&directory, path.file_name().unwrap_or_default().as_ref()]).into())
    }

    /// The location of the file that `path` leads to.
    pub(crate) fn behind(path: &Path) -> Self {
        os::real_path(path).map_or_else(|_| Self::of(path), |real| Self::of(&real))
    }

    /// The location of an open file, where the system can tell it.
    pub(crate) fn of_open(file: &File) -> Option<Self> {
        os::path_of(file).ok().map(|path| Self::of(&path))
    }

    pub(crate) fn path(&self) -> &Path {
        Path::new(&self.0)
    }
}

/// Files that are recognised under any of their names.
#[derive(Clone, Default)]
pub(crate) struct FileSet {
    ids: HashSet<FileId>,
    locations: HashSet<CanonicalPath>,
    /// The last name of each location, folded.
    names: HashSet<String>,
}

impl FileSet {
    pub(crate) fn with_capacity(len: usize) -> Self {
        Self {
            ids: HashSet::with_capacity(len),
            locations: HashSet::with_capacity(len),
            names: HashSet::new(),
        }
    }

    pub(crate) fn insert(&mut self, location: CanonicalPath, stat: &Stat) {
        // Writing to a terminal or socket does not disturb reading it.
        if stat.id.is_some() || matches!(stat.kind, FileKind::Regular | FileKind::Directory) {
            self.ids.extend(stat.id);
            if location != CanonicalPath::default() {
                self.names.insert(fold(location.path().file_name().unwrap_or_default()));
                self.locations.insert(location);
            }
        }
    }

    /// Adds the file that `path` leads to, if there is one.
    pub(crate) fn insert_path(&mut self, path: &Path) {
        if let Ok(stat) = os::stat(path) {
            self.insert(CanonicalPath::behind(path), &stat);
        }
    }

    /// Whether the file may be one of the set. A guard that refuses to write over a file asks this.
    pub(crate) fn may_contain(&self, location: &CanonicalPath, stat: &Stat) -> bool {
        self.locations.contains(location)
            || self.has_id_of(stat) && has_own_id(location.path(), stat)
    }

    /// Like [`Self::may_contain`], but works out the location only if the file could match.
    pub(crate) fn may_contain_path(&self, path: &Path, stat: &Stat) -> bool {
        self.could_match(path, stat) && self.may_contain(&CanonicalPath::of(path), stat)
    }

    /// Whether the file is certainly one of the set, as it must be before a walk leaves it out.
    ///
    /// Equal numbers are no proof, since network and FUSE file systems repeat them. They count only
    /// where they are known to be unique and the file has one name, so that a bind mount is seen through.
    pub(crate) fn certainly_contains(&self, path: &Path, stat: &Stat) -> bool {
        if !self.could_match(path, stat) {
            return false;
        }
        let has_one_name = stat.kind == FileKind::Directory || stat.links == 1;
        self.locations.contains(&CanonicalPath::of(path))
            || self.has_id_of(stat) && has_one_name && os::has_stable_inode_numbers(path)
    }

    fn could_match(&self, path: &Path, stat: &Stat) -> bool {
        self.has_id_of(stat)
            || !self.names.is_empty()
                && self.names.contains(&fold(path.file_name().unwrap_or_default()))
    }

    fn has_id_of(&self, stat: &Stat) -> bool {
        stat.id.is_some_and(|id| self.ids.contains(&id))
    }
}

/// Some drives give every file the same number. A file there has the number of its own directory.
fn has_own_id(path: &Path, stat: &Stat) -> bool {
    !path.parent().is_some_and(|parent| os::stat(parent).is_ok_and(|parent| parent.id == stat.id))
}

/// The form that two names share if any file system takes them for one name.
///
/// ext4 and APFS fold case fully, so that "ß" equals "ss". Other file systems keep such names
/// apart, so equal forms only show that two names may be the same.
pub(crate) fn fold(name: &OsStr) -> String {
    let mut folded = String::with_capacity(name.len());
    for chunk in name.as_encoded_bytes().utf8_chunks() {
        if chunk.valid().is_ascii() {
            folded.extend(chunk.valid().chars().map(|letter| letter.to_ascii_uppercase()));
        } else {
            // The capital "ẞ" becomes "SS" only by way of its lower case.
            let lower = chunk.valid().nfd().flat_map(char::to_lowercase);
            folded.extend(lower.flat_map(char::to_uppercase).nfc());
        }
        // No name holds a zero, so names in a legacy encoding stay apart from all others.
        folded.extend(chunk.invalid().iter().flat_map(|byte| ['\0', char::from(*byte)]));
    }
    folded
}

/// Changes a letter's case, unless its other case has several letters.
fn map_one<I: ExactSizeIterator<Item = char>>(letter: char, map: fn(char) -> I) -> char {
    let mut mapped = map(letter);
    if mapped.len() == 1 { mapped.next().unwrap_or(letter) } else { letter }
}

/// Whether two names are equal where case is folded letter by letter, as on NTFS and exFAT.
fn are_equal_by_letter(one: &OsStr, other: &OsStr) -> bool {
    let upper = |name: &OsStr| -> String {
        name.to_string_lossy().nfc().map(|letter| map_one(letter, char::to_uppercase)).collect()
    };
    upper(one) == upper(other)
}

/// The name with one letter in the other case. ASCII goes first, since everyone agrees on it.
fn respell(name: &OsStr) -> Option<String> {
    let name = name.to_str()?;
    let other = |letter: char| {
        if letter.is_lowercase() {
            map_one(letter, char::to_uppercase)
        } else {
            map_one(letter, char::to_lowercase)
        }
    };
    let letter = name.chars().filter(|letter| other(*letter) != *letter).min()?;
    Some(name.replace(letter, other(letter).encode_utf8(&mut [0; 4])))
}

/// What this run has learnt about directories, so that each is examined once.
#[derive(Default)]
struct NameIndex {
    resolved: HashMap<OsString, PathBuf>,
    spellings: HashMap<OsString, Spellings>,
}

enum Spellings {
    CaseMatters,
    /// The directory's entries, by their folded names.
    Stored(HashMap<String, Vec<OsString>>),
}

fn name_index() -> MutexGuard<'static, NameIndex> {
    static KNOWN: LazyLock<Mutex<NameIndex>> = LazyLock::new(Mutex::default);
    lock(&KNOWN)
}

impl NameIndex {
    fn resolve(&mut self, directory: &Path) -> PathBuf {
        /// The system's own resolving costs the square of the depth, and takes no long path.
        const MAX_CANONICALIZED_LEN: usize = 255;
        if let Some(resolved) = self.resolved.get(directory.as_os_str()) {
            return resolved.clone();
        }
        let mut steps = Vec::new();
        let mut above = directory;
        // Windows has short names, which only its own resolving expands.
        let is_near_known =
            |path: &Path| cfg!(unix) && self.resolved.contains_key(parent_of(path).as_os_str());
        while (above.as_os_str().len() > MAX_CANONICALIZED_LEN || is_near_known(above))
            && !self.resolved.contains_key(above.as_os_str())
            && let Some(name) = above.file_name()
            && os::kind_at(above) != Some(FileKind::Symlink)
        {
            steps.push((above, name));
            above = parent_of(above);
        }
        let mut resolved = self.resolve_at_once(above);
        for (step, name) in steps.into_iter().rev() {
            resolved = self.join_stored(resolved, name);
            self.resolved.insert(step.into(), resolved.clone());
        }
        resolved
    }

    fn resolve_at_once(&mut self, directory: &Path) -> PathBuf {
        if let Some(resolved) = self.resolved.get(directory.as_os_str()) {
            return resolved.clone();
        }
        // Resolving fails for what does not exist yet, and under an ancestor we may not search.
        let real = directory.canonicalize().unwrap_or_else(|_| directory.into());
        let resolved = match real.file_name() {
            Some(name) => {
                let parent = self.resolve(parent_of(&real));
                self.join_stored(parent, name)
            }
            None => real.components().collect(),
        };
        self.resolved.insert(directory.into(), resolved.clone());
        resolved
    }

    fn join_stored(&mut self, directory: PathBuf, name: &OsStr) -> PathBuf {
        let exists = |name: &OsStr| os::stat_link(&directory.join(name)).ok();
        if !self.spellings.contains_key(directory.as_os_str())
            && let Some(other) = respell(name).filter(|_| exists(name).is_some())
        {
            // A directory may be huge, so it is read only if a second spelling is found in it.
            let spellings =
                exists(other.as_ref()).map_or(Spellings::CaseMatters, |_| list(&directory));
            self.spellings.insert(directory.clone().into(), spellings);
        }
        let Some(Spellings::Stored(entries)) = self.spellings.get(directory.as_os_str()) else {
            return os::join([&directory, name.as_ref()]);
        };
        let stored = match entries.get(&fold(name)) {
            Some(alike) if alike.iter().any(|entry| entry == name) => None,
            Some(alike) if exists(name).is_some() => {
                alike.iter().find(|entry| are_equal_by_letter(entry, name)).or(alike.first())
            }
            _ => None,
        };
        directory.join(stored.map_or(name, OsString::as_os_str))
    }
}

fn list(directory: &Path) -> Spellings {
    let mut entries: HashMap<String, Vec<OsString>> = HashMap::new();
    for name in Directory::open_path(directory).and_then(|open| open.names()).unwrap_or_default() {
        entries.entry(fold(&name)).or_default().push(name);
    }
    Spellings::Stored(entries)
}
