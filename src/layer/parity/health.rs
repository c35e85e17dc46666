//! What has been found wrong with a file's blocks.

use super::block::{BLOCK_LEN, Stripe};

/// What one stripe has lost.
#[derive(Clone, Copy)]
pub(super) struct Losses {
    pub lost: usize,
    /// Those of them that are sound blocks of another place or file.
    pub strays: usize,
}

impl Losses {
    pub(super) fn of(lost: usize) -> Self {
        Self { lost, strays: 0 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Health {
    /// The blocks that are damaged, missing or unreadable.
    pub lost: u64,
    /// Those of them that are sound blocks of another place or file.
    pub strays: u64,
    /// For the stripe that is nearest its limit, how many it has lost and how many it can lose.
    pub worst: (usize, usize),
    pub has_appendage: bool,
}

impl Health {
    pub(super) fn note(&mut self, stripe: Stripe, Losses { lost, strays }: Losses) {
        self.strays += strays as u64;
        self.lost += lost as u64;
        let (limit, (worst, its_limit)) = (stripe.parity_blocks(), self.worst);
        if its_limit == 0 || lost * its_limit > worst * limit {
            self.worst = (lost, limit);
        }
    }

    #[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the program shows it"))]
    pub(crate) fn lost_len(&self) -> u64 {
        self.lost * BLOCK_LEN as u64
    }

    #[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the program asks"))]
    pub(crate) fn is_repairable(&self) -> bool {
        self.worst.0 <= self.worst.1 && !self.has_appendage
    }
}
