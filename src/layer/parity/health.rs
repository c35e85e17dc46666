//! The damage that has been found in a file's blocks.

use super::block::{BLOCK_LEN, Stripe};
use crate::error::{Error, ParityError};

/// The blocks that one stripe has lost.
#[derive(Clone, Copy)]
pub(super) struct StripeLosses {
    pub lost: usize,
    /// How many of the lost blocks have a valid checksum, but belong to another position or file.
    pub misplaced_blocks: usize,
    /// The length of another complete file that has been written over the start of this one.
    pub overwritten: Option<u64>,
}

impl StripeLosses {
    pub(super) fn of(lost: usize) -> Self {
        Self { lost, misplaced_blocks: 0, overwritten: None }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ParityHealth {
    /// The blocks that are damaged, missing or unreadable.
    pub lost: u64,
    /// How many of the lost blocks have a valid checksum, but belong to another position or file.
    pub misplaced_blocks: u64,
    /// For the stripe that is nearest its limit, the number of blocks that it has lost, and the
    /// number that it can lose.
    pub worst: (usize, usize),
    pub has_appended_bytes: bool,
    /// The length of another complete file that has been written over the start of this one.
    pub overwritten: Option<u64>,
}

impl ParityHealth {
    pub(super) fn record(
        &mut self,
        stripe: Stripe,
        StripeLosses { lost, misplaced_blocks, overwritten }: StripeLosses,
    ) {
        self.overwritten = self.overwritten.or(overwritten);
        self.misplaced_blocks += misplaced_blocks as u64;
        self.lost += lost as u64;
        let limit = stripe.parity_blocks();
        let (worst, worst_limit) = self.worst;
        if worst_limit == 0 || lost * worst_limit > worst * limit {
            self.worst = (lost, limit);
        }
    }

    /// Damage that loses none of the data but that parity cannot undo. Only salvage continues past
    /// such damage.
    pub(super) fn unrepairable_damage(&self) -> Option<Error> {
        let appendage = self.has_appended_bytes.then_some(ParityError::Appended);
        self.overwritten.map(ParityError::Overwritten).or(appendage).map(Error::Parity)
    }

    pub(crate) fn lost_len(&self) -> u64 {
        self.lost * BLOCK_LEN as u64
    }

    /// Whether some stripe has lost more than its parity makes up for.
    pub(crate) fn is_over_limit(&self) -> bool {
        self.worst.0 > self.worst.1
    }

    pub(crate) fn is_repairable(&self) -> bool {
        !self.is_over_limit() && !self.has_appended_bytes
    }
}
