//! A header's slots, in words.

use std::fmt;

use crate::keys::SlotType;
use crate::plural::count;

#[derive(Debug, Default)]
pub(crate) struct SlotSummary(Vec<&'static str>);

impl SlotSummary {
    /// `None` stands for a type that we do not know.
    pub(crate) fn of(types: impl Iterator<Item = Option<&'static SlotType>>) -> Self {
        let mut nouns: Vec<_> =
            types.map(|known| known.map_or("unknown secret", |slot| slot.noun)).collect();
        nouns.sort_unstable();
        Self(nouns)
    }

    pub(crate) fn add(&mut self, slot_type: &SlotType, number: usize) {
        if number > 0 {
            self.0.extend(std::iter::repeat_n(slot_type.noun, number));
            self.0.sort_unstable();
        }
    }

    pub(crate) fn append(&mut self, other: Self) {
        self.0.extend(other.0);
        self.0.sort_unstable();
    }

    pub(crate) fn count_of(&self, slot_type: &SlotType) -> usize {
        self.0.iter().filter(|noun| **noun == slot_type.noun).count()
    }

    pub(crate) fn has(&self, slot_type: &SlotType) -> bool {
        self.0.contains(&slot_type.noun)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn total(&self) -> usize {
        self.0.len()
    }
}

impl fmt::Display for SlotSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = self.0.chunk_by(PartialEq::eq).map(|same| count(same.len(), same[0]));
        f.write_str(&counted.collect::<Vec<_>>().join(", "))
    }
}
