//! Fetching pieces in the order in which their files need them. Other threads read, decompress and
//! check them ahead of time.

use std::collections::{HashSet, VecDeque};
use std::iter::Peekable;
use std::ops::Range;
use std::thread::Scope;
use std::{io, mem};

use super::part_log::PartLog;
use crate::archive::MemberDecoder;
use crate::failure::{Failure, HistoryError, Result};
use crate::format::Strictness;
use crate::history::input::Access;
use crate::history::parts::PartCondition;
use crate::history::reader::{HistoryReader, OpenFile};
use crate::history::snapshot::{PartNumber, Snapshot, StoredPiece};
use crate::threads::Workers;

/// A job has about this much data, so that neighbouring pieces are read without a seek.
const JOB_LEN: u64 = 1 << 20;
const JOBS_PER_THREAD: usize = 2;
const MAX_THREADS: usize = 8;
/// All the threads together keep this many parts open.
const MAX_OPEN_PARTS: usize = 32;

#[derive(Default)]
struct Job {
    pieces: Vec<StoredPiece>,
    bytes: Vec<u8>,
    /// For each piece, its place in `bytes` once it has been checked.
    results: VecDeque<Result<Range<usize>>>,
    /// The damage that has cost no piece.
    repairs: Vec<(PartNumber, PartCondition)>,
}

/// One thread's view of the history.
struct Fetcher<'a> {
    reader: &'a HistoryReader<'a>,
    snapshot: &'a Snapshot,
    /// The most recently used part comes first.
    open_parts: VecDeque<(PartNumber, OpenFile<'a>)>,
    max_open_parts: usize,
    /// The parts that could not be opened, and are not tried again.
    unopened: HashSet<PartNumber>,
    decoder: MemberDecoder,
}

fn fetch_all(fetcher: &mut Fetcher<'_>, job: &mut Job) -> io::Result<()> {
    job.bytes.clear();
    for piece in &job.pieces {
        job.results.push_back(fetcher.fetch(piece, &mut job.bytes));
        if let Some((part, file)) = fetcher.open_parts.front()
            && let Some(health) = file.plaintext.report().parity_losses()
        {
            job.repairs.push((*part, PartCondition::Repaired(health)));
        }
    }
    Ok(())
}

impl Fetcher<'_> {
    fn fetch(&mut self, piece: &StoredPiece, output: &mut Vec<u8>) -> Result<Range<usize>> {
        self.bring_to_front(piece.part)?;
        let plaintext = &mut self.open_parts[0].1.plaintext;
        let data = self.decoder.decode(
            plaintext,
            piece.offset.into(),
            piece.len.get() as usize,
            output,
        )?;
        if self.snapshot.series.digest_of_bytes(&output[data.clone()]) == piece.digest {
            Ok(data)
        } else {
            Err(HistoryError::PartUnlike.into())
        }
    }

    fn bring_to_front(&mut self, part: PartNumber) -> Result<()> {
        let position = self.open_parts.iter().position(|(open, _)| *open == part);
        if let Some(open) = position.and_then(|position| self.open_parts.remove(position)) {
            self.open_parts.push_front(open);
            return Ok(());
        }
        // The first failure is the one that is reported.
        if !self.unopened.insert(part) {
            return Err(Failure::from(HistoryError::PartMissing));
        }
        self.open_parts.truncate(self.max_open_parts - 1);
        let path = self.reader.history.part_path(&self.snapshot.parts[part as usize].id);
        self.open_parts
            .push_front((part, self.reader.open(&path, Access::Random, Strictness::Salvage)?));
        self.unopened.remove(&part);
        Ok(())
    }
}

/// Gives the bytes of a fixed sequence of pieces, one after another.
pub(super) struct PieceStream<'a> {
    unrequested: Peekable<Box<dyn Iterator<Item = StoredPiece> + 'a>>,
    workers: Workers<Fetcher<'a>, Job>,
    jobs_in_flight: usize,
    current: Job,
}

impl<'a> PieceStream<'a> {
    pub(super) fn new<'scope>(
        scope: &'scope Scope<'scope, '_>,
        log: &PartLog<'a>,
        pieces: Box<dyn Iterator<Item = StoredPiece> + 'a>,
    ) -> Self
    where
        'a: 'scope,
    {
        let PartLog { reader, snapshot, .. } = *log;
        let mut unrequested = pieces.peekable();
        let threads =
            if unrequested.peek().is_some() { reader.worker_count().min(MAX_THREADS) } else { 0 };
        let new_fetcher = || Fetcher {
            reader,
            snapshot,
            open_parts: VecDeque::new(),
            max_open_parts: MAX_OPEN_PARTS / threads.max(1),
            unopened: HashSet::new(),
            decoder: MemberDecoder::default(),
        };
        let workers = Workers::scoped(scope, threads, new_fetcher, fetch_all);
        Self { unrequested, workers, jobs_in_flight: 0, current: Job::default() }
    }

    /// The bytes of the next piece, which is `piece`. If it is lost, that is reported to `log`.
    pub(super) fn next(&mut self, piece: &StoredPiece, log: &mut PartLog<'_>) -> Option<&[u8]> {
        if self.current.results.is_empty() {
            self.request_more();
            self.current = self.workers.take_beyond(0).ok()??;
            self.jobs_in_flight -= 1;
            for (part, condition) in self.current.repairs.drain(..) {
                log.note(part, condition);
            }
        }
        match self.current.results.pop_front()? {
            Ok(data) => Some(&self.current.bytes[data]),
            Err(failure) => {
                log.report(piece.part, failure);
                None
            }
        }
    }

    fn request_more(&mut self) {
        let wanted = (JOBS_PER_THREAD * self.workers.threads()).max(1);
        while self.jobs_in_flight < wanted && self.unrequested.peek().is_some() {
            // The job that has just been used up lends its buffers.
            let mut job = mem::take(&mut self.current);
            job.pieces.clear();
            let mut len = 0;
            while let Some(piece) = self.unrequested.next_if(|_| len < JOB_LEN) {
                len += u64::from(piece.len.get());
                job.pieces.push(piece);
            }
            self.workers.give(job);
            self.jobs_in_flight += 1;
        }
    }
}
