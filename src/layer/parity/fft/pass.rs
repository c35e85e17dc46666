//! The passes over rows that make up the FFTs, written once for every back end.

use super::field::{GROUP_LEN, Symbols, Table, table};
use crate::layer::parity::block::{BLOCK_LEN, PAYLOAD_LEN};

type Group = [u8; GROUP_LEN];
const GROUPS: usize = PAYLOAD_LEN / GROUP_LEN;
pub(super) type Groups = [Group; GROUPS];

/// One payload. The alignment keeps each group of symbols within one line of the cache.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Row(pub Groups);

pub(super) const ZEROS: Row = Row([[0; GROUP_LEN]; GROUPS]);

/// One pass over some rows, for a back end to do. `point` numbers the field's point of the first row.
pub(super) enum Pass<'a> {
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
    /// Like `InverseTwice`, for a whole run. The result is added straight to `sum`, which saves a
    /// pass over both.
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

impl Pass<'_> {
    /// In a Cantor basis, the factor for rows that lie `distance` apart is number `point / distance`.
    #[inline(always)]
    pub(super) fn run<S: Symbols>(self, cpu: S::Cpu) {
        match self {
            Self::Start { payloads, rows, point } => {
                let factors = factors(point, 1);
                for group in 0..GROUPS {
                    for payload in payloads {
                        // The blocks were gathered a whole stripe ago, and have left the cache.
                        S::prefetch(payload[group].as_ptr().wrapping_add(4 * BLOCK_LEN));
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
                    let a = &rows[low].0;
                    let b = &rows[low + half].0;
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
    let (a, c) = inverse(a, c, across);
    let (b, d) = inverse(b, d, across);
    [a, b, c, d]
}

#[inline(always)]
fn inverse<S: Symbols>(a: S, b: S, factor: &Table) -> (S, S) {
    let b = b.add(a);
    (a.add(b.times(factor)), b)
}
