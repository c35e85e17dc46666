//! The steps of a commit, in the order that survives a kill or a power cut at any point.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Mutex;

use super::change::Change;
use super::durability::Durability;
use super::unsynced::{FileSystems, Unsynced, copy_of, is_directory_now};
use crate::disk::{Observer, parent_of};
use crate::error::Error;
use crate::failure::{DiskError, Failure, Result};
use crate::mutex::lock;
use crate::os;
use crate::threads::with_helpers;

/// One command's commits. They are durable only after [`Self::finish`].
pub(crate) struct Committer<'a> {
    durability: Durability,
    unsynced: Mutex<Unsynced>,
    pub(super) observer: &'a dyn Observer,
}

impl<'a> Committer<'a> {
    pub(crate) fn new(durability: Durability, observer: &'a dyn Observer) -> Self {
        Self { durability, unsynced: Mutex::default(), observer }
    }

    pub(crate) fn create_directory(&self, path: &Path, mode: u32) -> Result<()> {
        let is_ours = lock(&self.unsynced).has_created(path);
        if is_ours || path.as_os_str().is_empty() || is_directory_now(path) {
            Ok(())
        } else {
            lock(&self.unsynced).create_directory(path, mode)
        }
    }

    pub(crate) fn note_changed(&self, directory: &Path) {
        self.note([directory].into_iter(), FileSystems::new());
    }

    fn note<'p>(&self, directories: impl Iterator<Item = &'p Path>, file_systems: FileSystems) {
        if self.durability == Durability::Synced {
            lock(&self.unsynced).note(directories, file_systems);
        }
    }

    /// Returns a result for each change. A change that fails drops out, and the rest go on.
    pub(super) fn commit(&self, changes: Vec<Change>) -> Vec<Result<()>> {
        let mut group = self.group(changes);
        group.give_names(self.observer);
        self.conclude(group)
    }

    pub(super) fn group(&self, changes: Vec<Change>) -> Group {
        Group::new(changes, self.durability)
    }

    /// The rest of a commit, after [`Group::give_names`].
    pub(super) fn conclude(&self, mut group: Group) -> Vec<Result<()>> {
        let named = group.members.iter().filter_map(|member| member.change.as_ref().ok());
        let mut directories: Vec<&Path> = named.map(|change| parent_of(&change.path)).collect();
        directories.dedup_by_key(|path| path.as_os_str());
        self.note(directories.into_iter(), std::mem::take(&mut group.file_systems));
        // 4. An input is removed only once the whole path to its output is on disk. A sync that has
        //    failed keeps failing, so no later input is removed either.
        group.each(|change| match change.removes {
            Some(_) => self.finish().and_then(|()| change.remove_input(self.observer)),
            None => Ok(()),
        });
        group.members.into_iter().map(|member| member.change.map(drop)).collect()
    }

    /// Commits a command's only output, if that is a named file, and makes it durable.
    pub(crate) fn commit_alone(self, change: Option<Change>) -> Result<()> {
        for result in self.commit(change.into_iter().collect()) {
            result?;
        }
        self.finish()
    }

    /// Syncs the names that have been given. The lock is held throughout, so that no caller
    /// returns while another still syncs for it.
    pub(crate) fn finish(&self) -> Result<()> {
        if self.durability == Durability::Synced { lock(&self.unsynced).sync() } else { Ok(()) }
    }
}

/// Whether files made in `directory` share one wait for the disk if they are committed together.
pub(crate) fn benefits_from_group_sync(directory: &Path) -> bool {
    let nearest = directory.ancestors().find_map(|above| os::open_directory(above).ok());
    nearest.is_some_and(|open| os::can_sync_whole_file_system(&open))
}

/// Some file systems find that they are full only at a sync, which is reported as a failed write.
fn sync_of_contents_failed(error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::write(error).into(),
        _ => Failure::Disk(DiskError::Sync(error)),
    }
}

pub(super) struct Group {
    members: Vec<Member>,
    file_systems: FileSystems,
    durability: Durability,
}

struct Member {
    change: Result<Change>,
    /// Set if the file is synced along with its whole file system.
    device: Option<u64>,
}

impl Group {
    fn new(changes: Vec<Change>, durability: Durability) -> Self {
        let mut file_systems = FileSystems::new();
        let mut devices = vec![None; changes.len()];
        // A sync of a whole file system reports only the errors since its descriptor was opened, so
        // each device is synced through its oldest file. A lone file is synced by itself.
        let mut by_age: Vec<_> =
            changes.iter().map(|change| &change.output).zip(&mut devices).collect();
        by_age.sort_by_key(|(output, _)| output.opened);
        for (output, slot) in by_age.into_iter().filter(|_| changes.len() > 1) {
            let device = output.local_device.or_else(|| os::stat_file(&output.file).ok()?.device());
            if let Some(device) = device.filter(|device| !file_systems.contains_key(device))
                && os::can_sync_whole_file_system(&output.file)
            {
                file_systems.extend(output.file.try_clone().map(|file| (device, file)));
            }
            *slot = device.filter(|device| file_systems.contains_key(device));
        }
        let members = changes.into_iter().zip(devices);
        let members =
            members.map(|(change, device)| Member { change: Ok(change), device }).collect();
        Self { members, file_systems, durability }
    }

    /// The steps that wait for the disk, which another thread can take.
    pub(super) fn give_names(&mut self, observer: &dyn Observer) {
        // 1. The contents are on disk before any name leads to them.
        self.sync(|_, _| true, sync_of_contents_failed);

        // 2. Without a journal, ext4 loses a file whose link count was not synced. A file that
        //    replaces another is linked and synced first, so that the old one is safe until then.
        self.each(Change::link_if_replacing);
        self.sync(|change, _| change.was_linked_early, sync_of_contents_failed);
        // 3. Each file gets its name, if any file there may be replaced. The link count is synced now,
        //    or else later with the rest of its file system.
        self.each(|change| change.take_name(observer));
        if os::SYNC_AFTER_RENAME {
            self.sync(
                |change, device| !change.was_linked_early && device.is_none(),
                |error| DiskError::Sync(error).into(),
            );
        }
    }

    fn each(&mut self, step: impl Fn(&mut Change) -> Result<()>) {
        for member in &mut self.members {
            member.apply(&step);
        }
    }

    /// Syncs the files whose file system cannot be synced as a whole. Syncs that wait at the same
    /// time share a journal commit or a server's delay, so several threads make them.
    fn sync_each_alone(
        &mut self,
        is_chosen: fn(&Change, Option<u64>) -> bool,
        failure: fn(io::Error) -> Failure,
    ) {
        const MAX_THREADS: usize = 16;
        let needs_sync = |member: &&mut Member| {
            member.device.is_none()
                && member.change.as_ref().is_ok_and(|change| is_chosen(change, None))
        };
        let members: Vec<&mut Member> = self.members.iter_mut().filter(needs_sync).collect();
        let helpers = (members.len() / 2).min(MAX_THREADS - 1);
        let to_do = Mutex::new(members.into_iter());
        let work = || loop {
            let Some(member) = lock(&to_do).next() else { break };
            member.apply(|change| {
                os::sync_file(&change.output.file)
                    .map_err(|error| change.about_output(failure(error)))
            });
        };
        with_helpers(helpers, work, work);
    }

    fn sync(
        &mut self,
        is_chosen: fn(&Change, Option<u64>) -> bool,
        failure: fn(io::Error) -> Failure,
    ) {
        if self.durability == Durability::Unsynced {
            return;
        }
        for member in &mut self.members {
            let device = member.device;
            member.apply(|change| {
                if device.is_none() || !is_chosen(change, device) {
                    return Ok(());
                }
                let sent = os::send_to_drive(&change.output.file);
                sent.map_err(|error| change.about_output(failure(error)))
            });
        }
        self.sync_each_alone(is_chosen, failure);
        let mut results = BTreeMap::new();
        for member in &mut self.members {
            let device = member.device;
            member.apply(|change| {
                let synced = match device {
                    _ if !is_chosen(change, device) => Ok(()),
                    None => Ok(()),
                    Some(device) => {
                        let sync = || os::sync_whole_file_system(&self.file_systems[&device]);
                        results
                            .entry(device)
                            .or_insert_with(sync)
                            .as_ref()
                            .copied()
                            .map_err(copy_of)
                    }
                };
                synced.map_err(|error| change.about_output(failure(error)))
            });
        }
    }
}

impl Member {
    fn apply(&mut self, step: impl FnOnce(&mut Change) -> Result<()>) {
        if let Ok(Err(failure)) = self.change.as_mut().map(step) {
            self.change = Err(failure);
        }
    }
}
