//! The directory that an archive is unpacked into. Each subdirectory is opened relative to its open
//! parent, and no symlink is followed, so nothing outside the destination can be reached.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::attributes::FileAttributes;
use super::spellings::{PathKey, Spellings};
use crate::archive::components;
use crate::disk::{DirEntry, is_abandoned};
use crate::failure::{DiskError, Failure, RestoreError, Result};
use crate::folder::MetadataLoss;
use crate::folder::walk::DirStack;
use crate::name::Name;
use crate::os::{self, Directory};

/// The mode of a directory from its creation until it gets its final mode. This mode keeps other
/// users out. The sticky bit has no effect on a private directory, so it serves as a mark: a later
/// run can tell that an interrupted run created the directory.
pub(super) const UNFINISHED_MODE: u32 = 0o1700;

/// Where an entry goes.
pub(super) struct RestorePath {
    pub dir_entry: DirEntry,
    pub key: PathKey,
    /// The key of the case-folded path, which is the same for every spelling.
    pub folded: PathKey,
}

/// Something to report about a directory that already existed.
pub(super) enum Finding {
    /// A temporary file of a run that was killed.
    Leftover(DirEntry),
    /// The file system treats this directory and another one in the archive as the same.
    Merged(PathBuf),
}

/// A directory that has been entered or made.
struct Folder {
    parent: usize,
    name: Box<OsStr>,
    key: PathKey,
    folded: PathKey,
    /// Whether this run or an interrupted one created the directory. For any other directory, at
    /// most the modification time is set.
    was_created_by_us: bool,
    attributes: Option<FileAttributes>,
}

pub(super) struct Destination {
    path: PathBuf,
    /// The destination itself comes first, and every folder comes after its parent.
    folders: Vec<Folder>,
    indexes: HashMap<PathKey, usize>,
    dir_stack: DirStack,
    /// The index in `folders` of each directory on `dir_stack`, from the top down.
    indexes_on_stack: Vec<usize>,
    pub spellings: Spellings,
    /// The findings that the caller has not collected yet.
    pub findings: Vec<Finding>,
}

/// Splits an entry's path into file names, and fails if one is unsafe. A leading `/` is ignored.
pub(super) fn safe_components(path: &[u8]) -> Result<Vec<&OsStr>> {
    components(path)
        .map(os::file_name)
        .collect::<Option<_>>()
        .ok_or(Failure::Restore(RestoreError::UnsafeName))
}

/// Whether `directory` has the mode [`UNFINISHED_MODE`]. A parent's default ACL can clear some of the
/// owner's bits, so those bits are not compared.
fn is_unfinished(directory: &Directory) -> bool {
    directory.stat().is_ok_and(|stat| stat.mode & 0o1077 == UNFINISHED_MODE & 0o1077)
}

impl Destination {
    /// An empty `path` is the working directory. `is_new` says that this run has made it.
    pub(super) fn open(path: &Path, is_new: bool) -> io::Result<Self> {
        let top = Directory::open_path(path)?;
        let folder = Folder {
            parent: 0,
            name: OsStr::new("").into(),
            key: PathKey::default(),
            folded: PathKey::default(),
            was_created_by_us: is_new || is_unfinished(&top),
            attributes: None,
        };
        let mut destination = Self {
            path: path.into(),
            folders: vec![folder],
            indexes: HashMap::new(),
            dir_stack: DirStack::new(top.clone()),
            indexes_on_stack: vec![0],
            spellings: Spellings::default(),
            findings: Vec::new(),
        };
        destination.scan_existing(&top, PathKey::default(), &[])?;
        Ok(destination)
    }

    /// Locates the path with the components `names`, and creates missing parents if
    /// `create_missing` is set. Returns `None` if the path is the destination itself.
    pub(super) fn find(
        &mut self,
        names: &[&OsStr],
        create_missing: bool,
    ) -> Result<Option<RestorePath>> {
        let Some((name, above)) = names.split_last() else { return Ok(None) };
        let (parent, index) = self.enter(above, create_missing)?;
        let folder = &self.folders[index];
        let dir_entry = DirEntry { parent, name: name.into(), path: self.display_path(names) };
        Ok(Some(RestorePath {
            dir_entry,
            key: folder.key.join(name),
            folded: folder.folded.join_folded(name),
        }))
    }

    pub(super) fn display_path(&self, names: &[&OsStr]) -> PathBuf {
        [self.path.as_os_str()].iter().chain(names).collect()
    }

    pub(super) fn has_entered(&self, names: &[&OsStr]) -> bool {
        self.indexes.contains_key(&PathKey::of(names))
    }

    /// Opens the directory at `names`, and returns it with its index in `folders`.
    pub(super) fn enter(
        &mut self,
        names: &[&OsStr],
        create_missing: bool,
    ) -> Result<(Directory, usize)> {
        self.dir_stack.retreat_towards(names);
        self.indexes_on_stack.truncate(self.dir_stack.depth() + 1);
        let mut directory = self.dir_stack.here().map_err(DiskError::Open)?;
        for depth in self.dir_stack.depth() + 1..=names.len() {
            let names = &names[..depth];
            let entered = self.enter_child(&directory, names, create_missing);
            directory = entered.map_err(|error| match error.kind() {
                io::ErrorKind::NotADirectory => Failure::Restore(RestoreError::NoWayThrough(
                    Name::of(&self.display_path(names)),
                )),
                _ => Failure::Disk(DiskError::Create(error)),
            })?;
        }
        Ok((directory, self.indexes_on_stack[names.len()]))
    }

    /// Enters the last of `names` from `parent`, which is the deepest directory on the stack.
    fn enter_child(
        &mut self,
        parent: &Directory,
        names: &[&OsStr],
        create_missing: bool,
    ) -> io::Result<Directory> {
        let name = names[names.len() - 1];
        let mut is_new = false;
        let directory = match parent.enter(name.as_ref()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && create_missing => {
                match parent.create_directory(name.as_ref(), UNFINISHED_MODE) {
                    // Another run may make the same directory at the same moment.
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                    Err(error) => return Err(error),
                    Ok(()) => is_new = true,
                }
                parent.enter(name.as_ref())?
            }
            entered => entered?,
        };
        let above = self.indexes_on_stack[names.len() - 1];
        let key = self.folders[above].key.join(name);
        if !self.indexes.contains_key(&key) {
            let folded = self.folders[above].folded.join_folded(name);
            if self.spellings.is_taken_by_other_spelling(folded, !is_new) {
                self.findings.push(Finding::Merged(self.display_path(names)));
            } else if !is_new {
                self.scan_existing(&directory, folded, names)?;
            }
            let was_created_by_us = is_new || is_unfinished(&directory);
            self.indexes.insert(key, self.folders.len());
            self.folders.push(Folder {
                parent: above,
                name: name.into(),
                key,
                folded,
                was_created_by_us,
                attributes: None,
            });
        }
        self.indexes_on_stack.push(self.indexes[&key]);
        self.dir_stack.push(name, directory.clone());
        Ok(directory)
    }

    /// Records the names that a directory holds before this run adds to it.
    fn scan_existing(
        &mut self,
        directory: &Directory,
        folded: PathKey,
        names: &[&OsStr],
    ) -> io::Result<()> {
        for name in directory.names()? {
            self.spellings.note_existing(folded.join_folded(&name));
            if is_abandoned(&name) {
                let path = self.display_path(names).join(&name);
                self.findings.push(Finding::Leftover(DirEntry {
                    parent: directory.clone(),
                    name: name.into(),
                    path,
                }));
            }
        }
        Ok(())
    }

    pub(super) fn was_created_by_us(&self, index: usize) -> bool {
        self.folders[index].was_created_by_us
    }

    /// Treats a directory that an earlier run finished as if this run had created it.
    pub(super) fn adopt(&mut self, index: usize) {
        self.folders[index].was_created_by_us = true;
    }

    /// Records the attributes that a directory gets at the end of the run.
    pub(super) fn plan(&mut self, index: usize, attributes: FileAttributes) {
        self.folders[index].attributes = Some(attributes);
    }

    /// Gives the directories their attributes, children before parents, and calls `on_finished` for
    /// each. If the run is not complete, a directory without an entry stays unfinished, because its
    /// entry may be in the unread part of the archive.
    pub(super) fn finish(
        mut self,
        is_complete: bool,
        mut on_finished: impl FnMut(&Path, Result<Vec<MetadataLoss>>),
    ) {
        let names: Vec<Box<OsStr>> =
            self.folders.iter().map(|folder| folder.name.clone()).collect();
        for index in (0..self.folders.len()).rev() {
            let Folder { was_created_by_us, attributes, .. } = self.folders[index];
            if attributes.is_none() && !(was_created_by_us && is_complete) {
                continue;
            }
            let mut path_names = Vec::new();
            let mut above = index;
            while above > 0 {
                path_names.push(&*names[above]);
                above = self.folders[above].parent;
            }
            path_names.reverse();
            let finished = self.enter(&path_names, false).and_then(|(directory, _)| {
                Ok(finish_directory(&directory, was_created_by_us, attributes)
                    .map_err(DiskError::Open)?)
            });
            on_finished(&self.display_path(&path_names).join("."), finished);
        }
    }
}

fn finish_directory(
    directory: &Directory,
    was_created_by_us: bool,
    attributes: Option<FileAttributes>,
) -> io::Result<Vec<MetadataLoss>> {
    let file = directory.file()?;
    let mut losses = Vec::new();
    match attributes {
        Some(attributes) if was_created_by_us => {
            attributes.finish(&file, None, &mut |loss| losses.push(loss))
        }
        // The directory may belong to another user, so a failure to set its time is ignored.
        Some(attributes) => _ = attributes.set_time(&file),
        None if is_unfinished(directory) => {
            let unmarked = os::set_mode(&file, directory.stat()?.mode & !0o1000);
            losses.extend(unmarked.err().map(MetadataLoss::Mode));
        }
        None => {}
    }
    Ok(losses)
}
