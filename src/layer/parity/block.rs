//! Blocks and stripes: their bytes and their arithmetic.

use std::ops::Range;

use twox_hash::XxHash3_64;

use crate::format::MAGIC;

/// A block has this byte where a header has its version.
pub(crate) const VERSION: u8 = b'P';
pub(super) const BLOCK_LEN: usize = 4096;
const HEAD_LEN: usize = 56;
pub(super) const PAYLOAD_LEN: usize = 4032;
pub(super) const PAYLOAD: Range<usize> = HEAD_LEN..HEAD_LEN + PAYLOAD_LEN;
/// The number of data blocks in every stripe but the last.
pub(super) const FULL_BLOCKS: usize = 4096;
pub(super) const FULL_LEN: usize = FULL_BLOCKS * PAYLOAD_LEN;

pub(super) type Block = [u8; BLOCK_LEN];

/// The most bytes that a stripe can occupy. The last stripe can have twice the usual data, plus 50%
/// of parity.
const MAX_STORED: usize = 3 * FULL_BLOCKS * BLOCK_LEN;

/// How many bytes to reserve for `len` bytes of a stripe. Some allocators grow a buffer by copying
/// it, and keep the old memory. So unless the buffer is small, it reserves enough address space for
/// the largest stripe at once.
pub(super) fn capacity_for(len: usize) -> usize {
    if len <= 1 << 20 { len } else { len.max(MAX_STORED) }
}

/// How much parity a file has: from 1 to 50 percent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ParityPercent(u8);

impl ParityPercent {
    pub(crate) fn new(percent: u8) -> Option<Self> {
        (1..=50).contains(&percent).then_some(Self(percent))
    }

    pub(crate) fn get(self) -> u8 {
        self.0
    }
}

/// The fields that all the blocks of one file have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FileIdentity {
    pub id: [u8; 16],
    pub percent: ParityPercent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stripe {
    pub file: FileIdentity,
    pub number: u64,
    /// The number of data bytes in the stripe.
    pub len: usize,
    pub is_last: bool,
}

impl Stripe {
    pub(super) fn full(file: FileIdentity, number: u64) -> Self {
        Self { file, number, len: FULL_LEN, is_last: false }
    }

    pub(super) fn data_blocks(self) -> usize {
        self.len.div_ceil(PAYLOAD_LEN)
    }

    /// A lost sector may overlap two blocks, so a stripe has at least two parity blocks.
    pub(super) fn parity_blocks(self) -> usize {
        (self.len * usize::from(self.file.percent.get())).div_ceil(100 * BLOCK_LEN).max(2)
    }

    pub(super) fn blocks(self) -> usize {
        self.data_blocks() + self.parity_blocks()
    }

    /// The number of the stripe's first block in the file.
    pub(super) fn first_block(self) -> u64 {
        self.number.saturating_mul(Self::full(self.file, 0).blocks() as u64)
    }

    /// The range of the stripe's data within the inner file.
    pub(super) fn data(self) -> Range<u64> {
        let start = self.number * FULL_LEN as u64;
        start..start + self.len as u64
    }

    /// How many bytes of the stripe's data are present, if only the first `stored_len` bytes of its
    /// blocks are.
    pub(super) fn data_in(self, stored_len: u64) -> usize {
        let blocks = stored_len / BLOCK_LEN as u64;
        let rest = stored_len % BLOCK_LEN as u64;
        let in_rest = rest.saturating_sub(HEAD_LEN as u64).min(PAYLOAD_LEN as u64);
        (blocks * PAYLOAD_LEN as u64 + in_rest).min(self.len as u64) as usize
    }

    fn head(self, index: usize) -> [u8; HEAD_LEN] {
        let mut head = [0; HEAD_LEN];
        head[..8].copy_from_slice(&MAGIC);
        head[8..12].copy_from_slice(&[VERSION, self.file.percent.get(), self.is_last.into(), 0xff]);
        head[12..16].copy_from_slice(&(self.len as u32).to_be_bytes());
        head[16..32].copy_from_slice(&self.file.id);
        head[32..40].copy_from_slice(&self.number.to_be_bytes());
        head[40..44].copy_from_slice(&(index as u32).to_be_bytes());
        head
    }

    /// Writes the head and the checksum of a block whose payload is in place.
    pub(super) fn finish_block(self, index: usize, block: &mut Block) {
        block[..HEAD_LEN].copy_from_slice(&self.head(index));
        let checksum = checksum(block);
        block[PAYLOAD.end..].copy_from_slice(&checksum);
    }

    /// Whether `block` is this stripe's block `index`, and has a valid checksum.
    pub(super) fn is_valid_block(self, index: usize, block: &Block) -> bool {
        block[..HEAD_LEN] == self.head(index) && has_valid_checksum(block)
    }

    /// Whether `block`, found at this stripe's position `index`, is a valid block of the same file
    /// that describes a different stripe. There is no way to tell which description is right.
    pub(super) fn is_contradicted_by(self, index: usize, block: &Block) -> bool {
        let claim = Self::claimed_by(block, self.first_block() + index as u64);
        claim.is_some_and(|claim| claim.file == self.file && claim != self)
    }

    /// The stripe that `block` describes, if the block is valid and belongs at `place` in its file.
    pub(super) fn claimed_by(block: &Block, place: u64) -> Option<Self> {
        let (stripe, index) = Self::described_by(block.first_chunk()?, place)?;
        stripe.is_valid_block(index, block).then_some(stripe)
    }

    /// The stripe that a block's head describes and the block's index, if the block belongs at
    /// `place`.
    pub(super) fn described_by(head: &[u8; HEAD_LEN], place: u64) -> Option<(Self, usize)> {
        let number = |bytes: Range<usize>| {
            head[bytes].iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte))
        };
        let file =
            FileIdentity { id: *head[16..].first_chunk()?, percent: ParityPercent::new(head[9])? };
        let stripe = Self {
            file,
            number: number(32..40),
            len: number(12..16) as usize,
            is_last: head[10] == 1,
        };
        let lens = match (stripe.is_last, stripe.number) {
            (false, _) => FULL_LEN..FULL_LEN + 1,
            (true, 0) => 1..2 * FULL_LEN,
            (true, _) => FULL_LEN..2 * FULL_LEN,
        };
        let index =
            place.checked_sub(stripe.first_block()).filter(|_| lens.contains(&stripe.len))?;
        (index < stripe.blocks() as u64 && *head == stripe.head(index as usize))
            .then_some((stripe, index as usize))
    }
}

fn checksum(block: &Block) -> [u8; 8] {
    XxHash3_64::oneshot(&block[..PAYLOAD.end]).to_be_bytes()
}

/// Whether a block's checksum holds, whichever file and place it is for.
pub(super) fn has_valid_checksum(block: &Block) -> bool {
    block[PAYLOAD.end..] == checksum(block)
}
