//! The new snapshot's items, in the walk's order.

use std::collections::VecDeque;

use super::catalog::SharedCatalog;
use super::changes::{ChangeTracker, TimeChange};
use super::parent::ParentSnapshot;
use crate::failure::ArchiveResult as Result;
use crate::history::snapshot::{Contents, Item, ItemKind, PieceList, PieceNumber, SnapshotWriter};

/// A large file's pieces are still being compressed when the walk goes on. Its item, and all that
/// follow, wait here until those pieces have their places.
pub(super) struct Listing<'a> {
    pub writer: SnapshotWriter,
    pub tracker: ChangeTracker<'a>,
    catalog: SharedCatalog,
    waiting: VecDeque<WaitingItem>,
    /// The paths of the unreadable items so far.
    pub unreadable: Vec<Box<[u8]>>,
}

pub(super) struct WaitingItem {
    pub item: Item,
    /// How many pieces and holes the item still lacks.
    pub piece_count: usize,
    pub time_change: TimeChange,
}

impl From<Item> for WaitingItem {
    fn from(item: Item) -> Self {
        Self { item, piece_count: 0, time_change: TimeChange::Counts }
    }
}

impl<'a> Listing<'a> {
    pub(super) fn new(parent: Option<&'a ParentSnapshot>, catalog: SharedCatalog) -> Result<Self> {
        Ok(Self {
            writer: SnapshotWriter::new()?,
            tracker: ChangeTracker::new(parent),
            catalog,
            waiting: VecDeque::new(),
            unreadable: Vec::new(),
        })
    }

    /// Adds an item to those that wait, and returns their number.
    pub(super) fn push(&mut self, waiting: WaitingItem) -> usize {
        if waiting.item.gap().is_some() {
            self.unreadable.push(waiting.item.path.clone());
        }
        self.waiting.push_back(waiting);
        self.waiting.len()
    }

    /// Writes the items whose pieces are at the front of `finished`, and takes those pieces from it.
    pub(super) fn write_ready(&mut self, finished: &mut VecDeque<PieceNumber>) -> Result<()> {
        let catalog = self.catalog.read();
        while let Some(next) = self.waiting.pop_front_if(|next| next.piece_count <= finished.len())
        {
            let WaitingItem { mut item, piece_count, time_change } = next;
            if piece_count > 0 {
                let list = PieceList::new(finished.drain(..piece_count).collect(), &catalog.pieces);
                match &mut item.kind {
                    ItemKind::File(file) => file.contents = Contents::Pieces(list),
                    ItemKind::Unreadable(gap) => gap.pieces = list,
                    _ => unreachable!("only files and unreadable items have pieces"),
                }
            }
            self.tracker.add(&item, time_change);
            self.writer.add(&item, &catalog.pieces, &catalog.parts)?;
        }
        Ok(())
    }
}
