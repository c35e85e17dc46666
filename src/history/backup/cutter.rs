//! Cutting data into pieces at places that its contents decide, so that an insertion moves no later
//! cut.

use zeroize::Zeroizing;

use crate::history::snapshot::{MAX_PIECE_LEN, Series};

const MIN_PIECE_LEN: usize = 128 << 10;
/// Past the minimum, one place in 2^17 is a cut, which makes the average 256 KiB. The high bits of a
/// gear hash depend on the most bytes.
const CUT_MASK: u64 = u64::MAX << (64 - 17);

pub(in crate::history) struct Cutter {
    table: Zeroizing<gearhash::Table>,
    /// How much of the current piece has been searched, and the hash at that place.
    searched_len: usize,
    hash: u64,
}

impl Cutter {
    pub(in crate::history) fn new(series: &Series) -> Self {
        Self { table: series.cutter_table(), searched_len: MIN_PIECE_LEN, hash: 0 }
    }

    /// Returns the length of the piece at the start of `data`, or `None` if more data is needed to
    /// tell. The next call must then be given the same start, unless [`Self::reset`] is called.
    pub(in crate::history) fn next_cut(&mut self, data: &[u8]) -> Option<usize> {
        let end = data.len().min(MAX_PIECE_LEN);
        let unsearched = data.get(self.searched_len..end)?;
        let mut hasher = gearhash::Hasher::new(&self.table);
        hasher.set_hash(self.hash);
        let len = match hasher.next_match(unsearched, CUT_MASK) {
            Some(len) => self.searched_len + len,
            None if end == MAX_PIECE_LEN => end,
            None => {
                self.searched_len = end;
                self.hash = hasher.get_hash();
                return None;
            }
        };
        self.reset();
        Some(len)
    }

    pub(in crate::history) fn reset(&mut self) {
        self.searched_len = MIN_PIECE_LEN;
        self.hash = 0;
    }
}
