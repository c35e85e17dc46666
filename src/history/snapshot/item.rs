//! A snapshot's entries, and the pieces of its large files. Millions may be in memory, so they are
//! kept small.

use std::num::NonZeroU32;
use std::sync::Arc;

use super::attributes::Attributes;
use super::series::Digest;
use crate::archive::{Entry, EntryKind};
use crate::os::{Owner, Time};

pub(crate) const MAX_PIECE_LEN: usize = 1 << 20;

/// An index into a table of parts, such as a snapshot's.
pub(crate) type PartNumber = u32;
/// An index into a table of pieces, such as a snapshot's.
pub(crate) type PieceNumber = u32;

/// An [`Entry`] as a snapshot has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Item {
    pub path: Box<[u8]>,
    pub kind: ItemKind,
    pub size: u64,
    pub mode: u32,
    pub modified: Time,
    pub owner: Arc<Owner>,
    pub attributes: Attributes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ItemKind {
    File(FileRecord),
    Directory {
        is_mount_point: bool,
    },
    Symlink(Box<[u8]>),
    HardLink(Box<[u8]>),
    /// Something could not be read, and only its path is known.
    Unreadable(Gap),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FileRecord {
    pub contents: Contents,
    pub inode: u64,
    pub changed: Time,
    /// Whether the next run must read the file even if it looks unchanged.
    pub needs_recheck: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Contents {
    Empty,
    Whole(WholeFile),
    Pieces(PieceList),
}

/// Contents that are one member of a part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct WholeFile {
    pub digest: Digest,
    pub part: PartNumber,
    /// The name that the contents have in their part, if it is not the item's path.
    pub member: Option<Box<[u8]>>,
}

/// The pieces and holes of a file, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct PieceList {
    /// A hash of the pieces' digests and the holes' lengths. No snapshot stores it.
    digest: Digest,
    pub numbers: Box<[PieceNumber]>,
}

/// The details of an unreadable item.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Gap {
    /// Whether a file system with files used to be mounted at this path.
    pub was_mount_point: bool,
    /// Whether the file kept changing, so that its stored copy may mix two versions.
    pub is_torn: bool,
    /// The pieces that were stored before the error, which the next run need not store again.
    pub pieces: PieceList,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    Stored(StoredPiece),
    Hole(Hole),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StoredPiece {
    pub digest: Digest,
    pub len: NonZeroU32,
    pub part: PartNumber,
    /// The offset of the piece's marker in the part's plaintext.
    pub offset: u32,
}

/// The length of a hole. Its usual alignment would make every [`Piece`] a seventh larger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, packed(4))]
pub(crate) struct Hole(pub u64);

impl Piece {
    pub(crate) fn len(&self) -> u64 {
        match *self {
            Self::Stored(piece) => piece.len.get().into(),
            Self::Hole(Hole(len)) => len,
        }
    }

    pub(crate) fn stored(&self) -> Option<&StoredPiece> {
        if let Self::Stored(piece) = self { Some(piece) } else { None }
    }
}

impl PieceList {
    pub(crate) fn new(numbers: Box<[PieceNumber]>, table: &[Piece]) -> Self {
        let mut list = Self { digest: Digest::default(), numbers };
        let mut hasher = blake3::Hasher::new();
        for piece in list.pieces(table) {
            hasher.update(&piece.stored().map_or(Digest::default(), |piece| piece.digest));
            hasher.update(&piece.len().to_be_bytes());
        }
        if !list.numbers.is_empty() {
            hasher.finalize_xof().fill(&mut list.digest);
        }
        list
    }

    pub(crate) fn pieces<'a>(&'a self, table: &'a [Piece]) -> impl Iterator<Item = &'a Piece> {
        self.numbers.iter().map(|number| &table[*number as usize])
    }

    /// The pieces without the holes.
    pub(crate) fn stored<'a>(
        &'a self,
        table: &'a [Piece],
    ) -> impl Iterator<Item = &'a StoredPiece> {
        self.pieces(table).filter_map(Piece::stored)
    }
}

impl Contents {
    /// Within a series, the digest is equal for equal contents that are stored in the same form.
    pub(crate) fn digest(&self) -> Digest {
        match self {
            Self::Empty => Digest::default(),
            Self::Whole(whole) => whole.digest,
            Self::Pieces(list) => list.digest,
        }
    }

    pub(crate) fn is_in_pieces(&self) -> bool {
        matches!(self, Self::Pieces(_))
    }
}

impl Item {
    pub(crate) fn new(entry: &Entry, kind: ItemKind) -> Self {
        Self {
            path: entry.path[..].into(),
            kind,
            size: entry.size,
            mode: entry.mode,
            modified: entry.modified,
            owner: entry.owner.clone().into(),
            attributes: Attributes::new(&entry.attributes),
        }
    }

    pub(crate) fn unreadable(path: &[u8], gap: Gap) -> Self {
        Self::new(&Entry { path: path.into(), ..Entry::default() }, ItemKind::Unreadable(gap))
    }

    pub(crate) fn entry_kind(&self) -> EntryKind {
        match self.kind {
            ItemKind::File(_) => EntryKind::File,
            ItemKind::Directory { .. } => EntryKind::Directory,
            ItemKind::Symlink(_) => EntryKind::Symlink,
            ItemKind::HardLink(_) => EntryKind::HardLink,
            ItemKind::Unreadable(_) => EntryKind::Special,
        }
    }

    pub(crate) fn entry(&self) -> Entry {
        Entry {
            path: self.path.to_vec(),
            kind: self.entry_kind(),
            link: self.target().unwrap_or_default().into(),
            size: self.size,
            mode: self.mode,
            modified: self.modified,
            owner: Owner::clone(&self.owner),
            attributes: self
                .attributes
                .pairs()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        }
    }

    /// The target of a link of either kind.
    pub(crate) fn target(&self) -> Option<&[u8]> {
        match &self.kind {
            ItemKind::Symlink(target) | ItemKind::HardLink(target) => Some(target),
            _ => None,
        }
    }

    pub(crate) fn file(&self) -> Option<&FileRecord> {
        if let ItemKind::File(file) = &self.kind { Some(file) } else { None }
    }

    pub(crate) fn gap(&self) -> Option<&Gap> {
        if let ItemKind::Unreadable(gap) = &self.kind { Some(gap) } else { None }
    }

    pub(crate) fn contents(&self) -> Option<&Contents> {
        Some(&self.file()?.contents)
    }

    pub(crate) fn whole(&self) -> Option<&WholeFile> {
        if let Contents::Whole(whole) = self.contents()? { Some(whole) } else { None }
    }

    /// The name that a whole file's contents have in their part.
    pub(crate) fn member_name(&self) -> &[u8] {
        self.whole().and_then(|whole| whole.member.as_deref()).unwrap_or(&self.path)
    }

    /// The pieces whose lines follow this item's line.
    pub(crate) fn piece_list(&self) -> Option<&PieceList> {
        match &self.kind {
            ItemKind::File(FileRecord { contents: Contents::Pieces(list), .. }) => Some(list),
            ItemKind::Unreadable(gap) => Some(&gap.pieces),
            _ => None,
        }
    }

    pub(crate) fn is_directory(&self) -> bool {
        matches!(self.kind, ItemKind::Directory { .. })
    }

    pub(crate) fn is_file_or_link(&self) -> bool {
        !self.is_directory() && self.gap().is_none()
    }

    /// Whether two files of one series have the same contents. A whole file's digest cannot be
    /// compared with pieces, so between those two forms the size and time decide.
    pub(crate) fn has_same_contents(&self, other: &Self) -> bool {
        match (self.contents(), other.contents()) {
            (Some(own), Some(theirs)) if own.is_in_pieces() == theirs.is_in_pieces() => {
                own.digest() == theirs.digest()
            }
            (Some(_), Some(_)) => self.size == other.size && self.modified == other.modified,
            (own, theirs) => own.is_none() && theirs.is_none(),
        }
    }

    /// Everything that a restore gives, apart from the path, the time and the contents.
    pub(crate) fn details(&self) -> impl Eq + std::hash::Hash + '_ {
        (
            self.entry_kind() as u8,
            self.target(),
            self.size,
            self.mode,
            &self.owner,
            &self.attributes,
        )
    }

    /// Whether two items of one series restore alike, wherever their contents are stored.
    pub(crate) fn restores_as(&self, other: &Self) -> bool {
        self.modified == other.modified
            && self.details() == other.details()
            && self.has_same_contents(other)
    }
}
