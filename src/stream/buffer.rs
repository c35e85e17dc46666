//! Neighbouring frames in memory, small enough to stay in one core's cache.

use std::io::{IoSlice, IoSliceMut};
use std::ops::Range;

use zeroize::{zeroize_bytes, zeroize_stack};

use crate::error::{Error, Result};
use crate::format::{Layout, Payload, Tag};
use crate::size::Size;

/// This is large enough to make system calls rare, and half of a common L2 cache.
const PREFERRED_LEN: usize = 512 << 10;
const MOST_FRAMES: usize = 128;
const CACHE_LINE: usize = 64;

pub(crate) fn frames_in_buffer(chunk_len: usize) -> usize {
    (PREFERRED_LEN / chunk_len).clamp(1, MOST_FRAMES)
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

/// What follows a buffer's full frames.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    /// More frames.
    More,
    /// The file's last frame, with a chunk of this length.
    Last(usize),
    /// The end of the input, where a tag should be.
    Cut,
}

/// The chunks lie together, aligned, and the tags apart. Vectored I/O interleaves them, so the
/// cipher works in place and nothing is copied.
pub(super) struct FrameBuffer {
    pub(super) layout: Layout,
    /// The index in the file of the first frame.
    pub(super) first: u64,
    pub(super) full_frames: usize,
    pub(super) ending: Ending,
    storage: Vec<u8>,
    aligned: usize,
    tags: Vec<Tag>,
}

impl FrameBuffer {
    pub(super) fn new(layout: Layout, frames: usize) -> Result<Self> {
        let len = frames * layout.chunk_len();
        let mut storage: Vec<u8> = Vec::new();
        storage
            .try_reserve_exact(len + CACHE_LINE)
            .map_err(|_| Error::Memory { purpose: "the frame buffer", size: Size(len as u64) })?;
        let aligned = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        storage.resize(aligned + len, 0);
        let tags = vec![[0; 32]; frames];
        Ok(Self { layout, first: 0, full_frames: 0, ending: Ending::More, storage, aligned, tags })
    }

    pub(super) fn capacity(&self) -> usize {
        self.tags.len()
    }

    /// The number of the frame after its full ones.
    pub(super) fn full_end(&self) -> u64 {
        self.first + self.full_frames as u64
    }

    /// How many frames it holds, counting the file's short last one.
    pub(super) fn frames(&self) -> usize {
        self.full_frames + usize::from(matches!(self.ending, Ending::Last(_)))
    }

    /// How many bytes the chunks of its first `frames` hold.
    pub(super) fn chunks_len(&self, frames: usize) -> usize {
        let last = if let Ending::Last(len) = self.ending { len } else { 0 };
        let chunk_len = self.layout.chunk_len();
        (frames * chunk_len).min(self.full_frames * chunk_len + last)
    }

    pub(super) fn chunks_mut(&mut self) -> &mut [u8] {
        &mut self.storage[self.aligned..]
    }

    /// Where the `bytes` of its input belong, in order.
    pub(super) fn inputs(&mut self, form: Form, bytes: Range<usize>) -> Vec<IoSliceMut<'_>> {
        let chunks = &mut self.storage[self.aligned..];
        if form == Form::Chunks {
            return vec![IoSliceMut::new(&mut chunks[bytes])];
        }
        let tag_len = self.layout.tag_len();
        let frames = chunks.chunks_mut(self.layout.chunk_len()).zip(&mut self.tags);
        let mut inputs = Vec::new();
        let mut start = 0;
        for part in frames.flat_map(|(chunk, tag)| [chunk, &mut tag[..tag_len]]) {
            let end = start + part.len();
            let wanted = bytes.start.clamp(start, end) - start..bytes.end.clamp(start, end) - start;
            if !wanted.is_empty() {
                inputs.push(IoSliceMut::new(&mut part[wanted]));
            }
            start = end;
        }
        inputs
    }

    /// Takes the input to have ended `len` bytes after the full frames.
    pub(super) fn end(&mut self, form: Form, len: usize) {
        let tag_len = if form == Form::Chunks { 0 } else { self.layout.tag_len() };
        self.ending = len.checked_sub(tag_len).map_or(Ending::Cut, Ending::Last);
        if form == Form::Frames && self.ending != Ending::Cut {
            // The read took the last frame for a full one, so some or all of its tag lies where
            // the rest of its chunk would be. The tag is moved to its own place.
            let end = self.full_frames * self.layout.frame_len() + len;
            let mut tag = [0; 32];
            let inputs = self.inputs(form, end - tag_len..end);
            tag.iter_mut()
                .zip(inputs.iter().flat_map(|part| part.iter()))
                .for_each(|(to, from)| *to = *from);
            self.tags[self.full_frames] = tag;
        }
    }

    /// The first `len` bytes of its chunks, or else all of its frames. Only `outlet` calls this.
    pub(super) fn outputs(&self, form: Form, len: usize) -> Vec<IoSlice<'_>> {
        let chunks = &self.storage[self.aligned..];
        if form == Form::Chunks {
            return vec![IoSlice::new(&chunks[..len])];
        }
        let frame = |i: usize| {
            [
                &chunks[self.chunks_len(i)..self.chunks_len(i + 1)],
                &self.tags[i][..self.layout.tag_len()],
            ]
        };
        (0..self.frames()).flat_map(frame).map(IoSlice::new).collect()
    }

    pub(super) fn seal(&mut self, payload: &Payload) -> Result<()> {
        let (frames, len) = (self.frames(), self.chunks_len(self.frames()));
        payload.seal(self.first, &mut self.storage[self.aligned..][..len], &mut self.tags[..frames])
    }

    /// Opens all but the first `skipped` frames. Returns the damaged ones, which are zeroed.
    pub(super) fn open(&mut self, payload: &Payload, skipped: usize) -> Result<Vec<u64>> {
        let (frames, first) = (skipped..self.frames(), self.first + skipped as u64);
        let bytes = self.chunks_len(frames.start)..self.chunks_len(frames.end);
        payload.open(first, &mut self.storage[self.aligned..][bytes], &self.tags[frames])
    }
}

impl Drop for FrameBuffer {
    fn drop(&mut self) {
        zeroize_bytes(&mut self.storage);
        // The cipher ran on this thread, below its caller, and may have spilled its state there.
        zeroize_stack::<{ 32 << 10 }>();
    }
}
