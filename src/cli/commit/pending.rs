//! A file that is being written, and does not have its name yet.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, IoSlice, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::group::Durability;
use super::temporary::TemporaryName;
use crate::cli::location::parent_of;
use crate::cli::os::{self, Directory, Stat};

/// A ciphertext's size is not authentic, so it can never make us reserve more than this.
const MOST_RESERVED_AHEAD: u64 = 64 << 20;
const LEAST_WORTH_RESERVING: u64 = 1 << 20;
/// A longer aligned write makes Linux look for a longer run of free pages, which a virtual machine
/// may first have to get back from its host.
const LONGEST_RUN: usize = 64 << 10;
/// A hole is made of whole blocks, which have this size on most file systems.
const BLOCK_LEN: u64 = 4096;
const WRITEBACK_STEP: u64 = 8 << 20;

/// Dropping it leaves nothing behind, unless it has been given its name.
pub(crate) struct PendingFile {
    pub file: File,
    /// The name that it is to have is `path` in `directory`.
    directory: Directory,
    path: PathBuf,
    /// `None` while the file has no name at all.
    temporary: Option<TemporaryName>,
    pub(super) opened: Instant,
    durability: Durability,
    /// How far space may be reserved.
    reservable: u64,
    is_sparse: bool,
    has_holes: bool,
    written: u64,
    reserved: u64,
    written_back: u64,
}

impl PendingFile {
    pub(crate) fn new(
        directory: &Directory,
        path: &Path,
        mode: u32,
        durability: Durability,
        likely_len: Option<u64>,
    ) -> io::Result<Self> {
        let (file, temporary) = match os::create_unnamed(directory, parent_of(path), mode) {
            Some(file) => (file, None),
            None => {
                TemporaryName::beside(directory, path, |name| directory.create_file(name, mode))
                    .map(|(file, name)| (file, Some(name)))?
            }
        };
        let (directory, path) = (directory.clone(), path.into());
        Ok(Self { directory, path, temporary, ..Self::scratch(file, durability, likely_len) })
    }

    /// Writes to `file` as to any output, for a caller that will never give it a name.
    pub(crate) fn scratch(file: File, durability: Durability, likely_len: Option<u64>) -> Self {
        let reservable = likely_len
            .filter(|len| *len >= LEAST_WORTH_RESERVING && os::gains_by_reserving(&file))
            .unwrap_or(0);
        Self {
            file,
            directory: Directory::default(),
            path: PathBuf::new(),
            temporary: None,
            opened: Instant::now(),
            durability,
            reservable,
            is_sparse: false,
            has_holes: false,
            written: 0,
            reserved: 0,
            written_back: 0,
        }
    }

    /// From now on, blocks of zeros become holes.
    pub(crate) fn make_sparse(&mut self) {
        (self.is_sparse, self.has_holes, self.reservable) = (true, true, 0);
    }

    /// Leaves a hole up to `offset`.
    pub(crate) fn skip_to(&mut self, offset: u64) -> io::Result<()> {
        if offset > self.written {
            self.written = self.file.seek(io::SeekFrom::Start(offset))?;
            (self.has_holes, self.reservable) = (true, 0);
        }
        Ok(())
    }

    /// Ends the writing, and reports the errors that a file system holds back until then.
    pub(crate) fn finish(&self) -> io::Result<()> {
        if self.has_holes && self.file.metadata()?.len() < self.written {
            // It ends in a hole. Not every file system can lengthen a file without a write.
            (&self.file).seek_relative(-1)?;
            (&self.file).write_all(&[0])?;
        }
        if self.reserved > self.written {
            // This only gives back spare space. The length is right already.
            let _ = self.file.set_len(self.written);
        }
        os::check_close(&self.file)
    }

    pub(super) fn len(&self) -> u64 {
        self.written
    }

    pub(super) fn is_unnamed(&self) -> bool {
        self.temporary.is_none()
    }

    /// What has the file's name now.
    pub(super) fn stat_at_name(&self) -> io::Result<Option<Stat>> {
        match self.directory.is_working() {
            true => os::current_stat(&self.path),
            false => os::missing_is_none(self.directory.look(&self.path).map(|node| node.stat)),
        }
    }

    /// Changes the name that it is to have, within its directory.
    pub(super) fn set_file_name(&mut self, name: &OsStr) {
        self.path.set_file_name(name);
    }

    /// Gives the file a temporary name, if it has none.
    pub(super) fn name_temporarily(&mut self) -> io::Result<()> {
        if self.temporary.is_none() {
            let link = |name: &Path| os::link_unnamed(&self.file, &self.directory, name);
            self.temporary = Some(TemporaryName::beside(&self.directory, &self.path, link)?.1);
        }
        Ok(())
    }

    pub(super) fn name_over_old(&mut self) -> io::Result<()> {
        self.name_temporarily()?;
        self.temporary.iter_mut().try_for_each(|temporary| temporary.rename_over(&self.path))
    }

    /// Fails with `AlreadyExists` rather than replace anything.
    pub(super) fn name_new(&mut self) -> io::Result<()> {
        match &mut self.temporary {
            Some(temporary) => temporary.rename_to_new(&self.path),
            None => os::link_unnamed(&self.file, &self.directory, &self.path),
        }
    }

    /// Skips or writes the blocks at the start of `bytes` that are all zeros, or all not.
    fn write_sparsely(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let is_zeros = |block: &[u8]| block.iter().fold(0, |any, byte| any | byte) == 0;
        let to_boundary = (BLOCK_LEN - self.written % BLOCK_LEN) as usize;
        let (first, rest) = bytes.split_at(to_boundary.min(bytes.len()));
        let is_hole = is_zeros(first);
        let alike = rest.chunks(BLOCK_LEN as usize).take_while(|block| is_zeros(block) == is_hole);
        let len = first.len() + alike.map(<[u8]>::len).sum::<usize>();
        match is_hole {
            true => self.file.seek_relative(len as i64).map(|()| len),
            false => self.file.write(&bytes[..len]),
        }
    }

    fn reserve_for(&mut self, len: u64) {
        if self.written + len > self.reserved && self.reservable > self.reserved {
            self.reserved = self.reservable.min(self.written + MOST_RESERVED_AHEAD);
            if os::reserve(&self.file, self.written.min(self.reserved)..self.reserved).is_err() {
                self.reservable = 0;
            }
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
            [first, ..] if self.is_sparse && !first.is_empty() => {
                self.write_sparsely(&first[..first.len().min(LONGEST_RUN)])?
            }
            [one] if one.len() > LONGEST_RUN => {
                self.file.write_vectored(&[IoSlice::new(&one[..LONGEST_RUN])])?
            }
            _ => self.file.write_vectored(parts)?,
        };
        self.written += len as u64;
        let whole_steps = self.written - self.written % WRITEBACK_STEP;
        if self.durability == Durability::Synced && whole_steps > self.written_back {
            os::start_writeback(&self.file, self.written_back..whole_steps);
            self.written_back = whole_steps;
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
