//! A run of a file's blocks in memory, and mending the stripe that starts it.

use std::collections::HashMap;
use std::io::{IoSliceMut, Read};
use std::ops::Range;

use super::block::{
    BLOCK_LEN, Block, FULL_BLOCKS, FileTag, PAYLOAD, PAYLOAD_LEN, Stripe, is_whole, room_for,
};
use super::code;
use super::health::Losses;
use crate::error::{Error, ParityError, Result};
use crate::size::Size;
use crate::source::{self, Source};

/// No stripe has more parity blocks than this, so no file survives the loss of more.
const MAX_LOST: usize = FULL_BLOCKS;
pub(crate) const MAX_LOST_AT_START: usize = MAX_LOST * BLOCK_LEN;
const BLOCKS_IN_A_READ: usize = 64;

pub(super) struct Window {
    /// Where the file lies in its source, if that can jump. A block that cannot be read is then
    /// only lost.
    extent: Option<Range<u64>>,
    /// The number of the window's first block in the file.
    first: u64,
    /// Only the first `filled` count. The rest are kept to save allocating.
    bytes: Vec<u8>,
    filled: usize,
}

impl Window {
    /// At the file's start, of which `start` has been read.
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

    /// How much of the file lies before the end of what has been read.
    pub(super) fn end(&self) -> u64 {
        self.first * BLOCK_LEN as u64 + self.filled as u64
    }

    /// How many bytes it holds.
    pub(super) fn len(&self) -> usize {
        self.filled
    }

    /// The blocks that the window holds whole.
    pub(super) fn blocks(&self) -> &[Block] {
        self.bytes[..self.filled].as_chunks().0
    }

    /// Starts at the block `first`, and keeps what it holds from there on.
    pub(super) fn move_to(&mut self, first: u64) {
        let skipped =
            first.checked_sub(self.first).map(|blocks| blocks.saturating_mul(BLOCK_LEN as u64));
        let skipped = skipped.unwrap_or(u64::MAX).min(self.filled as u64) as usize;
        self.bytes.copy_within(skipped..self.filled, 0);
        (self.first, self.filled) = (first, self.filled - skipped);
    }

    pub(super) fn clear(&mut self) {
        self.filled = 0;
    }

    /// Reads until it holds this many blocks. False if the file ends first.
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
        let room = room_for(len);
        let lacking = Error::Memory { purpose: "parity", size: Size(room as u64) };
        self.bytes.try_reserve(room.saturating_sub(self.bytes.len())).or(Err(lacking))?;
        self.bytes.resize(len.max(self.bytes.len()), 0);
        Ok(())
    }

    /// What each of its sound blocks from `index` on says about its stripe.
    pub(super) fn claims(&self, index: usize) -> impl DoubleEndedIterator<Item = Stripe> {
        let blocks = self.blocks().iter().enumerate().skip(index);
        blocks.filter_map(|(index, block)| Stripe::claimed_by(block, self.first + index as u64))
    }

    /// Finds out which file this is. Its first blocks could be another's, so they take a vote.
    pub(super) fn elect(&mut self, stored: &mut dyn Source) -> Result<Option<FileTag>> {
        if let Some(file) = self.poll(stored)? {
            return Ok(Some(file));
        }
        let (mut votes, mut counted, mut most) = (HashMap::new(), 0, 0);
        // By then a file that can be repaired has shown a block, or more than any other can have.
        while counted <= if most == 0 { MAX_LOST } else { 2 * MAX_LOST } && most <= MAX_LOST {
            let goes_on = self.fill(stored, counted + BLOCKS_IN_A_READ)?;
            for claim in self.claims(counted) {
                most =
                    most.max(*votes.entry(claim.file).and_modify(|count| *count += 1).or_insert(1));
            }
            counted = if goes_on { self.blocks().len() } else { usize::MAX };
        }
        votes.retain(|_, votes| *votes == most);
        // A tie goes to the only one that would end where this file does.
        let ends_here =
            |stripe: Stripe| stripe.is_last && stripe.blocks() * BLOCK_LEN == self.filled;
        if votes.len() > 1 {
            votes.retain(|file, _| {
                self.claims(0).any(|claim| claim.file == *file && ends_here(claim))
            });
        }
        Ok(votes.keys().next().copied().filter(|_| votes.len() == 1))
    }

    /// What its first bytes say, whether or not their block is sound.
    pub(super) fn first_word(&self) -> Option<Stripe> {
        Stripe::described_by(self.bytes[..self.filled].first_chunk()?, 0).map(|(stripe, _)| stripe)
    }

    /// Asks a few blocks from all over a large file, which settles it if they agree.
    fn poll(&self, stored: &mut dyn Source) -> Result<Option<FileTag>> {
        const ASKED: u64 = 9;
        let blocks =
            |extent: &Range<u64>| extent.end.saturating_sub(extent.start) / BLOCK_LEN as u64;
        let Some(extent) = self.extent().filter(|extent| blocks(extent) > BLOCKS_IN_A_READ as u64)
        else {
            return Ok(None);
        };
        let (last, mut sample, mut answers) =
            (blocks(&extent) - 1, Self::within(extent), Vec::new());
        for number in 0..ASKED {
            sample.move_to(last * number / (ASKED - 1));
            sample.fill(stored, 1)?;
            answers.extend(sample.claims(0).map(|claim| claim.file));
        }
        let is_settled = answers.len() as u64 > ASKED * 2 / 3
            && answers.iter().all(|answer| *answer == answers[0]);
        Ok(is_settled.then(|| answers[0]))
    }

    /// Which blocks of `stripe`, which starts here, are sound.
    pub(super) fn soundness(&self, stripe: Stripe) -> Vec<bool> {
        let is_sound =
            |index| self.blocks().get(index).is_some_and(|block| stripe.holds(index, block));
        (0..stripe.blocks()).map(is_sound).collect()
    }

    /// Restores the data of `stripe`, which starts here, if it can.
    pub(super) fn mend(&mut self, stripe: Stripe, threads: usize) -> Result<Losses> {
        let sound = self.soundness(stripe);
        let lost = sound.iter().filter(|is_sound| !**is_sound).count();
        for (index, (block, is_sound)) in self.blocks().iter().zip(&sound).enumerate() {
            if !is_sound && stripe.is_contradicted_by(index, block) {
                return Err(ParityError::Contradiction.into());
            }
        }
        let unsound = self.blocks().iter().zip(&sound).filter(|(_, is_sound)| !**is_sound);
        let strays = unsound.filter(|(block, _)| is_whole(block)).count();
        let overwritten = if strays > 0 { self.other_whole_file(stripe.file) } else { None };
        if lost <= stripe.parity_blocks() {
            code::decode(stripe, self.whole(stripe)?, &sound, threads);
        } else {
            // Most of a damaged block may be right, but one from elsewhere must not be believed.
            let blocks = self.bytes[..self.filled].as_chunks_mut().0.iter_mut().zip(sound);
            for (block, is_sound) in blocks {
                if !is_sound && is_whole(block) {
                    block.fill(0);
                }
            }
        }
        Ok(Losses { lost, strays, overwritten })
    }

    /// The length of a file other than `file` that starts here, was written to its end, and can give
    /// all its contents. A backup leaves that when it is written over a longer one without truncating.
    fn other_whole_file(&self, file: FileTag) -> Option<u64> {
        let mut sound_blocks: HashMap<FileTag, usize> = HashMap::new();
        // A file that was written whole has left no block of the older one in its midst.
        let first_own = (self.first..).zip(self.blocks()).position(|(place, block)| {
            Stripe::claimed_by(block, place).is_some_and(|claim| claim.file == file)
        });
        for other in
            self.claims(0).filter(|claim| claim.file != file && claim.number == 0 && claim.is_last)
        {
            let (count, last) = (sound_blocks.entry(other.file).or_default(), other.blocks() - 1);
            *count += 1;
            if *count == other.data_blocks()
                && self.blocks().get(last).is_some_and(|block| other.holds(last, block))
                && first_own.is_none_or(|place| place > last)
            {
                return Some((other.blocks() * BLOCK_LEN) as u64);
            }
        }
        None
    }

    /// All the blocks of `stripe`, with room for those that were cut off.
    pub(super) fn whole(&mut self, stripe: Stripe) -> Result<&mut [Block]> {
        self.make_room(stripe.blocks() * BLOCK_LEN)?;
        Ok(&mut self.bytes.as_chunks_mut().0[..stripe.blocks()])
    }

    /// Copies some of `data`, which counts from its first block's payload, to what follows the first
    /// `skipped` bytes of `buffers`.
    pub(super) fn copy_out(
        &self,
        data: Range<usize>,
        buffers: &mut [IoSliceMut<'_>],
        skipped: usize,
    ) -> usize {
        // Advancing changes the slices, and the caller still needs its own.
        let mut buffers: Vec<_> =
            buffers.iter_mut().map(|buffer| IoSliceMut::new(buffer)).collect();
        let (mut buffers, mut next) = (&mut buffers[..], data.start);
        IoSliceMut::advance_slices(&mut buffers, skipped);
        while next < data.end && !buffers.is_empty() {
            let (start, at) = (next / PAYLOAD_LEN * BLOCK_LEN + PAYLOAD.start, next % PAYLOAD_LEN);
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

/// Reads from `offset` in the file. `room` ends with a block. One that cannot be read becomes zeros.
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
