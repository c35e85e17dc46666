//! A file that gets its name only when it is whole.

use std::fs::{self, File};
use std::io::{self, IoSlice, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use super::directories::parent_of;
use crate::cli::os::{self, RawPath};
use crate::cli::report::Problem;

/// A ciphertext's size is not authentic, so it can never make us reserve more than this.
const MOST_RESERVED_AHEAD: u64 = 64 << 20;
const LEAST_WORTH_RESERVING: u64 = 1 << 20;
/// A longer aligned write makes Linux look for a longer run of free pages, which a virtual machine
/// may first have to get back from its host.
const LONGEST_RUN: usize = 64 << 10;
const WRITEBACK_STEP: u64 = 8 << 20;

pub(super) struct PendingFile {
    pub file: File,
    path: PathBuf,
    /// `None` while the file has no name at all.
    temporary: Option<TemporaryName>,
    is_synced: bool,
    likely_len: u64,
    written: u64,
    reserved: u64,
    written_back: u64,
}

impl PendingFile {
    pub(super) fn create(
        path: &Path,
        mode: u32,
        is_synced: bool,
        likely_len: Option<u64>,
    ) -> io::Result<Self> {
        let (file, temporary) = match os::create_unnamed(parent_of(path), mode) {
            Some(file) => (file, None),
            None => TemporaryName::beside(path, |name| os::new_file_options(mode).open(name))
                .map(|(file, name)| (file, Some(name)))?,
        };
        Ok(Self {
            file,
            path: path.into(),
            temporary,
            is_synced,
            likely_len: likely_len.unwrap_or(0),
            written: 0,
            reserved: 0,
            written_back: 0,
        })
    }

    /// Makes the contents final and durable.
    pub(super) fn seal(&self) -> Result<(), Problem> {
        if self.reserved > self.written {
            self.file.set_len(self.written).map_err(Problem::Create)?;
        }
        self.sync()
    }

    /// Gives a sealed file its name. Syncing the directory is left to the caller.
    pub(super) fn publish(mut self, may_replace: bool) -> Result<(), Problem> {
        let link = |name: &Path| os::link_unnamed(&self.file, name);
        let published = match self.temporary.take() {
            Some(temporary) => temporary.rename(&self.path, may_replace),
            None if may_replace => {
                // A link cannot replace. It is synced before the old file goes.
                let ((), temporary) =
                    TemporaryName::beside(&self.path, link).map_err(Problem::Create)?;
                self.sync()?;
                return temporary.rename(&self.path, true).map_err(Problem::Create);
            }
            None => link(&self.path),
        };
        published.map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => Problem::Exists,
            _ => Problem::Create(error),
        })?;
        // Again, because ext4 without a journal would otherwise lose the link count.
        self.sync()
    }

    fn sync(&self) -> Result<(), Problem> {
        if self.is_synced { os::sync_file(&self.file).map_err(Problem::Sync) } else { Ok(()) }
    }

    fn reserve_for(&mut self, len: u64) {
        // With no estimate, a long stream is likely to go on.
        let ahead = match self.likely_len.checked_sub(self.written) {
            Some(rest @ 1..) => rest,
            _ if self.likely_len == 0 => self.written,
            _ => 0,
        };
        if self.written + len > self.reserved && ahead >= LEAST_WORTH_RESERVING {
            self.reserved = self.written + ahead.min(MOST_RESERVED_AHEAD);
            os::reserve(&self.file, self.written..self.reserved);
        }
    }
}

impl Write for PendingFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        self.reserve_for(parts.iter().map(|part| part.len() as u64).sum());
        let len = match parts {
            [one] if one.len() > LONGEST_RUN => {
                self.file.write_vectored(&[IoSlice::new(&one[..LONGEST_RUN])])?
            }
            _ => self.file.write_vectored(parts)?,
        };
        self.written += len as u64;
        let whole_steps = self.written - self.written % WRITEBACK_STEP;
        if self.is_synced && whole_steps > self.written_back {
            os::start_writeback(&self.file, self.written_back..whole_steps);
            self.written_back = whole_steps;
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A name that is removed on drop, or when a signal ends the program.
struct TemporaryName(Option<TempPath>);

impl TemporaryName {
    fn beside<T>(path: &Path, create: impl FnMut(&Path) -> io::Result<T>) -> io::Result<(T, Self)> {
        os::on_signal(|undo| {
            let made = Builder::new().prefix(".aegis-tmp-").make_in(parent_of(path), create)?;
            let (created, name) = made.into_parts();
            undo.temporary_files.push(RawPath::new(&name));
            Ok((created, Self(Some(name))))
        })
    }

    fn rename(mut self, path: &Path, may_replace: bool) -> io::Result<()> {
        let renamed = self.settle(|name| {
            if may_replace {
                return Ok(name.persist(path)?);
            }
            match name.persist_noclobber(path) {
                // With neither hard links nor a careful rename, looking first is all we can do.
                Err(failed) if fs::symlink_metadata(path).is_err() => {
                    Ok(failed.path.persist(path)?)
                }
                result => Ok(result?),
            }
        });
        renamed.unwrap_or(Ok(()))
    }

    fn settle<T>(&mut self, last_use: impl FnOnce(TempPath) -> T) -> Option<T> {
        let name = self.0.take()?;
        let raw = RawPath::new(&name);
        Some(os::on_signal(|undo| {
            undo.temporary_files.retain(|other| *other != raw);
            last_use(name)
        }))
    }
}

impl Drop for TemporaryName {
    fn drop(&mut self) {
        self.settle(drop);
    }
}
