//! What parity has found, in words.

use std::fmt;

use crate::file::Health;
use crate::plural::count;
use crate::size::Size;

/// How much is damaged, and how near that is to the limit.
#[derive(Debug)]
pub(crate) struct ParityFindings(pub Health);

impl fmt::Display for ParityFindings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Health { lost, strays, worst: (worst, limit), has_appendage, .. } = self.0;
        match (lost, has_appendage) {
            (0, false) => {
                return write!(f, "intact; each stretch of it can lose {limit} blocks of 4 KiB");
            }
            (0, true) => return f.write_str("something has been appended to it"),
            (_, true) => f.write_str("something has been appended to it, and ")?,
            (_, false) => {}
        }
        let (blocks, size) = (count(lost as usize, "block"), Size(self.0.lost_len()));
        write!(f, "{blocks} ({size}) damaged")?;
        if strays > 0 {
            write!(f, ", {strays} of them overwritten from elsewhere in this file or by another")?;
        }
        let [worst, limit] = [worst, limit].map(|blocks| Size(4096 * blocks as u64));
        write!(f, "; the worst stretch has lost {worst}, and can lose {limit}")
    }
}
