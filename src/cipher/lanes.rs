//! The steps of one message, over all of its lanes.
//!
//! Lanes do not meet until the tag. So a cipher's lanes are split into `GROUPS` states of one
//! vector `V` each, and a back end picks the split that fits its registers.

use super::message::Padded;
use super::state::State;
use super::variant::TagLen;
use super::vector::{BLOCK_LEN, Block, Cpu, MAX_LANES, Vector};

/// The most bytes that any cipher takes in one update.
pub(super) const MAX_RATE: usize = 2 * MAX_LANES * BLOCK_LEN;
/// How far one group runs before the next catches up: near enough to stay in the L1 cache.
pub(super) const TILE_LEN: usize = 4096;

#[inline(always)]
pub(super) fn bits(len: usize) -> u64 {
    len as u64 * 8
}

/// All lanes of one message.
#[derive(Clone, Copy)]
pub(super) struct Lanes<V: Vector, S, const GROUPS: usize> {
    pub cpu: V::Cpu,
    pub groups: [S; GROUPS],
}

impl<V: Vector, S: State<V>, const GROUPS: usize> Lanes<V, S, GROUPS> {
    /// The specification's degree, D.
    const COUNT: usize = GROUPS * V::LANES;
    /// The bytes that one update takes in.
    pub(super) const RATE: usize = S::INPUTS * Self::COUNT * BLOCK_LEN;
    const CONTEXTS: [Block; MAX_LANES] = {
        let mut contexts = [[0; BLOCK_LEN]; MAX_LANES];
        let mut lane = 0;
        while lane < Self::COUNT {
            contexts[lane][0] = lane as u8;
            contexts[lane][1] = Self::COUNT as u8 - 1;
            lane += 1;
        }
        contexts
    };

    #[inline(always)]
    pub(super) fn blank(cpu: V::Cpu) -> Self {
        Self { cpu, groups: [S::filled(V::splat(cpu, &[0; BLOCK_LEN])); GROUPS] }
    }

    #[inline(always)]
    pub(super) fn start(&mut self, key: &[u8], nonce: &Padded) {
        let cpu = self.cpu;
        let (key, nonce) = (key.as_chunks().0, nonce.as_chunks().0);
        let key = [V::splat(cpu, &key[0]), V::splat(cpu, &key[key.len() - 1])];
        let nonce = [V::splat(cpu, &nonce[0]), V::splat(cpu, &nonce[1])];
        for group in 0..GROUPS {
            let context = V::load(cpu, Self::CONTEXTS[group * V::LANES..].as_flattened());
            self.groups[group] = S::new(cpu, key, nonce, context);
        }
    }

    /// Where a group's blocks of the first or second input lie in one update's bytes.
    #[inline(always)]
    fn offset(group: usize, input: usize) -> usize {
        (input * Self::COUNT + group * V::LANES) * BLOCK_LEN
    }

    #[inline(always)]
    pub(super) fn load(cpu: V::Cpu, group: usize, bytes: &[u8]) -> [V; 2] {
        let first = V::load(cpu, &bytes[Self::offset(group, 0)..]);
        match S::INPUTS {
            1 => [first; 2],
            _ => [first, V::load(cpu, &bytes[Self::offset(group, 1)..])],
        }
    }

    #[inline(always)]
    pub(super) fn store(blocks: [V; 2], group: usize, bytes: &mut [u8]) {
        for (input, block) in blocks[..S::INPUTS].iter().enumerate() {
            block.store(&mut bytes[Self::offset(group, input)..]);
        }
    }

    /// Encrypts or decrypts one group's part of one update's bytes.
    #[inline(always)]
    pub(super) fn crypt<const OPEN: bool>(cpu: V::Cpu, state: &mut S, input: [V; 2]) -> [V; 2] {
        let keystream = state.keystream();
        let mut output = [input[0] ^ keystream[0], input[1] ^ keystream[1]];
        for block in &mut output[..S::INPUTS] {
            *block = block.pinned();
        }
        if !OPEN {
            state.update(input);
            return output;
        }
        // Both branches give the same result. The first has a shorter chain of dependent
        // instructions, but one more XOR.
        if V::Cpu::TERNARY_LOGIC {
            state.update([V::splat(cpu, &[0; BLOCK_LEN]); 2]);
        } else {
            state.update_without_input();
        }
        state.amend(output);
        output
    }

    /// Encrypts or decrypts less than one update's bytes. The state absorbs the zero-padded
    /// plaintext.
    #[inline(always)]
    pub(super) fn crypt_partial<const OPEN: bool>(&mut self, text: &mut [u8]) {
        if text.is_empty() {
            return;
        }
        let mut keystream = [0; MAX_RATE];
        for group in 0..GROUPS {
            Self::store(self.groups[group].keystream(), group, &mut keystream);
        }
        if !OPEN {
            self.absorb_padded(text);
        }
        for (byte, key) in text.iter_mut().zip(&keystream) {
            *byte ^= key;
        }
        if OPEN {
            self.absorb_padded(text);
        }
    }

    #[inline(always)]
    pub(super) fn absorb(&mut self, data: &[u8]) {
        let (whole, rest) = data.split_at(data.len() - data.len() % Self::RATE);
        for tile in whole.chunks(TILE_LEN) {
            for group in 0..GROUPS {
                let mut state = self.groups[group];
                for bytes in tile.chunks_exact(Self::RATE) {
                    state.update(Self::load(self.cpu, group, bytes));
                }
                self.groups[group] = state;
            }
        }
        if !rest.is_empty() {
            self.absorb_padded(rest);
        }
    }

    #[inline(always)]
    fn absorb_padded(&mut self, data: &[u8]) {
        let mut bytes = [0; MAX_RATE];
        bytes[..data.len()].copy_from_slice(data);
        for group in 0..GROUPS {
            self.groups[group].update(Self::load(self.cpu, group, &bytes));
        }
    }

    /// The seven final updates, with `u = LE64(first) || LE64(second)`.
    #[inline(always)]
    pub(super) fn finish(&mut self, first: u64, second: u64) {
        let lengths = u128::from(first) | u128::from(second) << 64;
        let lengths = V::splat(self.cpu, &lengths.to_le_bytes());
        for state in &mut self.groups {
            let input = state.final_block() ^ lengths;
            for _ in 0..7 {
                state.update([input; 2]);
            }
        }
    }

    /// The two halves of a group's tags. The second half of a short tag is zero.
    #[inline(always)]
    fn group_tag(&self, group: usize, tag_len: TagLen) -> [V; 2] {
        match tag_len {
            TagLen::Short => [self.groups[group].short_tag(), V::splat(self.cpu, &[0; BLOCK_LEN])],
            TagLen::Long => self.groups[group].long_tag(),
        }
    }

    /// Each lane's own tag, and zeros for the lanes that this cipher lacks.
    #[inline(always)]
    pub(super) fn lane_tags(&self, tag_len: TagLen) -> [Padded; MAX_LANES] {
        let mut halves = [[[0; BLOCK_LEN]; MAX_LANES]; 2];
        for group in 0..GROUPS {
            for (half, tag) in halves.iter_mut().zip(self.group_tag(group, tag_len)) {
                tag.store(half[group * V::LANES..].as_flattened_mut());
            }
        }
        let mut tags = [[0; 32]; MAX_LANES];
        for (lane, tag) in tags.iter_mut().enumerate() {
            tag[..BLOCK_LEN].copy_from_slice(&halves[0][lane]);
            tag[BLOCK_LEN..].copy_from_slice(&halves[1][lane]);
        }
        tags
    }

    /// The XOR of all lanes' tags.
    #[inline(always)]
    pub(super) fn tag(&self, tag_len: TagLen) -> Padded {
        let mut sums = self.group_tag(0, tag_len);
        for group in 1..GROUPS {
            let tag = self.group_tag(group, tag_len);
            sums = [sums[0] ^ tag[0], sums[1] ^ tag[1]];
        }
        let mut tag = [0; 32];
        for (half, sum) in tag.as_chunks_mut::<BLOCK_LEN>().0.iter_mut().zip(sums) {
            let mut lanes = [[0; BLOCK_LEN]; MAX_LANES];
            sum.store(lanes.as_flattened_mut());
            for lane in &lanes[..V::LANES] {
                for i in 0..BLOCK_LEN {
                    half[i] ^= lane[i];
                }
            }
        }
        tag
    }

    /// AEGISMAC's last step. Only lane 0 matters here. The other lanes are updated too, but nothing
    /// reads them again.
    #[inline(always)]
    pub(super) fn gather_tags_in_first_lane(&mut self, tag_len: TagLen) {
        // Lane 0's tag is left out unless that would leave half an update.
        let first_lane = usize::from(S::INPUTS == 1 || tag_len == TagLen::Long);
        let mut bytes = [0; MAX_RATE];
        let mut input = 0;
        for tag in &self.lane_tags(tag_len)[first_lane..Self::COUNT] {
            for block in tag[..tag_len.bytes()].chunks(BLOCK_LEN) {
                bytes[Self::offset(0, input)..][..BLOCK_LEN].copy_from_slice(block);
                input = (input + 1) % S::INPUTS;
                if input == 0 {
                    self.groups[0].update(Self::load(self.cpu, 0, &bytes));
                }
            }
        }
        self.finish(Self::COUNT as u64, bits(tag_len.bytes()));
    }
}
