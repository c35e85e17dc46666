//! Turning large files into pieces. The calling thread reads, cuts and writes, and the others hash and
//! compress.

use std::collections::VecDeque;
use std::ops::Range;
use std::{io, mem};

use super::catalog::{Lookup, SharedCatalog};
use super::cutter::Cutter;
use super::part_writer::PartWriter;
use super::settings::ReadFn;
use crate::archive::MemberEncoder;
use crate::error::Error;
use crate::failure::Result;
use crate::history::snapshot::{Digest, Hole, MAX_PIECE_LEN, Piece, PieceNumber, Series};
use crate::threads::Workers;

/// Data is cut just after it is read, in steps that fit the CPU's cache.
const READ_LEN: usize = 128 << 10;
/// A job has at least this much data, so that the threads seldom wake each other.
const JOB_LEN: usize = 1 << 20;
const BUFFER_LEN: usize = JOB_LEN + MAX_PIECE_LEN + READ_LEN;
const MAX_THREADS: usize = 16;
const JOBS_PER_THREAD: usize = 2;

enum Segment {
    Data {
        bytes: Range<usize>,
        digest: Digest,
        /// The piece's place among the job's frames. A piece that is known already has no frame.
        frame: Range<usize>,
    },
    Hole(u64),
}

/// Some pieces and holes, of one file or several. A job is used again, to save allocating.
struct Job {
    series: Series,
    catalog: SharedCatalog,
    level: i32,
    bytes: Vec<u8>,
    /// How much of `bytes` the segments cover.
    cut_len: usize,
    segments: Vec<Segment>,
    frames: Vec<u8>,
}

fn hash_and_compress(encoder: &mut MemberEncoder, job: &mut Job) -> io::Result<()> {
    job.frames.clear();
    for segment in &mut job.segments {
        let Segment::Data { bytes, digest, frame } = segment else { continue };
        let data = &job.bytes[bytes.clone()];
        *digest = job.series.digest_of_bytes(data);
        if matches!(job.catalog.read().find_piece(digest), Lookup::Found(_)) {
            continue;
        }
        let start = job.frames.len();
        encoder.encode(&piece_name(digest), data, job.level, &mut job.frames)?;
        *frame = start..job.frames.len();
    }
    Ok(())
}

fn piece_name(digest: &Digest) -> Vec<u8> {
    base16ct::lower::encode_string(digest).into_bytes()
}

pub(super) struct PiecePipeline {
    cutter: Cutter,
    workers: Workers<MemberEncoder, Job>,
    job: Job,
    /// The pieces and holes that are in the catalog, in the order in which they were added here.
    pub finished: VecDeque<PieceNumber>,
}

impl PiecePipeline {
    pub(super) fn new(
        series: &Series,
        catalog: &SharedCatalog,
        level: i32,
        threads: usize,
    ) -> Self {
        let worker_count = if threads > 1 { threads.min(MAX_THREADS) } else { 0 };
        Self {
            cutter: Cutter::new(series),
            workers: Workers::new(worker_count, hash_and_compress),
            job: Job::new(series, catalog, level),
            finished: VecDeque::new(),
        }
    }

    pub(super) fn add_hole(&mut self, len: u64) {
        self.job.segments.push(Segment::Hole(len));
    }

    /// Cuts all that `read` gives into pieces, and returns their number.
    pub(super) fn add_data(
        &mut self,
        read: ReadFn<'_>,
        parts: &mut PartWriter<'_>,
    ) -> Result<usize> {
        let mut count = 0;
        let mut filled = self.job.cut_len;
        let mut has_ended = false;
        self.cutter.reset();
        loop {
            let Job { bytes, cut_len, segments, .. } = &mut self.job;
            let uncut = *cut_len..filled;
            let len = match self.cutter.next_cut(&bytes[uncut.clone()]) {
                Some(len) => len,
                None if !has_ended => {
                    bytes.resize(bytes.len().max(filled + READ_LEN), 0);
                    let len = read(&mut bytes[filled..filled + READ_LEN])?;
                    filled += len;
                    has_ended = len == 0;
                    continue;
                }
                None if uncut.is_empty() => return Ok(count),
                None => uncut.len(),
            };
            segments.push(Segment::Data {
                bytes: *cut_len..*cut_len + len,
                digest: Digest::default(),
                frame: 0..0,
            });
            *cut_len += len;
            count += 1;
            if *cut_len >= JOB_LEN {
                filled = self.submit(filled, parts)?;
            }
        }
    }

    /// Hands the job to a worker. The bytes from its last cut up to `filled` move to the next job, and
    /// their length is returned.
    fn submit(&mut self, filled: usize, parts: &mut PartWriter<'_>) -> Result<usize> {
        let in_flight = (JOBS_PER_THREAD * self.workers.threads()).saturating_sub(1);
        let spare = self.store_oldest_job(in_flight, parts)?;
        let next =
            spare.unwrap_or_else(|| Job::new(&self.job.series, &self.job.catalog, self.job.level));
        let full = mem::replace(&mut self.job, next);
        let uncut = &full.bytes[full.cut_len..filled];
        let uncut_len = uncut.len();
        self.job.bytes.resize(self.job.bytes.len().max(uncut_len), 0);
        self.job.bytes[..uncut_len].copy_from_slice(uncut);
        self.workers.give(full);
        Ok(uncut_len)
    }

    /// Waits until everything that has been added is in [`Self::finished`].
    pub(super) fn drain(&mut self, parts: &mut PartWriter<'_>) -> Result<()> {
        if !self.job.segments.is_empty() {
            self.submit(self.job.cut_len, parts)?;
        }
        while self.store_oldest_job(0, parts)?.is_some() {}
        Ok(())
    }

    /// Stores the pieces of the oldest job if more than `in_flight` are waiting, and returns it empty.
    fn store_oldest_job(
        &mut self,
        in_flight: usize,
        parts: &mut PartWriter<'_>,
    ) -> Result<Option<Job>> {
        let Some(mut job) = self.workers.take_beyond(in_flight).map_err(Error::write)? else {
            return Ok(None);
        };
        for segment in job.segments.drain(..) {
            let number = match segment {
                Segment::Hole(len) => job.catalog.write().add_piece(Piece::Hole(Hole(len))),
                Segment::Data { bytes, digest, frame } => {
                    // An earlier job may have stored the same piece since the worker looked.
                    let lookup = job.catalog.read().find_piece(&digest);
                    match lookup {
                        Lookup::Found(number) => number,
                        Lookup::Missing(age) => parts.add_piece(
                            &piece_name(&digest),
                            digest,
                            bytes.len(),
                            &job.frames[frame],
                            age,
                        )?,
                    }
                }
            };
            self.finished.push_back(number);
        }
        job.cut_len = 0;
        Ok(Some(job))
    }
}

impl Job {
    fn new(series: &Series, catalog: &SharedCatalog, level: i32) -> Self {
        Self {
            series: series.clone(),
            catalog: catalog.clone(),
            level,
            bytes: Vec::with_capacity(BUFFER_LEN),
            cut_len: 0,
            segments: Vec::new(),
            frames: Vec::new(),
        }
    }
}
