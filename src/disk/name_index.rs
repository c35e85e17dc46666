//! The one index of the names in directories. It answers whether two names are the same file here.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock};

use super::case_folding::{are_equal_by_letter, fold, respell};
use crate::mutex::lock;
use crate::os::{self, Directory, FileKind};

pub(crate) fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The facts that this run has learnt about directories, so that each is examined once.
#[derive(Default)]
pub(super) struct NameIndex {
    resolved: HashMap<OsString, PathBuf>,
    spellings: HashMap<OsString, Spellings>,
}

enum Spellings {
    CaseMatters,
    /// The directory's entries, by their folded names.
    Stored(HashMap<String, Vec<OsString>>),
}

/// A process makes one run, so it has one index.
pub(super) fn name_index() -> MutexGuard<'static, NameIndex> {
    static KNOWN: LazyLock<Mutex<NameIndex>> = LazyLock::new(Mutex::default);
    lock(&KNOWN)
}

impl NameIndex {
    /// The canonical path of a directory.
    pub(super) fn resolve(&mut self, directory: &Path) -> PathBuf {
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

    /// Appends `name` to a canonical `directory`, spelled as the directory stores it.
    pub(super) fn join_stored(&mut self, directory: PathBuf, name: &OsStr) -> PathBuf {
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

/// The names that a directory had when it was listed.
pub(crate) struct DirectoryNames {
    /// The directory's canonical path.
    pub(super) location: PathBuf,
    /// The sorted names, or `None` if the directory exists and cannot be listed.
    names: Option<Vec<OsString>>,
    /// The folded names. These are needed only once a name is looked up that is not there.
    folded: OnceLock<HashSet<String>>,
}

impl DirectoryNames {
    /// The names of a directory that is yet to be made at the canonical path `location`.
    pub(crate) fn empty(location: &Path) -> Self {
        Self { location: location.into(), names: Some(Vec::new()), folded: OnceLock::new() }
    }

    pub(crate) fn list(directory: &Path) -> Self {
        let mut names = match Directory::open_path(directory).and_then(|open| open.names()) {
            Ok(names) => Some(names),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Some(Vec::new()),
            Err(_) => None,
        };
        if let Some(names) = &mut names {
            names.sort_unstable();
        }
        Self { location: name_index().resolve(directory), names, folded: OnceLock::new() }
    }

    /// Whether the directory has `name`, in just this spelling.
    pub(super) fn has_exactly(&self, name: &OsStr) -> bool {
        self.names.as_ref().is_some_and(|names| {
            names.binary_search_by(|known| known.as_os_str().cmp(name)).is_ok()
        })
    }

    /// Whether the directory has nothing that any file system could take for `name`.
    pub(crate) fn certainly_lacks(&self, name: &OsStr) -> bool {
        let Some(names) = &self.names else { return false };
        let folded = self.folded.get_or_init(|| names.iter().map(|name| fold(name)).collect());
        folded.is_empty() || !folded.contains(&fold(name))
    }
}
