//! The contents that a backup need not store, because a part has them already.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use hashbrown::HashTable;

use crate::history::snapshot::{
    Contents, Digest, Item, Part, PartNumber, Piece, PieceNumber, Snapshot, StoredPiece, WholeFile,
    weight_of,
};

/// This run's own whole files are remembered up to this number, so that a copy is not stored again.
const MAX_REMEMBERED: usize = 250_000;
/// Remembering anything smaller would cost more than it saves.
const MIN_REMEMBERED_LEN: u64 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PartStatus {
    /// The run stores everything again, as if the part did not exist.
    Ignored,
    /// The part is lost, weak or mostly unused, so what is still needed of it is stored again.
    Retired,
    /// The parent needs this part, and the new snapshot may too.
    Reusable,
    /// This run or an unfinished one has written the part.
    New,
}

/// The result of looking for some contents.
pub(super) enum Lookup<T> {
    Found(T),
    /// The contents must be stored, in a part for data of this age.
    Missing(DataAge),
}

/// Data that has outlived one part is likely to outlive the night's new data too. If the two shared
/// a part, it would soon be mostly unused again, and the old data would be copied every other night.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum DataAge {
    New,
    Old,
}

/// The tables start as the parent's, so the numbers in the parent's items stay valid.
#[derive(Default)]
pub(super) struct Catalog {
    pub parts: Vec<Part>,
    pub statuses: Vec<PartStatus>,
    pub pieces: Vec<Piece>,
    /// For each digest, the best copy among `pieces`. A map would hold each digest a second time.
    piece_index: HashTable<PieceNumber>,
    hashing: RandomState,
    /// The whole files in new parts, each with its member's name.
    new_files: HashMap<Digest, WholeFile>,
}

/// The threads that hash pieces look them up too, so that they compress only the new ones.
#[derive(Clone)]
pub(super) struct SharedCatalog(Arc<RwLock<Catalog>>);

impl SharedCatalog {
    pub(super) fn new(catalog: Catalog) -> Self {
        Self(Arc::new(RwLock::new(catalog)))
    }

    pub(super) fn read(&self) -> RwLockReadGuard<'_, Catalog> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn write(&self) -> RwLockWriteGuard<'_, Catalog> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

fn digest_at(pieces: &[Piece], number: &PieceNumber) -> Option<Digest> {
    pieces[*number as usize].stored().map(|piece| piece.digest)
}

impl Catalog {
    pub(super) fn of_parent(
        parts: Vec<Part>,
        statuses: Vec<PartStatus>,
        pieces: Vec<Piece>,
    ) -> Self {
        let piece_index = HashTable::with_capacity(pieces.len());
        let mut catalog = Self { parts, statuses, pieces, piece_index, ..Self::default() };
        for number in 0..catalog.pieces.len() {
            catalog.index_piece(number as PieceNumber);
        }
        catalog
    }

    /// Takes over the contents of a part that an unfinished run has written. `listing` needs that part
    /// alone.
    pub(super) fn add_resumed(&mut self, listing: Snapshot) {
        let part = self.add_part(listing.parts[0]);
        for piece in listing.pieces.iter().filter_map(Piece::stored) {
            self.add_piece(Piece::Stored(StoredPiece { part, ..*piece }));
        }
        for item in &listing.items {
            if let Some(&WholeFile { digest, .. }) = item.whole() {
                self.new_files.insert(
                    digest,
                    WholeFile { digest, part, member: Some(item.member_name().into()) },
                );
            }
        }
    }

    pub(super) fn add_part(&mut self, part: Part) -> PartNumber {
        self.parts.push(part);
        self.statuses.push(PartStatus::New);
        (self.parts.len() - 1) as PartNumber
    }

    pub(super) fn add_piece(&mut self, piece: Piece) -> PieceNumber {
        let number = self.pieces.len() as PieceNumber;
        self.pieces.push(piece);
        self.index_piece(number);
        number
    }

    fn index_piece(&mut self, number: PieceNumber) {
        let Piece::Stored(piece) = self.pieces[number as usize] else { return };
        if self.statuses[piece.part as usize] == PartStatus::Ignored {
            return;
        }
        let is_usable = self.is_usable(piece.part);
        let Self { pieces, piece_index, hashing, .. } = self;
        let hash = |number: &PieceNumber| hashing.hash_one(digest_at(pieces, number));
        let has_same_digest = |other: &PieceNumber| digest_at(pieces, other) == Some(piece.digest);
        let best =
            piece_index.entry(hash(&number), has_same_digest, hash).or_insert(number).into_mut();
        if is_usable {
            *best = number;
        }
    }

    pub(super) fn find_piece(&self, digest: &Digest) -> Lookup<PieceNumber> {
        let has_digest = |number: &PieceNumber| digest_at(&self.pieces, number) == Some(*digest);
        let Some(&number) = self.piece_index.find(self.hashing.hash_one(Some(*digest)), has_digest)
        else {
            return Lookup::Missing(DataAge::New);
        };
        if self.pieces[number as usize].stored().is_some_and(|piece| self.is_usable(piece.part)) {
            Lookup::Found(number)
        } else {
            Lookup::Missing(DataAge::Old)
        }
    }

    pub(super) fn remember_file(&mut self, item: &Item) {
        if let Some(whole) = item.whole()
            && item.size >= MIN_REMEMBERED_LEN
            && self.new_files.len() < MAX_REMEMBERED
        {
            self.new_files
                .insert(whole.digest, WholeFile { member: Some(item.path.clone()), ..*whole });
        }
    }

    /// Looks for whole contents among `old_copies`, which are the parent's, and then in the new parts.
    /// The result names its member as an item at `path` must.
    pub(super) fn find_file<'a>(
        &self,
        digest: &Digest,
        path: &[u8],
        old_copies: impl Iterator<Item = &'a Item>,
    ) -> Lookup<WholeFile> {
        let found = |part: PartNumber, member: &[u8]| {
            Lookup::Found(WholeFile {
                digest: *digest,
                part,
                member: (member != path).then(|| member.into()),
            })
        };
        let mut age = DataAge::New;
        for item in old_copies {
            match item.whole().filter(|whole| whole.digest == *digest) {
                Some(whole) if self.is_usable(whole.part) => {
                    return found(whole.part, item.member_name());
                }
                Some(whole) if self.statuses[whole.part as usize] == PartStatus::Retired => {
                    age = DataAge::Old
                }
                _ => {}
            }
        }
        match self.new_files.get(digest) {
            Some(WholeFile { part, member: Some(member), .. }) => found(*part, member),
            _ => Lookup::Missing(age),
        }
    }

    fn is_usable(&self, part: PartNumber) -> bool {
        matches!(self.statuses[part as usize], PartStatus::Reusable | PartStatus::New)
    }

    /// Whether a new snapshot may refer to these contents as they are.
    pub(super) fn can_reuse(&self, contents: &Contents) -> bool {
        match contents {
            Contents::Empty => true,
            Contents::Whole(whole) => self.is_usable(whole.part),
            Contents::Pieces(list) => {
                list.stored(&self.pieces).all(|piece| self.is_usable(piece.part))
            }
        }
    }
}

/// How much of each of its parts `snapshot` needs. Contents that it needs twice count once.
pub(super) fn used_weights(snapshot: &Snapshot) -> Vec<u64> {
    let mut used = vec![0_u64; snapshot.parts.len()];
    let mut count = |part: PartNumber, size: u64| {
        used[part as usize] = used[part as usize].saturating_add(weight_of(size))
    };
    let mut files: Vec<(&WholeFile, &Item)> =
        snapshot.items.iter().filter_map(|item| Some((item.whole()?, item))).collect();
    files.sort_unstable_by_key(|(whole, item)| (whole.part, item.member_name()));
    files.dedup_by_key(|(whole, item)| (whole.part, (*item).member_name()));
    for (whole, item) in files {
        count(whole.part, item.size);
    }
    let pieces = snapshot.pieces.iter().filter_map(Piece::stored);
    let mut places: Vec<(PartNumber, u32, u32)> =
        pieces.map(|piece| (piece.part, piece.offset, piece.len.get())).collect();
    places.sort_unstable();
    places.dedup();
    for (part, _, len) in places {
        count(part, len.into());
    }
    used
}
