//! Multiplying by a constant in GF(2^16). The symbols are ciphertext, so tables give nothing away.

use std::array;
use std::sync::LazyLock;

use reed_solomon_simd::engine::tables::{get_exp_log, mul};

use crate::layer::parity::block::FULL_BLOCKS;

/// A group is the low bytes of 32 symbols, and then their high bytes.
pub(super) const GROUP_LEN: usize = 64;

/// The product with one factor, in the two forms that the back ends use.
#[derive(Clone, Copy, Default)]
pub(super) struct Table {
    /// For each of a symbol's four nibbles, and each value of it, the bytes of its product.
    pub low: [[u8; 16]; 4],
    pub high: [[u8; 16]; 4],
    /// For the product's low and high byte, the matrices that give the parts of it from a symbol's
    /// low and high byte. The most significant byte of a matrix is the row for bit 0.
    pub matrices: [[u64; 2]; 2],
}

/// The 32 symbols of a group, as one back end holds them.
pub(super) trait Symbols: Copy {
    /// The proof that this CPU has the back end's instructions.
    type Cpu: Copy;

    fn prefetch(address: *const u8);
    fn load(cpu: Self::Cpu, group: &[u8; GROUP_LEN]) -> Self;
    fn store(self, group: &mut [u8; GROUP_LEN]);
    fn add(self, other: Self) -> Self;
    fn times(self, factor: &Table) -> Self;
}

/// Every factor is even, and below this bound. The points of a stripe cover at most two full
/// stripes' worth of data and one of parity.
const MAX_POINTS: usize = 3 * FULL_BLOCKS;

pub(super) fn table(factor: usize) -> &'static Table {
    static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| {
        let mut tables = Vec::with_capacity(MAX_POINTS / 2);
        tables.push(Table::default());
        for half in 1..MAX_POINTS / 2 {
            // A product is linear in its factor, so only the factors with one bit take any work.
            let top_bit = 1 << half.ilog2();
            let table = if half == top_bit {
                Table::of(2 * half as u16)
            } else {
                tables[top_bit].add(&tables[half - top_bit])
            };
            tables.push(table);
        }
        tables
    });
    debug_assert!(factor.is_multiple_of(2));
    &TABLES[factor / 2]
}

impl Table {
    fn of(factor: u16) -> Self {
        let field = get_exp_log();
        let logarithm = field.log[usize::from(factor)];
        let times = |symbol: u16| mul(symbol, logarithm, &field.exp, &field.log).to_le_bytes();
        let nibbles = |byte: usize| {
            array::from_fn(|place| {
                array::from_fn(|value| times((value as u16) << (4 * place))[byte])
            })
        };
        let matrix = |to_byte: usize, from_byte: usize| {
            let mut rows = [0; 8];
            for column in 0..8 {
                let product = times(1 << (8 * from_byte + column))[to_byte];
                for (bit, row) in rows.iter_mut().enumerate() {
                    *row |= (product >> bit & 1) << column;
                }
            }
            u64::from_be_bytes(rows)
        };
        let matrices = [[matrix(0, 0), matrix(0, 1)], [matrix(1, 0), matrix(1, 1)]];
        Self { low: nibbles(0), high: nibbles(1), matrices }
    }

    fn add(mut self, other: &Self) -> Self {
        for (own, other) in [(&mut self.low, &other.low), (&mut self.high, &other.high)] {
            for (own, other) in own.as_flattened_mut().iter_mut().zip(other.as_flattened()) {
                *own ^= other;
            }
        }
        for (own, other) in
            self.matrices.as_flattened_mut().iter_mut().zip(other.matrices.as_flattened())
        {
            *own ^= other;
        }
        self
    }
}
