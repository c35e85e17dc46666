//! Running a whole input through the engine. Each thread reads, transforms and writes its own
//! buffer, so the data stays in its cache. Only the writes take turns, which also makes the first
//! failure in the file the one that is reported.

use std::io::{self, IoSliceMut, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::buffer::{Ending, FrameBuffer, frames_in_buffer};
use super::input::FrameInput;
use super::output::{FrameOutput, Outcome};
use super::transform::Transform;
use crate::error::{Error, Result};
use crate::mutex::lock;
use crate::source::{self, Source, Span};
use crate::threads::order::WriteOrder;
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
        /// One thread processes this many bytes alone, so that a small input starts no other
        /// threads.
        const SINGLE_THREAD_LEN: usize = 2 << 20;
        /// The most memory that the buffers of all threads may take together.
        const MEMORY_BUDGET: usize = 64 << 20;
        /// Even a tiny file needs a whole chunk's memory, so files with large chunks take turns.
        static LARGE_CHUNKS: Mutex<()> = Mutex::new(());

        let chunk_len = transform.layout().chunk_len();
        let _large_chunks_guard = (chunk_len > 1 << 20).then(|| lock(&LARGE_CHUNKS));
        let threads = if source.must_decode_in_order() { 1 } else { self.0 };
        let pipeline =
            Pipeline::<dyn Source + Send, dyn Write + Send>::new(transform, source, writer);
        let mut buffer = pipeline.new_buffer()?;
        let single_thread_end =
            pipeline.order.next_frame() + SINGLE_THREAD_LEN.div_ceil(chunk_len) as u64;
        pipeline.work(&mut buffer, || pipeline.order.next_frame() >= single_thread_end);
        let threads = threads.min(MEMORY_BUDGET / (buffer.capacity() * chunk_len));
        let helpers = if pipeline.order.is_stopped() { 0 } else { threads.saturating_sub(1) };
        let help = || {
            // If a helper cannot allocate a buffer, the other threads do its share.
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
    /// The frames of a file that threads read in parallel, each at its own offset.
    parallel_part: Option<(Span<'a>, Range<u64>)>,
    /// The first of those frames that no thread has claimed yet.
    next_parallel_frame: AtomicU64,
    /// The rest of the input, which only one thread at a time reads.
    tail: Mutex<(FrameInput, Tail<'a, S>)>,
    order: WriteOrder,
    output_state: Mutex<OutputState<'a, W>>,
}

enum Tail<'a, S: ?Sized> {
    File(Span<'a>),
    Stream(&'a mut S),
}

struct OutputState<'a, W: ?Sized> {
    output: FrameOutput<'a>,
    writer: &'a mut W,
    result: Result<()>,
}

impl<'a, S: Source + ?Sized, W: Write + ?Sized> Pipeline<'a, S, W> {
    fn new(transform: &'a Transform<'a>, source: &'a mut S, writer: &'a mut W) -> Self {
        let layout = transform.layout();
        let form = transform.input_form();
        let wanted = transform.frames();
        let unit_len = form.unit_len(layout) as u64;
        let mut likely_frames = source.likely_len().map_or(u64::MAX, |len| len / unit_len + 1);
        let (parallel_part, tail) = if source.span().is_none() {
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
        let parallel_frames = parallel_part.as_ref().map_or(0..0, |(_, frames)| frames.clone());
        Self {
            transform,
            frames_in_buffer: likely_frames.min(frames_in_buffer(layout.chunk_len()) as u64)
                as usize,
            parallel_part,
            next_parallel_frame: AtomicU64::new(parallel_frames.start),
            tail: Mutex::new((FrameInput::new(form, parallel_frames.end..wanted.end), tail)),
            order: WriteOrder::new(parallel_frames.start),
            output_state: Mutex::new(OutputState {
                output: FrameOutput::new(transform.on_damage()),
                writer,
                result: Ok(()),
            }),
        }
    }

    fn new_buffer(&self) -> Result<FrameBuffer> {
        self.transform.new_buffer(self.frames_in_buffer)
    }

    /// Works as an extra thread, and pauses while other programs want the CPUs. A thread that loses
    /// its CPU holds up every thread that waits for its turn, so two threads would then be slower
    /// than one.
    fn help(&self, buffer: &mut FrameBuffer) {
        const MIN_PAUSE: Duration = Duration::from_millis(10);
        const MAX_PAUSE: Duration = Duration::from_secs(2);
        let mut pause = MIN_PAUSE;
        loop {
            let contention_count = self.order.contention_count();
            let started = Instant::now();
            let is_contended = || self.order.contention_count() > contention_count;
            self.work(buffer, is_contended);
            if !is_contended() || self.order.is_stopped() {
                return;
            }
            let was_soon = started.elapsed() < 3 * MIN_PAUSE;
            pause = if was_soon { MAX_PAUSE.min(4 * pause) } else { MIN_PAUSE };
            self.order.pause(pause);
        }
    }

    /// Returns at the end, after a failure on any thread, or between buffers if `should_pause`
    /// returns true.
    fn work(&self, buffer: &mut FrameBuffer, should_pause: impl Fn() -> bool) {
        let _guard = StopOnPanic(&self.order);
        while !self.order.is_stopped() && !should_pause() {
            let filled = self.fill_in_parallel(buffer).or_else(|| self.fill_from_tail(buffer));
            let Some(filled) = filled else { break };
            let transformed = filled.and_then(|()| self.transform.apply(buffer));
            let has_more = transformed.is_ok() && buffer.ending == Ending::More;
            if !self.order.wait_for(buffer.first) {
                break;
            }
            let output_state = &mut *lock(&self.output_state);
            output_state.result =
                output_state.output.deliver(buffer, transformed, output_state.writer);
            if has_more
                && output_state.result.is_ok()
                && buffer.full_end() < self.transform.frames().end
            {
                self.order.pass_to(buffer.full_end());
            } else {
                self.order.stop();
            }
        }
    }

    fn fill_in_parallel(&self, buffer: &mut FrameBuffer) -> Option<Result<()>> {
        let (span, frames) = self.parallel_part.as_ref()?;
        let capacity = buffer.capacity() as u64;
        let first = self.next_parallel_frame.fetch_add(capacity, Ordering::Relaxed);
        if first >= frames.end {
            return None;
        }
        let count = (frames.end - first).min(capacity) as usize;
        buffer.first = first;
        buffer.full_frames = count;
        buffer.ending = Ending::More;

        let form = self.transform.input_form();
        let unit_len = form.unit_len(buffer.layout);
        let mut source = span.after(first * unit_len as u64);
        let len = count * unit_len;
        let filled = source::fill(&mut source, &mut buffer.inputs(form, 0..len), len);
        Some(filled.and_then(|filled| if filled == len { Ok(()) } else { Err(Error::Shrank) }))
    }

    fn fill_from_tail(&self, buffer: &mut FrameBuffer) -> Option<Result<()>> {
        let (input, tail) = &mut *lock(&self.tail);
        let frame = input.next_frame()?;
        Some(match tail {
            Tail::File(span) => input.fill(buffer, span),
            Tail::Stream(source) => input
                .fill(buffer, &mut BlocksOnlyInTurn { source: *source, order: &self.order, frame }),
        })
    }

    fn finish(self) -> Result<Outcome> {
        let output_state = self.output_state.into_inner().unwrap_or_else(PoisonError::into_inner);
        let outcome = output_state.output.finish();
        output_state.result.map(|()| outcome)
    }
}

/// A stream that does not start a read that could block while a frame before `frame` may still
/// fail. Nothing could interrupt such a read, so the failure would go unreported for as long as the
/// input stalls.
struct BlocksOnlyInTurn<'a, S: ?Sized> {
    source: &'a mut S,
    order: &'a WriteOrder,
    frame: u64,
}

impl<S: Source + ?Sized> Source for BlocksOnlyInTurn<'_, S> {
    fn read(&mut self, buffers: &mut [IoSliceMut<'_>]) -> Result<usize> {
        let is_our_turn = self.order.next_frame() == self.frame;
        if is_our_turn || self.source.is_ready() || self.order.wait_for(self.frame) {
            self.source.read(buffers)
        } else {
            Err(Error::read(io::Error::other("an earlier frame failed")))
        }
    }
}

/// Stops the other threads if this one panics. The other threads would otherwise wait for its turn
/// for ever.
struct StopOnPanic<'a>(&'a WriteOrder);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.stop();
        }
    }
}
