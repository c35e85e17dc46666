//! An open output of any kind. Dropping it without a commit leaves no named file.

use std::fs::File;
use std::io::{self, IoSlice, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;

use super::direct::StreamWriter;
use super::local_directory::LocalDirectory;
use super::target::{Target, TargetKind};
use super::text_guard::TextGuard;

use crate::disk::{Change, Durability, PendingFile};
use crate::error::Error;
use crate::failure::{About, DiskError, Failure, Result};
use crate::name::Name;
use crate::os::{self, Directory, FileKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ContentKind {
    Ciphertext,
    Armor,
    /// Keys count as plaintext too.
    Plaintext,
    /// Ciphertext that stays private until it has the access rights of the file that it replaces.
    Replacement,
}

impl ContentKind {
    /// The mode of a new file, before the umask is applied.
    fn file_mode(self) -> u32 {
        if matches!(self, Self::Plaintext | Self::Replacement) { 0o600 } else { 0o666 }
    }

    pub(crate) fn directory_mode(self) -> u32 {
        if self == Self::Plaintext { 0o700 } else { 0o777 }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct WritePolicy {
    pub content: ContentKind,
    pub durability: Durability,
    pub force: bool,
    pub is_sparse: bool,
}

impl WritePolicy {
    pub(crate) fn new(content: ContentKind, durability: Durability, force: bool) -> Self {
        Self { content, durability, force, is_sparse: false }
    }
}

pub(crate) struct Output<'a> {
    pub target: &'a Target,
    policy: WritePolicy,
    writer: Writer,
}

enum Writer {
    File(PendingFile),
    StreamWriter(StreamWriter),
    Text(StreamWriter, TextGuard),
}

impl<'a> Output<'a> {
    pub(crate) fn open(
        target: &'a Target,
        policy: WritePolicy,
        likely_len: Option<u64>,
    ) -> Result<Self> {
        Self::open_in(None, target, policy, likely_len)
    }

    /// Creates a named output through its `directory`, if that is at hand, and otherwise by its path.
    pub(crate) fn open_in(
        directory: Option<&LocalDirectory>,
        target: &'a Target,
        policy: WritePolicy,
        likely_len: Option<u64>,
    ) -> Result<Self> {
        let direct = |file: Arc<File>| {
            if file.is_terminal() && policy.content == ContentKind::Plaintext && !policy.force {
                Writer::Text(StreamWriter::new(file), TextGuard::default())
            } else {
                Writer::StreamWriter(StreamWriter::new(file))
            }
        };
        let writer = match &target.route {
            TargetKind::File(path) => create(directory, path, policy, likely_len)
                .map(Writer::File)
                .map_err(DiskError::Create),
            TargetKind::Device(path) => {
                let file = File::options().write(true).open(path);
                file.map(Arc::new).map_err(DiskError::Open).map(direct)
            }
            TargetKind::Descriptor(file) => Ok(direct(Arc::clone(file))),
        };
        Ok(Self { target, policy, writer: writer.about(&target.name)? })
    }

    /// The name that a named output has until it is committed, if it needs one.
    pub(crate) fn temporary_path(&self) -> Option<&Path> {
        let Writer::File(pending) = &self.writer else { return None };
        pending.temporary_path()
    }

    /// Returns what could not be copied, in words.
    pub(crate) fn copy_access(&self, original: &File) -> Result<Vec<String>> {
        let Writer::File(pending) = &self.writer else { return Ok(Vec::new()) };
        os::copy_access(original, &pending.file).map_err(DiskError::Access).about(&self.target.name)
    }

    /// Names the file that an error concerns: this output, or else `input`.
    pub(crate) fn blame(&self, error: Error, input: &Name) -> Failure {
        match (&self.writer, error) {
            (Writer::Text(_, guard), _) if guard.has_refused => {
                Failure::new(input, DiskError::NotText)
            }
            (_, error @ Error::Write(_)) => Failure::new(&self.target.name, error),
            (_, error) => Failure::new(input, error),
        }
    }

    /// Ends the writing. A named file is returned to be committed, and any other output is done.
    pub(crate) fn finish(self) -> Result<Option<Change>> {
        let Self { target, policy, writer } = self;
        let is_on_disk = matches!(target.kind(), Some(FileKind::Regular | FileKind::Block));
        match writer {
            Writer::File(mut pending) => {
                pending.finish().map_err(Error::write).about(&target.name)?;
                let existing = target.replaceable(policy.force);
                return Ok(target.path().map(|path| Change::new(pending, path, existing)));
            }
            Writer::StreamWriter(direct) if is_on_disk => {
                os::check_close(&direct.file).map_err(Error::write).about(&target.name)?;
                if policy.durability == Durability::Synced {
                    os::sync_file(&direct.file).map_err(DiskError::Sync).about(&target.name)?;
                }
            }
            Writer::StreamWriter(_) | Writer::Text(..) => {}
        }
        Ok(None)
    }
}

fn create(
    directory: Option<&LocalDirectory>,
    path: &Path,
    policy: WritePolicy,
    likely_len: Option<u64>,
) -> io::Result<PendingFile> {
    let mode = policy.content.file_mode();
    let mut file = match directory.zip(os::split_last_name(path)) {
        Some((directory, (_, name))) => {
            let mut file =
                PendingFile::new(&directory.handle, name, mode, policy.durability, likely_len)?;
            file.local_device = directory.device;
            file
        }
        None => PendingFile::new(&Directory::default(), path, mode, policy.durability, likely_len)?,
    };
    if policy.is_sparse {
        file.make_sparse();
    } else if policy.content != ContentKind::Plaintext {
        file.hold_back_header();
    }
    Ok(file)
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        match &mut self.writer {
            Writer::File(file) => file.write_vectored(parts),
            Writer::StreamWriter(direct) => direct.write_vectored(parts),
            Writer::Text(direct, guard) => {
                let Some(part) = parts.iter().find(|part| !part.is_empty()) else { return Ok(0) };
                if !guard.admits(part) {
                    guard.has_refused = true;
                    return Err(io::ErrorKind::InvalidData.into());
                }
                direct.write_all(part).map(|()| part.len())
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
