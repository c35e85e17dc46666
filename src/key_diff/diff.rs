//! The conclusions drawn from the evidence about a file's keys. Nothing here reads a file or tries
//! a secret.

use crate::failure::SlotSummary;
use crate::keys::{SLOT_TYPES, SlotType};

/// How the keys of a new file would differ from those of an existing one.
#[derive(Debug)]
pub(crate) struct KeyDiff {
    /// The keys that both files have.
    pub kept: SlotSummary,
    /// The keys that only the new file has.
    pub added: SlotSummary,
    /// The keys that only the existing file has.
    pub lost: SlotSummary,
    /// The existing file's keys that may or may not be among the new file's.
    pub unknown: SlotSummary,
    pub signer: SignerDiff,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum SignerDiff {
    /// Both files have the same signer, or neither has any.
    #[default]
    Same,
    Added,
    Lost,
    Changed,
    /// Both are signed, and the existing file does not show by whom.
    Unknown,
}

/// Whether a file has a slot for some key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Presence {
    Present,
    Absent,
    Unknown,
}

/// The evidence about an existing file's keys.
#[derive(Default)]
pub(super) struct Evidence {
    /// The type of each slot. `None` stands for a type that we do not know.
    pub slots: Vec<Option<&'static SlotType>>,
    /// The type of each of the new file's keys, and whether the existing file has that key.
    pub wanted: Vec<(&'static SlotType, Presence)>,
    /// The types of the slots that are marked for none of the new file's keys.
    pub marked_for_others: Vec<&'static SlotType>,
    /// The types of the secrets that open the file, and that the new file would lack.
    pub opened_by_others: Vec<&'static SlotType>,
    pub signer: SignerDiff,
}

impl KeyDiff {
    pub(super) fn from_evidence(evidence: &Evidence) -> Self {
        let mut diff = Self {
            kept: SlotSummary::default(),
            added: SlotSummary::default(),
            lost: SlotSummary::of(evidence.slots.iter().copied().filter(Option::is_none)),
            unknown: SlotSummary::default(),
            signer: evidence.signer,
        };
        for slot_type in SLOT_TYPES {
            let count_in =
                |types: &[&SlotType]| types.iter().filter(|it| **it == slot_type).count();
            let wanted = |presence: Presence| {
                evidence.wanted.iter().filter(|key| **key == (slot_type, presence)).count()
            };
            let slots = evidence.slots.iter().filter(|slot| **slot == Some(slot_type)).count();
            let kept = wanted(Presence::Present).min(slots);
            let others = slots - kept;
            // One slot may be both marked for another key and opened by it.
            let surely_lost =
                count_in(&evidence.marked_for_others).max(count_in(&evidence.opened_by_others));
            let unknown = wanted(Presence::Unknown).min(others.saturating_sub(surely_lost));
            diff.kept.add(slot_type, kept);
            diff.unknown.add(slot_type, unknown);
            diff.lost.add(slot_type, others - unknown);
            diff.added
                .add(slot_type, wanted(Presence::Absent) + wanted(Presence::Unknown) - unknown);
        }
        diff
    }

    /// Whether some key is known to be added or lost.
    pub(crate) fn has_other_keys(&self) -> bool {
        !self.added.is_empty() || !self.lost.is_empty()
    }
}
