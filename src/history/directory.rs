//! A history's directory, and the facts about its files that can be read without a secret.

use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::snapshot::{Part, PartId, RunId, Snapshot};
use crate::disk::{
    Committer, ContentKind, DirectoryLock, Durability, Input, InputSource, NoObserver, Observer,
};
use crate::error::{Error, ErrorKind};
use crate::failure::{About, DiskError, Failure, HistoryError, Result, Status};
use crate::file::{self, Layer, OnDamage, ReadReport, Serial, UnlockedFile, WHOLE};
use crate::format::{Header, Strictness};
use crate::name::Name;
use crate::os::{self, Directory};

/// The snapshots and parts that a directory had when it was listed, oldest first.
pub(crate) struct History {
    pub directory: PathBuf,
    pub snapshots: Vec<RunId>,
    pub(super) parts: Vec<PartId>,
    /// The files in the directory that are neither snapshots nor parts.
    pub others: Vec<PathBuf>,
    /// The lock that keeps every other `backup` and `prune` of this machine out of the directory.
    _lock: Option<DirectoryLock>,
}

/// A snapshot that has been decrypted and parsed.
pub(crate) struct OpenedSnapshot {
    pub snapshot: Snapshot,
    pub name: Name,
    /// The length of the snapshot's file.
    pub stored_len: u64,
    pub report: ReadReport,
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
    /// The checksum that ends the header, in hex. No two files have the same.
    pub(super) fn checksum(&self) -> String {
        let bytes = self.header.bytes();
        base16ct::lower::encode_string(&bytes[bytes.len() - 16..])
    }
}

impl History {
    pub(crate) fn empty(directory: &Path) -> Self {
        Self {
            directory: directory.into(),
            snapshots: Vec::new(),
            parts: Vec::new(),
            others: Vec::new(),
            _lock: None,
        }
    }

    pub(crate) fn list(directory: &Path) -> Result<Self> {
        let names = Directory::open_path(directory).and_then(|open| open.names());
        let mut history = Self::empty(directory);
        for name in names.map_err(DiskError::Open).about(&Name::of(directory))? {
            let text = name.to_str().unwrap_or_default();
            if let Some(id) = RunId::of_snapshot(text) {
                history.snapshots.push(id);
            } else if let Some(id) = PartId::parse(text) {
                history.parts.push(id);
            } else {
                history.others.push(directory.join(name));
            }
        }
        history.snapshots.sort_unstable();
        history.parts.sort_unstable();
        Ok(history)
    }

    /// Lists a history that is about to be changed. Fails if another run is changing it.
    pub(crate) fn lock_and_list(directory: &Path) -> Result<Self> {
        let name = Name::of(directory);
        let lock = DirectoryLock::take(directory).map_err(DiskError::Open).about(&name)?;
        let lock = lock.ok_or(HistoryError::Busy).about(&name)?;
        Ok(Self { _lock: Some(lock), ..Self::list(directory)? })
    }

    /// Creates the directory if it is missing, and then locks and lists it.
    pub(crate) fn create(directory: &Path, durability: Durability) -> Result<Self> {
        let committer = Committer::new(durability, &NoObserver);
        committer.create_directory(directory, ContentKind::Ciphertext.directory_mode())?;
        committer.finish()?;
        Self::lock_and_list(directory)
    }

    pub(crate) fn list_if_present(directory: &Path) -> Result<Self> {
        if os::kind_at(directory).is_some() {
            Self::list(directory)
        } else {
            Ok(Self::empty(directory))
        }
    }

    /// Whether any snapshot's header says that it is signed.
    pub(crate) fn is_signed(&self) -> bool {
        let is_signed =
            |path: PathBuf| Self::read_info(&path).is_ok_and(|file| file.header.layout.is_signed);
        self.snapshot_paths().any(is_signed)
    }

    pub(crate) fn snapshot_paths(&self) -> impl DoubleEndedIterator<Item = PathBuf> {
        self.snapshots.iter().map(|id| self.snapshot_path(id))
    }

    pub(crate) fn name(&self) -> Name {
        Name::of(&self.directory)
    }

    pub(crate) fn next_id(&self) -> Result<RunId> {
        let runs = self.snapshots.iter().chain(self.parts.iter().map(|part| &part.run));
        let highest = runs.map(|run| run.count).max().unwrap_or(0);
        Ok(RunId {
            count: highest
                .checked_add(1)
                .ok_or(Failure::general("a file in it has the highest possible run number, so no new run can be numbered"))
                .about(&self.name())?,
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

    pub(crate) fn newest_part(&self) -> Option<PathBuf> {
        self.parts.last().map(|id| self.part_path(id))
    }

    /// The paths of the snapshots and parts.
    pub(crate) fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.snapshot_paths().chain(self.parts.iter().map(|id| self.part_path(id)))
    }

    /// Opens one of the history's files, and does not wait if a FIFO has been put in its place.
    pub(crate) fn open<'a>(path: &Path, observer: &'a dyn Observer) -> Result<Input<'a>> {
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
    pub(crate) fn check_part(&self, part: &Part) -> Result<FileInfo> {
        let path = self.part_path(&part.id);
        let info = Self::read_info(&path)?;
        if info.plaintext_len != Some(part.plaintext_len) {
            return Err(Failure::new(&Name::of(&path), HistoryError::PartUnlike));
        }
        Ok(info)
    }
}

/// Reads the snapshot whose file is named for `id`.
pub(crate) fn read_snapshot(opened: &mut UnlockedFile<Input<'_>>, id: &RunId) -> Result<Snapshot> {
    let name = opened.stored().name.clone();
    let mut plaintext = Vec::new();
    opened.copy_to(&mut plaintext, WHOLE, OnDamage::Stop, Serial).about(&name)?;
    let snapshot = Snapshot::parse(&plaintext).about(&name)?;
    if snapshot.head.id != *id {
        return Err(Failure::new(
            &name,
            Failure::message(
                Status::Damaged,
                format!(
                    "the snapshot is damaged: it was written as {}, and has been renamed",
                    snapshot.head.id
                ),
            ),
        ));
    }
    Ok(snapshot)
}

/// Whether a file could not be read for a reason other than damage, such as its permissions or a
/// wrong key.
pub(super) fn is_unavailable(failure: &Failure) -> bool {
    match failure.cause() {
        Failure::Library(error) => error.kind() != ErrorKind::Damaged,
        cause => matches!(cause, Failure::Disk(_)),
    }
}
