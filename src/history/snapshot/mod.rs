//! Snapshots: the tree of one backup run, as lines of JSON in zstd. See docs/format.md.
//!
//! A snapshot alone decides what is restored. The archives that it names only supply bytes.

mod attributes;
mod header;
mod item;
mod line_reader;
mod lines;
mod names;
mod read;
mod series;
#[cfg(test)]
mod tests;
mod write;

use crate::archive::components;
pub(crate) use crate::folder::SourcePath;
pub(crate) use attributes::MAX_ATTRIBUTES;
pub(crate) use header::{GroupKey, KeyDigest, Origin, SnapshotHeader, Totals, adopt_legacy};
pub(crate) use item::{
    Contents, FileRecord, Gap, Hole, Item, ItemKind, MAX_PIECE_LEN, PartNumber, Piece, PieceList,
    PieceNumber, StoredPiece, WholeFile,
};
pub(crate) use names::{PartId, RunId};
pub(crate) use read::PathFilter;
pub(crate) use series::{Digest, Series};
pub(crate) use write::SnapshotWriter;

/// The version that we write.
const VERSION: u64 = 2;
/// Writers and readers share these limits.
const MAX_ITEMS: usize = 10_000_000;
const MAX_PIECES: usize = 50_000_000;
const MAX_LINE_LEN: u64 = 64 << 20;
const MAX_TOTAL_LEN: u64 = 8 << 30;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Snapshot {
    pub header: SnapshotHeader,
    /// The series that keys the digests. A snapshot of version 1 names none, so its reader picks one.
    pub series: Series,
    /// The tree, in the walk's order. Of two items with one path, the later counts.
    pub items: Vec<Item>,
    /// The pieces and holes that the items refer to by number.
    pub pieces: Vec<Piece>,
    /// The parts that the items and pieces refer to by number.
    pub parts: Vec<Part>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Part {
    pub id: PartId,
    pub plaintext_len: u64,
    /// The sum of [`weight_of`] over all its members, whether this snapshot needs them or not.
    pub weight: u64,
    /// The checksum of the part's header, as the snapshot's writer saw it.
    pub checksum: Option<HeaderChecksum>,
}

/// The checksum that ends an encrypted file's header. No two files have the same.
pub(crate) type HeaderChecksum = [u8; 16];

impl Part {
    /// A part of which only the name is known so far.
    pub(crate) fn named(id: PartId) -> Self {
        Self { id, plaintext_len: 0, weight: 0, checksum: None }
    }
}

/// The share of a part that a member of this size takes up, including its tar header.
pub(crate) fn weight_of(size: u64) -> u64 {
    size.saturating_add(512)
}

impl Snapshot {
    /// The items that could not be read.
    pub(crate) fn gaps(&self) -> impl Iterator<Item = (&Item, &Gap)> {
        self.items.iter().filter_map(|item| Some((item, item.gap()?)))
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.gaps().next().is_none()
    }

    /// Whether `path` is, or lies in, something that could not be read.
    pub(crate) fn could_not_read(&self, path: &[u8]) -> bool {
        self.gaps().any(|(item, _)| is_at_or_below(path, &item.path))
    }
}

/// Whether the stored path `path` is `top`, or lies in it. Everything lies in `.`.
pub(crate) fn is_at_or_below(path: &[u8], top: &[u8]) -> bool {
    let mut names = components(path);
    components(top).all(|name| names.next() == Some(name))
}
