//! Repairing the blocks of one stripe.
//!
//! Every place in a payload is coded by itself. So the work goes in narrow columns, which fit a
//! cache, bound the memory, and can be shared among threads.

use std::collections::TryReserveError;
use std::ops::Range;
use std::sync::Mutex;

use reed_solomon_simd::Error;
use reed_solomon_simd::engine::DefaultEngine;
// The crate's default picks one of two codes that differ, so ours is named.
use reed_solomon_simd::rate::{HighRateDecoder, RateDecoder};

use super::block::{Block, PAYLOAD, PAYLOAD_LEN, Stripe};
use super::fft::Accumulator;
use crate::mutex::lock;
use crate::threads::with_helpers;

/// The length divides a payload, and is a multiple of the code's groups of 64 bytes.
const WIDTH: usize = 192;
const COLUMNS: usize = PAYLOAD_LEN / WIDTH;
/// Each takes up to 3 MiB for its column.
const MAX_THREADS: usize = 5;

/// Computes the parity blocks' payloads. `blocks` are all of the stripe's.
pub(super) fn encode(stripe: Stripe, blocks: &mut [Block]) -> Result<(), TryReserveError> {
    let ((data, parity), mut accumulator) =
        (blocks.split_at_mut(stripe.data_blocks()), Accumulator::default());
    accumulator.start(parity.len())?;
    accumulator.add(data);
    accumulator.finish();
    for (index, block) in parity.iter_mut().enumerate() {
        block[PAYLOAD].copy_from_slice(accumulator.parity(index));
    }
    Ok(())
}

/// Restores the payloads of the data blocks that are not `sound`. There must be enough that are.
pub(super) fn decode(stripe: Stripe, blocks: &mut [Block], sound: &[bool], threads: usize) {
    let (k, m) = (stripe.data_blocks(), stripe.parity_blocks());
    let lost: Vec<usize> = (0..k).filter(|index| !sound[*index]).collect();
    let new = || HighRateDecoder::new(k, m, WIDTH, DefaultEngine::new(), None);
    by_columns(blocks, &lost, threads, new, |decoder, blocks, column| {
        for (index, block) in blocks.iter().enumerate().filter(|(index, _)| sound[*index]) {
            match index.checked_sub(k) {
                None => decoder.add_original_shard(index, &block[column.clone()])?,
                Some(index) => decoder.add_recovery_shard(index, &block[column.clone()])?,
            }
        }
        Ok(decoder
            .decode()?
            .restored_original_iter()
            .map(|(_, it)| it)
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
    let column =
        |number: usize| PAYLOAD.start + number * WIDTH..PAYLOAD.start + (number + 1) * WIDTH;
    let (to_do, solved) = (Mutex::new(0..COLUMNS), Mutex::new(Vec::new()));
    let next = || lock(&to_do).next();
    on_threads(threads, blocks.len(), || {
        const SOUND: &str = "a stripe's counts are within the code's limits";
        let mut coder = new_coder().expect(SOUND);
        while let Some(number) = next() {
            let pieces = solve(&mut coder, blocks, column(number)).expect(SOUND);
            lock(&solved).push((number, pieces));
        }
    });
    for (number, pieces) in lock(&solved).drain(..) {
        for (target, piece) in targets.iter().zip(pieces.chunks(WIDTH)) {
            blocks[*target][column(number)].copy_from_slice(piece);
        }
    }
}

/// Completes every block of the stripe.
pub(super) fn stamp(stripe: Stripe, blocks: &mut [Block], threads: usize) {
    const AT_A_TIME: usize = 128;
    let (len, to_do) = (blocks.len(), Mutex::new(blocks.chunks_mut(AT_A_TIME).enumerate()));
    let next = || lock(&to_do).next();
    on_threads(threads, len, || {
        while let Some((number, run)) = next() {
            for (index, block) in (number * AT_A_TIME..).zip(run) {
                stripe.stamp(index, block);
            }
        }
    });
}

/// Runs `work` on as many threads as `blocks` are worth, this one included.
fn on_threads(threads: usize, blocks: usize, work: impl Fn() + Sync) {
    const BLOCKS_WORTH_A_THREAD: usize = 256;
    let threads = threads.min(MAX_THREADS).min(blocks / BLOCKS_WORTH_A_THREAD);
    with_helpers(threads.saturating_sub(1), &work, &work);
}
