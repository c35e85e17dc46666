//! An open input of any kind, as the engine reads it.

use std::fs::File;
use std::io::{self, IoSliceMut, IsTerminal, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, SystemTime};

use zeroize::Zeroizing;

use super::direct::LONG_STREAM;
use super::local_directory::LocalDirectory;
use super::local_reading::LocalReading;
use crate::disk::{HashingReader, InputSource, NoObserver, Observer};
use crate::error::Error;
use crate::failure::{About, DiskError, Result};
use crate::file::{self, ARMOR_BEGIN, ARMOR_END, LockedFile};
use crate::format::{MAGIC, Strictness};
use crate::name::Name;
use crate::os::{self, FileKind, Modification, Stat};
use crate::source::{self, ReadAt, Source, Span};

pub(crate) struct Input<'a> {
    pub source: InputSource,
    pub name: Name,
    /// The file as it was when it was opened.
    pub stat: Stat,
    pub file: File,
    observer: &'a dyn Observer,
    /// When `stat` was taken.
    pub seen: SystemTime,
    start: u64,
    position: u64,
    /// Where the file claims to end, if it can seek. Only a read finds the true end.
    end: Option<u64>,
    /// The furthest that `read_at` has reached.
    furthest: AtomicU64,
    /// A terminal gives more after an end of input, which must not be taken for the same stream.
    has_ended: bool,
    /// Whether a search for a header is under way. If the pipe stalls then, the observer is told.
    is_searching: bool,
    /// The text that has been typed, if the input is a terminal.
    typed: Option<io::Cursor<Zeroizing<Vec<u8>>>>,
    /// This is set for a small file on a local file system.
    local: Option<LocalReading>,
}

impl<'a> Input<'a> {
    pub(crate) fn open(source: &InputSource, observer: &'a dyn Observer) -> Result<Self> {
        Self::new(source, source.open().map_err(DiskError::Open).about(&source.name())?, observer)
    }

    /// Opens a walked file through its `directory`, if that is at hand, and otherwise by its path.
    pub(crate) fn open_in(
        directory: Option<&LocalDirectory>,
        source: &InputSource,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        match directory.and_then(|directory| source.open_in(directory)) {
            Some((file, stat)) => {
                let mut input = Self::with_stat(source, file, stat, observer);
                input.local = (stat.len <= LONG_STREAM).then(LocalReading::default);
                Ok(input)
            }
            None => Self::open(source, observer),
        }
    }

    pub(crate) fn new(
        source: &InputSource,
        file: File,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let stat = os::stat_file(&file).map_err(DiskError::Open).about(&source.name())?;
        Ok(Self::with_stat(source, file, stat, observer))
    }

    fn with_stat(
        source: &InputSource,
        mut file: File,
        stat: Stat,
        observer: &'a dyn Observer,
    ) -> Self {
        let name = source.name();
        let span = seekable_range(
            &mut file,
            &stat,
            matches!(source, InputSource::Path(_) | InputSource::File { .. }),
        );
        let (position, end) = span.map_or((0, None), |span| (span.start, Some(span.end)));
        let furthest = AtomicU64::new(0);
        let seen = SystemTime::now();
        let source = source.clone();
        let input = Self {
            source,
            name,
            stat,
            file,
            observer,
            seen,
            start: position,
            position,
            end,
            furthest,
            has_ended: false,
            is_searching: false,
            typed: None,
            local: None,
        };
        if end.is_some_and(|end| end > LONG_STREAM) {
            os::advise_sequential_reads(&input.file);
        }
        if input.is_terminal() {
            observer.on_terminal();
        }
        input
    }

    pub(crate) fn is_seekable(&self) -> bool {
        self.end.is_some()
    }

    /// Goes back to where the file stood when it was opened.
    pub(crate) fn restart(&mut self) -> Result<(), Error> {
        self.position = self.file.seek(SeekFrom::Start(self.start)).map_err(Error::read)?;
        self.furthest = AtomicU64::new(0);
        self.local = None;
        self.has_ended = false;
        Ok(())
    }

    /// Starts a second reading of a regular file. Only later changes count from now on.
    pub(crate) fn restart_as_it_is_now(&mut self) -> Result<(), Error> {
        self.stat = os::stat_file(&self.file).map_err(Error::read)?;
        self.seen = SystemTime::now();
        self.end = Some(self.stat.len);
        self.restart()
    }

    /// Reads the first `len` bytes once more, and returns their BLAKE3 hash.
    pub(crate) fn hash_again(&self, len: u64) -> Result<blake3::Hash, Error> {
        const PIECE_LEN: u64 = 128 << 10;
        let mut span = Span::new(&self.file, self.start..self.start + len);
        let mut hashing = HashingReader::new(&mut span);
        let mut buffer = Zeroizing::new(vec![0; PIECE_LEN as usize]);
        for offset in (0..len).step_by(PIECE_LEN as usize) {
            let piece_len = (len - offset).min(PIECE_LEN) as usize;
            let piece = IoSliceMut::new(&mut buffer[..piece_len]);
            source::fill(&mut hashing, &mut [piece], piece_len)?;
        }
        Ok(hashing.hash())
    }

    /// Reads a terminal to the end of its input, even past armor's END line.
    pub(crate) fn read_typed_plaintext(&mut self) -> Result<(), Error> {
        self.read_typed(None)
    }

    /// All that is typed is read at once, so that none of it is left for a prompt or the shell.
    fn read_typed(&mut self, end_line: Option<&[u8]>) -> Result<(), Error> {
        let text = os::read_typed(&self.file, end_line).map_err(Error::read)?;
        self.typed = text.map(io::Cursor::new);
        Ok(())
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.stat.kind == FileKind::Other && self.file.is_terminal()
    }

    /// Reads the header of a file that is only looked at, and is no part of the progress shown.
    pub(crate) fn peek(source: &InputSource) -> Result<LockedFile<Input<'static>>> {
        file::open(Input::open(source, &NoObserver)?, Strictness::Strict).about(&source.name())
    }

    /// The contents of a small regular file, read without moving on in it.
    pub(crate) fn read_whole(&self) -> Result<Zeroizing<Vec<u8>>, Error> {
        let mut bytes = Zeroizing::new(Vec::with_capacity(self.stat.len as usize));
        let mut span = Span::new(&self.file, 0..self.stat.len);
        source::append(&mut span, &mut bytes, self.stat.len as usize).map(|_| bytes)
    }

    /// The first 4 KiB of a regular file, read without moving on in it.
    pub(crate) fn first_bytes(&self) -> Option<Zeroizing<Vec<u8>>> {
        const LEN: usize = 4096;
        if self.stat.kind != FileKind::Regular || self.stat.len == 0 {
            return None;
        }
        let mut bytes = Zeroizing::new(vec![0; LEN]);
        let len = os::read_at(&self.file, &mut [IoSliceMut::new(&mut bytes)], 0).ok()?;
        bytes.truncate(len);
        Some(bytes)
    }

    /// The BLAKE3 hash of all that is left.
    pub(crate) fn hash(mut self) -> Result<blake3::Hash> {
        let mut hasher = blake3::Hasher::new();
        self.for_each_piece(|piece| _ = hasher.update(piece))?;
        Ok(hasher.finalize())
    }

    /// Reads to the end.
    pub(crate) fn for_each_piece(&mut self, mut take: impl FnMut(&[u8])) -> Result<()> {
        let mut buffer = Zeroizing::new(vec![0; 64 << 10]);
        loop {
            match source::fill(self, &mut [IoSliceMut::new(&mut buffer)], 1).about(&self.name)? {
                0 => return Ok(()),
                len => take(&buffer[..len]),
            }
        }
    }

    /// Windows moves a file's cursor in a read at an offset, so there only `position` can be trusted.
    fn read_once(&mut self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        if let Some(local) = &mut self.local {
            local.read_at(&self.file, self.stat.len, buffers, self.position)
        } else if os::READ_AT_MOVES_CURSOR && self.is_seekable() {
            os::read_at(&self.file, buffers, self.position)
        } else {
            os::read(&self.file, buffers)
        }
    }

    /// Waits a moment for more, so that a writer that is about to go on or end is not remarked on.
    fn has_stalled(&self) -> bool {
        for _ in 0..20 {
            if self.is_ready() {
                return false;
            }
            thread::sleep(Duration::from_millis(10));
        }
        true
    }

    /// How the file has changed since it was opened, if it has.
    pub(crate) fn modification(&self) -> Option<Modification> {
        if self.stat.kind != FileKind::Regular {
            return None;
        }
        os::stat_file(&self.file)
            .map_or(Some(Modification::Rewritten), |now| self.stat.modification(&now))
    }
}

/// Whether a file starts as our files do, binary or armored. A file that cannot be read does not.
pub(crate) fn starts_as_encrypted(source: &InputSource) -> bool {
    let mut start = Vec::new();
    let len = ARMOR_BEGIN.len() as u64;
    let read = source.open().and_then(|file| file.take(len).read_to_end(&mut start));
    read.is_ok() && (start.starts_with(&MAGIC) || start == ARMOR_BEGIN)
}

fn seekable_range(file: &mut File, stat: &Stat, is_at_start: bool) -> Option<Range<u64>> {
    match stat.kind {
        FileKind::Regular if is_at_start => Some(0..stat.len),
        FileKind::Regular => Some(file.stream_position().ok()?..stat.len),
        FileKind::Block => {
            let start = file.stream_position().ok()?;
            // macOS gives a disk no length, so there it is read as a stream.
            let end = file.seek(SeekFrom::End(0)).ok().filter(|end| *end > 0)?;
            Some(file.seek(SeekFrom::Start(start)).ok()?..end)
        }
        _ => None,
    }
}

impl Source for Input<'_> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize, Error> {
        if self.has_ended || buffers.iter().all(|buffer| buffer.is_empty()) {
            return Ok(0);
        }
        if self.typed.is_none() && self.position == 0 && self.is_terminal() {
            self.read_typed(Some(ARMOR_END))?;
        }
        if let Some(typed) = &mut self.typed {
            return typed.read_vectored(buffers).map_err(Error::read);
        }
        if self.is_searching && self.has_stalled() {
            self.is_searching = false;
            self.observer.on_stalled_search(&self.name);
        }
        let len = loop {
            match self.read_once(buffers) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    os::wait_readable(&self.file);
                }
                result => break result.map_err(Error::read)?,
            }
        };
        let read = self.position..self.position + len as u64;
        if self.stat.kind == FileKind::Fifo && read.contains(&LONG_STREAM) {
            os::enlarge_pipe(&self.file);
        }
        self.position = read.end;
        self.has_ended = len == 0;
        self.observer.on_read(len as u64);
        Ok(len)
    }

    fn set_searching(&mut self, is_searching: bool) {
        // Windows cannot tell us that a pipe has stalled.
        self.is_searching = is_searching && cfg!(unix) && !self.is_terminal();
    }

    fn is_ready(&self) -> bool {
        self.end.is_some() || self.typed.is_some() || os::is_readable_now(&self.file)
    }

    fn likely_len(&self) -> Option<u64> {
        self.end?.checked_sub(self.position).filter(|len| *len > 0 || self.position > 0)
    }

    /// A small file is read in order, because it may be one under /proc whose size is made up.
    fn span(&self) -> Option<Span<'_>> {
        let len = self.likely_len().filter(|len| *len > LONG_STREAM)?;
        Some(Span::new(self, self.position..self.position + len))
    }

    fn extent(&mut self) -> Option<Range<u64>> {
        Some(self.position..self.end?)
    }

    fn jump(&mut self, offset: u64) -> Result<(), Error> {
        self.seek(SeekFrom::Start(offset)).map(drop).map_err(Error::read)
    }
}

impl Seek for Input<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.end.ok_or(io::ErrorKind::NotSeekable)?;
        let target = match target {
            // The file's own cursor may have been moved by a read at an offset.
            SeekFrom::Current(step) => {
                let offset = self.position.checked_add_signed(step);
                SeekFrom::Start(offset.ok_or(io::ErrorKind::InvalidInput)?)
            }
            other => other,
        };
        self.position = self.file.seek(target)?;
        self.local = None;
        self.has_ended = false;
        Ok(self.position)
    }
}

impl ReadAt for File {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        os::read_at(self, buffers, offset)
    }
}

impl ReadAt for Input<'_> {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        let len = os::read_at(&self.file, buffers, offset)?;
        self.furthest.fetch_max(offset + len as u64, Ordering::Relaxed);
        self.observer.on_read(len as u64);
        Ok(len)
    }
}

/// Whoever shares the descriptor goes on from where we stopped, as after any other reader.
impl Drop for Input<'_> {
    fn drop(&mut self) {
        if let furthest @ 1.. = *self.furthest.get_mut() {
            let _ = self.file.seek(SeekFrom::Start(furthest));
        }
    }
}
