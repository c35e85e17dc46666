//! The results of a parity check, in words.

use std::fmt;

use crate::file::ParityHealth;
use crate::plural::count;
use crate::size::Size;

/// Displays how much of a file is damaged, and how much damage its parity can repair.
#[derive(Debug)]
pub(crate) struct ParityFindings(pub ParityHealth);

impl fmt::Display for ParityFindings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ParityHealth {
            lost, misplaced_blocks, worst: (worst, limit), has_appended_bytes, ..
        } = self.0;
        match (lost, has_appended_bytes) {
            (0, false) => {
                return write!(f, "intact; each stretch of it can lose {limit} blocks of 4 KiB");
            }
            (0, true) => return f.write_str("something has been appended to it"),
            (_, true) => f.write_str("something has been appended to it, and ")?,
            (_, false) => {}
        }
        let blocks = count(lost as usize, "block");
        let size = Size(self.0.lost_len());
        write!(f, "{blocks} ({size}) damaged")?;
        if misplaced_blocks > 0 {
            write!(
                f,
                ", {misplaced_blocks} of them overwritten from elsewhere in this file or by another"
            )?;
        }
        let [worst, limit] = [worst, limit].map(|blocks| Size(4096 * blocks as u64));
        write!(f, "; the worst stretch has lost {worst}, and can lose {limit}")
    }
}
