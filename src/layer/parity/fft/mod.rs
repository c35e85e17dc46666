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

use super::block::{BLOCK_LEN, Block, PAYLOAD, PAYLOAD_LEN};
pub(crate) use backend::Engine;
use backend::prefetch;
use field::{GROUP_LEN, Symbols, Table, table};

type Group = [u8; GROUP_LEN];
const GROUPS: usize = PAYLOAD_LEN / GROUP_LEN;
type Groups = [Group; GROUPS];

/// One payload. The alignment keeps each group of symbols within one line of the cache.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Row(Groups);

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
        payloads: [&'a Groups; 4],
        rows: &'a mut [Row; 4],
        point: usize,
    },
    /// The two widest levels of an inverse FFT of `rows`.
    InverseTwice {
        rows: &'a mut [Row],
        point: usize,
    },
    /// The same for a whole run. The result goes straight into `sum`, which spares a pass over both.
    EndTwice {
        rows: &'a [Row],
        sum: &'a mut [Row],
        point: usize,
    },
    /// The end of a run that has an odd number of levels.
    EndOnce {
        rows: &'a [Row],
        sum: &'a mut [Row],
        point: usize,
    },
    Forward {
        rows: &'a mut [Row],
        point: usize,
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
            self.add_rows(array::from_fn(|index| some.get(index).map_or(&ZEROS.0, groups_of)));
        }
    }

    /// Takes four payloads, or two if a run has no more. Each part of the transform is done as soon
    /// as its rows are there, while they are still in the cache.
    fn add_rows(&mut self, payloads: [&Groups; 4]) {
        let run_len = self.run.len();
        let filled = self.added % run_len + run_len.min(4);
        self.added += run_len.min(4);
        // The first data block's point comes after a whole run's worth of the parity's.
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
            let (rows, sum, point) = (&self.run[..], &mut self.sum[..], next_point - run_len);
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

impl Pass<'_> {
    /// In a Cantor basis, the factor for rows that lie `distance` apart is number `point / distance`.
    #[inline(always)]
    fn run<S: Symbols>(self, cpu: S::Cpu) {
        match self {
            Self::Start { payloads, rows, point } => {
                let factors = factors(point, 1);
                for group in 0..GROUPS {
                    for payload in payloads {
                        // The blocks were gathered a whole stripe ago, and have left the cache.
                        prefetch(payload[group].as_ptr().wrapping_add(4 * BLOCK_LEN));
                    }
                    let transformed = inverse_twice::<S>(cpu, payloads, group, factors);
                    for (row, symbols) in rows.iter_mut().zip(transformed) {
                        symbols.store(&mut row.0[group]);
                    }
                }
            }
            Self::InverseTwice { rows, point } => {
                let factors = factors(point, rows.len() / 4);
                for places in one_of_each_quarter(rows.len()) {
                    let mut four = rows.get_disjoint_mut(places).expect("the quarters lie apart");
                    for group in 0..GROUPS {
                        let [a, b, c, d] = &four;
                        let transformed =
                            inverse_twice::<S>(cpu, [&a.0, &b.0, &c.0, &d.0], group, factors);
                        for (row, symbols) in four.iter_mut().zip(transformed) {
                            symbols.store(&mut row.0[group]);
                        }
                    }
                }
            }
            Self::EndTwice { rows, sum, point } => {
                let factors = factors(point, rows.len() / 4);
                for places in one_of_each_quarter(rows.len()) {
                    let four = places.map(|place| &rows[place].0);
                    let mut sums = sum.get_disjoint_mut(places).expect("the quarters lie apart");
                    for group in 0..GROUPS {
                        let transformed = inverse_twice::<S>(cpu, four, group, factors);
                        for (sum, symbols) in sums.iter_mut().zip(transformed) {
                            add_to(cpu, &mut sum.0[group], symbols);
                        }
                    }
                }
            }
            Self::EndOnce { rows, sum, point } => {
                let half = rows.len() / 2;
                let factor = table(point / half);
                for low in 0..half {
                    let (a, b) = (&rows[low].0, &rows[low + half].0);
                    for group in 0..GROUPS {
                        let (a, b) =
                            inverse(S::load(cpu, &a[group]), S::load(cpu, &b[group]), factor);
                        add_to(cpu, &mut sum[low].0[group], a);
                        add_to(cpu, &mut sum[low + half].0[group], b);
                    }
                }
            }
            Self::Forward { rows, point } => {
                let (low, high) = rows.split_at_mut(rows.len() / 2);
                // A copy of the factor can stay in registers.
                let factor = *table(point / low.len());
                for (low, high) in low.iter_mut().zip(high) {
                    for (low, high) in low.0.iter_mut().zip(&mut high.0) {
                        let b = S::load(cpu, high);
                        let a = S::load(cpu, low).add(b.times(&factor));
                        a.store(low);
                        b.add(a).store(high);
                    }
                }
            }
        }
    }
}

fn one_of_each_quarter(len: usize) -> impl Iterator<Item = [usize; 4]> {
    (0..len / 4).map(move |first| [0, 1, 2, 3].map(|quarter| first + quarter * (len / 4)))
}

#[inline(always)]
fn add_to<S: Symbols>(cpu: S::Cpu, sum: &mut Group, symbols: S) {
    S::load(cpu, sum).add(symbols).store(sum);
}

/// The factors for the first two rows of four that lie `distance` apart, for the last two, and across.
#[inline(always)]
fn factors(point: usize, distance: usize) -> [&'static Table; 3] {
    [table(point / distance), table(point / distance + 2), table(point / distance / 2)]
}

#[inline(always)]
fn inverse_twice<S: Symbols>(
    cpu: S::Cpu,
    [a, b, c, d]: [&Groups; 4],
    group: usize,
    [first, second, across]: [&Table; 3],
) -> [S; 4] {
    let (a, b) = inverse(S::load(cpu, &a[group]), S::load(cpu, &b[group]), first);
    let (c, d) = inverse(S::load(cpu, &c[group]), S::load(cpu, &d[group]), second);
    let ((a, c), (b, d)) = (inverse(a, c, across), inverse(b, d, across));
    [a, b, c, d]
}

#[inline(always)]
fn inverse<S: Symbols>(a: S, b: S, factor: &Table) -> (S, S) {
    let b = b.add(a);
    (a.add(b.times(factor)), b)
}
