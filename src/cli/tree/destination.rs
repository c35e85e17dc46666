//! The directory that an archive is unpacked into. Every step down from it is taken from an open
//! directory, and through no link, so nothing outside can be reached.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::archive::{Time, components};
use crate::cli::os::{self, Directory};
use crate::cli::report::{Failure, Name, Result};

/// What a file or directory gets last, since it could keep us out, or be changed by our own work.
#[derive(Clone, Copy)]
pub(super) struct Details {
    pub mode: u32,
    pub modified: Time,
    pub owner: Option<(u32, u32)>,
}

impl Details {
    pub(super) fn apply(self, file: &File) -> Result<()> {
        let date = |time| os::set_modified(file, time);
        (os::set_owner_and_mode(file, self.owner, self.mode))
            .and_then(|()| os::system_time(self.modified).map_or(Ok(()), date))
            .map_err(Failure::Preserve)
    }
}

/// Stands for one name in one directory. It takes the same memory however long the path is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key([u8; 16]);

impl Key {
    pub(super) fn new(folder: u32, name: &OsStr) -> Self {
        let hash = blake3::hash(&[&folder.to_le_bytes(), name.as_encoded_bytes()].concat());
        Self(*hash.as_bytes().first_chunk().expect("a hash is longer"))
    }
}

/// Where an entry goes.
pub(super) struct Spot {
    pub parent: Directory,
    /// The parent's number.
    pub folder: u32,
    pub name: PathBuf,
    /// As the user would name it.
    pub path: PathBuf,
}

impl Spot {
    pub(super) fn key(&self) -> Key {
        Key::new(self.folder, self.name.as_os_str())
    }
}

/// A directory that has been entered or made.
struct Folder {
    parent: u32,
    name: Box<OsStr>,
    /// Only a directory that this run made is given details.
    is_ours: bool,
    details: Option<Details>,
}

pub(super) struct Destination {
    top: Directory,
    path: PathBuf,
    /// The first is the top. Each comes after its parent.
    folders: Vec<Folder>,
    numbers: HashMap<Key, u32>,
    /// The last directory entered, with its number and the names that lead to it.
    here: (Directory, u32, Vec<OsString>),
}

/// The names of an entry's path. A leading `/` counts for nothing.
pub(super) fn safe_names(path: &[u8]) -> Result<Vec<&OsStr>> {
    components(path).map(os::file_name).collect::<Option<_>>().ok_or(Failure::UnsafeName)
}

impl Destination {
    /// An empty `path` is the working directory.
    pub(super) fn open(path: &Path, is_ours: bool) -> io::Result<Self> {
        let top = Directory::default().enter(&path.join("."))?;
        let folders =
            vec![Folder { parent: 0, name: OsStr::new("").into(), is_ours, details: None }];
        let here = (top.clone(), 0, Vec::new());
        Ok(Self { top, path: path.into(), folders, numbers: HashMap::new(), here })
    }

    /// Makes the directories on the way if `creates`. `None` is the destination itself.
    pub(super) fn find(&mut self, names: &[&OsStr], creates: bool) -> Result<Option<Spot>> {
        let Some((name, above)) = names.split_last() else { return Ok(None) };
        let (parent, folder) = self.enter(above, creates)?;
        Ok(Some(Spot { parent, folder, name: name.into(), path: self.shown(names) }))
    }

    pub(super) fn shown(&self, names: &[&OsStr]) -> PathBuf {
        [self.path.as_os_str()].iter().chain(names).collect()
    }

    pub(super) fn enter(&mut self, names: &[&OsStr], creates: bool) -> Result<(Directory, u32)> {
        if names.get(..self.here.2.len()).is_none_or(|start| start != self.here.2) {
            self.here = (self.top.clone(), 0, Vec::new());
        }
        for (depth, name) in names.iter().enumerate().skip(self.here.2.len()) {
            let (parent, folder) = (self.here.0.clone(), self.here.1);
            let entered = match parent.enter(name.as_ref()) {
                Err(error) if error.kind() == io::ErrorKind::NotFound && creates => self
                    .create(&parent, folder, name, 0o700)
                    .and_then(|()| parent.enter(name.as_ref())),
                entered => entered,
            };
            self.here.0 = entered.map_err(|error| match error.kind() {
                io::ErrorKind::NotADirectory => {
                    Failure::NoWayThrough(Name::of(&self.shown(&names[..=depth])))
                }
                _ => Failure::Create(error),
            })?;
            self.here.1 = self.number(folder, name);
            self.here.2.push(name.into());
        }
        Ok((self.here.0.clone(), self.here.1))
    }

    /// Another run may make the same directory at the same moment, which is no failure.
    pub(super) fn create(
        &mut self,
        parent: &Directory,
        folder: u32,
        name: &OsStr,
        mode: u32,
    ) -> io::Result<()> {
        match parent.create_directory(name.as_ref(), mode) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            created => created.map(|()| {
                let number = self.number(folder, name);
                self.folders[number as usize].is_ours = true;
            }),
        }
    }

    fn number(&mut self, parent: u32, name: &OsStr) -> u32 {
        *self.numbers.entry(Key::new(parent, name)).or_insert_with(|| {
            self.folders.push(Folder { parent, name: name.into(), is_ours: false, details: None });
            self.folders.len() as u32 - 1
        })
    }

    /// Notes the details of a directory, and says whether it is one that gets them.
    pub(super) fn plan(&mut self, folder: u32, details: Details) -> bool {
        let folder = &mut self.folders[folder as usize];
        folder.details = folder.is_ours.then_some(details);
        folder.is_ours
    }

    /// Gives each directory that was made its details, the deepest first, and then calls `done`.
    pub(super) fn finish(mut self, mut done: impl FnMut(&Path, Result<()>)) {
        for number in
            (0..self.folders.len()).rev().filter(|it| self.folders[*it].is_ours).collect::<Vec<_>>()
        {
            let up = |at: &usize| Some(self.folders[*at].parent as usize);
            let line = std::iter::successors(Some(number), up).take_while(|at| *at > 0);
            let names: Vec<Box<OsStr>> = line.map(|at| self.folders[at].name.clone()).collect();
            let names: Vec<&OsStr> = names.iter().rev().map(|name| &**name).collect();
            let applied = self.folders[number].details.map_or(Ok(()), |details| {
                let file = self.enter(&names, false)?.0.file().map_err(Failure::Open)?;
                details.apply(&file)
            });
            done(&self.shown(&names).join("."), applied);
        }
    }
}
