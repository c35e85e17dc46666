//! Numbers of bytes as people write them.

#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;

use thiserror::Error;

const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Size(pub u64);

#[derive(Debug, Error, PartialEq, Eq)]
pub(crate) enum SizeError {
    #[error("expected a whole number of bytes, or one with a suffix, such as 64K or 2GiB")]
    Malformed,
    #[error("too large")]
    TooLarge,
}

impl FromStr for Size {
    type Err = SizeError;

    fn from_str(text: &str) -> Result<Self, SizeError> {
        let suffix = text.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &text[..text.len() - suffix.len()];
        let is_unit = |unit: &&str| {
            let spellings = [unit, &unit[..1], &unit.replace('i', "")];
            spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(suffix))
        };
        let power = if suffix.is_empty() { Some(0) } else { UNITS.iter().position(is_unit) };
        let power = power.filter(|_| !digits.is_empty()).ok_or(SizeError::Malformed)?;
        let count: u64 = digits.parse().map_err(|_| SizeError::TooLarge)?;
        count.checked_mul(1 << (10 * power)).map(Self).ok_or(SizeError::TooLarge)
    }
}

/// A size is shown exactly if that takes no fraction, and otherwise to one decimal.
impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = self.0.max(1).ilog2() / 10;
        let unit = 1 << (10 * power);
        let name = UNITS[power as usize];
        let decimals = usize::from(!self.0.is_multiple_of(unit));
        f.pad(&format!("{:.decimals$} {name}", self.0 as f64 / unit as f64))
    }
}
