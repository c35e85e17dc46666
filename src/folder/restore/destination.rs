//! The directory that an archive is unpacked into. Every step down from it is taken from an open
//! directory, and through no link, so nothing outside can be reached.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::details::FileAttributes;
use super::spellings::{Key, Spellings};
use crate::archive::components;
use crate::disk::{DirEntry, is_abandoned};
use crate::failure::{DiskError, Failure, RestoreError, Result};
use crate::folder::MetadataLoss;
use crate::folder::walk::DirStack;
use crate::name::Name;
use crate::os::{self, Directory};

/// The mode of a directory from when it is made until it gets its own. It keeps others out, and its
/// sticky bit, which then means nothing, tells a later run that an interrupted one has made it.
pub(super) const UNFINISHED: u32 = 0o1700;

/// Where an entry goes.
pub(super) struct RestorePath {
    pub dir_entry: DirEntry,
    pub key: Key,
    /// The same for every spelling of its path.
    pub folded: Key,
}

/// What was found in a directory that was there already.
pub(super) enum Finding {
    /// A temporary file of a run that was killed.
    Leftover(DirEntry),
    /// The file system takes this directory for another of the archive.
    Merged(PathBuf),
}

/// A directory that has been entered or made.
struct Folder {
    parent: usize,
    name: Box<OsStr>,
    key: Key,
    folded: Key,
    /// Whether this run, or an interrupted one, has made it. Any other gets at most its time.
    is_ours: bool,
    details: Option<FileAttributes>,
}

pub(super) struct Destination {
    path: PathBuf,
    /// The first is the top. Each comes after its parent.
    folders: Vec<Folder>,
    numbers: HashMap<Key, usize>,
    dir_stack: DirStack,
    /// The number of each folder on the trail, from the top down.
    numbers_on_trail: Vec<usize>,
    pub spellings: Spellings,
    /// For the caller to take.
    pub findings: Vec<Finding>,
}

/// The names of an entry's path. A leading `/` counts for nothing.
pub(super) fn safe_names(path: &[u8]) -> Result<Vec<&OsStr>> {
    components(path)
        .map(os::file_name)
        .collect::<Option<_>>()
        .ok_or(Failure::Restore(RestoreError::UnsafeName))
}

/// The owner's bits do not count, because a parent's default ACL can take some away.
fn is_unfinished(directory: &Directory) -> bool {
    directory.stat().is_ok_and(|stat| stat.mode & 0o1077 == UNFINISHED & 0o1077)
}

impl Destination {
    /// An empty `path` is the working directory. `is_new` says that this run has made it.
    pub(super) fn open(path: &Path, is_new: bool) -> io::Result<Self> {
        let top = Directory::open_path(path)?;
        let folder = Folder {
            parent: 0,
            name: OsStr::new("").into(),
            key: Key::default(),
            folded: Key::default(),
            is_ours: is_new || is_unfinished(&top),
            details: None,
        };
        let mut destination = Self {
            path: path.into(),
            folders: vec![folder],
            numbers: HashMap::new(),
            dir_stack: DirStack::new(top.clone()),
            numbers_on_trail: vec![0],
            spellings: Spellings::default(),
            findings: Vec::new(),
        };
        destination.look_through(&top, Key::default(), &[])?;
        Ok(destination)
    }

    /// Makes the directories on the way if `creates`. `None` is the destination itself.
    pub(super) fn find(&mut self, names: &[&OsStr], creates: bool) -> Result<Option<RestorePath>> {
        let Some((name, above)) = names.split_last() else { return Ok(None) };
        let (parent, number) = self.enter(above, creates)?;
        let folder = &self.folders[number];
        let dir_entry = DirEntry { parent, name: name.into(), path: self.shown(names) };
        Ok(Some(RestorePath {
            dir_entry,
            key: folder.key.join(name),
            folded: folder.folded.join_folded(name),
        }))
    }

    pub(super) fn shown(&self, names: &[&OsStr]) -> PathBuf {
        [self.path.as_os_str()].iter().chain(names).collect()
    }

    pub(super) fn has_entered(&self, names: &[&OsStr]) -> bool {
        self.numbers.contains_key(&names.iter().fold(Key::default(), |key, name| key.join(name)))
    }

    /// Returns the directory with its number.
    pub(super) fn enter(&mut self, names: &[&OsStr], creates: bool) -> Result<(Directory, usize)> {
        self.dir_stack.retreat_towards(names);
        self.numbers_on_trail.truncate(self.dir_stack.depth() + 1);
        let mut directory = self.dir_stack.here().map_err(DiskError::Open)?;
        for depth in self.dir_stack.depth() + 1..=names.len() {
            let names = &names[..depth];
            directory =
                self.step(&directory, names, creates).map_err(|error| match error.kind() {
                    io::ErrorKind::NotADirectory => {
                        Failure::Restore(RestoreError::NoWayThrough(Name::of(&self.shown(names))))
                    }
                    _ => Failure::Disk(DiskError::Create(error)),
                })?;
        }
        Ok((directory, self.numbers_on_trail[names.len()]))
    }

    /// Goes from `parent`, at the trail's end, into the last of `names`.
    fn step(
        &mut self,
        parent: &Directory,
        names: &[&OsStr],
        creates: bool,
    ) -> io::Result<Directory> {
        let (name, mut is_new) = (names[names.len() - 1], false);
        let directory = match parent.enter(name.as_ref()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && creates => {
                match parent.create_directory(name.as_ref(), UNFINISHED) {
                    // Another run may make the same directory at the same moment.
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                    created => is_new = created.map(|()| true)?,
                }
                parent.enter(name.as_ref())?
            }
            entered => entered?,
        };
        let above = self.numbers_on_trail[names.len() - 1];
        let key = self.folders[above].key.join(name);
        if !self.numbers.contains_key(&key) {
            let folded = self.folders[above].folded.join_folded(name);
            if self.spellings.is_taken_by_twin(folded, !is_new) {
                self.findings.push(Finding::Merged(self.shown(names)));
            } else if !is_new {
                self.look_through(&directory, folded, names)?;
            }
            let is_ours = is_new || is_unfinished(&directory);
            self.numbers.insert(key, self.folders.len());
            self.folders.push(Folder {
                parent: above,
                name: name.into(),
                key,
                folded,
                is_ours,
                details: None,
            });
        }
        self.numbers_on_trail.push(self.numbers[&key]);
        self.dir_stack.push(name, directory.clone());
        Ok(directory)
    }

    /// Takes note of what a directory holds, before this run puts anything in it.
    fn look_through(
        &mut self,
        directory: &Directory,
        folded: Key,
        names: &[&OsStr],
    ) -> io::Result<()> {
        for name in directory.names()? {
            self.spellings.note_existing(folded.join_folded(&name));
            if is_abandoned(&name) {
                let path = self.shown(names).join(&name);
                self.findings.push(Finding::Leftover(DirEntry {
                    parent: directory.clone(),
                    name: name.into(),
                    path,
                }));
            }
        }
        Ok(())
    }

    pub(super) fn is_ours(&self, number: usize) -> bool {
        self.folders[number].is_ours
    }

    /// Takes a directory that an earlier run has finished for one that this run has made.
    pub(super) fn adopt(&mut self, number: usize) {
        self.folders[number].is_ours = true;
    }

    /// Notes what a directory is to get at the end.
    pub(super) fn plan(&mut self, number: usize, details: FileAttributes) {
        self.folders[number].details = Some(details);
    }

    /// Gives the directories their details, the deepest first, and tells `done` of each. Unless the
    /// run `is_complete`, one whose entry may still have been to come stays unfinished.
    pub(super) fn finish(
        mut self,
        is_complete: bool,
        mut done: impl FnMut(&Path, Result<Vec<MetadataLoss>>),
    ) {
        let names: Vec<Box<OsStr>> =
            self.folders.iter().map(|folder| folder.name.clone()).collect();
        for number in (0..self.folders.len()).rev() {
            let Folder { is_ours, details, .. } = self.folders[number];
            if details.is_none() && !(is_ours && is_complete) {
                continue;
            }
            let (mut line, mut above) = (Vec::new(), number);
            while above > 0 {
                line.push(&*names[above]);
                above = self.folders[above].parent;
            }
            line.reverse();
            let finished = self.enter(&line, false).and_then(|(directory, _)| {
                Ok(finish_directory(&directory, is_ours, details).map_err(DiskError::Open)?)
            });
            done(&self.shown(&line).join("."), finished);
        }
    }
}

fn finish_directory(
    directory: &Directory,
    is_ours: bool,
    details: Option<FileAttributes>,
) -> io::Result<Vec<MetadataLoss>> {
    let (file, mut losses) = (directory.file()?, Vec::new());
    match details {
        Some(details) if is_ours => details.finish(&file, None, &mut |loss| losses.push(loss)),
        // It may be someone else's, whose time we may not set.
        Some(details) => _ = details.set_time(&file),
        None if is_unfinished(directory) => {
            let unmarked = os::set_mode(&file, directory.stat()?.mode & !0o1000);
            losses.extend(unmarked.err().map(MetadataLoss::Mode));
        }
        None => {}
    }
    Ok(losses)
}
