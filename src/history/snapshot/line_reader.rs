//! Splitting a snapshot's plaintext into lines, within the limits.

use std::io::{BufRead, Read};

use serde::Deserialize;

use super::{MAX_LINE_LEN, MAX_TOTAL_LEN};
use crate::failure::{ArchiveError as Error, ArchiveResult as Result};

pub(super) struct LineReader<R> {
    input: R,
    pub line: Vec<u8>,
    number: u64,
    /// The length of all the lines so far.
    len: u64,
}

impl<R: BufRead> LineReader<R> {
    pub(super) fn new(input: R) -> Self {
        Self { input, line: Vec::new(), number: 0, len: 0 }
    }

    pub(super) fn advance(&mut self) -> Result<()> {
        self.line.clear();
        self.number += 1;
        let read = (&mut self.input).take(MAX_LINE_LEN + 1).read_until(b'\n', &mut self.line);
        self.len += read.map_err(|_| self.malformed())? as u64;
        if self.line.len() as u64 > MAX_LINE_LEN || self.len > MAX_TOTAL_LEN {
            Err(Error::SnapshotLimit)
        } else if self.line.starts_with(b"{") && self.line.ends_with(b"\n") {
            Ok(())
        } else {
            Err(self.malformed())
        }
    }

    pub(super) fn is_at_last_line(&mut self) -> Result<bool> {
        let malformed = self.malformed();
        self.input.fill_buf().map(<[u8]>::is_empty).or(Err(malformed))
    }

    pub(super) fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        let text = str::from_utf8(&self.line).map_err(|_| self.malformed())?;
        serde_json::from_str(text).map_err(|_| self.malformed())
    }

    /// The error for the current line.
    pub(super) fn malformed(&self) -> Error {
        Error::Snapshot(self.number)
    }
}
