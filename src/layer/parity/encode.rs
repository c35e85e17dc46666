//! Writing a file with parity.

use std::collections::VecDeque;
use std::io::{self, IoSlice, Write};
use std::mem;
use std::sync::Mutex;

use super::block::{
    BLOCK_LEN, Block, FULL_BLOCKS, FULL_LEN, FileIdentity, PAYLOAD, PAYLOAD_LEN, ParityPercent,
    Stripe,
};
use super::fft::Accumulator;
use crate::error::Result;
use crate::kdf::fill_random;
use crate::layer::Encoder;
use crate::mutex::lock;
use crate::threads::Workers;

/// Blocks are gathered, coded and written in batches of this many, which stay in the cache meanwhile.
const BATCH_BLOCKS: usize = 128;
const BATCH_LEN: usize = BATCH_BLOCKS * PAYLOAD_LEN;
const BATCHES_IN_STRIPE: usize = FULL_BLOCKS / BATCH_BLOCKS;
/// With a helper, this many batches may wait to be coded while the next is gathered.
const MAX_IN_FLIGHT: usize = 4;

/// Every block says whether its stripe is the last. So a full stripe is held back until the next
/// one is full too, or the file ends and the two are joined. From then on, one batch of the earlier
/// stripe is coded and written for each new batch that arrives.
pub(crate) struct ParityEncoder {
    /// The stripe that is being written. The stripe is described as full until `finish` finds that
    /// it is the last.
    stripe: Stripe,
    /// How many of the stripe's blocks have been submitted to the coder.
    submitted: usize,
    held: VecDeque<Vec<Block>>,
    filling: Vec<Block>,
    filled: usize,
    spare: Vec<Vec<Block>>,
    /// The lock is never contended. The mutex only lets a public type that holds an encoder be
    /// `Sync`.
    coder: Mutex<Workers<Accumulator, Batch>>,
}

/// Neighbouring blocks of one stripe: either data, or room for parity.
struct Batch {
    stripe: Stripe,
    first: usize,
    blocks: Vec<Block>,
}

/// Adds a batch of data to the accumulator, or fills a batch of parity from it, and writes each
/// block's head and checksum. A stripe's batches must come in order.
fn encode_batch(
    accumulator: &mut Accumulator,
    Batch { stripe, first, blocks }: &mut Batch,
) -> io::Result<()> {
    if *first == 0 {
        accumulator.start(stripe.parity_blocks())?;
    } else if *first == stripe.data_blocks() {
        accumulator.finish();
    }
    // Only a few blocks are processed at a time, so that they are still in the L1 cache when their
    // checksums are computed.
    for (start, few_blocks) in (*first..).step_by(4).zip(blocks.chunks_mut(4)) {
        if start < stripe.data_blocks() {
            accumulator.add(few_blocks);
        }
        for (index, block) in (start..).zip(few_blocks) {
            if let Some(index) = index.checked_sub(stripe.data_blocks()) {
                block[PAYLOAD].copy_from_slice(accumulator.parity(index));
            }
            stripe.finish_block(index, block);
        }
    }
    Ok(())
}

impl ParityEncoder {
    pub(crate) fn new(percent: ParityPercent, threads: usize) -> Result<Self> {
        let mut id = [0; 16];
        fill_random(&mut id)?;
        Ok(Self {
            stripe: Stripe::full(FileIdentity { id, percent }, 0),
            submitted: 0,
            held: VecDeque::new(),
            filling: Vec::new(),
            filled: 0,
            spare: Vec::new(),
            coder: Mutex::new(Workers::new(usize::from(threads > 1), encode_batch)),
        })
    }

    /// Submits the oldest batch of data. After a stripe's last batch of data, also submits the
    /// stripe's parity.
    fn submit_oldest_batch(&mut self, stored: &mut dyn Write) -> io::Result<()> {
        let Some(data) = self.held.pop_front() else { return Ok(()) };
        self.submit(data, stored)?;
        while (self.stripe.data_blocks()..self.stripe.blocks()).contains(&self.submitted) {
            let mut room = self.spare.pop().unwrap_or_default();
            resize(&mut room, BATCH_BLOCKS.min(self.stripe.blocks() - self.submitted))?;
            self.submit(room, stored)?;
        }
        if self.submitted == self.stripe.blocks() {
            self.stripe.number += 1;
            self.submitted = 0;
        }
        Ok(())
    }

    fn submit(&mut self, blocks: Vec<Block>, stored: &mut dyn Write) -> io::Result<()> {
        let first = self.submitted;
        self.submitted += blocks.len();
        lock(&self.coder).give(Batch { stripe: self.stripe, first, blocks });
        let in_flight = MAX_IN_FLIGHT * lock(&self.coder).threads();
        self.write_until(in_flight, stored)
    }

    fn write_until(&mut self, in_flight: usize, stored: &mut dyn Write) -> io::Result<()> {
        while let Some(batch) = lock(&self.coder).take_beyond(in_flight)? {
            stored.write_all(batch.blocks.as_flattened())?;
            self.spare.push(batch.blocks);
        }
        Ok(())
    }
}

fn resize(blocks: &mut Vec<Block>, len: usize) -> io::Result<()> {
    blocks.try_reserve_exact(BATCH_BLOCKS - blocks.len())?;
    blocks.resize(len, [0; BLOCK_LEN]);
    Ok(())
}

impl Encoder for ParityEncoder {
    fn write(&mut self, parts: &[IoSlice<'_>], stored: &mut dyn Write) -> io::Result<usize> {
        let Some(part) = parts.iter().find(|part| !part.is_empty()) else { return Ok(0) };
        let mut rest = &part[..part.len().min(BATCH_LEN - self.filled)];
        let taken = rest.len();
        while !rest.is_empty() {
            let index = self.filled / PAYLOAD_LEN;
            let at = self.filled % PAYLOAD_LEN;
            if index == self.filling.len() {
                resize(&mut self.filling, index + 1)?;
            }
            let len = (&mut self.filling[index][PAYLOAD][at..]).write(rest)?;
            rest = &rest[len..];
            self.filled += len;
        }
        if self.filled == BATCH_LEN {
            self.filled = 0;
            self.held.push_back(mem::take(&mut self.filling));
            if self.held.len() == 2 * BATCHES_IN_STRIPE {
                self.submit_oldest_batch(stored)?;
            }
            self.filling = self.spare.pop().unwrap_or_default();
        }
        Ok(taken)
    }

    fn finish(&mut self, stored: &mut dyn Write) -> io::Result<()> {
        while self.submitted > 0 {
            self.submit_oldest_batch(stored)?;
        }
        self.stripe.len = self.held.len() * BATCH_LEN + self.filled;
        self.stripe.is_last = true;
        debug_assert!(self.stripe.len < 2 * FULL_LEN);
        let mut rest = mem::take(&mut self.filling);
        rest.truncate(self.filled.div_ceil(PAYLOAD_LEN));
        let end = self.filled % PAYLOAD_LEN;
        if end > 0
            && let Some(last) = rest.last_mut()
        {
            last[PAYLOAD][end..].fill(0);
        }
        if !rest.is_empty() {
            self.held.push_back(rest);
        }
        while !self.held.is_empty() {
            self.submit_oldest_batch(stored)?;
        }
        self.write_until(0, stored)
    }
}
