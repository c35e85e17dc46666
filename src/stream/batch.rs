//! Neighbouring frames in memory, small enough to stay in one core's cache.

use std::io::{IoSlice, IoSliceMut};
use std::ops::Range;

use zeroize::{zeroize_bytes, zeroize_stack};

use crate::cipher::{Message, Padded};
use crate::fault::Fault;
use crate::format::{Layout, Payload};
use crate::size::Size;

/// Large enough to make system calls rare, and half of a common L2 cache.
const PREFERRED_LEN: usize = 512 << 10;
const MOST_FRAMES: usize = 128;
const CACHE_LINE: usize = 64;

pub(crate) fn frames_in_batch(chunk_len: usize) -> usize {
    (PREFERRED_LEN / chunk_len).clamp(1, MOST_FRAMES)
}

/// Whether bytes are bare chunks, or frames with their tags.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Plain,
    Sealed,
}

impl Side {
    pub(super) fn unit_len(self, layout: Layout) -> usize {
        if self == Self::Plain { layout.chunk_len() } else { layout.frame_len() }
    }
}

/// What follows a batch's full frames.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    /// Another batch.
    More,
    /// The file's last frame, with a chunk of this length.
    Last(usize),
    /// The end of the input, where a tag should be.
    Cut,
}

/// The chunks lie together, aligned, and the tags apart. Vectored I/O interleaves them, so the
/// cipher works in place and nothing is copied.
pub(super) struct Batch {
    pub(super) layout: Layout,
    /// The index in the file of the first frame.
    pub(super) first: u64,
    pub(super) full_frames: usize,
    pub(super) ending: Ending,
    storage: Vec<u8>,
    aligned: usize,
    tags: Vec<Padded>,
}

impl Batch {
    pub(super) fn new(layout: Layout, frames: usize) -> Result<Self, Fault> {
        let len = frames * layout.chunk_len();
        let mut storage: Vec<u8> = Vec::new();
        storage
            .try_reserve_exact(len + CACHE_LINE)
            .map_err(|_| Fault::Memory { purpose: "the frame buffer", size: Size(len as u64) })?;
        let aligned = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        storage.resize(aligned + len, 0);
        let tags = vec![[0; 32]; frames];
        Ok(Self { layout, first: 0, full_frames: 0, ending: Ending::More, storage, aligned, tags })
    }

    pub(super) fn capacity(&self) -> usize {
        self.tags.len()
    }

    /// How many frames it holds, the file's last included.
    pub(super) fn frames(&self) -> usize {
        self.full_frames + usize::from(matches!(self.ending, Ending::Last(_)))
    }

    /// How many bytes the chunks of its first `frames` hold.
    pub(super) fn chunks_len(&self, frames: usize) -> usize {
        let last = if let Ending::Last(len) = self.ending { len } else { 0 };
        let chunk_len = self.layout.chunk_len();
        (frames * chunk_len).min(self.full_frames * chunk_len + last)
    }

    pub(super) fn chunks(&self) -> &[u8] {
        &self.storage[self.aligned..]
    }

    pub(super) fn chunks_mut(&mut self) -> &mut [u8] {
        &mut self.storage[self.aligned..]
    }

    /// Where the `bytes` of its input belong, in order.
    pub(super) fn inlets(&mut self, side: Side, bytes: Range<usize>) -> Vec<IoSliceMut<'_>> {
        let chunks = &mut self.storage[self.aligned..];
        if side == Side::Plain {
            return vec![IoSliceMut::new(&mut chunks[bytes])];
        }
        let tag_len = self.layout.tag_len();
        let frames = chunks.chunks_mut(self.layout.chunk_len()).zip(&mut self.tags);
        let mut inlets = Vec::new();
        let mut start = 0;
        for part in frames.flat_map(|(chunk, tag)| [chunk, &mut tag[..tag_len]]) {
            let end = start + part.len();
            let wanted = bytes.start.clamp(start, end) - start..bytes.end.clamp(start, end) - start;
            if !wanted.is_empty() {
                inlets.push(IoSliceMut::new(&mut part[wanted]));
            }
            start = end;
        }
        inlets
    }

    /// Takes the input to have ended `len` bytes after the full frames.
    pub(super) fn end(&mut self, side: Side, len: usize) {
        let tag_len = if side == Side::Plain { 0 } else { self.layout.tag_len() };
        self.ending = len.checked_sub(tag_len).map_or(Ending::Cut, Ending::Last);
        if side == Side::Sealed && self.ending != Ending::Cut {
            // A short frame's tag was read into its chunk's place, or partly so.
            let end = self.full_frames * self.layout.frame_len() + len;
            let mut tag = [0; 32];
            let inlets = self.inlets(side, end - tag_len..end);
            tag.iter_mut()
                .zip(inlets.iter().flat_map(|part| part.iter()))
                .for_each(|(to, from)| *to = *from);
            self.tags[self.full_frames] = tag;
        }
    }

    /// Its frames as a file holds them.
    pub(super) fn sealed(&self) -> Vec<IoSlice<'_>> {
        let (chunk_len, tag_len) = (self.layout.chunk_len(), self.layout.tag_len());
        let frame = |i: usize| {
            [&self.chunks()[i * chunk_len..self.chunks_len(i + 1)], &self.tags[i][..tag_len]]
        };
        (0..self.frames()).flat_map(frame).map(IoSlice::new).collect()
    }

    pub(super) fn seal(&mut self, payload: &Payload) {
        let mut messages = self.messages(payload, 0);
        payload.aead.seal(&mut messages);
        let tags: Vec<Padded> = messages.iter().map(|message| message.tag).collect();
        self.tags[..tags.len()].copy_from_slice(&tags);
    }

    /// Opens all but the first `skipped` frames, and returns the damaged ones, which are zeroed.
    pub(super) fn open(&mut self, payload: &Payload, skipped: usize) -> Vec<usize> {
        let mut messages = self.messages(payload, skipped);
        payload.aead.open(&mut messages);
        let damaged = (skipped..).zip(&messages).filter(|(_, message)| !message.is_authentic());
        damaged.map(|(frame, _)| frame).collect()
    }

    fn messages(&mut self, payload: &Payload, skipped: usize) -> Vec<Message<'_>> {
        let (chunk_len, frames) = (self.layout.chunk_len(), self.frames());
        let len = self.chunks_len(frames);
        let mut chunks = self.storage[self.aligned..][..len].chunks_mut(chunk_len).skip(skipped);
        let message = |frame: usize| {
            let nonce = payload.nonce(self.first + frame as u64);
            // The last chunk may be empty.
            let mut message = Message::new(nonce, chunks.next().unwrap_or_default());
            message.tag = self.tags[frame];
            message
        };
        (skipped..frames).map(message).collect()
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        zeroize_bytes(&mut self.storage);
        // The cipher ran on this thread, below its caller, and may have spilled its state there.
        zeroize_stack::<{ 32 << 10 }>();
    }
}
