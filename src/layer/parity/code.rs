//! Repairing the blocks of one stripe.
//!
//! Each position in a payload is coded independently. So the work is split into narrow columns,
//! which fit in a cache, bound the memory, and can be shared among threads.

use std::collections::TryReserveError;
use std::ops::Range;
use std::sync::Mutex;

use reed_solomon_simd::Error;
use reed_solomon_simd::engine::DefaultEngine;
// The crate's default chooses between two incompatible codes, so the high-rate code is named
// explicitly.
use reed_solomon_simd::rate::{HighRateDecoder, RateDecoder};

use super::block::{Block, PAYLOAD, PAYLOAD_LEN, Stripe};
use super::fft::Accumulator;
use crate::mutex::lock;
use crate::threads::with_helpers;

/// The width of a column. The width divides a payload, and is a multiple of the code's groups of 64
/// bytes.
const COLUMN_WIDTH: usize = 192;
const COLUMNS: usize = PAYLOAD_LEN / COLUMN_WIDTH;
/// Each thread uses up to 3 MiB for its column.
const MAX_THREADS: usize = 5;

/// Computes the parity blocks' payloads. `blocks` holds all the blocks of the stripe.
pub(super) fn encode(stripe: Stripe, blocks: &mut [Block]) -> Result<(), TryReserveError> {
    let (data, parity) = blocks.split_at_mut(stripe.data_blocks());
    let mut accumulator = Accumulator::default();
    accumulator.start(parity.len())?;
    accumulator.add(data);
    accumulator.finish();
    for (index, block) in parity.iter_mut().enumerate() {
        block[PAYLOAD].copy_from_slice(accumulator.parity(index));
    }
    Ok(())
}

/// Restores the payloads of the data blocks that are not `valid`. The caller must check that enough
/// blocks are valid.
pub(super) fn decode(stripe: Stripe, blocks: &mut [Block], valid: &[bool], threads: usize) {
    let data_blocks = stripe.data_blocks();
    let parity_blocks = stripe.parity_blocks();
    let lost: Vec<usize> = (0..data_blocks).filter(|index| !valid[*index]).collect();
    let new = || {
        HighRateDecoder::new(data_blocks, parity_blocks, COLUMN_WIDTH, DefaultEngine::new(), None)
    };
    by_columns(blocks, &lost, threads, new, |decoder, blocks, column| {
        for (index, block) in blocks.iter().enumerate().filter(|(index, _)| valid[*index]) {
            match index.checked_sub(data_blocks) {
                None => decoder.add_original_shard(index, &block[column.clone()])?,
                Some(index) => decoder.add_recovery_shard(index, &block[column.clone()])?,
            }
        }
        Ok(decoder
            .decode()?
            .restored_original_iter()
            .map(|(_, shard)| shard)
            .collect::<Vec<_>>()
            .concat())
    });
}

/// Fills the payloads of `targets`. `solve` gives one column of them, joined in order.
fn by_columns<C>(
    blocks: &mut [Block],
    targets: &[usize],
    threads: usize,
    new_coder: impl Fn() -> Result<C, Error> + Sync,
    solve: impl Fn(&mut C, &[Block], Range<usize>) -> Result<Vec<u8>, Error> + Sync,
) {
    if targets.is_empty() {
        return;
    }
    let column = |number: usize| {
        PAYLOAD.start + number * COLUMN_WIDTH..PAYLOAD.start + (number + 1) * COLUMN_WIDTH
    };
    let to_do = Mutex::new(0..COLUMNS);
    let solved = Mutex::new(Vec::new());
    let next = || lock(&to_do).next();
    on_threads(threads, blocks.len(), || {
        const WITHIN_LIMITS: &str = "a stripe's counts are within the code's limits";
        let mut coder = new_coder().expect(WITHIN_LIMITS);
        while let Some(number) = next() {
            let pieces = solve(&mut coder, blocks, column(number)).expect(WITHIN_LIMITS);
            lock(&solved).push((number, pieces));
        }
    });
    for (number, pieces) in lock(&solved).drain(..) {
        for (target, piece) in targets.iter().zip(pieces.chunks(COLUMN_WIDTH)) {
            blocks[*target][column(number)].copy_from_slice(piece);
        }
    }
}

/// Writes the head and the checksum of every block of the stripe.
pub(super) fn finish_blocks(stripe: Stripe, blocks: &mut [Block], threads: usize) {
    const AT_A_TIME: usize = 128;
    let len = blocks.len();
    let to_do = Mutex::new(blocks.chunks_mut(AT_A_TIME).enumerate());
    let next = || lock(&to_do).next();
    on_threads(threads, len, || {
        while let Some((number, run)) = next() {
            for (index, block) in (number * AT_A_TIME..).zip(run) {
                stripe.finish_block(index, block);
            }
        }
    });
}

/// Runs `work` on up to `threads` threads, including this one. Fewer are used if there are few
/// `blocks`.
fn on_threads(threads: usize, blocks: usize, work: impl Fn() + Sync) {
    const MIN_BLOCKS_PER_THREAD: usize = 256;
    let threads = threads.min(MAX_THREADS).min(blocks / MIN_BLOCKS_PER_THREAD);
    with_helpers(threads.saturating_sub(1), &work, &work);
}
