//! Where an output is to go, decided before anything is written.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::input::{Input, starts_as_encrypted};
use super::local_directory::DirectoryCache;
use super::name_index::DirectoryNames;
use crate::disk::{CanonicalPath, Existing, FileSet, InputSource, parent_of};
use crate::failure::{About, DiskError, Failure, PlanError, Result};
use crate::file::LockedFile;
use crate::format::MAGIC;
use crate::name::Name;
use crate::os::{self, FileKind, Stat, missing_is_none};

#[derive(Clone)]
pub(crate) struct Target {
    pub name: Name,
    pub route: TargetKind,
    pub location: CanonicalPath,
    /// The file that had the output's name at the time `seen`.
    pub existing: Option<Stat>,
    seen: SystemTime,
}

#[derive(Clone)]
pub(crate) enum TargetKind {
    /// A regular file, which appears whole or not at all.
    File(PathBuf),
    /// A block device or FIFO, which is opened only to be written.
    Device(PathBuf),
    Descriptor(Arc<File>),
}

impl Target {
    fn new(name: Name, route: TargetKind, location: CanonicalPath, existing: Option<Stat>) -> Self {
        Self { name, route, location, existing, seen: SystemTime::now() }
    }

    pub(crate) fn stdout() -> Result<Self> {
        let name = Name::Description("standard output");
        Self::descriptor(1, name.clone()).map_err(DiskError::Open).about(&name)
    }

    fn descriptor(number: i32, name: Name) -> io::Result<Self> {
        let file = os::inherited_descriptor(number)?;
        let existing = Some(os::stat_file(&file)?);
        let location = CanonicalPath::of_open(&file).unwrap_or_default();
        Ok(Self::new(name, TargetKind::Descriptor(Arc::new(file)), location, existing))
    }

    /// A path that the user spelled out: the only kind that is followed through links.
    pub(crate) fn explicit(argument: &Path) -> Result<Self> {
        if argument.as_os_str() == "-" {
            return Self::stdout();
        }
        let name = Name::of(argument);
        let target = Self::follow(argument, &name).map_err(DiskError::Create).about(&name)?;
        if let TargetKind::File(path) = &target.route {
            let name_ends_it = |last: &std::ffi::OsStr| {
                path.as_os_str().as_encoded_bytes().ends_with(last.as_encoded_bytes())
            };
            if target.kind() == Some(FileKind::Directory)
                || !path.file_name().is_some_and(name_ends_it)
            {
                return Err(Failure::new(&name, DiskError::OutputIsDirectory));
            }
            os::check_writable(parent_of(path)).map_err(DiskError::Create).about(&name)?;
        }
        Ok(target)
    }

    /// Follows links one at a time, because any of them may lead to a descriptor or to nothing yet.
    fn follow(argument: &Path, name: &Name) -> io::Result<Self> {
        // The system follows the path first, because it refuses loops, and links that other users
        // have planted in a directory like /tmp.
        let is_descriptor = os::descriptor_for_path(argument).is_some();
        let end = if is_descriptor { None } else { missing_is_none(os::stat(argument))? };
        let mut path = argument.to_owned();
        loop {
            if let Some(number) = os::descriptor_for_path(&path) {
                return Self::descriptor(number, name.clone());
            }
            let (existing, location) = look_at(&path)?;
            let (route, existing) =
                match (existing.map(|stat| stat.kind), end.map(|stat| stat.kind)) {
                    (Some(FileKind::Symlink), _) => {
                        path = parent_of(&path).join(fs::read_link(&path)?);
                        continue;
                    }
                    (_, Some(FileKind::Block | FileKind::Fifo)) => {
                        (TargetKind::Device(argument.into()), end)
                    }
                    // A character device is opened now, because only that shows if it is a terminal.
                    (_, Some(FileKind::Other)) => (
                        TargetKind::Descriptor(Arc::new(os::open_character_device(argument)?)),
                        end,
                    ),
                    _ => (TargetKind::File(path), existing),
                };
            return Ok(Self::new(name.clone(), route, location, existing));
        }
    }

    /// A path that we have made from an input's. A link there is not followed.
    pub(crate) fn derived(path: PathBuf) -> Result<Self> {
        let name = Name::of(&path);
        let (existing, location) = look_at(&path).map_err(DiskError::Create).about(&name)?;
        Ok(Self::new(name, TargetKind::File(path), location, existing))
    }

    /// Like [`Self::derived`], but the directory's `names` show that most new outputs do not exist.
    pub(crate) fn derived_in(
        names: &DirectoryNames,
        cache: &mut DirectoryCache,
        path: PathBuf,
    ) -> Result<Self> {
        /// Looking a longer name up gives the error that the name is too long.
        const MAX_NAME_LEN: usize = 255;
        let Some((_, file_name)) = os::split_last_name(&path) else { return Self::derived(path) };
        let existing = if names.has_exactly(file_name.as_os_str()) {
            match cache.parent_of(&path).map(|directory| directory.handle.metadata(file_name)) {
                Some(Ok(metadata)) => Some(metadata.stat),
                _ => return Self::derived(path),
            }
        } else if file_name.as_os_str().len() <= MAX_NAME_LEN
            && names.certainly_lacks(file_name.as_os_str())
        {
            None
        } else {
            return Self::derived(path);
        };
        let location = CanonicalPath::in_listed(names, file_name);
        Ok(Self::new(Name::of(&path), TargetKind::File(path), location, existing))
    }

    /// Opens the regular file that is there now for a quick look, and does not wait for a FIFO.
    pub(crate) fn open_nonblocking(&self, cache: &mut DirectoryCache) -> Option<File> {
        let path = self.path()?;
        match cache.parent_of(path).zip(os::split_last_name(path)) {
            Some((directory, (_, name))) => directory.handle.open_nonblocking(name).ok(),
            None => os::open_nonblocking(path, 0).ok()?,
        }
    }

    /// The place of an input that is to be replaced.
    pub(crate) fn in_place(path: &Path, input: Stat) -> Self {
        Self::new(
            Name::of(path),
            TargetKind::File(path.into()),
            CanonicalPath::of(path),
            Some(input),
        )
    }

    /// The regular file that is there now, if there is one, and its length.
    pub(crate) fn existing_file(&self) -> Option<(InputSource, u64)> {
        let stat = self.existing.filter(|stat| stat.kind == FileKind::Regular)?;
        Some((InputSource::File { path: self.path()?.into(), depth: 0, id: stat.id }, stat.len))
    }

    /// Reads the header of the regular file that is there now, if there is one.
    pub(crate) fn peek(&self) -> Option<Result<LockedFile<Input<'static>>>> {
        self.existing_file().map(|(source, _)| Input::peek(&source))
    }

    /// Whether what is there now is a file with contents that are not one of our encrypted files.
    pub(crate) fn holds_plain_data(&self) -> Result<bool> {
        let Some(stat) =
            self.existing.filter(|stat| stat.kind == FileKind::Regular && stat.len > 0)
        else {
            return Ok(false);
        };
        let path = self.path().unwrap_or(self.location.path());
        let source = InputSource::File { path: path.into(), depth: 0, id: stat.id };
        let mut start = Vec::new();
        let read =
            source.open().and_then(|file| file.take(MAGIC.len() as u64).read_to_end(&mut start));
        read.map_err(DiskError::Open).about(&self.name)?;
        // A file with our magic counts as ours even if it is damaged.
        if start == MAGIC {
            return Ok(false);
        }
        let Ok(LockedFile { mut frames, .. }) = Input::peek(&source) else { return Ok(true) };
        // Notes or a mail can have armor in their midst, and the rest of them would be lost.
        Ok(frames.count_remaining().is_err() || frames.surroundings().is_some())
    }

    /// Whether a descriptor leads to an encrypted file, as after `>>`. The descriptor itself
    /// cannot be read, so the file is opened by its path.
    fn is_encrypted_file(&self) -> bool {
        let Some(stat) = self.existing.filter(|stat| stat.len > 0) else { return false };
        let source = InputSource::File { path: self.location.path().into(), depth: 0, id: stat.id };
        starts_as_encrypted(&source) || Input::peek(&source).is_ok()
    }

    /// Looks past a network or FUSE file system's cache at a file that is to be replaced.
    pub(crate) fn refreshed(mut self) -> Self {
        if let Some(path) = self.path().filter(|_| self.kind() == Some(FileKind::Regular)) {
            self.existing = os::current_stat(path).ok().flatten().or(self.existing);
        }
        self
    }

    /// Opens the regular file that is there now, and not through a link that has taken its place.
    pub(crate) fn open_existing(&self) -> io::Result<File> {
        let path = Path::new(".").join(self.path().ok_or(io::ErrorKind::NotFound)?);
        InputSource::File { path, depth: 1, id: self.existing.and_then(|stat| stat.id) }.open()
    }

    /// Whether the output may be the file `other`, which is at `location`.
    pub(crate) fn may_be(&self, location: CanonicalPath, other: &Stat) -> bool {
        let mut files = FileSet::default();
        files.insert(location, other);
        self.is_in_set(&files)
    }

    pub(crate) fn is_in_set(&self, files: &FileSet) -> bool {
        self.existing.is_some_and(|stat| files.may_contain(&self.location, &stat))
    }

    /// Refuses to write into one of `files`, as a shell's `>>` may have arranged.
    pub(crate) fn check_apart_from(&self, files: &FileSet) -> Result<()> {
        if self.is_in_set(files) {
            Err(Failure::new(&self.name, PlanError::OutputIsInput))
        } else {
            Ok(())
        }
    }

    pub(crate) fn check_existing(&self, force: bool) -> Result<()> {
        let failure = match (&self.route, self.kind()) {
            (TargetKind::File(_), Some(FileKind::Regular)) if !force => {
                Failure::Disk(DiskError::Exists)
            }
            (TargetKind::File(_), Some(kind)) if kind != FileKind::Regular => {
                Failure::Disk(DiskError::InTheWay)
            }
            (TargetKind::Device(_), Some(FileKind::Block)) if !force => {
                Failure::Disk(DiskError::BlockDevice)
            }
            (TargetKind::Descriptor(_), Some(FileKind::Regular)) if self.is_encrypted_file() => {
                Failure::Disk(DiskError::AppendsToEncrypted)
            }
            _ => return Ok(()),
        };
        Err(Failure::new(&self.name, failure))
    }

    /// Only the file that was there when the run made its plan may be replaced.
    pub(crate) fn replaceable(&self, force: bool) -> Existing {
        let old = self.existing.filter(|_| force);
        old.map_or(Existing::Nothing, |stat| Existing::Output(stat, self.seen))
    }

    pub(crate) fn kind(&self) -> Option<FileKind> {
        self.existing.map(|stat| stat.kind)
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        if let TargetKind::File(path) = &self.route { Some(path) } else { None }
    }

    pub(crate) fn is_pipe(&self) -> bool {
        self.kind() == Some(FileKind::Fifo)
    }

    pub(crate) fn is_terminal(&self) -> bool {
        matches!(&self.route, TargetKind::Descriptor(file) if file.is_terminal())
    }
}

fn look_at(path: &Path) -> io::Result<(Option<Stat>, CanonicalPath)> {
    let existing = missing_is_none(os::stat_link(path))?;
    Ok((
        existing,
        if existing.is_some() { CanonicalPath::of(path) } else { CanonicalPath::as_spelled(path) },
    ))
}
