//! The steps of a commit, in the order that survives a kill or a power cut at any point.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

use super::change::Change;
use super::directories::Directories;
use crate::cli::location::parent_of;
use crate::cli::os;
use crate::cli::report::{Console, Failure, Problem};
use crate::fault::{Fault, os_message};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Durability {
    Synced,
    Unsynced,
}

impl Durability {
    pub(crate) fn unless(no_sync: bool) -> Self {
        if no_sync { Self::Unsynced } else { Self::Synced }
    }
}

/// One command's commits. They are durable only after [`Self::finish`].
pub(crate) struct Committer<'a> {
    durability: Durability,
    directories: Directories,
    console: &'a Console,
}

impl<'a> Committer<'a> {
    pub(crate) fn new(durability: Durability, console: &'a Console) -> Self {
        Self { durability, directories: Directories::default(), console }
    }

    pub(crate) fn create_directory(&self, path: &Path, mode: u32) -> Result<(), Failure> {
        self.directories.create(path, mode)
    }

    /// Whether files made in `directory` share one wait for the disk if they are committed together.
    pub(crate) fn gains_by_grouping(directory: &Path) -> bool {
        let nearest = directory
            .ancestors()
            .chain([Path::new(".")])
            .find_map(|it| File::open(it.join(".")).ok());
        nearest.is_some_and(|it| os::can_sync_whole_file_system(&it))
    }

    /// Returns a result for each change. One that fails drops out, and the rest go on.
    pub(crate) fn commit(&self, changes: Vec<Change>) -> Vec<Result<(), Failure>> {
        let mut group = Group::new(changes, self.durability);

        // 1. The contents are on disk before any name leads to them.
        group.sync(|_| true, sync_of_contents_failed);
        // 2. Without a journal, ext4 loses a file whose link count was not synced. A file that
        //    replaces another is linked and synced first, so that the old one is safe until then.
        group.each(Change::link_if_replacing);
        group.sync(|change| change.was_linked_early, sync_of_contents_failed);
        // 3. Each file gets its name, if what is there now may go.
        group.each(|change| {
            change.take_name(self.console)?;
            self.directories.note_changed(parent_of(&change.path));
            Ok(())
        });
        group.sync(|change| !change.was_linked_early, Problem::Sync);
        // 4. An input goes only once the whole path to its output is on disk.
        group.each(|change| match change.removes {
            Some(_) => self.finish().and_then(|()| change.remove_input(self.console)),
            None => Ok(()),
        });
        group.members.into_iter().map(|member| member.map(drop)).collect()
    }

    /// Syncs each directory that has changed, once for all of its files.
    pub(crate) fn finish(&self) -> Result<(), Failure> {
        if self.durability == Durability::Synced { self.directories.sync() } else { Ok(()) }
    }
}

/// Some file systems find that they are full only at a sync. That is a failed write.
fn sync_of_contents_failed(error: io::Error) -> Problem {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Fault::Write(error).into(),
        _ => Problem::Sync(error),
    }
}

type Member = Result<Change, Failure>;

struct Group {
    members: Vec<Member>,
    durability: Durability,
}

impl Group {
    fn new(changes: Vec<Change>, durability: Durability) -> Self {
        Self { members: changes.into_iter().map(Ok).collect(), durability }
    }

    fn each(&mut self, step: impl Fn(&mut Change) -> Result<(), Failure>) {
        self.members.iter_mut().for_each(|member| apply(member, &step));
    }

    /// Syncs the chosen files: with one call for each file system that allows it, or one by one.
    fn sync(&mut self, is_chosen: fn(&Change) -> bool, problem: fn(io::Error) -> Problem) {
        let mut by_device: BTreeMap<Option<u64>, Vec<&mut Member>> = BTreeMap::new();
        for member in self.members.iter_mut().filter(|_| self.durability == Durability::Synced) {
            if let Some(change) = member.as_ref().ok().filter(|change| is_chosen(change)) {
                by_device.entry(change.output.device).or_default().push(member);
            }
        }
        for (device, members) in by_device {
            // The file that was opened first hears of the failed writes of all the others.
            let outputs = members.iter().flat_map(|member| member.as_ref()).map(|it| &it.output);
            let together = (outputs.min_by_key(|output| output.opened))
                .filter(|_| device.is_some() && members.len() > 1)
                .filter(|first| os::can_sync_whole_file_system(&first.file))
                .map(|first| os::sync_whole_file_system(&first.file));
            let sync = |change: &mut Change| {
                let synced = match &together {
                    Some(Ok(())) => Ok(()),
                    Some(Err(error)) => Err(io::Error::new(error.kind(), os_message(error))),
                    None => os::sync_file(&change.output.file),
                };
                synced.map_err(|error| change.failure(problem(error)))
            };
            members.into_iter().for_each(|member| apply(member, sync));
        }
    }
}

fn apply(member: &mut Member, step: impl Fn(&mut Change) -> Result<(), Failure>) {
    if let Ok(Err(failure)) = member.as_mut().map(step) {
        *member = Err(failure);
    }
}
