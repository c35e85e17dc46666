//! An open input of any kind, as the engine reads it.

use std::fs::File;
use std::io::{self, IoSliceMut, IsTerminal, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use zeroize::Zeroizing;

use super::direct::LONG_STREAM;
use super::transfer::transfer;
use crate::cli::args::Threads;
use crate::cli::os::{self, Kind, Stat};
use crate::cli::place::Place;
use crate::cli::report::{About, Failure, Name, Problem, Progress};
use crate::fault::Fault;
use crate::stream::{Outcome, Plan, ReadAt, Source, Stream};

pub(crate) struct Input<'a> {
    pub place: Place,
    pub name: Name,
    /// As it was when opened.
    pub stat: Stat,
    pub file: File,
    progress: &'a Progress,
    position: u64,
    /// Where it claims to end, if it can seek. Only a read says where it does.
    end: Option<u64>,
    /// The furthest that `read_at` has reached.
    furthest: AtomicU64,
    /// A terminal gives more after an end of input, which must not be taken for the same stream.
    has_ended: bool,
}

impl<'a> Input<'a> {
    pub(crate) fn open(place: &Place, progress: &'a Progress) -> Result<Self, Failure> {
        let name = place.name();
        let open = || {
            let mut file = place.open()?;
            let stat = os::stat_file(&file)?;
            let span = span(&mut file, &stat, matches!(place, Place::Path(_) | Place::File { .. }));
            Ok((file, stat, span))
        };
        let (file, stat, span) = open().map_err(Problem::Open).about(&name)?;
        let (position, end) = span.map_or((0, None), |span| (span.start, Some(span.end)));
        let furthest = AtomicU64::new(0);
        let place = place.clone();
        let input =
            Self { place, name, stat, file, progress, position, end, furthest, has_ended: false };
        if input.is_terminal() {
            progress.mute();
        }
        Ok(input)
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.stat.kind == Kind::Other && self.file.is_terminal()
    }

    /// How much it claims to have left.
    pub(crate) fn likely_len(&self) -> Option<u64> {
        self.end?.checked_sub(self.position).filter(|len| *len > 0 || self.position > 0)
    }

    /// The rest of it, if reading at offsets is possible and pays. A smaller file may be one
    /// under /proc or /sys, whose size is made up.
    pub(super) fn as_file(&self) -> Option<Source<'_>> {
        let len = self.likely_len().filter(|len| *len > LONG_STREAM)?;
        Some(Source::File { file: self, span: self.position..self.position + len })
    }

    pub(crate) fn run(
        &mut self,
        plan: &Plan<'_>,
        writer: &mut (dyn Write + Send),
        threads: Threads,
    ) -> Result<Outcome, Fault> {
        let likely_len = self.likely_len();
        match self.as_file() {
            Some(file) => transfer(plan, file, writer, threads),
            None => transfer(plan, Source::Stream { stream: self, likely_len }, writer, threads),
        }
    }

    /// The contents of a small regular file, read without moving on in it.
    pub(crate) fn peek_all(&self) -> Result<Zeroizing<Vec<u8>>, Fault> {
        let (mut bytes, mut len) = (Zeroizing::new(vec![0; self.stat.len as usize]), 0);
        while len < bytes.len() {
            let rest = &mut [IoSliceMut::new(&mut bytes[len..])];
            match os::read_at(&self.file, rest, len as u64).map_err(Fault::Read)? {
                0 => bytes.truncate(len),
                more => len += more,
            }
        }
        Ok(bytes)
    }

    /// Whether its contents were written to since it was opened.
    pub(crate) fn was_modified(&self) -> bool {
        let is_same = |now: Stat| (now.len, now.modified) == (self.stat.len, self.stat.modified);
        self.stat.kind == Kind::Regular && !os::stat_file(&self.file).is_ok_and(is_same)
    }
}

fn span(file: &mut File, stat: &Stat, is_at_start: bool) -> Option<Range<u64>> {
    match stat.kind {
        Kind::Regular if is_at_start => Some(0..stat.len),
        Kind::Regular => Some(file.stream_position().ok()?..stat.len),
        Kind::Block => {
            let start = file.stream_position().ok()?;
            let end = file.seek(SeekFrom::End(0)).ok()?;
            Some(file.seek(SeekFrom::Start(start)).ok()?..end)
        }
        _ => None,
    }
}

impl Read for Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_vectored(&mut [IoSliceMut::new(buffer)])
    }

    fn read_vectored(&mut self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        if self.has_ended || buffers.iter().all(|buffer| buffer.is_empty()) {
            return Ok(0);
        }
        let len = loop {
            match self.file.read_vectored(buffers) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    os::wait_readable(&self.file);
                }
                result => break result?,
            }
        };
        let read = self.position..self.position + len as u64;
        if self.stat.kind == Kind::Fifo && read.contains(&LONG_STREAM) {
            os::enlarge_pipe(&self.file);
        }
        (self.position, self.has_ended) = (read.end, len == 0);
        self.progress.advance(len as u64);
        Ok(len)
    }
}

impl Stream for Input<'_> {
    fn is_ready(&self) -> bool {
        self.end.is_some() || os::is_readable_now(&self.file)
    }
}

impl ReadAt for Input<'_> {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        let len = os::read_at(&self.file, buffers, offset)?;
        self.furthest.fetch_max(offset + len as u64, Ordering::Relaxed);
        self.progress.advance(len as u64);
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
