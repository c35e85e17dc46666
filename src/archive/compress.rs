//! Cutting a tar into zstd frames, compressing the frames in parallel, and writing them in order.

use std::io::Write;
use std::{io, mem};

use zstd::bulk::Compressor;

use super::framing::{Frame, HEADER_LEN, Marker, TRAILER_LEN};
use super::index::{IndexWriter, frame_record};
use crate::error::{Error, Result};
use crate::file;
use crate::size::Size;
use crate::threads::Workers;

/// How much of the tar goes into a frame. A larger frame would compress only a little better, and
/// more data would be lost when one is damaged.
const FRAME_LEN: usize = 4 << 20;
/// The limit on frames that are being compressed at once. Each takes twice its length in memory.
const MAX_IN_FLIGHT: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Padding {
    None,
    Padme,
}

/// Rounds `len` up as Padmé does (Nikitin and others, PETS 2019). The result has no more significant
/// bits than its exponent has bits, which costs at most 12%, and 3% for a length of megabytes.
pub(super) fn padme(len: u64) -> u64 {
    let exponent = len.max(2).ilog2();
    len.next_multiple_of(1 << (exponent - exponent.ilog2() - 1))
}

/// The work on one frame. A job is used again for a later frame, to save allocating.
#[derive(Default)]
struct Job {
    /// Only the first `filled` bytes count.
    tar: Vec<u8>,
    filled: usize,
    tar_offset: u64,
    first_entry: Option<u64>,
    /// The index records of the entries that start in this frame.
    records: Vec<u8>,
    level: i32,
    compressed: Vec<u8>,
}

fn compress(compressor: &mut Option<Compressor<'static>>, job: &mut Job) -> io::Result<()> {
    let compressor = match compressor {
        Some(compressor) => compressor,
        none => none.insert(Compressor::new(job.level)?),
    };
    job.compressed.clear();
    job.compressed.try_reserve(zstd::zstd_safe::compress_bound(job.filled))?;
    compressor.compress_to_buffer(&job.tar[..job.filled], &mut job.compressed).map(drop)
}

pub(super) struct FrameCompressor<W> {
    output: file::Writer<W>,
    /// How much plaintext `output` has been given.
    offset: u64,
    level: i32,
    worker_count: usize,
    current: Job,
    workers: Workers<Option<Compressor<'static>>, Job>,
    index: IndexWriter,
}

impl<W: Write> FrameCompressor<W> {
    pub(super) fn new(output: file::Writer<W>, level: i32, threads: usize) -> Self {
        // The calling thread mostly reads and writes, so it is not counted among the compressing
        // threads.
        let worker_count = if threads > 1 { (threads + 1).min(MAX_IN_FLIGHT) } else { 0 };
        Self {
            output,
            offset: 0,
            level,
            worker_count,
            current: Job::default(),
            workers: Workers::new(worker_count, compress),
            index: IndexWriter::default(),
        }
    }

    pub(super) fn tar_offset(&self) -> u64 {
        self.current.tar_offset + self.current.filled as u64
    }

    /// Notes that an entry starts at the current tar offset. `record` is the entry's index record.
    pub(super) fn start_entry(&mut self, record: &[u8]) -> Result<()> {
        self.next_buffer(0)?;
        let offset = self.tar_offset();
        self.current.first_entry.get_or_insert(offset);
        self.current.records.extend_from_slice(record);
        Ok(())
    }

    /// Returns a buffer for up to `wanted` more bytes. The bytes become part of the tar when
    /// [`Self::advance`] is called.
    pub(super) fn next_buffer(&mut self, wanted: u64) -> Result<&mut [u8]> {
        if self.current.filled == FRAME_LEN {
            self.end_frame()?;
        }
        let Job { tar, filled, .. } = &mut self.current;
        let end = *filled + wanted.min((FRAME_LEN - *filled) as u64) as usize;
        let out_of_memory = Error::Memory { purpose: "compression", size: Size(FRAME_LEN as u64) };
        tar.try_reserve_exact(FRAME_LEN - tar.len()).or(Err(out_of_memory))?;
        tar.resize(tar.len().max(end), 0);
        Ok(&mut tar[*filled..end])
    }

    pub(super) fn advance(&mut self, len: usize) {
        self.current.filled += len;
    }

    fn end_frame(&mut self) -> Result<()> {
        let tar_offset = self.tar_offset();
        self.workers.give(Job { level: self.level, ..mem::take(&mut self.current) });
        // The job of a frame that has been written lends its buffers to the next frame.
        self.current = self.write_oldest_frame(self.worker_count)?.unwrap_or_default();
        self.current.tar_offset = tar_offset;
        self.current.filled = 0;
        Ok(())
    }

    /// Writes the oldest frame if more than `in_flight` are waiting, and returns its job.
    fn write_oldest_frame(&mut self, in_flight: usize) -> Result<Option<Job>> {
        let Some(mut job) = self.workers.take_beyond(in_flight).map_err(Error::write)? else {
            return Ok(None);
        };
        let records = mem::take(&mut job.records);
        self.write_frame(job.tar_offset, job.first_entry.take(), &records, &job.compressed)?;
        Ok(Some(job))
    }

    fn write_frame(
        &mut self,
        tar_offset: u64,
        first_entry: Option<u64>,
        records: &[u8],
        compressed: &[u8],
    ) -> Result<()> {
        let offset = self.offset;
        if first_entry.is_some() {
            self.index.add(&[&frame_record(offset), records].concat()).map_err(Error::write)?;
        }
        let marker = Marker { offset, tar_offset, first_entry, len: compressed.len() as u64 };
        self.write(Frame::Marker(marker), compressed)
    }

    /// Adds a frame that holds exactly one entry, with the index record `record`. Returns the offset
    /// of the frame's marker.
    pub(super) fn add_compressed(
        &mut self,
        record: Vec<u8>,
        tar_len: usize,
        compressed: &[u8],
    ) -> Result<u64> {
        self.write_waiting_frames()?;
        let offset = self.offset;
        let tar_offset = self.tar_offset();
        self.write_frame(tar_offset, Some(tar_offset), &record, compressed)?;
        self.current.tar_offset += tar_len as u64;
        Ok(offset)
    }

    fn write_waiting_frames(&mut self) -> Result<()> {
        if self.current.filled > 0 {
            self.end_frame()?;
        }
        while self.write_oldest_frame(0)?.is_some() {}
        Ok(())
    }

    fn write(&mut self, frame: Frame, contents: &[u8]) -> Result<()> {
        for mut bytes in [&frame.to_bytes(self.offset), contents] {
            self.offset += bytes.len() as u64;
            while !bytes.is_empty() {
                bytes = &bytes[self.output.frames.write(bytes)?..];
            }
        }
        Ok(())
    }

    /// Writes the remaining frames and the index, and ends the encrypted file.
    pub(super) fn finish(mut self, padding: Padding) -> Result<W> {
        self.write_waiting_frames()?;
        let blocks = mem::take(&mut self.index).finish().map_err(Error::write)?;
        if padding == Padding::Padme {
            let index_len: usize = blocks.iter().map(|block| HEADER_LEN + block.len()).sum();
            let least_len = self.offset + (HEADER_LEN + index_len + TRAILER_LEN) as u64;
            let zeros = vec![0; (padme(least_len) - least_len) as usize];
            self.write(Frame::Padding(zeros.len()), &zeros)?;
        }
        let index_offset = self.offset;
        for block in blocks {
            self.write(Frame::IndexBlock(block.len()), &block)?;
        }
        self.write(Frame::Trailer { index_offset }, &[])?;
        self.output.finish()
    }
}
