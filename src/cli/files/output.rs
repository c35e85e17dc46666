//! An open output of any kind. Dropping it without a commit leaves no named file.

use std::fs::File;
use std::io::{self, IoSlice, IsTerminal, Write};
use std::sync::Arc;

use super::direct::Direct;
use super::directories::Directories;
use super::pending::PendingFile;
use super::target::{Route, Target};
use super::text_guard::TextGuard;
use crate::cli::os::{self, Kind};
use crate::cli::report::{About, Failure, Problem};
use crate::fault::Fault;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    Ciphertext,
    Armor,
    /// Keys too.
    Plaintext,
}

impl Content {
    /// Before the umask.
    fn file_mode(self) -> u32 {
        if self == Self::Plaintext { 0o600 } else { 0o666 }
    }

    pub(crate) fn directory_mode(self) -> u32 {
        if self == Self::Plaintext { 0o700 } else { 0o777 }
    }
}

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

#[derive(Clone, Copy)]
pub(crate) struct Policy {
    pub content: Content,
    pub durability: Durability,
    pub force: bool,
}

pub(crate) struct Output<'a> {
    pub target: &'a Target,
    policy: Policy,
    sink: Sink,
}

enum Sink {
    File(PendingFile),
    Direct(Direct),
    Text(Direct, TextGuard),
    /// Shown at the end, so that it does not mingle with what is being typed.
    Held(Direct, Vec<u8>),
}

impl<'a> Output<'a> {
    pub(crate) fn open(
        target: &'a Target,
        policy: Policy,
        likely_len: Option<u64>,
    ) -> Result<Self, Failure> {
        let direct = |file: Arc<File>| {
            if file.is_terminal() && policy.content == Content::Plaintext && !policy.force {
                Sink::Text(Direct::new(file), TextGuard::default())
            } else {
                Sink::Direct(Direct::new(file))
            }
        };
        let sink = match &target.route {
            Route::File(path) => {
                let is_synced = policy.durability == Durability::Synced;
                let file =
                    PendingFile::create(path, policy.content.file_mode(), is_synced, likely_len);
                file.map(Sink::File).map_err(Problem::Create)
            }
            Route::Device(path) => {
                let file = File::options().write(true).open(path);
                file.map(Arc::new).map_err(Problem::Open).map(direct)
            }
            Route::Descriptor(file) => Ok(direct(Arc::clone(file))),
        };
        Ok(Self { target, policy, sink: sink.about(&target.name)? })
    }

    pub(crate) fn hold_if_terminal(&mut self) {
        if let Sink::Direct(direct) = &self.sink
            && direct.file.is_terminal()
        {
            self.sink = Sink::Held(Direct::new(Arc::clone(&direct.file)), Vec::new());
        }
    }

    pub(crate) fn copy_access(&self, original: &File) -> Result<(), Failure> {
        let Sink::File(pending) = &self.sink else { return Ok(()) };
        let copied = original.metadata().and_then(|it| os::copy_access(&it, &pending.file));
        copied.map_err(Problem::Create).about(&self.target.name)
    }

    pub(crate) fn commit(self, directories: &Directories) -> Result<(), Failure> {
        self.commit_if(directories, || Ok(()))
    }

    /// `last_check` runs after the long wait for the disk, just before a file gets its name.
    pub(crate) fn commit_if(
        self,
        directories: &Directories,
        last_check: impl FnOnce() -> Result<(), Problem>,
    ) -> Result<(), Failure> {
        let Self { target, policy, sink } = self;
        let is_on_disk = matches!(target.kind(), Some(Kind::Regular | Kind::Block));
        let committed = match sink {
            Sink::File(pending) => pending
                .seal()
                .and_then(|()| last_check())
                // What appeared meanwhile may be another of our outputs, if names ignore case.
                .and_then(|()| pending.publish(policy.force && target.existing.is_some())),
            Sink::Held(mut direct, held) => {
                direct.write_all(&held).map_err(|error| Fault::Write(error).into())
            }
            Sink::Direct(direct) if is_on_disk && policy.durability == Durability::Synced => {
                os::sync_file(&direct.file).map_err(Problem::Sync)
            }
            Sink::Direct(_) | Sink::Text(..) => Ok(()),
        };
        committed.about(&target.name)?;
        if let Some(path) = target.path() {
            directories.note_entry(path);
        }
        Ok(())
    }
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        match &mut self.sink {
            Sink::File(file) => file.write_vectored(parts),
            Sink::Direct(direct) => direct.write_vectored(parts),
            Sink::Held(_, held) => held.write_vectored(parts),
            Sink::Text(direct, guard) => {
                let Some(part) = parts.iter().find(|part| !part.is_empty()) else { return Ok(0) };
                if !guard.admits(part) {
                    return Err(io::Error::other(Problem::NotText));
                }
                direct.write_all(part).map(|()| part.len())
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
