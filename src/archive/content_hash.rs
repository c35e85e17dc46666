//! The hash of a file's contents. Blocks of zeros are skipped, so holes cost no time, and the hash
//! is the same whether zeros are stored or are holes. Snapshots store the hash, so its definition
//! can never change.

use std::io::{self, Write};
use std::ops::Range;

const BLOCK_LEN: usize = 4096;

pub(crate) type Hash = [u8; 32];

#[derive(Default)]
pub(crate) struct ContentHasher {
    /// This hash takes the blocks that are not all zeros.
    data: blake3::Hasher,
    /// This hash takes the start and end of each run of such blocks.
    runs: blake3::Hasher,
    /// The latest run, which the next block may extend.
    run: Range<u64>,
    /// The start of a block whose end is still to come, and its offset.
    partial: Vec<u8>,
    partial_offset: u64,
    /// The offset after the last byte that was added.
    pub end: u64,
}

impl ContentHasher {
    /// Adds `bytes` at `offset`. Offsets must increase, and any range that is never added counts as
    /// zeros.
    pub(crate) fn add(&mut self, mut offset: u64, mut bytes: &[u8]) {
        self.end = offset + bytes.len() as u64;
        while !bytes.is_empty() {
            let offset_in_block = (offset % BLOCK_LEN as u64) as usize;
            if offset - offset_in_block as u64 != self.partial_offset {
                self.flush_partial_block(BLOCK_LEN);
            }
            let mut len = bytes.len() - bytes.len() % BLOCK_LEN;
            if offset_in_block == 0 && len > 0 {
                self.add_blocks(offset, &bytes[..len]);
            } else {
                len = bytes.len().min(BLOCK_LEN - offset_in_block);
                self.partial_offset = offset - offset_in_block as u64;
                self.partial.resize(offset_in_block, 0);
                self.partial.extend_from_slice(&bytes[..len]);
            }
            offset += len as u64;
            bytes = &bytes[len..];
        }
    }

    pub(crate) fn finish(mut self, size: u64) -> Hash {
        self.flush_partial_block((size - self.partial_offset).min(BLOCK_LEN as u64) as usize);
        self.end_run();
        let mut whole = blake3::Hasher::new();
        whole.update(self.data.finalize().as_bytes()).update(self.runs.finalize().as_bytes());
        whole.update(&size.to_be_bytes()).finalize().into()
    }

    fn flush_partial_block(&mut self, len: usize) {
        if !self.partial.is_empty() {
            let mut block = std::mem::take(&mut self.partial);
            block.resize(len, 0);
            self.add_blocks(self.partial_offset, &block);
        }
    }

    fn add_blocks(&mut self, mut offset: u64, mut bytes: &[u8]) {
        let is_zero = |block: &[u8]| *block == [0; BLOCK_LEN][..block.len()];
        while !bytes.is_empty() {
            // BLAKE3 is several times faster on many blocks at once.
            let len =
                bytes.chunks(BLOCK_LEN).take_while(|block| !is_zero(block)).map(<[u8]>::len).sum();
            if len > 0 {
                if offset != self.run.end {
                    self.end_run();
                    self.run.start = offset;
                }
                self.run.end = offset + len as u64;
                self.data.update(&bytes[..len]);
            }
            let consumed = bytes.len().min(len + BLOCK_LEN);
            offset += consumed as u64;
            bytes = &bytes[consumed..];
        }
    }

    fn end_run(&mut self) {
        if !self.run.is_empty() {
            self.runs.update(&self.run.start.to_be_bytes()).update(&self.run.end.to_be_bytes());
        }
    }
}

impl Write for ContentHasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.add(self.end, bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
