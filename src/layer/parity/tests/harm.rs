//! The ways in which a disk spoils a file.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Stored, Subject};
use crate::testing::random::Random;

pub const BLOCK: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Harm {
    Start,
    /// The start is overwritten by that of another such file.
    StartOfOther,
    Run,
    Cut,
    Scatter,
    Unreadable,
    CopiedWithin,
    CopiedFromOther,
}

impl Harm {
    pub const ALL: [Self; 8] = [
        Self::Start,
        Self::StartOfOther,
        Self::Run,
        Self::Cut,
        Self::Scatter,
        Self::Unreadable,
        Self::CopiedWithin,
        Self::CopiedFromOther,
    ];

    /// Returns the damaged file, and how many of its blocks are lost.
    pub(super) fn up_to_the_limit(self, subject: &Subject, random: &mut Random) -> (Stored, usize) {
        let stripes = subject.stripes();
        let (_, first_limit) = &stripes[0];
        let (last, last_limit) = &stripes[stripes.len() - 1];
        // Where another file's blocks are half of all, nothing can say which file this is.
        let is_foreign = matches!(self, Self::StartOfOther | Self::CopiedFromOther);
        let most =
            |limit: &usize| if is_foreign { (*limit).min((last.end - 1) / 2) } else { *limit };
        let blocks: BTreeSet<usize> = match self {
            Self::Start | Self::StartOfOther => (0..most(first_limit)).collect(),
            Self::Run => {
                (random.within(0..last.end - first_limit + 1)..).take(*first_limit).collect()
            }
            Self::Cut => (last.end - last_limit..last.end).collect(),
            _ => stripes
                .iter()
                .flat_map(|(blocks, limit)| pick(blocks.clone(), most(limit), random))
                .collect(),
        };
        (self.apply(subject, &blocks, random), blocks.len())
    }

    /// Spoils one block too many in the last stripe, but not the header. Also returns the numbers of
    /// the spoiled data blocks, counted without the parity between them.
    pub(super) fn past_the_limit(
        self,
        subject: &Subject,
        random: &mut Random,
    ) -> (Stored, BTreeSet<usize>) {
        let stripes = subject.stripes();
        let (last, limit) = &stripes[stripes.len() - 1];
        let data = last.start + 1..last.end - limit;
        let blocks: BTreeSet<usize> = match self {
            Self::Run => (random.within(data.start..data.end - limit)..).take(limit + 1).collect(),
            Self::Cut => (data.end - 2..last.end).collect(),
            _ => pick(data, limit + 1, random),
        };
        let parity_before = last.start - (stripes.len() - 1) * 4096;
        (
            self.apply(subject, &blocks, random),
            blocks.iter().map(|block| block - parity_before).collect(),
        )
    }

    fn apply(self, subject: &Subject, blocks: &BTreeSet<usize>, random: &mut Random) -> Stored {
        let mut stored = Stored { bytes: subject.stored.clone(), ..Stored::default() };
        let total = stored.bytes.len() / BLOCK;
        for &number in blocks {
            let at = number * BLOCK;
            let block = &mut stored.bytes[number * BLOCK..][..BLOCK];
            match self {
                Self::Start => block.fill(0),
                Self::Run => block.copy_from_slice(&random.bytes(BLOCK)),
                Self::Scatter => block[random.within(0..BLOCK)] ^= 1 << random.within(0..8),
                Self::Unreadable => stored.bad.push(number),
                Self::CopiedWithin => {
                    let from = (number + random.within(1..total)) % total * BLOCK;
                    block.copy_from_slice(&subject.stored[from..from + BLOCK]);
                }
                Self::StartOfOther | Self::CopiedFromOther => {
                    block.copy_from_slice(&subject.other[at..at + BLOCK])
                }
                Self::Cut => {}
            }
        }
        if let Self::Cut = self
            && let Some(first) = blocks.first()
        {
            stored.bytes.truncate(first * BLOCK + random.within(0..BLOCK));
        }
        stored
    }
}

fn pick(among: Range<usize>, count: usize, random: &mut Random) -> BTreeSet<usize> {
    let mut picked = BTreeSet::new();
    while picked.len() < count {
        picked.insert(random.within(among.clone()));
    }
    picked
}
