//! A run of a file's blocks in memory, and the repair of the stripe at the start of that run.

use std::collections::HashMap;
use std::io::{IoSliceMut, Read};
use std::ops::Range;

use super::block::{
    BLOCK_LEN, Block, FULL_BLOCKS, FileIdentity, PAYLOAD, PAYLOAD_LEN, Stripe, capacity_for,
    has_valid_checksum,
};
use super::code;
use super::health::StripeLosses;
use crate::error::{Error, ParityError, Result};
use crate::size::Size;
use crate::source::{self, Source};

/// No stripe has more parity blocks than this, so no file survives the loss of more.
const MAX_LOST: usize = FULL_BLOCKS;
pub(crate) const MAX_LOST_AT_START: usize = MAX_LOST * BLOCK_LEN;
const BLOCKS_IN_A_READ: usize = 64;

pub(super) struct BlockWindow {
    /// The range of the file within its source, if the source can jump. An unreadable block then
    /// counts as lost, instead of failing the read.
    extent: Option<Range<u64>>,
    /// The number of the window's first block in the file.
    first: u64,
    /// Only the first `filled` bytes are valid. The rest are kept to avoid allocating again.
    bytes: Vec<u8>,
    filled: usize,
}

impl BlockWindow {
    /// Creates a window at the start of the file. `start` holds the bytes that were already read.
    pub(super) fn new(stored: &mut dyn Source, start: Vec<u8>) -> Self {
        let extent = stored
            .extent()
            .and_then(|rest| Some(rest.start.checked_sub(start.len() as u64)?..rest.end));
        Self { extent, first: 0, filled: start.len(), bytes: start }
    }

    pub(super) fn within(extent: Range<u64>) -> Self {
        Self { extent: Some(extent), first: 0, bytes: Vec::new(), filled: 0 }
    }

    pub(super) fn extent(&self) -> Option<Range<u64>> {
        self.extent.clone()
    }

    /// The offset in the file of the end of the window.
    pub(super) fn end(&self) -> u64 {
        self.first * BLOCK_LEN as u64 + self.filled as u64
    }

    /// The number of bytes in the window.
    pub(super) fn len(&self) -> usize {
        self.filled
    }

    /// The blocks that the window holds whole.
    pub(super) fn blocks(&self) -> &[Block] {
        self.bytes[..self.filled].as_chunks().0
    }

    /// Moves the start of the window to block `first`, and keeps any bytes that it already holds
    /// from there on.
    pub(super) fn move_to(&mut self, first: u64) {
        let skipped = match first.checked_sub(self.first) {
            Some(blocks) => {
                blocks.saturating_mul(BLOCK_LEN as u64).min(self.filled as u64) as usize
            }
            None => self.filled,
        };
        self.bytes.copy_within(skipped..self.filled, 0);
        self.first = first;
        self.filled -= skipped;
    }

    pub(super) fn clear(&mut self) {
        self.filled = 0;
    }

    /// Reads until the window holds this many blocks. Returns false if the file ends first.
    pub(super) fn fill(&mut self, stored: &mut dyn Source, blocks: usize) -> Result<bool> {
        while self.filled < blocks * BLOCK_LEN {
            // A stream of unknown length may be tiny, so its first read is small.
            let is_first = self.extent.is_none() && self.filled < BLOCK_LEN;
            let step = if is_first { 1 } else { BLOCKS_IN_A_READ };
            let end = blocks.min(self.filled / BLOCK_LEN + step) * BLOCK_LEN;
            self.make_room(end)?;
            let offset = self.end();
            let room = &mut self.bytes[self.filled..end];
            if let Some(extent) = &self.extent {
                self.filled += read_around_errors(stored, room, extent, offset)?;
                if self.filled < end {
                    return Ok(false);
                }
            } else {
                // Each read is counted at once, so that nothing is lost if the next one times out.
                match source::fill(stored, &mut [IoSliceMut::new(room)], 1)? {
                    0 => return Ok(false),
                    len => self.filled += len,
                }
            }
        }
        Ok(true)
    }

    fn make_room(&mut self, len: usize) -> Result<()> {
        let room = capacity_for(len);
        let out_of_memory = Error::Memory { purpose: "parity", size: Size(room as u64) };
        self.bytes.try_reserve(room.saturating_sub(self.bytes.len())).or(Err(out_of_memory))?;
        self.bytes.resize(len.max(self.bytes.len()), 0);
        Ok(())
    }

    /// The stripe that each valid block describes, from block `index` of the window on.
    pub(super) fn described_stripes(
        &self,
        index: usize,
    ) -> impl DoubleEndedIterator<Item = Stripe> {
        let blocks = self.blocks().iter().enumerate().skip(index);
        blocks.filter_map(|(index, block)| Stripe::claimed_by(block, self.first + index as u64))
    }

    /// Finds out which file this is. The first blocks could belong to another file, so the valid
    /// blocks vote.
    pub(super) fn identify_file(
        &mut self,
        stored: &mut dyn Source,
    ) -> Result<Option<FileIdentity>> {
        if let Some(file) = self.identify_by_sampling(stored)? {
            return Ok(Some(file));
        }
        let mut votes = HashMap::new();
        let mut counted = 0;
        let mut most_votes = 0;
        // A repairable file has a valid block among its first `MAX_LOST + 1`. Once a file has more
        // than `MAX_LOST` votes, no other file can beat it, and a repairable file reaches that
        // count within `2 * MAX_LOST + 1` blocks.
        while counted <= if most_votes == 0 { MAX_LOST } else { 2 * MAX_LOST }
            && most_votes <= MAX_LOST
        {
            let has_more = self.fill(stored, counted + BLOCKS_IN_A_READ)?;
            for claim in self.described_stripes(counted) {
                let count = votes.entry(claim.file).or_insert(0);
                *count += 1;
                most_votes = most_votes.max(*count);
            }
            counted = if has_more { self.blocks().len() } else { usize::MAX };
        }
        votes.retain(|_, votes| *votes == most_votes);
        // In a tie, a candidate wins if it is the only one that would end where the stored bytes
        // do.
        let ends_here =
            |stripe: Stripe| stripe.is_last && stripe.blocks() * BLOCK_LEN == self.filled;
        if votes.len() > 1 {
            votes.retain(|file, _| {
                self.described_stripes(0).any(|claim| claim.file == *file && ends_here(claim))
            });
        }
        Ok(if votes.len() == 1 { votes.into_keys().next() } else { None })
    }

    /// The stripe that the first block's head describes, whether or not that block's checksum is
    /// right.
    pub(super) fn unchecked_first_stripe(&self) -> Option<Stripe> {
        Stripe::described_by(self.bytes[..self.filled].first_chunk()?, 0).map(|(stripe, _)| stripe)
    }

    /// Samples a few blocks from all over a large file. If they agree, they identify the file
    /// without a full vote.
    fn identify_by_sampling(&self, stored: &mut dyn Source) -> Result<Option<FileIdentity>> {
        const SAMPLES: u64 = 9;
        let blocks =
            |extent: &Range<u64>| extent.end.saturating_sub(extent.start) / BLOCK_LEN as u64;
        let Some(extent) = self.extent().filter(|extent| blocks(extent) > BLOCKS_IN_A_READ as u64)
        else {
            return Ok(None);
        };
        let last = blocks(&extent) - 1;
        let mut sample = Self::within(extent);
        let mut answers = Vec::new();
        for number in 0..SAMPLES {
            sample.move_to(last * number / (SAMPLES - 1));
            sample.fill(stored, 1)?;
            answers.extend(sample.described_stripes(0).map(|claim| claim.file));
        }
        let is_settled = answers.len() as u64 > SAMPLES * 2 / 3
            && answers.iter().all(|answer| *answer == answers[0]);
        Ok(is_settled.then(|| answers[0]))
    }

    /// Whether each block of `stripe` is valid. The window must start with that stripe.
    pub(super) fn block_validity(&self, stripe: Stripe) -> Vec<bool> {
        let is_valid = |index| {
            self.blocks().get(index).is_some_and(|block| stripe.is_valid_block(index, block))
        };
        (0..stripe.blocks()).map(is_valid).collect()
    }

    /// Restores the data of `stripe` if enough of its blocks are valid. The window must start with
    /// that stripe.
    pub(super) fn repair_stripe(&mut self, stripe: Stripe, threads: usize) -> Result<StripeLosses> {
        let valid = self.block_validity(stripe);
        let lost = valid.iter().filter(|is_valid| !**is_valid).count();
        for (index, (block, is_valid)) in self.blocks().iter().zip(&valid).enumerate() {
            if !is_valid && stripe.is_contradicted_by(index, block) {
                return Err(ParityError::Contradiction.into());
            }
        }
        let invalid = self.blocks().iter().zip(&valid).filter(|(_, is_valid)| !**is_valid);
        let misplaced_blocks = invalid.filter(|(block, _)| has_valid_checksum(block)).count();
        let overwritten =
            if misplaced_blocks > 0 { self.overwriting_file_len(stripe.file) } else { None };
        if lost <= stripe.parity_blocks() {
            code::decode(stripe, self.stripe_blocks_mut(stripe)?, &valid, threads);
        } else {
            // A damaged block is kept, because most of it may be right. A block from another
            // position or file is all wrong, so it is zeroed.
            let blocks = self.bytes[..self.filled].as_chunks_mut().0.iter_mut().zip(valid);
            for (block, is_valid) in blocks {
                if !is_valid && has_valid_checksum(block) {
                    block.fill(0);
                }
            }
        }
        Ok(StripeLosses { lost, misplaced_blocks, overwritten })
    }

    /// Looks for a file other than `file` that starts at this window, was written to its end, and
    /// is fully recoverable, and returns its length. Such a file is left when a backup is written
    /// over a longer one without truncating it.
    fn overwriting_file_len(&self, file: FileIdentity) -> Option<u64> {
        let mut valid_blocks: HashMap<FileIdentity, usize> = HashMap::new();
        // If the other file was written completely, no block of the older file remains inside it.
        let first_own = (self.first..).zip(self.blocks()).position(|(place, block)| {
            Stripe::claimed_by(block, place).is_some_and(|claim| claim.file == file)
        });
        for other in self
            .described_stripes(0)
            .filter(|claim| claim.file != file && claim.number == 0 && claim.is_last)
        {
            let count = valid_blocks.entry(other.file).or_default();
            let last = other.blocks() - 1;
            *count += 1;
            if *count == other.data_blocks()
                && self.blocks().get(last).is_some_and(|block| other.is_valid_block(last, block))
                && first_own.is_none_or(|place| place > last)
            {
                return Some((other.blocks() * BLOCK_LEN) as u64);
            }
        }
        None
    }

    /// All the blocks of `stripe`, with room for those that were cut off.
    pub(super) fn stripe_blocks_mut(&mut self, stripe: Stripe) -> Result<&mut [Block]> {
        self.make_room(stripe.blocks() * BLOCK_LEN)?;
        Ok(&mut self.bytes.as_chunks_mut().0[..stripe.blocks()])
    }

    /// Copies as much of the range `data` as fits into `buffers`, after their first `skipped`
    /// bytes. The range counts payload bytes from the start of the window.
    pub(super) fn copy_out(
        &self,
        data: Range<usize>,
        buffers: &mut [IoSliceMut<'_>],
        skipped: usize,
    ) -> usize {
        // Advancing changes the slices, and the caller still needs its own.
        let mut buffers: Vec<_> =
            buffers.iter_mut().map(|buffer| IoSliceMut::new(buffer)).collect();
        let mut buffers = &mut buffers[..];
        let mut next = data.start;
        IoSliceMut::advance_slices(&mut buffers, skipped);
        while next < data.end && !buffers.is_empty() {
            let start = next / PAYLOAD_LEN * BLOCK_LEN + PAYLOAD.start;
            let at = next % PAYLOAD_LEN;
            let mut piece = &self.bytes[start + at..start + PAYLOAD_LEN.min(at + data.end - next)];
            let len = piece.read_vectored(buffers).unwrap_or_default();
            IoSliceMut::advance_slices(&mut buffers, len);
            next += len;
        }
        next - data.start
    }
}

fn read(stored: &mut dyn Source, room: &mut [u8]) -> Result<usize> {
    let len = room.len();
    source::fill(stored, &mut [IoSliceMut::new(room)], len)
}

/// Reads from `offset` in the file. `room` must end at a block boundary. A block that cannot be
/// read is filled with zeros.
fn read_around_errors(
    stored: &mut dyn Source,
    room: &mut [u8],
    extent: &Range<u64>,
    offset: u64,
) -> Result<usize> {
    let start = extent.start.saturating_add(offset);
    let len = extent.end.saturating_sub(start).min(room.len() as u64) as usize;
    stored.jump(start.min(extent.end))?;
    if let Ok(len) = read(stored, &mut room[..len]) {
        return Ok(len);
    }
    let mut at = 0;
    for block in room.rchunks_mut(BLOCK_LEN).rev() {
        let block = block.split_at_mut(block.len().min(len - at)).0;
        stored.jump(start + at as u64)?;
        if read(stored, block) != Ok(block.len()) {
            block.fill(0);
        }
        at += block.len();
    }
    Ok(len)
}
