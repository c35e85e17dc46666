//! Writing a file with parity.

use std::io::{self, IoSlice, Write};
use std::mem;

use super::block::{
    BLOCK_LEN, Block, FULL_BLOCKS, FULL_LEN, FileTag, PAYLOAD, PAYLOAD_LEN, Percent, Stripe,
    room_for,
};
use super::code;
use crate::error::Result;
use crate::kdf::fill_random;
use crate::layer::wrapped::Encoder;

/// Every block says whether its stripe is the last. So a full stripe is held back until the next
/// one is full too, or the file ends and the two are joined.
pub(crate) struct ParityEncoder {
    /// The next to be written, as it will be unless it is the last.
    stripe: Stripe,
    threads: usize,
    held: Option<Vec<Block>>,
    filling: Vec<Block>,
    filled: usize,
}

impl ParityEncoder {
    pub(crate) fn new(percent: Percent, threads: usize) -> Result<Self> {
        let mut id = [0; 16];
        fill_random(&mut id)?;
        let stripe = Stripe::full(FileTag { id, percent }, 0);
        Ok(Self { stripe, threads, held: None, filling: Vec::new(), filled: 0 })
    }

    fn write_stripe(&mut self, blocks: &mut Vec<Block>, stored: &mut dyn Write) -> io::Result<()> {
        resize(blocks, self.stripe.blocks())?;
        code::encode(self.stripe, blocks, self.threads);
        code::stamp(self.stripe, blocks, self.threads);
        self.stripe.number += 1;
        stored.write_all(blocks.as_flattened())
    }
}

fn resize(blocks: &mut Vec<Block>, len: usize) -> io::Result<()> {
    let room = room_for(len * BLOCK_LEN) / BLOCK_LEN;
    blocks.try_reserve(room.saturating_sub(blocks.len()))?;
    blocks.resize(len, [0; BLOCK_LEN]);
    Ok(())
}

impl Encoder for ParityEncoder {
    fn write(&mut self, parts: &[IoSlice<'_>], stored: &mut dyn Write) -> io::Result<usize> {
        let Some(part) = parts.iter().find(|part| !part.is_empty()) else { return Ok(0) };
        let mut rest = &part[..part.len().min(FULL_LEN - self.filled)];
        let taken = rest.len();
        while !rest.is_empty() {
            let (index, at) = (self.filled / PAYLOAD_LEN, self.filled % PAYLOAD_LEN);
            if index == self.filling.len() {
                resize(&mut self.filling, index + 1)?;
            }
            let len = (&mut self.filling[index][PAYLOAD][at..]).write(rest)?;
            (rest, self.filled) = (&rest[len..], self.filled + len);
        }
        if self.filled == FULL_LEN {
            self.filled = 0;
            if let Some(mut earlier) = self.held.replace(mem::take(&mut self.filling)) {
                self.write_stripe(&mut earlier, stored)?;
                self.filling = earlier;
            }
        }
        Ok(taken)
    }

    fn finish(&mut self, stored: &mut dyn Write) -> io::Result<()> {
        let mut blocks = mem::take(&mut self.filling);
        blocks.truncate(self.filled.div_ceil(PAYLOAD_LEN));
        if let (Some(last), end @ 1..) = (blocks.last_mut(), self.filled % PAYLOAD_LEN) {
            last[PAYLOAD][end..].fill(0);
        }
        (self.stripe.len, self.stripe.is_last) = (self.filled, true);
        if let Some(mut joined) = self.held.take() {
            joined.truncate(FULL_BLOCKS);
            joined.try_reserve(blocks.len())?;
            joined.append(&mut blocks);
            (blocks, self.stripe.len) = (joined, FULL_LEN + self.filled);
        }
        self.write_stripe(&mut blocks, stored)
    }
}
