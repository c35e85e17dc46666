//! A file that is being written, and does not have its name yet.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, IoSlice, Read, Seek, Write};
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::durability::Durability;
use super::temporary::TemporaryName;
use crate::disk::parent_of;
use crate::failure::DiskError;
use crate::os::{self, Directory, Stat};

/// A ciphertext's size is not authentic, so it can never make us reserve more than this.
const MAX_RESERVED_AHEAD: u64 = 64 << 20;
const MIN_RESERVED_LEN: u64 = 1 << 20;
/// A longer aligned write makes Linux look for a longer run of free pages, which a virtual machine
/// may first have to get back from its host.
const MAX_WRITE_LEN: usize = 64 << 10;
/// A hole is made of whole blocks, which have this size on most file systems.
const BLOCK_LEN: u64 = 4096;
const MAX_HELD_HEADER_LEN: usize = 4096;
const WRITEBACK_STEP: u64 = 8 << 20;

/// Set once the system has refused to link an unnamed file. Later files then start with a name.
static ARE_LINKS_REFUSED: AtomicBool = AtomicBool::new(false);

/// A short first write that waits for the second, so that a small file takes one system call.
enum HeldHeader {
    None,
    Expected,
    Held(Vec<u8>),
}

/// Dropping a pending file leaves nothing behind, unless it has been given its name.
pub(crate) struct PendingFile {
    pub file: File,
    /// The name that the file is to have is `path` in `directory`.
    directory: Directory,
    path: PathBuf,
    /// `None` while the file has no name at all.
    temporary: Option<TemporaryName>,
    pub(super) opened: Instant,
    /// The number of the file's file system, if that is known to be a local one.
    pub local_device: Option<u64>,
    header: HeldHeader,
    durability: Durability,
    /// How far space may be reserved.
    reservable: u64,
    is_sparse: bool,
    /// The start of a hole that no data follows yet.
    open_hole: Option<u64>,
    /// Whether zeros had to be written where a hole was wanted.
    pub has_filled_holes: bool,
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
        let unnamed = if ARE_LINKS_REFUSED.load(Ordering::Relaxed) {
            None
        } else {
            os::create_tmpfile(directory, parent_of(path), mode)
        };
        let (file, temporary) = match unnamed {
            Some(file) => (file, None),
            None => {
                let create = |name: &Path| directory.create_file(name, mode);
                let (file, name) = TemporaryName::beside(directory, path, create)?;
                (file, Some(name))
            }
        };
        let directory = directory.clone();
        let path = path.into();
        Ok(Self { directory, path, temporary, ..Self::scratch(file, durability, likely_len) })
    }

    /// Writes to `file` as to any output, for a caller that will never give it a name.
    pub(crate) fn scratch(file: File, durability: Durability, likely_len: Option<u64>) -> Self {
        let reservable = likely_len
            .filter(|len| *len >= MIN_RESERVED_LEN && os::benefits_from_preallocation(&file))
            .unwrap_or(0);
        Self {
            file,
            directory: Directory::default(),
            path: PathBuf::new(),
            temporary: None,
            opened: Instant::now(),
            local_device: None,
            header: HeldHeader::None,
            durability,
            reservable,
            is_sparse: false,
            open_hole: None,
            has_filled_holes: false,
            written: 0,
            reserved: 0,
            written_back: 0,
        }
    }

    /// Lets a short first write wait for the second. The copy is not wiped, so it must be ciphertext.
    pub(crate) fn hold_back_header(&mut self) {
        self.header = HeldHeader::Expected;
    }

    /// Writes `header` and as much of `parts` as the same call takes. Returns how much that was.
    fn write_with_header(&mut self, header: &[u8], parts: &[IoSlice<'_>]) -> io::Result<usize> {
        let mut all = vec![IoSlice::new(header)];
        // A long write must be cut into pieces, and gains nothing by sharing its call.
        if parts.iter().all(|part| part.len() <= MAX_WRITE_LEN) {
            all.extend_from_slice(parts);
        }
        let len = loop {
            match self.write_vectored(&all) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                written => break written?,
            }
        };
        if len > header.len() {
            return Ok(len - header.len());
        }
        self.write_all(&header[len..])?;
        self.write_vectored(parts)
    }

    /// From now on, blocks of zeros become holes.
    pub(crate) fn make_sparse(&mut self) {
        self.is_sparse = true;
        self.reservable = 0;
    }

    /// Leaves a hole up to `offset`, or writes zeros where the file system cannot seek.
    pub(crate) fn skip_to(&mut self, offset: u64) -> io::Result<()> {
        if offset > self.written {
            self.leave_hole(offset - self.written)?;
            self.written = offset;
        }
        Ok(())
    }

    fn leave_hole(&mut self, len: u64) -> io::Result<()> {
        self.reservable = 0;
        if !self.has_filled_holes {
            match self.file.seek(io::SeekFrom::Start(self.written + len)) {
                Err(error) if is_refused_seek(&error) => self.has_filled_holes = true,
                Err(error) => return Err(error),
                Ok(_) => {
                    self.open_hole.get_or_insert(self.written);
                    return Ok(());
                }
            }
        }
        self.write_zeros(len)
    }

    fn write_zeros(&mut self, len: u64) -> io::Result<()> {
        let mut zeros = io::BufReader::with_capacity(MAX_WRITE_LEN, io::repeat(0).take(len));
        io::copy(&mut zeros, &mut self.file).map(drop)
    }

    /// rclone's mount lets a seek pass, and refuses only the write that follows it.
    fn write_after_any_hole(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        let len = match (self.file.write_vectored(parts), self.open_hole) {
            (Err(error), Some(start)) if is_refused_seek(&error) => {
                self.has_filled_holes = true;
                self.file.seek(io::SeekFrom::Start(start))?;
                self.write_zeros(self.written - start)?;
                self.file.write_vectored(parts)?
            }
            (written, _) => written?,
        };
        self.open_hole = None;
        Ok(len)
    }

    /// Ends the writing, and reports the errors that a file system holds back until then.
    pub(crate) fn finish(&mut self) -> io::Result<()> {
        if let HeldHeader::Held(header) = mem::replace(&mut self.header, HeldHeader::None) {
            self.write_all(&header)?;
        }
        if self.open_hole.is_some() {
            // The file ends in a hole. Not every file system can lengthen a file without a write.
            self.written = self.file.seek(io::SeekFrom::Start(self.written - 1))?;
            self.is_sparse = false;
            self.write_all(&[0])?;
        }
        if self.reserved > self.written {
            // Truncating only gives back spare space. The length is right already.
            let _ = self.file.set_len(self.written);
        }
        if self.local_device.is_some() { Ok(()) } else { os::check_close(&self.file) }
    }

    pub(super) fn len(&self) -> u64 {
        self.written
    }

    pub(super) fn is_unnamed(&self) -> bool {
        self.temporary.is_none()
    }

    pub(crate) fn temporary_path(&self) -> Option<&Path> {
        self.temporary.as_ref().map(TemporaryName::path)
    }

    /// The file that has this file's future name now, if there is one.
    pub(super) fn stat_at_name(&self) -> io::Result<Option<Stat>> {
        os::current_stat_in(&self.directory, &self.path)
    }

    /// Changes the name that the file is to have, within its directory.
    pub(super) fn set_file_name(&mut self, name: &OsStr) {
        self.path.set_file_name(name);
    }

    /// Gives the file a temporary name, if it has none.
    pub(super) fn name_temporarily(&mut self) -> io::Result<()> {
        if self.temporary.is_none() {
            let link = |name: &Path| os::link_tmpfile(&self.file, &self.directory, name);
            match TemporaryName::beside(&self.directory, &self.path, link) {
                Err(error) if os::is_link_refused(&error) => self.copy_to_temporary_name()?,
                linked => self.temporary = Some(linked?.1),
            }
        }
        Ok(())
    }

    /// Android makes unnamed files, and only says at the end that it will not link them.
    fn copy_to_temporary_name(&mut self) -> io::Result<()> {
        ARE_LINKS_REFUSED.store(true, Ordering::Relaxed);
        let create = |name: &Path| self.directory.create_file(name, 0o600);
        let (file, name) = TemporaryName::beside(&self.directory, &self.path, create)?;
        let mut copy = Self::scratch(file, self.durability, None);
        while let Some(run) = os::next_data_extent(&self.file, copy.written)? {
            copy.skip_to(run.start)?;
            self.file.seek(io::SeekFrom::Start(run.start))?;
            let mut data =
                io::BufReader::with_capacity(MAX_WRITE_LEN, (&self.file).take(run.end - run.start));
            if io::copy(&mut data, &mut copy)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        copy.skip_to(self.written)?;
        copy.finish()?;
        os::copy_access(&self.file, &copy.file)?;
        if let Ok(Some(value)) = os::attribute(&self.file, os::CAPABILITIES.as_ref()) {
            os::set_attribute(&copy.file, os::CAPABILITIES.as_bytes(), &value)?;
        }
        os::set_modified(&copy.file, self.file.metadata()?.modified()?)?;
        if self.durability == Durability::Synced {
            os::sync_file(&copy.file)?;
        }
        self.file = copy.file;
        self.temporary = Some(name);
        Ok(())
    }

    pub(super) fn name_over_old(&mut self) -> Result<(), DiskError> {
        self.name_temporarily().map_err(DiskError::Create)?;
        self.temporary.as_mut().map_or(Ok(()), |temporary| temporary.replace(&self.path))
    }

    /// Fails with `AlreadyExists` rather than replace anything.
    pub(super) fn name_new(&mut self) -> io::Result<()> {
        if self.temporary.is_none() {
            match os::link_tmpfile(&self.file, &self.directory, &self.path) {
                Err(error) if os::is_link_refused(&error) => self.copy_to_temporary_name()?,
                linked => return linked,
            }
        }
        self.temporary.as_mut().map_or(Ok(()), |temporary| temporary.rename_to_new(&self.path))
    }

    /// Skips or writes the blocks at the start of `bytes` that are all zeros, or all not.
    fn write_sparsely(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let is_zeros = |block: &[u8]| block.iter().fold(0, |any, byte| any | byte) == 0;
        let to_boundary = (BLOCK_LEN - self.written % BLOCK_LEN) as usize;
        let (first, rest) = bytes.split_at(to_boundary.min(bytes.len()));
        let is_hole = is_zeros(first);
        let alike = rest.chunks(BLOCK_LEN as usize).take_while(|block| is_zeros(block) == is_hole);
        let len = first.len() + alike.map(<[u8]>::len).sum::<usize>();
        if is_hole {
            self.leave_hole(len as u64).map(|()| len)
        } else {
            self.write_after_any_hole(&[IoSlice::new(&bytes[..len])])
        }
    }

    fn reserve_for(&mut self, len: u64) {
        if self.written + len > self.reserved && self.reservable > self.reserved {
            self.reserved = self.reservable.min(self.written + MAX_RESERVED_AHEAD);
            if os::preallocate(&self.file, self.written.min(self.reserved)..self.reserved).is_err()
            {
                self.reservable = 0;
            }
        }
    }
}

fn is_refused_seek(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotSeekable | io::ErrorKind::Unsupported)
}

impl Write for PendingFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        match (mem::replace(&mut self.header, HeldHeader::None), parts) {
            (HeldHeader::Expected, [first]) if first.len() <= MAX_HELD_HEADER_LEN => {
                self.header = HeldHeader::Held(first.to_vec());
                return Ok(first.len());
            }
            (HeldHeader::Held(header), _) => return self.write_with_header(&header, parts),
            _ => {}
        }
        self.reserve_for(parts.iter().map(|part| part.len() as u64).sum());
        let len = match parts {
            [first, ..] if self.is_sparse && !first.is_empty() => {
                self.write_sparsely(&first[..first.len().min(MAX_WRITE_LEN)])?
            }
            [one] if one.len() > MAX_WRITE_LEN => {
                self.write_after_any_hole(&[IoSlice::new(&one[..MAX_WRITE_LEN])])?
            }
            _ if parts.iter().all(|part| part.is_empty()) => 0,
            _ => self.write_after_any_hole(parts)?,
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
