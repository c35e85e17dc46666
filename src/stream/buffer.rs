//! Neighbouring frames in memory, small enough to stay in one core's cache.

use std::cell::Cell;
use std::io::{IoSlice, IoSliceMut};
use std::ops::Range;

use zeroize::{zeroize_bytes, zeroize_stack};

use crate::error::{Error, Result};
use crate::format::{Layout, Payload, Tag};
use crate::size::Size;

/// A buffer is large enough to make system calls rare, and half of a common L2 cache.
const PREFERRED_LEN: usize = 512 << 10;
const MAX_FRAMES: usize = 128;
const CACHE_LINE: usize = 64;

/// A thread keeps the storage of a buffer of up to this size.
const MAX_SPARE_LEN: usize = 256 << 10;

thread_local! {
    /// The wiped storage of this thread's last small buffer. Allocating and zeroing a new one would
    /// cost more than encrypting a small file.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub(crate) fn frames_in_buffer(chunk_len: usize) -> usize {
    (PREFERRED_LEN / chunk_len).clamp(1, MAX_FRAMES)
}

/// Whether bytes are bare chunks, or frames with their tags.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Chunks,
    Frames,
}

impl Form {
    pub(super) fn unit_len(self, layout: Layout) -> usize {
        if self == Self::Chunks { layout.chunk_len() } else { layout.frame_len() }
    }
}

/// The part of the input that follows a buffer's full frames.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    /// More frames.
    More,
    /// The file's last frame, with a chunk of this length.
    Last(usize),
    /// The end of the input, where a signature or tag should be.
    Truncated,
}

/// The frames' bodies lie together, aligned, and the tags apart. A body is a chunk and any signature.
/// Vectored I/O picks the parts, so the cipher works in place and nothing is copied.
pub(super) struct FrameBuffer {
    /// The layouts of the frames that come in and that go out. The two layouts can differ only in
    /// whether they are signed.
    pub(super) layout: Layout,
    output_layout: Layout,
    /// The room for one body.
    stride: usize,
    /// The index in the file of the first frame.
    pub(super) first: u64,
    pub(super) full_frames: usize,
    pub(super) ending: Ending,
    storage: Vec<u8>,
    aligned: usize,
    /// How much of `storage` may hold data, and so must be wiped.
    used_len: usize,
    tags: Vec<Tag>,
}

impl FrameBuffer {
    pub(super) fn new(layout: Layout, output_layout: Layout, frames: usize) -> Result<Self> {
        let stride = layout.chunk_len() + layout.signature_len().max(output_layout.signature_len());
        let len = frames * stride;
        let mut storage = SPARE.try_with(Cell::take).unwrap_or_default();
        if storage.len() != len + CACHE_LINE {
            storage = Vec::new();
            storage
                .try_reserve_exact(len + CACHE_LINE)
                .map_err(|_| Error::Memory { purpose: "the buffer", size: Size(len as u64) })?;
            storage.resize(len + CACHE_LINE, 0);
        }
        let aligned = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        let tags = vec![[0; 32]; frames];
        Ok(Self {
            layout,
            output_layout,
            stride,
            first: 0,
            full_frames: 0,
            ending: Ending::More,
            storage,
            aligned,
            used_len: 0,
            tags,
        })
    }

    pub(super) fn capacity(&self) -> usize {
        self.tags.len()
    }

    /// The index in the file of the frame after the buffer's full frames.
    pub(super) fn full_end(&self) -> u64 {
        self.first + self.full_frames as u64
    }

    /// How many frames the buffer holds, counting the file's short last frame.
    pub(super) fn frames(&self) -> usize {
        self.full_frames + usize::from(matches!(self.ending, Ending::Last(_)))
    }

    /// How many bytes the chunks of the buffer's first `frames` hold.
    pub(super) fn chunks_len(&self, frames: usize) -> usize {
        let last = if let Ending::Last(len) = self.ending { len } else { 0 };
        let chunk_len = self.layout.chunk_len();
        (frames * chunk_len).min(self.full_frames * chunk_len + last)
    }

    /// The length of the buffer's output after sealing.
    pub(super) fn sealed_len(&self) -> usize {
        self.chunks_len(self.frames()) + self.frames() * self.output_layout.overhead()
    }

    /// Where the body of the buffer's frame `index` lies in `storage`, in a file of this layout.
    fn body(&self, index: usize, layout: Layout) -> Range<usize> {
        let start = self.aligned + index * self.stride;
        let chunk_len = self.chunks_len(index + 1) - self.chunks_len(index);
        start..start + chunk_len + layout.signature_len()
    }

    /// Moves the `len` bytes that follow the full frames to the start of the first chunk.
    pub(super) fn keep_partial_chunk(&mut self, len: usize) {
        let start = self.aligned + self.full_frames * self.stride;
        self.storage.copy_within(start..start + len, self.aligned);
    }

    /// The slices into which the range `bytes` of the input must be read, in order.
    pub(super) fn inputs(&mut self, form: Form, bytes: Range<usize>) -> Vec<IoSliceMut<'_>> {
        self.used_len = self.storage.len();
        let bodies = &mut self.storage[self.aligned..];
        let unit_len = form.unit_len(self.layout);
        if form == Form::Chunks && unit_len == self.stride {
            return vec![IoSliceMut::new(&mut bodies[bytes])];
        }
        let tag_len = if form == Form::Chunks { 0 } else { self.layout.tag_len() };
        let frames = bodies.chunks_mut(self.stride).zip(&mut self.tags);
        let mut inputs = Vec::new();
        let mut start = 0;
        for part in
            frames.flat_map(|(body, tag)| [&mut body[..unit_len - tag_len], &mut tag[..tag_len]])
        {
            let end = start + part.len();
            let wanted = bytes.start.clamp(start, end) - start..bytes.end.clamp(start, end) - start;
            if !wanted.is_empty() {
                inputs.push(IoSliceMut::new(&mut part[wanted]));
            }
            start = end;
        }
        inputs
    }

    /// Records that the input ended `len` bytes after the full frames.
    pub(super) fn end(&mut self, form: Form, len: usize) {
        let overhead = form.unit_len(self.layout) - self.layout.chunk_len();
        let tag_len = self.layout.tag_len();
        self.ending = len.checked_sub(overhead).map_or(Ending::Truncated, Ending::Last);
        if form == Form::Frames && self.ending != Ending::Truncated {
            // The read took the last frame for a full one, so some or all of its tag lies where
            // the rest of its body would be. The tag is moved to its own place.
            let end = self.full_frames * self.layout.frame_len() + len;
            let mut tag = [0; 32];
            let inputs = self.inputs(form, end - tag_len..end);
            for (to, from) in tag.iter_mut().zip(inputs.iter().flat_map(|part| part.iter())) {
                *to = *from;
            }
            self.tags[self.full_frames] = tag;
        }
    }

    pub(super) fn is_unused(&self) -> bool {
        self.used_len == 0
    }

    /// Records that the buffer has only ever held one short frame, which was read as `len` bytes.
    pub(super) fn note_short_input(&mut self, len: usize) {
        let signature_room = self.stride - self.layout.chunk_len();
        self.used_len = self.storage.len().min(self.aligned + len + signature_room);
    }

    /// The slices to write: the first `len` bytes of the chunks, or all of the frames. Only
    /// `PendingOutput::write_to` calls this function.
    pub(super) fn outputs<'a>(&'a self, form: Form, len: usize) -> Vec<IoSlice<'a>> {
        let bodies = &self.storage[self.aligned..];
        let chunk_len = self.layout.chunk_len();
        let chunk = |(body, start): (&'a [u8], usize)| &body[..chunk_len.min(len - start)];
        let frame = |i: usize| {
            [
                &self.storage[self.body(i, self.output_layout)],
                &self.tags[i][..self.layout.tag_len()],
            ]
        };
        match form {
            Form::Chunks if chunk_len == self.stride => vec![IoSlice::new(&bodies[..len])],
            Form::Chunks => {
                let chunks = bodies.chunks(self.stride).zip((0..len).step_by(chunk_len));
                chunks.map(chunk).map(IoSlice::new).collect()
            }
            Form::Frames => (0..self.frames()).flat_map(frame).map(IoSlice::new).collect(),
        }
    }

    /// The bodies and tags of all but the first `skipped` frames.
    fn parts(&mut self, layout: Layout, skipped: usize) -> (Vec<&mut [u8]>, &mut [Tag]) {
        let frames = skipped..self.frames();
        let lens: Vec<usize> = frames.clone().map(|i| self.body(i, layout).len()).collect();
        let bodies = self.storage[self.aligned..].chunks_mut(self.stride).skip(skipped);
        (bodies.zip(lens).map(|(body, len)| &mut body[..len]).collect(), &mut self.tags[frames])
    }

    pub(super) fn seal(&mut self, payload: &Payload) -> Result<()> {
        let first = self.first;
        let (bodies, tags) = self.parts(payload.layout, 0);
        payload.seal(first, bodies, tags)
    }

    /// Opens all but the first `skipped` frames. Returns the damaged ones, which are zeroed.
    pub(super) fn open(&mut self, payload: &Payload, skipped: usize) -> Result<Vec<u64>> {
        let first = self.first;
        let (bodies, tags) = self.parts(payload.layout, skipped);
        payload.open(first + skipped as u64, bodies, tags)
    }

    /// Opens the frames as [`Self::open`] does, and looks for the file's true end among the damaged
    /// ones. If that end is found, the buffer is shortened to it, and its offset from frame 0 is
    /// returned too.
    pub(super) fn open_and_find_end(
        &mut self,
        payload: &Payload,
        skipped: usize,
    ) -> Result<(Vec<u64>, Option<u64>)> {
        let tag_len = self.layout.tag_len();
        // Opening zeroes a damaged frame, so the search needs a copy.
        let mut copies: Vec<Vec<u8>> = Vec::new();
        for index in 0..self.frames() {
            let body = &self.storage[self.body(index, self.layout)];
            copies.push([body, &self.tags[index][..tag_len]].concat());
        }
        let mut damaged = self.open(payload, skipped)?;

        // No frame after the true end can open. So if the buffer ends with a run of damaged frames,
        // only the first frame of that run can contain the true end.
        let mut index = self.frames();
        while index > 0 && damaged.contains(&(self.first + index as u64 - 1)) {
            index -= 1;
        }
        let frame = self.first + index as u64;
        let Some(stored) = copies.get_mut(index) else { return Ok((damaged, None)) };
        let Some(chunk_len) = payload.find_last_chunk(frame, stored) else {
            return Ok((damaged, None));
        };
        self.full_frames = index;
        self.ending = Ending::Last(chunk_len);
        let body = self.body(index, self.layout);
        let (stored_body, after_body) = stored.split_at(body.len());
        self.storage[body].copy_from_slice(stored_body);
        self.tags[index][..tag_len].copy_from_slice(&after_body[..tag_len]);
        damaged.retain(|other| *other < frame);
        damaged.extend(self.open(payload, index)?);
        let end = frame * self.layout.frame_len() as u64 + (stored_body.len() + tag_len) as u64;
        Ok((damaged, Some(end)))
    }
}

impl Drop for FrameBuffer {
    fn drop(&mut self) {
        zeroize_bytes(&mut self.storage[..self.used_len]);
        if self.storage.len() <= MAX_SPARE_LEN {
            // A thread that is ending has no spare any more.
            let _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.storage)));
        }
        // The cipher ran on this thread, below its caller, and may have spilled its state there.
        zeroize_stack::<{ 32 << 10 }>();
    }
}
