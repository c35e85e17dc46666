//! One finished file, and the checks under which it gets its name and its input is removed.
//!
//! A run replaces or removes only the version of a file that it has seen. If two runs overlap,
//! the one that finds another version fails, and keeps its input.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::lock::NameLock;
use super::pending::PendingFile;
use crate::disk::{Observer, parent_of};
use crate::failure::{About, DiskError, Failure, Result};
use crate::name::Name;
use crate::os::{self, Directory, Stat};

pub(crate) struct Change {
    pub(super) output: PendingFile,
    /// The output as the user would name it.
    pub(super) path: PathBuf,
    pub existing: Existing,
    /// The input, if it is to be removed once the output is on disk.
    pub removes: Option<InputToRemove>,
    /// Whether the output holds a stream that cannot be read again, and is encrypted, so that it can
    /// be kept under another name after a conflict.
    pub is_only_copy: bool,
    pub(super) was_linked_early: bool,
    /// The output, as it was just after it got its name.
    named: Option<(Stat, SystemTime)>,
}

/// The file that the output may replace.
pub(crate) enum Existing {
    Nothing,
    /// An old output, as it was seen at this time, before the input was read.
    Output(Stat, SystemTime),
    /// The input itself, as it was when it was opened.
    Input(Stat),
}

/// An input, as it was when it was opened.
pub(crate) struct InputToRemove {
    pub path: PathBuf,
    pub stat: Stat,
}

impl Change {
    pub(crate) fn new(output: PendingFile, path: &Path, existing: Existing) -> Self {
        let path = path.into();
        Self {
            output,
            path,
            existing,
            removes: None,
            is_only_copy: false,
            was_linked_early: false,
            named: None,
        }
    }

    fn name(&self) -> Name {
        Name::of(&self.path)
    }

    pub(super) fn len(&self) -> u64 {
        self.output.len()
    }

    pub(crate) fn has_filled_holes(&self) -> bool {
        self.output.has_filled_holes
    }

    /// Sends the output to another name in the same directory.
    pub(crate) fn redirect(&mut self, path: &Path, existing: Existing) {
        self.output.set_file_name(path.file_name().unwrap_or_default());
        self.path = path.into();
        self.existing = existing;
    }

    /// Gives the output a modification time, and the permission bits of `mode`.
    /// A failure is no reason to throw the contents away, so the caller only warns of it.
    pub(crate) fn preserve(
        &self,
        time: Option<SystemTime>,
        mode: Option<u32>,
    ) -> Result<(), DiskError> {
        let file = &self.output.file;
        let mode_set = mode.map_or(Ok(()), |mode| os::set_permission_bits(file, mode));
        let time_set = time.map_or(Ok(()), |time| os::set_modified(file, time));
        mode_set.and(time_set).map_err(DiskError::Preserve)
    }

    pub(super) fn about_output(&self, failure: impl Into<Failure>) -> Failure {
        Failure::new(&self.name(), failure)
    }

    /// Only a rename can replace a file, and an unnamed file must be linked before it is renamed.
    pub(super) fn link_if_replacing(&mut self) -> Result<()> {
        if self.output.is_unnamed() && !matches!(self.existing, Existing::Nothing) {
            let linked = self.output.name_temporarily();
            linked.map_err(|error| self.about_output(Failure::Disk(DiskError::Create(error))))?;
            self.was_linked_early = true;
        }
        Ok(())
    }

    pub(super) fn take_name(&mut self, observer: &dyn Observer) -> Result<()> {
        // A link replaces nothing, so it needs the lock only if `--rm` is to rely on it.
        let is_harmless = self.output.is_unnamed() && self.removes.is_none();
        let named =
            if is_harmless { self.check_and_name() } else { self.name_under_lock(observer) };
        named.map_err(|failure| match failure {
            Failure::Disk(DiskError::Appeared | DiskError::ModifiedConcurrently)
                if self.is_only_copy =>
            {
                self.set_aside(failure)
            }
            failure => self.about_output(failure),
        })
    }

    fn name_under_lock(&mut self, observer: &dyn Observer) -> Result<()> {
        let _lock = NameLock::wait_for(&[&self.path], observer).map_err(DiskError::Create)?;
        self.check_and_name()?;
        if self.removes.is_some()
            && let Ok(Some(stat)) = os::current_stat(&self.path)
        {
            self.named = Some((stat, SystemTime::now()));
        }
        Ok(())
    }

    fn check_and_name(&mut self) -> Result<()> {
        let now = || self.output.stat_at_name().map_err(DiskError::Create);
        let replaces = match &self.existing {
            Existing::Nothing => false,
            Existing::Input(was) if now()?.is_some_and(|now| was.is_unchanged(&now)) => true,
            Existing::Input(_) => return Err(DiskError::Changed.into()),
            Existing::Output(was, seen) => match now()? {
                Some(now) if !was.is_same_output(&now, *seen, &self.path) => {
                    return Err(DiskError::ModifiedConcurrently.into());
                }
                now => now.is_some(),
            },
        };
        if replaces {
            return Ok(self.output.name_over_old()?);
        }
        self.output.name_new().map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => Failure::Disk(DiskError::Appeared),
            _ => Failure::Disk(DiskError::Create(error)),
        })
    }

    /// Neither of two streams can be known to be the newer, so both are kept.
    fn set_aside(&mut self, failure: Failure) -> Failure {
        let mut keep = || -> io::Result<PathBuf> {
            let name = format!("conflict-{:08x}.aegis", getrandom::u32()?);
            let aside = self.path.with_file_name(&name);
            self.output.set_file_name(name.as_ref());
            self.output.name_new()?;
            // The run fails in any case, and the message must say where the file is.
            let _ = os::sync_file(&self.output.file).and(os::sync_directory(parent_of(&aside)));
            Ok(aside)
        };
        let failure = keep().map_or(failure, |aside| {
            Failure::general(format!(
                "was written by something else during this run, so this run's output is in {}",
                Name::of(&aside)
            ))
            .with_hint("both are whole; keep the one that you want")
        });
        self.about_output(failure)
    }

    /// Removes the input, if it is still as it was read and the output is still the one that we wrote.
    pub(super) fn remove_input(&self, observer: &dyn Observer) -> Result<()> {
        let Some(InputToRemove { path, stat }) = &self.removes else { return Ok(()) };
        let remove = || {
            let _lock =
                NameLock::wait_for(&[path, &self.path], observer).map_err(DiskError::Remove)?;
            let input = os::current_stat(path).map_err(DiskError::Remove)?;
            if !input.is_some_and(|now| stat.is_unchanged(&now)) {
                return Err(DiskError::Changed);
            }
            if let Ok(Some(file)) = os::open_nonblocking(path, 0)
                && os::is_open_for_writing(&file)
            {
                return Err(DiskError::OpenForWriting);
            }
            match (self.named, os::current_stat(&self.path).map_err(DiskError::Remove)?) {
                (Some((was, seen)), Some(now)) if was.is_same_output(&now, seen, &self.path) => {
                    Directory::default().remove_file(path).map_err(DiskError::Remove)
                }
                _ => Err(DiskError::OutputGone),
            }
        };
        remove().about(&Name::of(path))
    }
}
