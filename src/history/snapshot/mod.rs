//! Snapshots: the tree of one backup run, as lines of JSON in zstd. See docs/format.md.
//!
//! A snapshot alone decides what is restored. The archives that it names only supply bytes.

mod lines;
mod names;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::archive::{Entry, EntryKind, Hash, components};
pub(crate) use crate::folder::SourcePath;
use crate::os::{Owner, Time};
pub(crate) use names::{PartId, RunId};
pub(crate) use write::SnapshotWriter;

const VERSION: u64 = 1;
/// Writers and readers share these limits.
const MAX_ITEMS: usize = 10_000_000;
const MAX_LINE_LEN: u64 = 64 << 20;
const MAX_TOTAL_LEN: u64 = 8 << 30;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Snapshot {
    pub head: SnapshotHeader,
    /// The tree, in the walk's order. Of two items with one path, the later counts.
    pub items: Vec<Item>,
    /// The parts that the items need, sorted by name.
    pub parts: Vec<Part>,
}

/// The facts about the backup run that wrote a snapshot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SnapshotHeader {
    pub id: RunId,
    pub sources: Vec<SourcePath>,
    pub keys: KeyDigest,
}

/// A salted digest that lets a later run check whether it has the same keys and signer. The digest
/// reveals nothing else about them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct KeyDigest {
    pub salt: [u8; 32],
    pub digest: [u8; 32],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Part {
    pub id: PartId,
    pub plaintext_len: u64,
    /// The sum of [`weight_of`] over all its files, whether this snapshot needs them or not.
    pub weight: u64,
}

/// The share of a part that a file of this size takes up, including its tar header.
pub(crate) fn weight_of(size: u64) -> u64 {
    size.saturating_add(512)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ItemKind {
    File,
    Directory,
    Symlink,
    HardLink,
    /// Something could not be read, and only its path is known.
    Unreadable,
}

/// An [`Entry`] as a snapshot has it. Millions may be in memory, so it is kept small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Item {
    pub path: Box<[u8]>,
    pub kind: ItemKind,
    pub link: Box<[u8]>,
    pub size: u64,
    pub mode: u32,
    pub modified: Time,
    pub owner: Arc<Owner>,
    pub attributes: Box<[(Vec<u8>, Vec<u8>)]>,
    /// The contents are present for regular files, and for no other kind of item.
    pub contents: Option<Contents>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Contents {
    pub hash: Hash,
    /// An empty file needs no part.
    pub part: Option<Arc<PartId>>,
    /// The name that the contents have in their part, if it is not the item's path.
    pub member: Option<Box<[u8]>>,
    pub inode: u64,
    pub changed: Time,
    /// Whether the next run must read the file even if it looks unchanged.
    pub needs_recheck: bool,
}

impl Snapshot {
    /// The number of files, counted under each of their names, and their size.
    pub(crate) fn totals(&self) -> (usize, u64) {
        let files = self
            .items
            .iter()
            .filter(|item| matches!(item.kind, ItemKind::File | ItemKind::HardLink));
        (files.clone().count(), files.fold(0, |sum, item| item.size.saturating_add(sum)))
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.items.iter().all(|item| item.kind != ItemKind::Unreadable)
    }

    /// Whether `path` is, or lies in, something that could not be read.
    pub(crate) fn could_not_read(&self, path: &[u8]) -> bool {
        let mut unreadable = self.items.iter().filter(|item| item.kind == ItemKind::Unreadable);
        unreadable.any(|item| {
            let mut names = components(path);
            components(&item.path).all(|name| names.next() == Some(name))
        })
    }

    /// The length of the parts that this snapshot's own run wrote.
    pub(crate) fn added_len(&self) -> u64 {
        let own = self.parts.iter().filter(|part| part.id.run == self.head.id);
        own.fold(0, |sum, part| part.plaintext_len.saturating_add(sum))
    }
}

impl Item {
    pub(crate) fn new(entry: &Entry, contents: Option<Contents>) -> Self {
        Self {
            path: entry.path[..].into(),
            kind: match entry.kind {
                EntryKind::File => ItemKind::File,
                EntryKind::Directory => ItemKind::Directory,
                EntryKind::Symlink => ItemKind::Symlink,
                EntryKind::HardLink => ItemKind::HardLink,
                EntryKind::Special => ItemKind::Unreadable,
            },
            link: entry.link[..].into(),
            size: entry.size,
            mode: entry.mode,
            modified: entry.modified,
            owner: entry.owner.clone().into(),
            attributes: entry.attributes[..].into(),
            contents,
        }
    }

    pub(crate) fn unreadable(path: &[u8]) -> Self {
        Self::new(&Entry { path: path.into(), kind: EntryKind::Special, ..Entry::default() }, None)
    }

    pub(crate) fn entry(&self) -> Entry {
        Entry {
            path: self.path.to_vec(),
            kind: match self.kind {
                ItemKind::File => EntryKind::File,
                ItemKind::Directory => EntryKind::Directory,
                ItemKind::Symlink => EntryKind::Symlink,
                ItemKind::HardLink => EntryKind::HardLink,
                ItemKind::Unreadable => EntryKind::Special,
            },
            link: self.link.to_vec(),
            size: self.size,
            mode: self.mode,
            modified: self.modified,
            owner: Owner::clone(&self.owner),
            attributes: self.attributes.to_vec(),
        }
    }

    pub(crate) fn hash(&self) -> Option<&Hash> {
        Some(&self.contents.as_ref()?.hash)
    }

    /// The part that holds the item's contents, and the name that they have there.
    pub(crate) fn stored_at(&self) -> Option<(&Arc<PartId>, &[u8])> {
        let contents = self.contents.as_ref()?;
        Some((contents.part.as_ref()?, contents.member.as_deref().unwrap_or(&self.path)))
    }

    /// A value that is equal for two items if they restore alike, wherever their contents are
    /// stored.
    pub(crate) fn as_restored(&self) -> impl Eq + std::hash::Hash + '_ {
        let Self { path, kind, link, size, mode, modified, owner, attributes, .. } = self;
        (path, kind, link, size, mode, modified, owner, attributes, self.hash())
    }
}
