//! The entry point for repairing a file. The parity layer does the work, but it cannot recognise
//! the other layers, so that test is supplied here.

use std::io::Write;

use super::parity::{self, ParityHealth};
use super::reader::starts_without_parity;
use crate::error::Result;
use crate::source::{Sequential, Source};

/// Checks every block of `stored`, and writes the repaired file to `copy`. The copy is complete
/// only if the returned health is repairable. Returns `None` if `stored` has no parity.
pub(crate) fn repair(
    stored: &mut dyn Source,
    copy: Option<&mut dyn Write>,
    threads: usize,
) -> Result<Option<ParityHealth>> {
    parity::repair(stored, copy, threads, |start| starts_without_parity(Sequential(start)))
}
