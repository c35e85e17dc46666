//! A header's slots, in words.

use std::fmt;

use crate::keys::SlotType;
use crate::plural::count;

#[derive(Debug)]
pub(crate) struct Slots(Vec<&'static str>);

impl Slots {
    /// `None` stands for a type that we do not know.
    pub(crate) fn of(types: impl Iterator<Item = Option<&'static SlotType>>) -> Self {
        let mut nouns: Vec<_> =
            types.map(|known| known.map_or("unknown secret", |slot| slot.noun)).collect();
        nouns.sort_unstable();
        Self(nouns)
    }

    /// Those of `types` that are left once each of `kept` has taken one of its own type.
    pub(crate) fn beyond(
        types: impl Iterator<Item = Option<&'static SlotType>>,
        mut kept: Vec<&SlotType>,
    ) -> Self {
        Self::of(types.filter(|slot| {
            let taker = kept.iter().position(|own| Some(*own) == *slot);
            taker.map(|index| kept.swap_remove(index)).is_none()
        }))
    }

    pub(crate) fn total(&self) -> usize {
        self.0.len()
    }
}

impl fmt::Display for Slots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = self.0.chunk_by(PartialEq::eq).map(|same| count(same.len(), same[0]));
        f.write_str(&counted.collect::<Vec<_>>().join(", "))
    }
}
