//! The report from reading a whole file.

use std::fmt;

use super::error::Error;
use crate::file::{self, Outcome};
use crate::keys::VerifyingKey;

/// Who signed a file, what was damaged, and what parity repaired.
#[must_use = "the file may be damaged; see `is_intact`"]
pub struct Report {
    pub(crate) outcome: Outcome,
    pub(crate) file: file::ReadReport,
    pub(super) damage: Vec<Error>,
}

impl Report {
    /// Whether the file is exactly as it was written, with no need of repair.
    pub fn is_intact(&self) -> bool {
        self.damage.is_empty() && self.file.parity_losses().is_none()
    }

    /// The length of the plaintext. Damaged frames are counted, but a damaged end of the file is
    /// not.
    pub fn plaintext_len(&self) -> u64 {
        self.outcome.plaintext_len
    }

    /// The key that signed the file. Anyone can sign a file, so the key proves the sender only if
    /// you already know it.
    pub fn signer(&self) -> Option<&VerifyingKey> {
        self.file.signer.as_ref()
    }

    /// The damage that parity did not repair, in the file's order. [`Error::damaged_range`] says
    /// which plaintext was lost to each error.
    pub fn damage(&self) -> &[Error] {
        &self.damage
    }

    /// The number of stored bytes in damaged blocks if parity repaired all of those blocks, and
    /// otherwise 0. The file itself stays as it is until `aegis-enc repair` is run.
    pub fn repaired_len(&self) -> u64 {
        match self.file.parity_losses() {
            Some(health) if !health.is_over_limit() => health.lost_len(),
            _ => 0,
        }
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report")
            .field("plaintext_len", &self.plaintext_len())
            .field("signer", &self.signer())
            .field("damage", &self.damage)
            .field("repaired_len", &self.repaired_len())
            .finish()
    }
}
