//! What has been found wrong with a file's blocks.

use super::block::{BLOCK_LEN, Stripe};
use crate::error::{Error, ParityError};

/// What one stripe has lost.
#[derive(Clone, Copy)]
pub(super) struct Losses {
    pub lost: usize,
    /// The lost blocks that are sound blocks of another place or file.
    pub strays: usize,
    /// The length of another whole file that has taken the place of its start.
    pub overwritten: Option<u64>,
}

impl Losses {
    pub(super) fn of(lost: usize) -> Self {
        Self { lost, strays: 0, overwritten: None }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Health {
    /// The blocks that are damaged, missing or unreadable.
    pub lost: u64,
    /// The lost blocks that are sound blocks of another place or file.
    pub strays: u64,
    /// For the stripe that is nearest its limit, how many it has lost and how many it can lose.
    pub worst: (usize, usize),
    pub has_appendage: bool,
    /// The length of another whole file that has taken the place of its start.
    pub overwritten: Option<u64>,
}

impl Health {
    pub(super) fn note(&mut self, stripe: Stripe, Losses { lost, strays, overwritten }: Losses) {
        self.overwritten = self.overwritten.or(overwritten);
        self.strays += strays as u64;
        self.lost += lost as u64;
        let (limit, (worst, its_limit)) = (stripe.parity_blocks(), self.worst);
        if its_limit == 0 || lost * its_limit > worst * limit {
            self.worst = (lost, limit);
        }
    }

    /// The damage that costs none of the data, and that only salvage goes past.
    pub(super) fn beyond_repair(&self) -> Option<Error> {
        let appendage = self.has_appendage.then_some(ParityError::Appended);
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
        !self.is_over_limit() && !self.has_appendage
    }
}
