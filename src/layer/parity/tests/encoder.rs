//! Our encoder beside the crate's, on every back end of this CPU.

use reed_solomon_simd::engine::DefaultEngine;
use reed_solomon_simd::rate::{HighRateEncoder, RateEncoder};

use super::model::PAYLOAD;
use crate::layer::fft::{Accumulator, Engine};
use crate::testing::random::Random;

#[test]
fn every_back_end_gives_the_crates_parity() {
    let mut accumulators: Vec<_> = Engine::available().map(Accumulator::on).collect();
    for (data_blocks, parity_blocks) in
        [(1, 2), (5, 2), (9, 3), (16, 8), (33, 13), (70, 32), (300, 129), (8191, 2), (8191, 4032)]
    {
        let bytes = Random(data_blocks as u64).bytes(data_blocks * 4096);
        let blocks = bytes.as_chunks().0;
        // Every position in a payload is coded alike, so for the largest stripes the crate is given
        // only some positions.
        let width = if data_blocks > 300 { 64 } else { PAYLOAD };
        let mut reference =
            HighRateEncoder::new(data_blocks, parity_blocks, width, DefaultEngine::new(), None)
                .unwrap();
        for block in blocks {
            reference.add_original_shard(&block[56..56 + width]).unwrap();
        }
        let wanted = reference.encode().unwrap();
        // The largest stripes exercise the table of factors. Only GFNI uses a different form of
        // that table.
        let forms = if cfg!(target_arch = "x86_64") { 2 } else { 1 };
        let count = if data_blocks > 300 { forms } else { accumulators.len() };
        for accumulator in accumulators.iter_mut().take(count) {
            accumulator.start(parity_blocks).unwrap();
            accumulator.add(blocks);
            accumulator.finish();
            for (index, wanted) in wanted.recovery_iter().enumerate() {
                assert!(
                    accumulator.parity(index)[..width] == *wanted,
                    "{data_blocks} and {parity_blocks}, block {index}"
                );
            }
        }
    }
}
