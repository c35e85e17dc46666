//! The back end for any CPU. The state stays bitsliced; only input and output are converted.

use std::ops::{BitAnd, BitXor};

use super::bitslice::{self, Planes};
use super::pair::Pair;
use crate::cipher::vector::{BLOCK_LEN, Block, Cpu, MAX_LANES, Vector};

#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Cpu for Portable {
    const TERNARY_LOGIC: bool = false;

    #[inline(never)]
    fn enter(self, work: impl FnOnce()) {
        work();
    }
}

/// The first `LANES` of the planes' four blocks. The rest are zero.
#[derive(Clone, Copy)]
struct Sliced<const LANES: usize>(Planes);

impl<const LANES: usize> BitXor for Sliced<LANES> {
    type Output = Self;

    #[inline(always)]
    fn bitxor(mut self, other: Self) -> Self {
        self.0.iter_mut().zip(other.0).for_each(|(plane, other)| *plane = *plane ^ other);
        self
    }
}

impl<const LANES: usize> BitAnd for Sliced<LANES> {
    type Output = Self;

    #[inline(always)]
    fn bitand(mut self, other: Self) -> Self {
        self.0.iter_mut().zip(other.0).for_each(|(plane, other)| *plane = *plane & other);
        self
    }
}

impl<const LANES: usize> Vector for Sliced<LANES> {
    type Cpu = Portable;
    const LANES: usize = LANES;

    #[inline(always)]
    fn load(_: Portable, bytes: &[u8]) -> Self {
        let mut blocks = [0; MAX_LANES * BLOCK_LEN];
        blocks[..LANES * BLOCK_LEN].copy_from_slice(&bytes[..LANES * BLOCK_LEN]);
        Self(bitslice::slice(&blocks))
    }

    fn splat(cpu: Portable, block: &Block) -> Self {
        Self::load(cpu, [*block; LANES].as_flattened())
    }

    #[inline(always)]
    fn store(self, bytes: &mut [u8]) {
        bytes[..LANES * BLOCK_LEN].copy_from_slice(&bitslice::unslice(self.0)[..LANES * BLOCK_LEN]);
    }

    /// With fewer than four lanes, several vectors share the planes of one round.
    #[inline(always)]
    fn aes_round<const N: usize>(blocks: [Self; N], mut keys: [Self; N]) -> [Self; N] {
        let sharing = MAX_LANES / LANES;
        let lane_mask = Pair::new([0x1111_1111_1111_1111 * ((1 << LANES) - 1); 2]);
        let mut sets = [[Pair::new([0; 2]); 4]; N];
        for (i, block) in blocks.iter().enumerate() {
            for (shared, plane) in sets[i / sharing].iter_mut().zip(block.0) {
                *shared = *shared | plane << (i % sharing * LANES);
            }
        }
        for two in sets[..N.div_ceil(sharing).next_multiple_of(2)].as_chunks_mut().0 {
            keyless_round(two);
        }
        for (i, key) in keys.iter_mut().enumerate() {
            for (plane, shared) in key.0.iter_mut().zip(sets[i / sharing]) {
                *plane = *plane ^ shared >> (i % sharing * LANES) & lane_mask;
            }
        }
        keys
    }
}

/// One copy of the circuit serves every cipher, which keeps the code in the instruction cache.
#[inline(never)]
fn keyless_round(sets: &mut [Planes; 2]) {
    *sets = bitslice::keyless_round(*sets);
}

cipher_table! {
    Portable:
    Aegis128 => Aegis128 on Sliced<1>, groups: 1, abreast: 1, frames: 1;
    Aegis128L => Aegis128L on Sliced<1>, groups: 1, abreast: 1, frames: 1;
    Aegis128X2 => Aegis128L on Sliced<2>, groups: 1, abreast: 1, frames: 1;
    Aegis128X4 => Aegis128L on Sliced<4>, groups: 1, abreast: 1, frames: 1;
    Aegis256 => Aegis256 on Sliced<1>, groups: 1, abreast: 1, frames: 1;
    Aegis256X2 => Aegis256 on Sliced<2>, groups: 1, abreast: 1, frames: 1;
    Aegis256X4 => Aegis256 on Sliced<4>, groups: 1, abreast: 1, frames: 1;
}
