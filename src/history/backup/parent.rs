//! The tree of the snapshot that a backup builds on, indexed by path and by contents.

use std::cell::OnceCell;

use crate::archive::components;
use crate::folder::is_clutter;
use crate::history::path_set::PathSet;
use crate::history::snapshot::{Digest, Item, MAX_PIECE_LEN, SnapshotHeader};
use crate::os;

pub(super) struct ParentSnapshot {
    pub header: SnapshotHeader,
    pub items: Vec<Item>,
    pub is_own_host: bool,
    /// The numbers of the items that were read, sorted by path.
    by_path: Vec<u32>,
    /// The numbers of the files that are stored whole, sorted by digest.
    by_digest: OnceCell<Vec<u32>>,
    /// The numbers of the files that are too large to be stored whole today, sorted by size.
    large_by_size: OnceCell<Vec<u32>>,
    unreadable: PathSet,
}

impl ParentSnapshot {
    pub(super) fn new(header: SnapshotHeader, items: Vec<Item>, is_own_host: bool) -> Self {
        let gaps = items.iter().filter(|item| item.gap().is_some());
        let mut parent = Self {
            header,
            unreadable: PathSet::new(gaps.map(|item| &*item.path)),
            items,
            is_own_host,
            by_path: Vec::new(),
            by_digest: OnceCell::new(),
            large_by_size: OnceCell::new(),
        };
        let mut by_path = parent.numbers_of(|item| item.gap().is_none());
        by_path.sort_by_key(|number| &parent.item(number).path);
        parent.by_path = by_path;
        parent
    }

    fn item(&self, number: &u32) -> &Item {
        &self.items[*number as usize]
    }

    fn numbers_of(&self, is_wanted: fn(&Item) -> bool) -> Vec<u32> {
        (0..self.items.len() as u32).filter(|number| is_wanted(self.item(number))).collect()
    }

    /// The index in `items` of the item that counts for `path`.
    pub(super) fn index_of(&self, path: &[u8]) -> Option<usize> {
        let after = self.by_path.partition_point(|number| *self.item(number).path <= *path);
        let number =
            self.by_path[..after].last().filter(|number| *self.item(number).path == *path)?;
        Some(*number as usize)
    }

    pub(super) fn at_path(&self, path: &[u8]) -> Option<&Item> {
        self.index_of(path).map(|index| &self.items[index])
    }

    /// The whole files with these contents, one for each part that has them.
    pub(super) fn with_digest(&self, digest: Digest) -> impl Iterator<Item = &Item> {
        let key = |number: &u32| self.item(number).whole().map(|whole| (whole.digest, whole.part));
        let sorted = self.by_digest.get_or_init(|| {
            let mut numbers = self.numbers_of(|item| item.whole().is_some());
            numbers.sort_unstable_by_key(key);
            numbers.dedup_by_key(|number| key(number));
            numbers
        });
        let first = sorted.partition_point(|number| key(number) < Some((digest, 0)));
        let items = sorted[first..].iter().map(|number| self.item(number));
        items.take_while(move |item| item.whole().is_some_and(|whole| whole.digest == digest))
    }

    /// The large files of this size. Those that are stored whole come first.
    pub(super) fn large_files_of_size(&self, size: u64) -> impl Iterator<Item = &Item> {
        let sorted = self.large_by_size.get_or_init(|| {
            let mut numbers = self.numbers_of(|item| item.size > MAX_PIECE_LEN as u64);
            numbers.sort_by_key(|number| {
                (self.item(number).size, self.item(number).whole().is_none())
            });
            numbers
        });
        let first = sorted.partition_point(|number| self.item(number).size < size);
        sorted[first..]
            .iter()
            .map(|number| self.item(number))
            .take_while(move |item| item.size == size)
    }

    /// The files and links below the directory `top`, apart from clutter, by their paths from there.
    pub(super) fn files_in(&self, top: &[u8]) -> impl Iterator<Item = &[u8]> {
        let prefix = if top == b"." { Vec::new() } else { [top, b"/"].concat() };
        let first = self.by_path.partition_point(|number| *self.item(number).path < *prefix);
        let items = self.by_path[first..].iter().map(|number| self.item(number));
        let below_top =
            items.map_while(move |item| Some((item, item.path.strip_prefix(&prefix[..])?)));
        let has_clutter =
            |path: &[u8]| components(path).any(|name| os::file_name(name).is_some_and(is_clutter));
        below_top.filter_map(move |(item, path)| {
            (item.is_file_or_link() && !has_clutter(path)).then_some(path)
        })
    }

    pub(super) fn has_files_in(&self, top: &[u8]) -> bool {
        self.files_in(top).next().is_some()
    }

    /// Like [`Self::has_files_in`], but something that could not be read may have held files too.
    pub(super) fn may_have_files_in(&self, top: &[u8]) -> bool {
        self.has_files_in(top) || self.unreadable.reaches_into(top)
    }
}
