//! The operations that the algorithm needs from an instruction set.
//!
//! Everything here and in the generic code above it is `#[inline(always)]` and free of closures
//! and `array::map`, so that it all lands inside [`Cpu::enter`]. Code left outside is still
//! correct, but calls each intrinsic as a function and runs many times slower.

use std::ops::{BitAnd, BitXor};

pub(super) const BLOCK_LEN: usize = 16;
pub(super) const MAX_LANES: usize = 4;

pub(super) type Block = [u8; BLOCK_LEN];

/// A zero-sized proof that this CPU has a back end's instructions.
pub(super) trait Cpu: Copy {
    /// Whether one instruction can XOR three values. The answer decides which way of decrypting is
    /// faster.
    const TERNARY_LOGIC: bool;

    /// Runs `work`, compiled with those instructions as a function of its own.
    fn enter(self, work: impl FnOnce());
}

/// One AES block in each of `LANES` lanes. A vector can only be created with a [`Cpu`], so its
/// operations are safe.
pub(super) trait Vector: Copy + BitXor<Output = Self> + BitAnd<Output = Self> {
    type Cpu: Cpu;
    const LANES: usize;

    /// Reads the first `LANES` blocks of `bytes`.
    fn load(cpu: Self::Cpu, bytes: &[u8]) -> Self;
    /// Puts `block` in every lane.
    fn splat(cpu: Self::Cpu, block: &Block) -> Self;
    /// Writes the first `LANES` blocks of `bytes`.
    fn store(self, bytes: &mut [u8]);
    /// Returns `self`, which the compiler must compute here and as written. Left alone, the
    /// compiler regroups XORs onto the critical path, and shuffles states until they spill from
    /// registers.
    #[inline(always)]
    fn pinned(self) -> Self {
        self
    }
    /// One AES encryption round of each block with its key. The round takes a whole state so that
    /// the bitsliced back end can fill its words.
    fn aes_round<const N: usize>(blocks: [Self; N], keys: [Self; N]) -> [Self; N];
}
