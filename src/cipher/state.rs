//! The three AEGIS state machines, each over any number of lanes.
//!
//! The specification's update is `S[0] = R(S[n-1], S[0] ^ m)`. The round key is only XORed in,
//! so that equals `R(S[n-1], m) ^ S[0]`, which spares `S[0]` from waiting on its own round.

use super::vector::{Block, Vector};

const C0: Block = 0x000101020305080d1522375990e97962_u128.to_be_bytes();
const C1: Block = 0xdb3d18556dc22ff12011314273b528dd_u128.to_be_bytes();

/// The lanes of one vector's worth of AEGIS state.
///
/// Inputs and keystream come in twos for the 128L family. The other ciphers use only the first.
pub(super) trait State<V: Vector>: Copy {
    /// Blocks that each lane absorbs in one update.
    const INPUTS: usize;

    /// A placeholder to fill arrays with.
    fn filled(value: V) -> Self;
    /// A 16-byte key or nonce is the first of its two blocks.
    fn new(cpu: V::Cpu, key: [V; 2], nonce: [V; 2], context: V) -> Self;
    fn update(&mut self, input: [V; 2]);
    fn update_without_input(&mut self);
    /// Makes the last update's input `input ^ difference`. Decryption updates first and amends
    /// after, so that the round need not wait for the plaintext.
    fn amend(&mut self, difference: [V; 2]);
    fn keystream(&self) -> [V; 2];
    /// The block that is XORed with the lengths to give the final updates' input.
    fn final_block(&self) -> V;
    fn short_tag(&self) -> V;
    fn long_tag(&self) -> [V; 2];
}

/// AEGIS-128.
#[derive(Clone, Copy)]
pub(super) struct Aegis128<V>([V; 5]);

impl<V: Vector> State<V> for Aegis128<V> {
    const INPUTS: usize = 1;

    #[inline(always)]
    fn filled(value: V) -> Self {
        Self([value; 5])
    }

    #[inline(always)]
    fn new(cpu: V::Cpu, [k, _]: [V; 2], [n, _]: [V; 2], _context: V) -> Self {
        let (c0, c1) = (V::splat(cpu, &C0), V::splat(cpu, &C1));
        let mut state = Self([k ^ n, c1, c0, k ^ c0, k ^ c1]);
        for _ in 0..5 {
            state.update([k; 2]);
            state.update([k ^ n; 2]);
        }
        state
    }

    #[inline(always)]
    fn update(&mut self, [m, _]: [V; 2]) {
        let [s0, s1, s2, s3, s4] = self.0;
        self.0 = V::aes_round([s4, s0, s1, s2, s3], [m, s1, s2, s3, s4]);
        self.0[0] = self.0[0] ^ s0;
    }

    #[inline(always)]
    fn update_without_input(&mut self) {
        let [s0, s1, s2, s3, s4] = self.0;
        self.0 = V::aes_round([s4, s0, s1, s2, s3], self.0);
    }

    #[inline(always)]
    fn amend(&mut self, [difference, _]: [V; 2]) {
        self.0[0] = self.0[0] ^ difference;
    }

    #[inline(always)]
    fn keystream(&self) -> [V; 2] {
        let s = &self.0;
        [s[1] ^ (s[4] ^ (s[2] & s[3])).pinned(); 2]
    }

    #[inline(always)]
    fn final_block(&self) -> V {
        self.0[3]
    }

    #[inline(always)]
    fn short_tag(&self) -> V {
        let s = &self.0;
        s[0] ^ s[1] ^ s[2] ^ s[3] ^ s[4]
    }

    fn long_tag(&self) -> [V; 2] {
        unreachable!("`Aead::new` refuses a 32-byte tag for AEGIS-128")
    }
}

/// AEGIS-128L, -128X2 and -128X4.
#[derive(Clone, Copy)]
pub(super) struct Aegis128L<V>([V; 8]);

impl<V: Vector> State<V> for Aegis128L<V> {
    const INPUTS: usize = 2;

    #[inline(always)]
    fn filled(value: V) -> Self {
        Self([value; 8])
    }

    #[inline(always)]
    fn new(cpu: V::Cpu, [k, _]: [V; 2], [n, _]: [V; 2], context: V) -> Self {
        let (c0, c1) = (V::splat(cpu, &C0), V::splat(cpu, &C1));
        let mut state = Self([k ^ n, c1, c0, c1, k ^ n, k ^ c0, k ^ c1, k ^ c0]);
        for _ in 0..10 {
            state.0[3] = state.0[3] ^ context;
            state.0[7] = state.0[7] ^ context;
            state.update([n, k]);
        }
        state
    }

    #[inline(always)]
    fn update(&mut self, [m0, m1]: [V; 2]) {
        let [s0, s1, s2, s3, s4, s5, s6, s7] = self.0;
        self.0 = V::aes_round([s7, s0, s1, s2, s3, s4, s5, s6], [m0, s1, s2, s3, m1, s5, s6, s7]);
        self.0[0] = self.0[0] ^ s0;
        self.0[4] = self.0[4] ^ s4;
    }

    #[inline(always)]
    fn update_without_input(&mut self) {
        let [s0, s1, s2, s3, s4, s5, s6, s7] = self.0;
        self.0 = V::aes_round([s7, s0, s1, s2, s3, s4, s5, s6], self.0);
    }

    #[inline(always)]
    fn amend(&mut self, difference: [V; 2]) {
        self.0[0] = self.0[0] ^ difference[0];
        self.0[4] = self.0[4] ^ difference[1];
    }

    #[inline(always)]
    fn keystream(&self) -> [V; 2] {
        let s = &self.0;
        [s[1] ^ (s[6] ^ (s[2] & s[3])).pinned(), s[5] ^ (s[2] ^ (s[6] & s[7])).pinned()]
    }

    #[inline(always)]
    fn final_block(&self) -> V {
        self.0[2]
    }

    #[inline(always)]
    fn short_tag(&self) -> V {
        let s = &self.0;
        s[0] ^ s[1] ^ s[2] ^ s[3] ^ s[4] ^ s[5] ^ s[6]
    }

    #[inline(always)]
    fn long_tag(&self) -> [V; 2] {
        let s = &self.0;
        [s[0] ^ s[1] ^ s[2] ^ s[3], s[4] ^ s[5] ^ s[6] ^ s[7]]
    }
}

/// AEGIS-256, -256X2 and -256X4.
#[derive(Clone, Copy)]
pub(super) struct Aegis256<V>([V; 6]);

impl<V: Vector> State<V> for Aegis256<V> {
    const INPUTS: usize = 1;

    #[inline(always)]
    fn filled(value: V) -> Self {
        Self([value; 6])
    }

    #[inline(always)]
    fn new(cpu: V::Cpu, [k0, k1]: [V; 2], [n0, n1]: [V; 2], context: V) -> Self {
        let (c0, c1) = (V::splat(cpu, &C0), V::splat(cpu, &C1));
        let mut state = Self([k0 ^ n0, k1 ^ n1, c1, c0, k0 ^ c0, k1 ^ c1]);
        for _ in 0..4 {
            for input in &[k0, k1, k0 ^ n0, k1 ^ n1] {
                state.0[3] = state.0[3] ^ context;
                state.0[5] = state.0[5] ^ context;
                state.update([*input; 2]);
            }
        }
        state
    }

    #[inline(always)]
    fn update(&mut self, [m, _]: [V; 2]) {
        let [s0, s1, s2, s3, s4, s5] = self.0;
        self.0 = V::aes_round([s5, s0, s1, s2, s3, s4], [m, s1, s2, s3, s4, s5]);
        self.0[0] = self.0[0] ^ s0;
    }

    #[inline(always)]
    fn update_without_input(&mut self) {
        let [s0, s1, s2, s3, s4, s5] = self.0;
        self.0 = V::aes_round([s5, s0, s1, s2, s3, s4], self.0);
    }

    #[inline(always)]
    fn amend(&mut self, [difference, _]: [V; 2]) {
        self.0[0] = self.0[0] ^ difference;
    }

    #[inline(always)]
    fn keystream(&self) -> [V; 2] {
        let s = &self.0;
        [s[1] ^ ((s[4] ^ s[5]).pinned() ^ (s[2] & s[3])).pinned(); 2]
    }

    #[inline(always)]
    fn final_block(&self) -> V {
        self.0[3]
    }

    #[inline(always)]
    fn short_tag(&self) -> V {
        let s = &self.0;
        s[0] ^ s[1] ^ s[2] ^ s[3] ^ s[4] ^ s[5]
    }

    #[inline(always)]
    fn long_tag(&self) -> [V; 2] {
        let s = &self.0;
        [s[0] ^ s[1] ^ s[2], s[3] ^ s[4] ^ s[5]]
    }
}
