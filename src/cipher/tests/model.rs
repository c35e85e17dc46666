//! AEGIS as plainly as it can be written. This model shares no code with the product.

use std::array;
use std::sync::LazyLock;

use super::{Case, Sealed};
use crate::cipher::Cipher;

/// Byte 0 is the lowest.
type Block = u128;

const C0: Block = 0x000101020305080d1522375990e97962_u128.swap_bytes();
const C1: Block = 0xdb3d18556dc22ff12011314273b528dd_u128.swap_bytes();

/// The points on which the papers differ from the standard.
#[derive(Clone, Copy)]
pub struct Edition {
    pub final_updates: usize,
    pub degree_in_context: bool,
    /// At most this many blocks go into a 16-byte tag.
    pub tag_blocks: usize,
}

pub const STANDARD: Edition = Edition { final_updates: 7, degree_in_context: true, tag_blocks: 7 };

fn double(byte: u8) -> u8 {
    byte << 1 ^ if byte < 0x80 { 0 } else { 0x1b }
}

static S_BOX: LazyLock<[u8; 256]> = LazyLock::new(|| {
    let powers_of_3: Vec<u8> =
        std::iter::successors(Some(1), |&x| Some(x ^ double(x))).take(256).collect();
    let mut s_box = [0x63; 256];
    for exponent in 0..255 {
        let inverse = powers_of_3[255 - exponent];
        s_box[usize::from(powers_of_3[exponent])] =
            (0..5).fold(0x63, |sum, turn| sum ^ inverse.rotate_left(turn));
    }
    s_box
});

fn aes_round(input: Block, key: Block) -> Block {
    let (input, s_box) = (input.to_le_bytes(), &*S_BOX);
    let shifted: [u8; 16] = array::from_fn(|i| s_box[usize::from(input[i * 5 % 16])]);
    key ^ Block::from_le_bytes(array::from_fn(|i| {
        let below = |rows: usize| shifted[i / 4 * 4 + (i + rows) % 4];
        double(below(0) ^ below(1)) ^ below(1) ^ below(2) ^ below(3)
    }))
}

/// Zero-padded to `count` blocks.
fn blocks(bytes: &[u8], count: usize) -> Vec<Block> {
    let mut bytes = bytes.to_vec();
    bytes.resize(16 * count, 0);
    bytes.as_chunks().0.iter().copied().map(Block::from_le_bytes).collect()
}

fn xor(a: &[u8], b: &[u8]) -> Vec<u8> {
    a.iter().zip(b).map(|(a, b)| a ^ b).collect()
}

/// The lanes, and the blocks in each lane's state.
fn shape(cipher: Cipher) -> (usize, usize) {
    match cipher {
        Cipher::Aegis128 => (1, 5),
        Cipher::Aegis128L => (1, 8),
        Cipher::Aegis128X2 => (2, 8),
        Cipher::Aegis128X4 => (4, 8),
        Cipher::Aegis256 => (1, 6),
        Cipher::Aegis256X2 => (2, 6),
        Cipher::Aegis256X4 => (4, 6),
    }
}

/// Bytes in one update.
pub fn rate(cipher: Cipher) -> usize {
    let (degree, size) = shape(cipher);
    degree * if size == 8 { 32 } else { 16 }
}

struct Lane(Vec<Block>);

impl Lane {
    fn new(case: &Case, context: Block) -> Self {
        let (key, nonce) = (blocks(&case.key, 2), blocks(&case.nonce, 2));
        let (k, k1, n, n1) = (key[0], key[1], nonce[0], nonce[1]);
        let (state, inputs, context_at): (_, _, &[usize]) = match shape(case.cipher).1 {
            5 => (vec![k ^ n, C1, C0, k ^ C0, k ^ C1], [[k, 0], [k ^ n, 0]].repeat(5), &[]),
            8 => {
                (vec![k ^ n, C1, C0, C1, k ^ n, k ^ C0, k ^ C1, k ^ C0], vec![[n, k]; 10], &[3, 7])
            }
            _ => (
                vec![k ^ n, k1 ^ n1, C1, C0, k ^ C0, k1 ^ C1],
                [[k, 0], [k1, 0], [k ^ n, 0], [k1 ^ n1, 0]].repeat(4),
                &[3, 5],
            ),
        };
        let mut lane = Self(state);
        for input in inputs {
            context_at.iter().for_each(|&at| lane.0[at] ^= context);
            lane.update(&input);
        }
        lane
    }

    fn update(&mut self, input: &[Block]) {
        let (old, size) = (&self.0, self.0.len());
        self.0 = (0..size).map(|i| aes_round(old[(i + size - 1) % size], old[i])).collect();
        self.0[0] ^= input[0];
        if size == 8 {
            self.0[4] ^= input[1];
        }
    }

    fn keystream(&self) -> [Block; 2] {
        let s = &self.0;
        match s.len() {
            5 => [s[1] ^ s[4] ^ (s[2] & s[3]), 0],
            8 => [s[1] ^ s[6] ^ (s[2] & s[3]), s[2] ^ s[5] ^ (s[6] & s[7])],
            _ => [s[1] ^ s[4] ^ s[5] ^ (s[2] & s[3]), 0],
        }
    }

    fn finish(&mut self, lengths: [usize; 2], tag_len: usize, edition: Edition) -> Vec<u8> {
        let size = self.0.len();
        let lengths = lengths[0] as Block | (lengths[1] as Block) << 64;
        let input = self.0[if size == 8 { 2 } else { 3 }] ^ lengths;
        for _ in 0..edition.final_updates {
            self.update(&[input; 2]);
        }
        let sum = |blocks: &[Block]| blocks.iter().fold(0, |sum, block| sum ^ block).to_le_bytes();
        match tag_len {
            16 => sum(&self.0[..edition.tag_blocks.min(size)]).to_vec(),
            _ => self.0.chunks(size / 2).flat_map(sum).collect(),
        }
    }
}

/// Starts the lanes and absorbs the associated data.
fn start(case: &Case, edition: Edition) -> Vec<Lane> {
    let degree = shape(case.cipher).0 as Block;
    let high_byte = if edition.degree_in_context { degree - 1 } else { 0 };
    let mut lanes: Vec<_> = (0..degree).map(|i| Lane::new(case, i | high_byte << 8)).collect();
    case.associated_data.chunks(rate(case.cipher)).for_each(|params| absorb(&mut lanes, params));
    lanes
}

fn absorb(lanes: &mut [Lane], params: &[u8]) {
    let degree = lanes.len();
    let input = blocks(params, 2 * degree);
    for (i, lane) in lanes.iter_mut().enumerate() {
        lane.update(&[input[i], input[degree + i]]);
    }
}

pub fn seal(case: &Case, edition: Edition) -> Sealed {
    let mut lanes = start(case, edition);
    let mut ciphertext = Vec::new();
    for params in case.plaintext.chunks(rate(case.cipher)) {
        let half = |half: usize| lanes.iter().flat_map(move |l| l.keystream()[half].to_le_bytes());
        ciphertext.extend(xor(params, &half(0).chain(half(1)).collect::<Vec<_>>()));
        absorb(&mut lanes, params);
    }
    let lengths = [8 * case.associated_data.len(), 8 * case.plaintext.len()];
    let tags = lanes.iter_mut().map(|lane| lane.finish(lengths, case.tag_len.bytes(), edition));
    Sealed { ciphertext, tag: tags.reduce(|a, b| xor(&a, &b)).unwrap() }
}

/// AEGISMAC of the associated data.
pub fn mac(case: &Case) -> Vec<u8> {
    let ((degree, size), tag_len) = (shape(case.cipher), case.tag_len.bytes());
    let mut lanes = start(case, STANDARD);
    let lengths = [8 * case.associated_data.len(), 8 * tag_len];
    let tags: Vec<_> = lanes.iter_mut().map(|l| l.finish(lengths, tag_len, STANDARD)).collect();
    if degree == 1 {
        return tags.concat();
    }
    let first = if size == 8 && tag_len == 16 { 0 } else { 1 };
    for params in tags[first..].concat().chunks(rate(case.cipher) / degree) {
        absorb(&mut lanes[..1], params);
    }
    lanes[0].finish([degree, 8 * tag_len], tag_len, STANDARD)
}
