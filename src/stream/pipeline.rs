//! Running a whole input through the engine. Each thread reads, transforms and writes its own
//! buffer, so the data stays in its cache. Only the writes take turns, which also makes the first
//! failure in the file the one that is reported.

use std::io::{self, IoSliceMut, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::buffer::{Ending, FrameBuffer, frames_in_buffer};
use super::feed::Feed;
use super::outlet::{Outcome, Outlet};
use super::transform::Transform;
use super::turn::Turn;
use crate::error::{Error, Result};
use crate::mutex::lock;
use crate::source::{self, Source, Span};
use crate::threads::with_helpers;

/// Which threads run the pipeline. Only other threads need the source and writer to be `Send`.
pub(crate) trait Driver<S, W> {
    fn run(self, transform: &Transform<'_>, source: &mut S, writer: &mut W) -> Result<Outcome>;
}

/// The calling thread alone.
pub(crate) struct Serial;

impl<S: Source, W: Write> Driver<S, W> for Serial {
    fn run(self, transform: &Transform<'_>, source: &mut S, writer: &mut W) -> Result<Outcome> {
        let pipeline = Pipeline::<dyn Source, dyn Write>::new(transform, source, writer);
        pipeline.work(&mut pipeline.new_buffer()?, || false);
        pipeline.finish()
    }
}

/// Up to this many threads, the calling one included.
pub(crate) struct Parallel(pub usize);

impl<S: Source + Send, W: Write + Send> Driver<S, W> for Parallel {
    fn run(self, transform: &Transform<'_>, source: &mut S, writer: &mut W) -> Result<Outcome> {
        /// One thread does this much alone, so that small inputs start no others.
        const SOLO_LEN: usize = 2 << 20;
        /// This bounds all threads' buffers together.
        const MEMORY_BUDGET: usize = 64 << 20;
        /// Even a tiny file needs a whole chunk's memory, so files with large chunks take turns.
        static LARGE_CHUNKS: Mutex<()> = Mutex::new(());

        let chunk_len = transform.layout().chunk_len();
        let _turn = (chunk_len > 1 << 20).then(|| lock(&LARGE_CHUNKS));
        let threads = if source.is_for_one_thread() { 1 } else { self.0 };
        let pipeline =
            Pipeline::<dyn Source + Send, dyn Write + Send>::new(transform, source, writer);
        let mut buffer = pipeline.new_buffer()?;
        let solo_end = pipeline.turn.next_frame() + SOLO_LEN.div_ceil(chunk_len) as u64;
        pipeline.work(&mut buffer, || pipeline.turn.next_frame() >= solo_end);
        let threads = threads.min(MEMORY_BUDGET / (buffer.capacity() * chunk_len));
        let helpers = if pipeline.turn.is_stopped() { 0 } else { threads.saturating_sub(1) };
        let help = || {
            // Without memory for a helper, the work is only slower.
            if let Ok(mut own) = pipeline.new_buffer() {
                pipeline.help(&mut own);
            }
        };
        with_helpers(helpers, help, || pipeline.work(&mut buffer, || false));
        pipeline.finish()
    }
}

struct Pipeline<'a, S: ?Sized, W: ?Sized> {
    transform: &'a Transform<'a>,
    frames_in_buffer: usize,
    /// The frames of a file that threads read side by side, and the next that none has claimed.
    bulk: Option<(Span<'a>, Range<u64>)>,
    next_in_bulk: AtomicU64,
    /// All that comes after those, which one thread at a time reads.
    tail: Mutex<(Feed, Tail<'a, S>)>,
    turn: Turn,
    exit: Mutex<Exit<'a, W>>,
}

enum Tail<'a, S: ?Sized> {
    File(Span<'a>),
    Stream(&'a mut S),
}

struct Exit<'a, W: ?Sized> {
    outlet: Outlet<'a>,
    writer: &'a mut W,
    result: Result<()>,
}

impl<'a, S: Source + ?Sized, W: Write + ?Sized> Pipeline<'a, S, W> {
    fn new(transform: &'a Transform<'a>, source: &'a mut S, writer: &'a mut W) -> Self {
        let (layout, form, wanted) =
            (transform.layout(), transform.input_form(), transform.frames());
        let unit_len = form.unit_len(layout) as u64;
        let mut likely_frames = source.likely_len().map_or(u64::MAX, |len| len / unit_len + 1);
        let (bulk, tail) = if source.span().is_none() {
            (None, Tail::Stream(source))
        } else {
            // Parallel reads of a changing file could each see a different end. So they take only
            // frames that were full at the start, and one reader goes on from there.
            let span = S::span(source).expect("it had one just now");
            let full_frames = (span.bytes.end - span.bytes.start) / unit_len;
            let frames = wanted.start.min(full_frames)..wanted.end.min(full_frames);
            likely_frames = frames.end - frames.start + 1;
            let tail = Tail::File(span.after(frames.end * unit_len));
            (Some((span, frames)), tail)
        };
        let bulk_frames = bulk.as_ref().map_or(0..0, |(_, frames)| frames.clone());
        Self {
            transform,
            frames_in_buffer: likely_frames.min(frames_in_buffer(layout.chunk_len()) as u64)
                as usize,
            bulk,
            next_in_bulk: AtomicU64::new(bulk_frames.start),
            tail: Mutex::new((Feed::new(form, bulk_frames.end..wanted.end), tail)),
            turn: Turn::new(bulk_frames.start),
            exit: Mutex::new(Exit {
                outlet: Outlet::new(transform.on_damage()),
                writer,
                result: Ok(()),
            }),
        }
    }

    fn new_buffer(&self) -> Result<FrameBuffer> {
        self.transform.new_buffer(self.frames_in_buffer)
    }

    /// Works as an extra thread, which stands down while other programs want the CPUs. A thread that
    /// loses its CPU holds up all that wait for their turn, so that two would be slower than one.
    fn help(&self, buffer: &mut FrameBuffer) {
        const SHORTEST_REST: Duration = Duration::from_millis(10);
        const LONGEST_REST: Duration = Duration::from_secs(2);
        let mut rest = SHORTEST_REST;
        loop {
            let (crowdings, started) = (self.turn.crowdings(), Instant::now());
            let is_crowded = || self.turn.crowdings() > crowdings;
            self.work(buffer, is_crowded);
            if !is_crowded() || self.turn.is_stopped() {
                return;
            }
            let was_soon = started.elapsed() < 3 * SHORTEST_REST;
            rest = if was_soon { LONGEST_REST.min(4 * rest) } else { SHORTEST_REST };
            self.turn.rest(rest);
        }
    }

    /// Returns at the end, after a failure on any thread, or between buffers if it `should_pause`.
    fn work(&self, buffer: &mut FrameBuffer, should_pause: impl Fn() -> bool) {
        let _guard = StopOnPanic(&self.turn);
        while !self.turn.is_stopped() && !should_pause() {
            let filled = self.fill_from_bulk(buffer).or_else(|| self.fill_from_tail(buffer));
            let Some(filled) = filled else { break };
            let verdict = filled.and_then(|()| self.transform.apply(buffer));
            let goes_on = verdict.is_ok() && buffer.ending == Ending::More;
            if !self.turn.wait_for(buffer.first) {
                break;
            }
            let exit = &mut *lock(&self.exit);
            exit.result = exit.outlet.deliver(buffer, verdict, exit.writer);
            if goes_on && exit.result.is_ok() && buffer.full_end() < self.transform.frames().end {
                self.turn.pass_to(buffer.full_end());
            } else {
                self.turn.stop();
            }
        }
    }

    fn fill_from_bulk(&self, buffer: &mut FrameBuffer) -> Option<Result<()>> {
        let ((span, frames), capacity) = (self.bulk.as_ref()?, buffer.capacity() as u64);
        let first = self.next_in_bulk.fetch_add(capacity, Ordering::Relaxed);
        let count = frames.end.checked_sub(first).filter(|left| *left > 0)?.min(capacity) as usize;
        (buffer.first, buffer.full_frames, buffer.ending) = (first, count, Ending::More);

        let form = self.transform.input_form();
        let unit_len = form.unit_len(buffer.layout);
        let (mut source, len) = (span.after(first * unit_len as u64), count * unit_len);
        let filled = source::fill(&mut source, &mut buffer.inputs(form, 0..len), len);
        Some(filled.and_then(|filled| if filled == len { Ok(()) } else { Err(Error::Shrank) }))
    }

    fn fill_from_tail(&self, buffer: &mut FrameBuffer) -> Option<Result<()>> {
        let (feed, tail) = &mut *lock(&self.tail);
        let frame = feed.next_frame()?;
        Some(match tail {
            Tail::File(span) => feed.fill(buffer, span),
            Tail::Stream(source) => feed
                .fill(buffer, &mut BlocksOnlyInTurn { source: *source, turn: &self.turn, frame }),
        })
    }

    fn finish(self) -> Result<Outcome> {
        let exit = self.exit.into_inner().unwrap_or_else(PoisonError::into_inner);
        let outcome = exit.outlet.finish();
        exit.result.map(|()| outcome)
    }
}

/// A stream that starts no read that could block while a frame before `frame` may still fail.
/// Nothing could wake that read, so the failure would go unreported for as long as the input stalls.
struct BlocksOnlyInTurn<'a, S: ?Sized> {
    source: &'a mut S,
    turn: &'a Turn,
    frame: u64,
}

impl<S: Source + ?Sized> Source for BlocksOnlyInTurn<'_, S> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize> {
        let is_our_turn = self.turn.next_frame() == self.frame;
        if is_our_turn || self.source.is_ready() || self.turn.wait_for(self.frame) {
            self.source.read(buffers)
        } else {
            Err(Error::read(io::Error::other("an earlier frame failed")))
        }
    }
}

/// Stops the other threads if this one panics. They would otherwise wait for its turn for ever.
struct StopOnPanic<'a>(&'a Turn);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.stop();
        }
    }
}
