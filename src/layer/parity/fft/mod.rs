//! Computing parity blocks, as the data blocks come.
//!
//! With `c` a power of two, the code of docs/format.md is a forward FFT of one sum: that of the
//! inverse FFTs of each run of `c` data blocks. These are the additive FFTs of Lin, Al-Naffouri, Han
//! and Chung, "Novel polynomial basis with fast Fourier transform and its application to
//! Reed-Solomon erasure codes" (2016). The tests compare the result with the crate that decodes it.

mod backend;
mod field;

use std::array;
use std::collections::TryReserveError;

use super::block::{Block, PAYLOAD, PAYLOAD_LEN};
pub(crate) use backend::Engine;
use field::{GROUP_LEN, Symbols, Table, table};

type Group = [u8; GROUP_LEN];
const GROUPS: usize = PAYLOAD_LEN / GROUP_LEN;

/// One payload. The alignment keeps each group of symbols within one line of the cache.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Row([Group; GROUPS]);

const ZEROS: Row = Row([[0; GROUP_LEN]; GROUPS]);

/// The work on one stripe at a time.
#[derive(Default)]
pub(crate) struct Accumulator {
    engine: Engine,
    /// The run of data that is coming in, transformed as far as it is there.
    run: Vec<Row>,
    sum: Vec<Row>,
    added: usize,
}

/// One pass over some rows, for a back end to do. `point` numbers the field's point of the first row.
enum Pass<'a> {
    /// The two narrowest levels of an inverse FFT, straight from the blocks.
    Start {
        payloads: [&'a [Group]; 4],
        rows: &'a mut [Row; 4],
        point: usize,
    },
    /// The two widest levels of an inverse FFT of `rows`.
    InverseTwice {
        rows: &'a mut [Row],
        point: usize,
    },
    Inverse {
        rows: &'a mut [Row],
        point: usize,
    },
    Forward {
        rows: &'a mut [Row],
        point: usize,
    },
    Add {
        sum: &'a mut [Row],
        rows: &'a [Row],
    },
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

    /// Takes the next data blocks. Their number must be a multiple of four, unless they are the last.
    pub(crate) fn add(&mut self, blocks: &[Block]) {
        for some in blocks.chunks(self.run.len().min(4)) {
            self.add_rows(array::from_fn(|index| {
                some.get(index).map_or(&ZEROS.0[..], |block| block[PAYLOAD].as_chunks().0)
            }));
        }
    }

    /// Takes four payloads, or two if a run has no more. Each part of the transform is done as soon
    /// as its rows are there, while they are still in the cache.
    fn add_rows(&mut self, payloads: [&[Group]; 4]) {
        let run_len = self.run.len();
        let filled = self.added % run_len + run_len.min(4);
        self.added += run_len.min(4);
        // The first data block's point comes after a whole run's worth of the parity's.
        let next_point = run_len + self.added;
        if let Some(rows) = self.run[..filled].last_chunk_mut() {
            self.engine.run(Pass::Start { payloads, rows, point: next_point - 4 });
        } else {
            for (row, payload) in self.run.iter_mut().zip(payloads) {
                row.0.copy_from_slice(payload);
            }
        }
        let mut len = 16;
        while filled.is_multiple_of(len) {
            let rows = &mut self.run[filled - len..filled];
            self.engine.run(Pass::InverseTwice { rows, point: next_point - len });
            len *= 4;
        }
        if filled == run_len {
            // An odd number of levels leaves one over.
            if run_len.ilog2() % 2 == 1 {
                self.engine.run(Pass::Inverse { rows: &mut self.run, point: next_point - run_len });
            }
            self.engine.run(Pass::Add { sum: &mut self.sum, rows: &self.run });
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

fn forward(engine: Engine, rows: &mut [Row], point: usize) {
    if rows.len() > 1 {
        engine.run(Pass::Forward { rows, point });
        let (low, high) = rows.split_at_mut(rows.len() / 2);
        forward(engine, low, point);
        forward(engine, high, point + high.len());
    }
}

impl Pass<'_> {
    /// In a Cantor basis, the factor for rows that lie `distance` apart is number `point / distance`.
    #[inline(always)]
    fn run<S: Symbols>(self, cpu: S::Cpu) {
        match self {
            Self::Start { payloads: [a, b, c, d], rows, point } => {
                let factors = factors(point, 1);
                for group in 0..GROUPS {
                    let transformed = inverse_twice::<S>(
                        cpu,
                        [&a[group], &b[group], &c[group], &d[group]],
                        factors,
                    );
                    for (row, symbols) in rows.iter_mut().zip(transformed) {
                        symbols.store(&mut row.0[group]);
                    }
                }
            }
            Self::InverseTwice { rows, point } => {
                let distance = rows.len() / 4;
                let factors = factors(point, distance);
                for first in 0..distance {
                    let places = [0, 1, 2, 3].map(|quarter| first + quarter * distance);
                    let mut four = rows.get_disjoint_mut(places).expect("the quarters lie apart");
                    for group in 0..GROUPS {
                        let [a, b, c, d] = &four;
                        let transformed = inverse_twice::<S>(
                            cpu,
                            [&a.0[group], &b.0[group], &c.0[group], &d.0[group]],
                            factors,
                        );
                        for (row, symbols) in four.iter_mut().zip(transformed) {
                            symbols.store(&mut row.0[group]);
                        }
                    }
                }
            }
            Self::Inverse { rows, point } => {
                let factor = table(point / (rows.len() / 2));
                for (low, high) in facing_groups(rows) {
                    let (a, b) = inverse(S::load(cpu, low), S::load(cpu, high), factor);
                    a.store(low);
                    b.store(high);
                }
            }
            Self::Forward { rows, point } => {
                let factor = table(point / (rows.len() / 2));
                for (low, high) in facing_groups(rows) {
                    let b = S::load(cpu, high);
                    let a = S::load(cpu, low).add(b.times(factor));
                    a.store(low);
                    b.add(a).store(high);
                }
            }
            Self::Add { sum, rows } => {
                for (sum, row) in sum.iter_mut().zip(rows) {
                    for (sum, group) in sum.0.iter_mut().zip(&row.0) {
                        S::load(cpu, sum).add(S::load(cpu, group)).store(sum);
                    }
                }
            }
        }
    }
}

/// The factors for the first two rows of four that lie `distance` apart, for the last two, and across.
#[inline(always)]
fn factors(point: usize, distance: usize) -> [&'static Table; 3] {
    [table(point / distance), table(point / distance + 2), table(point / distance / 2)]
}

#[inline(always)]
fn inverse_twice<S: Symbols>(
    cpu: S::Cpu,
    [a, b, c, d]: [&Group; 4],
    [first, second, across]: [&Table; 3],
) -> [S; 4] {
    let (a, b) = inverse(S::load(cpu, a), S::load(cpu, b), first);
    let (c, d) = inverse(S::load(cpu, c), S::load(cpu, d), second);
    let ((a, c), (b, d)) = (inverse(a, c, across), inverse(b, d, across));
    [a, b, c, d]
}

#[inline(always)]
fn inverse<S: Symbols>(a: S, b: S, factor: &Table) -> (S, S) {
    let b = b.add(a);
    (a.add(b.times(factor)), b)
}

/// Each group of the first half of `rows`, with the one at its place in the second half.
#[inline(always)]
fn facing_groups(rows: &mut [Row]) -> impl Iterator<Item = (&mut Group, &mut Group)> {
    let (low, high) = rows.split_at_mut(rows.len() / 2);
    low.iter_mut().zip(high).flat_map(|(low, high)| low.0.iter_mut().zip(&mut high.0))
}
