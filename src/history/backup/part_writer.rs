//! Writing a history's files. Each file appears atomically, and never replaces another.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::catalog::{DataAge, SharedCatalog};
use crate::archive::{self, Entry};
use crate::disk::{Change, Committer, Durability, Existing, Observer, PendingFile};
use crate::error::Error;
use crate::failure::{About, DiskError, HistoryError, Result};
use crate::file::{self, NewEncryptedFile, Options, Serial};
use crate::history::directory::History;
use crate::history::snapshot::{
    Contents, Digest, FileRecord, Item, ItemKind, Part, PartId, PartNumber, Piece, PieceList,
    PieceNumber, SnapshotHeader, SnapshotWriter, StoredPiece, WholeFile, weight_of,
};
use crate::history::{prune, state};
use crate::keys::Recipients;
use crate::name::Name;
use crate::os::{Directory, Time};
use crate::source::Sequential;

/// A new part starts after this much data, so that `prune` can free space bit by bit. With one more
/// member and its index, a part is then still padded to no more than 256 MiB.
const PART_LEN: u64 = 254 << 20;
/// One thread reads a part of whole files, and takes several times longer for each byte than it does
/// for pieces. Shorter parts let `verify` share that work evenly.
const WHOLE_FILES_PART_LEN: u64 = 62 << 20;

/// How new files are encrypted and committed.
pub(super) struct Encryption<'a> {
    pub recipients: Recipients,
    pub options: Options,
    /// The level of zstd.
    pub level: i32,
    pub durability: Durability,
    pub observer: &'a dyn Observer,
}

/// Whole files compress best together, and each piece has a frame of its own, so they share no part.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum PartKind {
    WholeFiles(DataAge),
    Pieces(DataAge),
}

/// Writes the parts and the snapshot of one run, and enters the parts' contents in the catalog.
pub(super) struct PartWriter<'a> {
    history: &'a History,
    header: &'a SnapshotHeader,
    encryption: Encryption<'a>,
    catalog: SharedCatalog,
    /// The state, in which each finished part is listed for a run that resumes this one.
    state_path: Option<&'a Path>,
    open_parts: BTreeMap<PartKind, OpenPart>,
    /// The paths of all the parts that the run has started.
    pub paths: Vec<PathBuf>,
}

struct OpenPart {
    number: PartNumber,
    path: PathBuf,
    writer: archive::Writer<PendingFile>,
    listing: SnapshotWriter,
    /// The approximate length of the tar so far.
    tar_len: u64,
    weight: u64,
}

impl<'a> PartWriter<'a> {
    pub(super) fn new(
        history: &'a History,
        header: &'a SnapshotHeader,
        encryption: Encryption<'a>,
        catalog: SharedCatalog,
        state_path: Option<&'a Path>,
    ) -> Self {
        Self {
            history,
            header,
            encryption,
            catalog,
            state_path,
            open_parts: BTreeMap::new(),
            paths: Vec::new(),
        }
    }

    /// Stores a file whose `extents` hold the data of `bytes`. Returns `None` if its entry is too large
    /// for a part.
    pub(super) fn add_file(
        &mut self,
        entry: &Entry,
        digest: Digest,
        bytes: &[u8],
        extents: &[Range<u64>],
        age: DataAge,
    ) -> Result<Option<WholeFile>> {
        let kind = PartKind::WholeFiles(age);
        let part = self.open_part(kind)?;
        let copy = |buffer: &mut [u8], offset: u64| {
            buffer.copy_from_slice(&bytes[offset as usize..][..buffer.len()])
        };
        if !part.writer.add(entry, extents, copy).about(&Name::of(&part.path))? {
            return Ok(None);
        }
        let whole = WholeFile { digest, part: part.number, member: None };
        let member = member_item(&entry.path, entry.size, Contents::Whole(whole.clone()));
        self.catalog.write().remember_file(&member);
        self.count_member(
            kind,
            &member,
            extents.iter().map(|extent| extent.end - extent.start).sum(),
        )?;
        Ok(Some(whole))
    }

    /// Stores a piece of `len` bytes, which has been compressed into `frame` under `name`.
    pub(super) fn add_piece(
        &mut self,
        name: &[u8],
        digest: Digest,
        len: usize,
        frame: &[u8],
        age: DataAge,
    ) -> Result<PieceNumber> {
        let kind = PartKind::Pieces(age);
        let part = self.open_part(kind)?;
        let offset = part.writer.add_frame(name, len, frame).about(&Name::of(&part.path))?;
        let piece = StoredPiece {
            digest,
            len: NonZeroU32::new(len as u32).expect("the cutter makes no empty piece"),
            part: part.number,
            offset: offset.try_into().expect("a part of pieces ends long before 4 GiB"),
        };
        let number = self.catalog.write().add_piece(Piece::Stored(piece));
        let list = PieceList::new([number].into(), &self.catalog.read().pieces);
        self.count_member(
            kind,
            &member_item(name, len as u64, Contents::Pieces(list)),
            len as u64,
        )?;
        Ok(number)
    }

    /// Lists a member that has just been added with `data_len` bytes, and ends its part if that is full.
    fn count_member(&mut self, kind: PartKind, member: &Item, data_len: u64) -> Result<()> {
        let part = self.open_parts.get_mut(&kind).expect("the member has gone into this part");
        let catalog = self.catalog.read();
        part.listing.add(member, &catalog.pieces, &catalog.parts)?;
        drop(catalog);
        part.tar_len += weight_of(data_len);
        part.weight += weight_of(member.size);
        let max_len =
            if matches!(kind, PartKind::Pieces(_)) { PART_LEN } else { WHOLE_FILES_PART_LEN };
        if part.tar_len >= max_len { self.finish_part(kind) } else { Ok(()) }
    }

    fn open_part(&mut self, kind: PartKind) -> Result<&mut OpenPart> {
        if !self.open_parts.contains_key(&kind) {
            let id = PartId { run: self.header.id, number: self.paths.len() as u32 + 1 };
            let path = self.history.part_path(&id);
            let Encryption { recipients, options, level, .. } = &self.encryption;
            let created = file::create(self.encryption.create(&path)?, recipients, options);
            let plaintext = created.and_then(NewEncryptedFile::writer).about(&Name::of(&path))?;
            // Pieces arrive compressed, so their part needs no threads of its own.
            let threads = if matches!(kind, PartKind::Pieces(_)) { 1 } else { options.threads };
            let part = OpenPart {
                number: self.catalog.write().add_part(Part::named(id)),
                path: path.clone(),
                writer: archive::Writer::new(plaintext, *level, threads),
                listing: SnapshotWriter::new()?,
                tar_len: 0,
                weight: 0,
            };
            self.paths.push(path);
            self.open_parts.insert(kind, part);
        }
        Ok(self.open_parts.get_mut(&kind).expect("the part has just been opened"))
    }

    fn finish_part(&mut self, kind: PartKind) -> Result<()> {
        let Some(part) = self.open_parts.remove(&kind) else { return Ok(()) };
        let name = Name::of(&part.path);
        self.encryption.commit(part.writer.finish_padded().about(&name)?, &part.path)?;
        let info = History::read_info(&part.path)?;
        let plaintext_len = info.plaintext_len.ok_or(HistoryError::PartUnlike).about(&name)?;
        let mut catalog = self.catalog.write();
        let entry = &mut catalog.parts[part.number as usize];
        *entry = Part {
            id: entry.id,
            plaintext_len,
            weight: part.weight,
            checksum: Some(info.checksum()),
        };
        if let Some(path) = self.state_path {
            // Without this record, a later run only stores the part's contents again.
            let _ = state::append_part(path, part.listing.finish(self.header, &catalog.parts)?);
        }
        Ok(())
    }

    /// Ends the parts of whole files, so that the next file can have a name that they have already.
    pub(super) fn finish_parts_of_files(&mut self) -> Result<()> {
        self.finish_part(PartKind::WholeFiles(DataAge::New))?;
        self.finish_part(PartKind::WholeFiles(DataAge::Old))
    }

    pub(super) fn finish_all_parts(&mut self) -> Result<()> {
        while let Some(kind) = self.open_parts.keys().next() {
            self.finish_part(*kind)?;
        }
        Ok(())
    }

    pub(super) fn write_snapshot(&self, path: &Path, plaintext: &[u8]) -> Result<()> {
        let Encryption { recipients, options, .. } = &self.encryption;
        let mut pending = self.encryption.create(path)?;
        let created = file::create(&mut pending, recipients, options);
        created
            .and_then(|created| created.copy_from(&mut Sequential(plaintext), Serial))
            .about(&Name::of(path))?;
        self.encryption.commit(pending, path)
    }

    /// Removes the parts that this run has written, and returns their number.
    pub(super) fn remove_own_parts(mut self) -> usize {
        self.open_parts.clear();
        let committer = Committer::new(self.encryption.durability, self.encryption.observer);
        let is_removed = |path: &&PathBuf| prune::remove(path, &committer).is_ok_and(|len| len > 0);
        self.paths.iter().filter(is_removed).count()
    }
}

/// A member of a part, as the state lists it.
fn member_item(name: &[u8], size: u64, contents: Contents) -> Item {
    let record = FileRecord { contents, inode: 0, changed: Time::default(), needs_recheck: false };
    Item::new(&Entry { path: name.into(), size, ..Entry::default() }, ItemKind::File(record))
}

impl Encryption<'_> {
    fn create(&self, path: &Path) -> Result<PendingFile> {
        let pending = PendingFile::new(&Directory::default(), path, 0o666, self.durability, None);
        pending.map_err(DiskError::Create).about(&Name::of(path))
    }

    /// Returns once the file is on disk under its name.
    fn commit(&self, mut pending: PendingFile, path: &Path) -> Result<()> {
        pending.finish().map_err(Error::write).about(&Name::of(path))?;
        let change = Change::new(pending, path, Existing::Nothing);
        Committer::new(self.durability, self.observer).commit_alone(Some(change))
    }
}
