//! Computing parity blocks, as the data blocks come.
//!
//! With `c` a power of two, the code of docs/format.md is a forward FFT of one sum: that of the
//! inverse FFTs of each run of `c` data blocks. These are the additive FFTs of Lin, Al-Naffouri, Han
//! and Chung, "Novel polynomial basis with fast Fourier transform and its application to
//! Reed-Solomon erasure codes" (2016). The tests compare the result with the crate that decodes it.

mod backend;
mod field;
mod pass;

use std::array;
use std::collections::TryReserveError;

use super::block::{Block, PAYLOAD};
pub(crate) use backend::Engine;
use pass::{Groups, Pass, Row, ZEROS};

/// Computes the parity of one stripe at a time.
#[derive(Default)]
pub(crate) struct Accumulator {
    engine: Engine,
    /// The current run of data blocks, transformed as far as the blocks that have arrived allow.
    run: Vec<Row>,
    sum: Vec<Row>,
    added: usize,
}

impl Accumulator {
    #[cfg(test)]
    pub(crate) fn on(engine: Engine) -> Self {
        Self { engine, ..Self::default() }
    }

    /// Starts a stripe that has this many parity blocks.
    pub(crate) fn start(&mut self, parity_blocks: usize) -> Result<(), TryReserveError> {
        let len = parity_blocks.next_power_of_two();
        self.sum.clear();
        for rows in [&mut self.run, &mut self.sum] {
            rows.try_reserve_exact(len.saturating_sub(rows.len()))?;
            rows.resize(len, ZEROS);
        }
        self.added = 0;
        Ok(())
    }

    /// Takes the next data blocks. The number of blocks must be a multiple of four, unless they are
    /// the last.
    pub(crate) fn add(&mut self, blocks: &[Block]) {
        for some in blocks.chunks(self.run.len().min(4)) {
            self.add_rows(array::from_fn(|index| some.get(index).map_or(&ZEROS.0, groups_of)));
        }
    }

    /// Takes four payloads, or two if a run has no more. Each part of the transform is done as soon
    /// as its rows have arrived, while they are still in the cache.
    fn add_rows(&mut self, payloads: [&Groups; 4]) {
        let run_len = self.run.len();
        let filled = self.added % run_len + run_len.min(4);
        self.added += run_len.min(4);
        // The parity blocks take the first `run_len` points, and the data blocks' points follow.
        let next_point = run_len + self.added;
        if run_len > 4
            && let Some(rows) = self.run[..filled].last_chunk_mut()
        {
            self.engine.run(Pass::Start { payloads, rows, point: next_point - 4 });
        } else {
            for (row, payload) in self.run.iter_mut().zip(payloads) {
                row.0 = *payload;
            }
        }
        let mut len = 16;
        while len < run_len && filled.is_multiple_of(len) {
            let rows = &mut self.run[filled - len..filled];
            self.engine.run(Pass::InverseTwice { rows, point: next_point - len });
            len *= 4;
        }
        if filled == run_len {
            let rows = &self.run[..];
            let sum = &mut self.sum[..];
            let point = next_point - run_len;
            self.engine.run(match run_len.ilog2() % 2 {
                0 => Pass::EndTwice { rows, sum, point },
                _ => Pass::EndOnce { rows, sum, point },
            });
        }
    }

    /// Ends the stripe's data.
    pub(crate) fn finish(&mut self) {
        while !self.added.is_multiple_of(self.run.len()) {
            self.add_rows([&ZEROS.0; 4]);
        }
        forward(self.engine, &mut self.sum, 0);
    }

    /// The payload of a parity block, once the stripe is finished.
    pub(crate) fn parity(&self, index: usize) -> &[u8] {
        self.sum[index].0.as_flattened()
    }
}

fn groups_of(block: &Block) -> &Groups {
    block[PAYLOAD].as_chunks().0.try_into().expect("a payload is whole groups")
}

fn forward(engine: Engine, rows: &mut [Row], point: usize) {
    if rows.len() > 1 {
        engine.run(Pass::Forward { rows, point });
        let (low, high) = rows.split_at_mut(rows.len() / 2);
        forward(engine, low, point);
        forward(engine, high, point + high.len());
    }
}
