//! The frame engine. Each thread reads, processes and writes its own batch, so the data stays in
//! its cache. Only the writes take turns, which also makes the first failure the one reported.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use super::batch::{Batch, Ending, frames_in_batch};
use super::feed::Feed;
use super::outlet::{Outcome, Outlet};
use super::plan::Plan;
use super::source::{FileTail, Patient, ReadAt, Source, Stream};
use super::turn::Turn;
use crate::fault::Fault;

/// One thread does this much alone, so that small inputs start no others.
const SOLO_LEN: u64 = 2 << 20;
/// All threads' batches together.
const MEMORY_BUDGET: usize = 64 << 20;

/// The engine on the caller's thread alone, for readers and writers that cannot leave it.
pub(crate) fn run_serial(
    plan: &Plan<'_>,
    reader: &mut dyn Read,
    writer: &mut dyn Write,
) -> Result<Outcome, Fault> {
    let mut batch = Batch::new(plan.layout(), frames_in_batch(plan.layout().chunk_len()))?;
    let mut feed = Feed::new(plan.input_side(), 0..plan.frames().end);
    let mut outlet = Outlet::new(plan.on_damage());
    while feed.next_frame().is_some() {
        let verdict = feed.fill(&mut batch, reader).and_then(|()| plan.apply(&mut batch));
        outlet.deliver(&batch, verdict, writer)?;
    }
    Ok(outlet.finish())
}

pub(crate) fn run(
    plan: &Plan<'_>,
    source: Source<'_>,
    writer: &mut (dyn Write + Send),
    threads: usize,
) -> Result<Outcome, Fault> {
    let (layout, side, wanted) = (plan.layout(), plan.input_side(), plan.frames());
    let unit_len = side.unit_len(layout) as u64;
    let mut file_tail;
    let (bulk, stream, likely_len): (_, &mut dyn Stream, _) = match source {
        Source::Stream { stream, likely_len } => (None, stream, likely_len),
        // Parallel reads of a changing file could each see a different end. So they take only
        // frames that were full at the start, and one reader goes on from there.
        Source::File { file, span } => {
            let full_frames = (span.end - span.start) / unit_len;
            let frames = wanted.start.min(full_frames)..wanted.end.min(full_frames);
            file_tail = FileTail { file, offset: span.start + frames.end * unit_len };
            let len = (frames.end - frames.start) * unit_len;
            (Some(Bulk { file, offset: span.start, frames }), &mut file_tail, Some(len))
        }
    };
    let bulk_frames = bulk.as_ref().map_or(0..0, |bulk| bulk.frames.clone());
    let likely_frames = likely_len.map_or(u64::MAX, |len| len / unit_len + 1);
    let batch_frames = likely_frames.min(frames_in_batch(layout.chunk_len()) as u64) as usize;
    let threads = threads.min(MEMORY_BUDGET / (batch_frames * layout.chunk_len()));

    let pipeline = Pipeline {
        plan,
        bulk,
        next_in_bulk: AtomicU64::new(bulk_frames.start),
        tail: Mutex::new((Feed::new(side, bulk_frames.end..wanted.end), stream)),
        turn: Turn::new(bulk_frames.start),
        exit: Mutex::new(Exit { outlet: Outlet::new(plan.on_damage()), writer, result: Ok(()) }),
    };
    let mut batch = Batch::new(layout, batch_frames)?;
    let solo_end = bulk_frames.start + SOLO_LEN.div_ceil(layout.chunk_len() as u64);
    if pipeline.work(&mut batch, solo_end) {
        thread::scope(|scope| {
            for _ in 1..threads {
                let help = || {
                    Batch::new(layout, batch_frames)
                        .map(|mut own| pipeline.work(&mut own, u64::MAX))
                };
                // Without memory or threads for helpers, the work is only slower.
                let _ = thread::Builder::new().spawn_scoped(scope, help);
            }
            pipeline.work(&mut batch, u64::MAX);
        });
    }
    let Exit { outlet, result, .. } =
        pipeline.exit.into_inner().unwrap_or_else(PoisonError::into_inner);
    let outcome = outlet.finish();
    result.map(|()| outcome)
}

struct Pipeline<'a, 's> {
    plan: &'a Plan<'a>,
    bulk: Option<Bulk<'a>>,
    next_in_bulk: AtomicU64,
    tail: Mutex<(Feed, &'s mut dyn Stream)>,
    turn: Turn,
    exit: Mutex<Exit<'a>>,
}

/// The frames that threads can read side by side. Frame 0 is at `offset`.
struct Bulk<'a> {
    file: &'a dyn ReadAt,
    offset: u64,
    frames: Range<u64>,
}

struct Exit<'a> {
    outlet: Outlet<'a>,
    writer: &'a mut (dyn Write + Send),
    result: Result<(), Fault>,
}

impl Pipeline<'_, '_> {
    /// Returns true if it paused because frame `pause_at` was reached.
    fn work(&self, batch: &mut Batch, pause_at: u64) -> bool {
        let _guard = StopOnPanic(&self.turn);
        while !self.turn.is_stopped() {
            if self.turn.next_frame() >= pause_at {
                return pause_at != u64::MAX;
            }
            let Some(filled) = self.fill_from_bulk(batch).or_else(|| self.fill_from_tail(batch))
            else {
                break;
            };
            let verdict = filled.and_then(|()| self.plan.apply(batch));
            let goes_on = verdict.is_ok();
            if !self.turn.wait_for(batch.first) {
                break;
            }
            let exit = &mut *lock(&self.exit);
            exit.result = exit.outlet.deliver(batch, verdict, exit.writer);
            if goes_on && exit.result.is_ok() && batch.ending == Ending::More {
                self.turn.pass_to(batch.first + batch.full_frames as u64);
            } else {
                self.turn.stop();
            }
        }
        false
    }

    fn fill_from_bulk(&self, batch: &mut Batch) -> Option<Result<(), Fault>> {
        let Bulk { file, offset, frames } = self.bulk.as_ref()?;
        let capacity = batch.capacity() as u64;
        let first = self.next_in_bulk.fetch_add(capacity, Ordering::Relaxed);
        let count =
            frames.end.checked_sub(first).filter(|count| *count > 0)?.min(capacity) as usize;
        (batch.first, batch.full_frames, batch.ending) = (first, count, Ending::More);

        let side = self.plan.input_side();
        let unit_len = side.unit_len(batch.layout);
        let (start, len) = (offset + first * unit_len as u64, count * unit_len);
        let mut filled = 0;
        while filled < len {
            match file.read_at(&mut batch.inlets(side, filled..len), start + filled as u64) {
                Ok(0) => return Some(Err(Fault::Shrank)),
                Ok(got) => filled += got,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Some(Err(Fault::Read(error))),
            }
        }
        Some(Ok(()))
    }

    fn fill_from_tail(&self, batch: &mut Batch) -> Option<Result<(), Fault>> {
        let (feed, stream) = &mut *lock(&self.tail);
        let frame = feed.next_frame()?;
        Some(feed.fill(batch, &mut Patient { stream: *stream, turn: &self.turn, frame }))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Or the other threads would wait for ever for the turn of one that died.
struct StopOnPanic<'a>(&'a Turn);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.stop();
        }
    }
}
