//! Reading a small file on a local file system in as few system calls as possible.

use std::fs::File;
use std::io::{self, IoSliceMut, Read};

use zeroize::Zeroizing;

use crate::os;

/// A header is parsed in several short reads, which one read of this length serves.
const START_LEN: usize = 2048;

#[derive(Default)]
pub(super) struct LocalReading {
    /// The file's first bytes, if they were read ahead.
    start: Zeroizing<Vec<u8>>,
    /// Whether a read has stopped short at the size that the file stated when it was opened.
    has_met_end: bool,
}

impl LocalReading {
    pub(super) fn read_at(
        &mut self,
        file: &File,
        stated_len: u64,
        buffers: &mut [IoSliceMut<'_>],
        offset: u64,
    ) -> io::Result<usize> {
        let wanted: usize = buffers.iter().map(|buffer| buffer.len()).sum();
        if offset == 0 && wanted < START_LEN && self.start.is_empty() {
            let mut start = Zeroizing::new(vec![0; START_LEN]);
            let len = os::read_at(file, &mut [IoSliceMut::new(&mut start)], 0)?;
            start.truncate(len);
            self.start = start;
            self.has_met_end = len < START_LEN && len as u64 == stated_len;
        }
        if offset < self.start.len() as u64 {
            return (&self.start[offset as usize..]).read_vectored(buffers);
        }
        // If the file has grown since that read, its size shows it afterwards.
        if self.has_met_end {
            return Ok(0);
        }
        let len = os::read_at(file, buffers, offset)?;
        self.has_met_end = len < wanted && offset + len as u64 == stated_len;
        Ok(len)
    }
}
