//! A history's directory, and the facts about its files that can be read without a secret.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::snapshot::{HeaderChecksum, Part, PartId, RunId};
use crate::disk::{
    CanonicalPath, DirectoryLock, Input, InputSource, NoObserver, Observer, is_temporary, parent_of,
};
use crate::error::{Error, ErrorKind};
use crate::failure::{About, DiskError, Failure, HistoryError, Result};
use crate::file::{self, Layer};
use crate::folder::{Excludes, InputKind, Step, Walk};
use crate::format::{Header, Strictness};
use crate::name::Name;
use crate::os::{self, Directory};

/// The files that a history's directory had when it was listed, each kind sorted by name.
pub(crate) struct History {
    pub directory: PathBuf,
    pub snapshots: Vec<RunId>,
    pub(super) parts: Vec<PartId>,
    /// The parts that have been marked as damaged.
    pub(super) marked: BTreeSet<PartId>,
    /// The files that look like snapshots under another name, where the exact name is absent.
    pub renamed: Vec<(RunId, PathBuf)>,
    /// The files in the directory that are not the history's own.
    pub others: Vec<PathBuf>,
    /// The lock that keeps this machine's other writers out of the directory.
    _lock: Option<DirectoryLock>,
}

/// The unauthenticated facts that a file's header and length give.
pub(crate) struct FileInfo {
    pub header: Header,
    pub(super) layer: Layer,
    /// This is `None` if no complete file could have this file's length, or if the file is damaged
    /// beyond what parity can repair.
    pub(super) plaintext_len: Option<u64>,
}

impl FileInfo {
    pub(super) fn checksum(&self) -> HeaderChecksum {
        *self.header.bytes().last_chunk().expect("a header ends with its checksum")
    }
}

impl History {
    pub(crate) fn empty(directory: &Path) -> Self {
        Self {
            directory: directory.into(),
            snapshots: Vec::new(),
            parts: Vec::new(),
            marked: BTreeSet::new(),
            renamed: Vec::new(),
            others: Vec::new(),
            _lock: None,
        }
    }

    pub(crate) fn list(directory: &Path) -> Result<Self> {
        let names = Directory::open_path(directory).and_then(|open| open.names());
        let mut history = Self::empty(directory);
        for name in names.map_err(DiskError::Open).about(&Name::of(directory))? {
            let text = name.to_string_lossy();
            if let Some(id) = RunId::of_snapshot(&text) {
                history.snapshots.push(id);
            } else if let Some(id) = PartId::parse(&text) {
                history.parts.push(id);
            } else if let Some(id) = PartId::of_marker(&text) {
                history.marked.insert(id);
            } else {
                let id = RunId::of_renamed_snapshot(&text).filter(|_| !is_temporary(&name));
                history.renamed.extend(id.map(|id| (id, directory.join(&name))));
                history.others.push(directory.join(name));
            }
        }
        history.snapshots.sort_unstable();
        history.parts.sort_unstable();
        history.renamed.retain(|(id, _)| history.snapshots.binary_search(id).is_err());
        history.renamed.sort_unstable();
        Ok(history)
    }

    /// Lists a history that is about to be changed. Fails if another run is changing it.
    pub(crate) fn lock_and_list(directory: &Path) -> Result<Self> {
        let lock = lock(directory)?;
        Ok(Self { _lock: Some(lock), ..Self::list(directory)? })
    }

    /// Finds the history for `path`, which is a history's directory or one snapshot's file. For a
    /// file, the result lists only that snapshot. Returns `None` for any other file.
    pub(crate) fn find(path: &Path) -> Result<Option<Self>> {
        if path != "-" && os::is_directory(path) {
            let history = Self::list(path)?;
            return history.check_has_snapshot().map(|()| Some(history));
        }
        // A path that leads nowhere is left to fail as any missing input does.
        let Some(id) = snapshot_id(path).filter(|_| os::stat(path).is_ok()) else {
            return Ok(None);
        };
        Ok(Some(Self { snapshots: vec![id], ..Self::empty(parent_of(path)) }))
    }

    /// The history at `path`, if that is a directory with a snapshot.
    pub(crate) fn at_directory(path: &Path) -> Option<Self> {
        Self::list(path).ok().filter(|history| path != "-" && !history.snapshots.is_empty())
    }

    pub(crate) fn check_has_snapshot(&self) -> Result<()> {
        match self.renamed.last() {
            _ if !self.snapshots.is_empty() => Ok(()),
            Some((id, path)) => Err(renamed_failure(id, path)),
            None => Err(Failure::new(&self.name(), HistoryError::NoSnapshot)),
        }
    }

    /// A failure for each snapshot that has been renamed.
    pub(crate) fn renamed_failures(&self) -> impl Iterator<Item = Failure> {
        self.renamed.iter().map(|(id, path)| renamed_failure(id, path))
    }

    /// Whether the snapshot's header says that it is signed.
    pub(crate) fn is_signed(&self, id: &RunId) -> bool {
        Self::read_info(&self.snapshot_path(id)).is_ok_and(|file| file.header.layout.is_signed)
    }

    pub(crate) fn snapshot_paths(&self) -> impl DoubleEndedIterator<Item = PathBuf> {
        self.snapshots.iter().map(|id| self.snapshot_path(id))
    }

    pub(crate) fn name(&self) -> Name {
        Name::of(&self.directory)
    }

    pub(super) fn next_id(&self) -> Result<RunId> {
        let of_parts = self.parts.iter().map(|part| &part.run);
        let of_renamed = self.renamed.iter().map(|(id, _)| id);
        let runs = self.snapshots.iter().chain(of_parts).chain(of_renamed);
        let Some(count) = runs.map(|run| run.count).max().unwrap_or(0).checked_add(1) else {
            let message =
                "a file in it has the highest possible run number, so no new run can be numbered";
            return Err(Failure::new(&self.name(), Failure::general(message)));
        };
        Ok(RunId {
            count,
            time: Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default(),
            random: getrandom::u32().map_err(Error::Random)?,
        })
    }

    pub(crate) fn snapshot_path(&self, id: &RunId) -> PathBuf {
        self.directory.join(id.snapshot_name())
    }

    pub(crate) fn part_path(&self, id: &PartId) -> PathBuf {
        self.directory.join(id.to_string())
    }

    pub(super) fn marker_path(&self, id: &PartId) -> PathBuf {
        self.directory.join(id.marker_name())
    }

    /// Leaves a marker beside a damaged part, so that the next backup stores its contents again.
    pub(super) fn mark_damaged(&self, id: &PartId) -> io::Result<()> {
        match Directory::default().create_file(&self.marker_path(id), 0o666) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => Ok(()),
        }
    }

    /// The paths of the snapshots and parts.
    pub(crate) fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.snapshot_paths().chain(self.parts.iter().map(|id| self.part_path(id)))
    }

    /// Opens one of the history's files, and does not wait if a FIFO has been put in its place.
    pub(super) fn open<'a>(path: &Path, observer: &'a dyn Observer) -> Result<Input<'a>> {
        let source = InputSource::File { path: path.into(), depth: 0, id: None };
        Input::open(&source, observer).map_err(|failure| match failure.cause() {
            Failure::Disk(DiskError::Open(error)) if error.kind() == io::ErrorKind::NotFound => {
                Failure::new(&source.name(), HistoryError::PartMissing)
            }
            _ => failure,
        })
    }

    pub(crate) fn read_info(path: &Path) -> Result<FileInfo> {
        let name = Name::of(path);
        let mut locked =
            file::open(Self::open(path, &NoObserver)?, Strictness::Strict).about(&name)?;
        let frames_len = locked.frames.count_remaining().about(&name)?;
        let is_sound = locked.frames.health().is_none_or(|health| health.is_repairable());
        let plaintext_len = locked.header.layout.plaintext_len(frames_len).filter(|_| is_sound);
        Ok(FileInfo { layer: locked.frames.layer(), header: locked.header, plaintext_len })
    }

    /// Checks that a part is there, with a sound header and the right length.
    pub(super) fn check_part(&self, part: &Part) -> Result<FileInfo> {
        let path = self.part_path(&part.id);
        let info = Self::read_info(&path)?;
        if info.plaintext_len != Some(part.plaintext_len) {
            return Err(Failure::new(&Name::of(&path), HistoryError::PartUnlike));
        }
        Ok(info)
    }
}

fn renamed_failure(id: &RunId, path: &Path) -> Failure {
    Failure::new(&Name::of(path), HistoryError::Renamed(id.snapshot_name()))
}

fn lock(directory: &Path) -> Result<DirectoryLock> {
    let name = Name::of(directory);
    let lock = DirectoryLock::take(directory).map_err(DiskError::Open).about(&name)?;
    lock.ok_or(HistoryError::Busy).about(&name)
}

/// Locks each history that has a file among `paths`, or that is one of them. If `is_recursive`, the
/// histories below `paths` are locked too.
pub(crate) fn lock_histories_among(
    paths: &[PathBuf],
    is_recursive: bool,
) -> Result<Vec<DirectoryLock>> {
    let mut directories: BTreeSet<PathBuf> = BTreeSet::new();
    let mut add_if_own = |path: &Path| {
        if path.file_name().is_some_and(is_snapshot_or_part) {
            directories.insert(parent_of(path).into());
        }
    };
    for path in paths {
        add_if_own(path);
        let Ok(walk) = Walk::of(path, &Excludes::default(), InputKind::Ciphertext) else {
            continue;
        };
        for step in walk.entering_only(|_| is_recursive) {
            if let Step::Entry(entry) = step {
                add_if_own(&entry.path);
            }
        }
    }
    // A second lock on a directory would wait for the first, however the directory is spelled.
    let mut locations = HashSet::new();
    directories.retain(|path| {
        os::is_directory(path) && locations.insert(CanonicalPath::following_links(path))
    });
    directories.iter().map(|directory| lock(directory)).collect()
}

pub(super) fn is_snapshot_or_part(name: &OsStr) -> bool {
    name.to_str()
        .is_some_and(|name| RunId::of_snapshot(name).is_some() || PartId::parse(name).is_some())
}

/// The ID in the name of a snapshot's file.
pub(crate) fn snapshot_id(path: &Path) -> Option<RunId> {
    RunId::of_snapshot(path.file_name()?.to_str()?)
}

/// Whether a file could not be read for a reason other than damage, such as its permissions or a
/// wrong key.
pub(super) fn is_unavailable(failure: &Failure) -> bool {
    match failure.cause() {
        Failure::Library(error) => error.kind() != ErrorKind::Damaged,
        cause => matches!(cause, Failure::Disk(_)),
    }
}
