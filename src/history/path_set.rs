//! A set of stored paths, each of which stands for everything below it too.

use std::collections::BTreeSet;
use std::ops::Bound;

use crate::archive::components;

/// Stored paths, none of which lies below another. Each name in them ends with a slash, so that the
/// paths below a path are those that start with it.
#[derive(Default)]
pub(super) struct PathSet(BTreeSet<Vec<u8>>);

impl PathSet {
    pub(super) fn new<'a>(paths: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut keys: Vec<Vec<u8>> = paths.map(Self::key_of).collect();
        keys.sort_unstable();
        keys.dedup_by(|key, above| key.starts_with(above));
        Self(keys.into_iter().collect())
    }

    fn key_of(path: &[u8]) -> Vec<u8> {
        components(path).flat_map(|name| [name, b"/"]).collect::<Vec<_>>().concat()
    }

    /// Whether the set has the stored path `path`, or a directory above it.
    pub(super) fn covers_path(&self, path: &[u8]) -> bool {
        !self.0.is_empty() && self.covers(&Self::key_of(path))
    }

    /// Whether the set has the stored path `path`, or one below it.
    pub(super) fn reaches_into(&self, path: &[u8]) -> bool {
        self.below(&Self::key_of(path)).next().is_some()
    }

    /// The set's paths, in the form that [`Self::covers`] and [`Self::below`] take.
    pub(super) fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(Vec::as_slice)
    }

    pub(super) fn covers(&self, key: &[u8]) -> bool {
        let mut up_to_key = self.0.range::<[u8], _>((Bound::Unbounded, Bound::Included(key)));
        up_to_key.next_back().is_some_and(|above| key.starts_with(above))
    }

    pub(super) fn below<'s>(&'s self, key: &[u8]) -> impl Iterator<Item = &'s [u8]> {
        let from_key = self.0.range::<[u8], _>((Bound::Included(key), Bound::Unbounded));
        from_key.map(Vec::as_slice).take_while(move |path| path.starts_with(key))
    }
}
