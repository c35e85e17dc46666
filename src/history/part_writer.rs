//! Writing a history's files. Each file appears atomically, and never replaces another.

use std::path::{Path, PathBuf};

use super::directory::History;
use super::snapshot::{Part, PartId, weight_of};
use crate::archive::{self, ContentHasher, Entry, Hash};
use crate::disk::{Change, Committer, Durability, Existing, Observer, PendingFile};
use crate::error::Error;
use crate::failure::{About, DiskError, HistoryError, Result};
use crate::file::{self, NewEncryptedFile, Options, Serial};
use crate::folder::SourceFile;
use crate::keys::Recipients;
use crate::name::Name;
use crate::os::Directory;
use crate::source::Sequential;

/// A new part starts after this much data, so that `prune` can free space piece by piece.
const PART_LEN: u64 = 256 << 20;

/// Encrypts and commits the parts and the snapshot of one run.
pub(crate) struct PartWriter<'a> {
    pub recipients: Recipients,
    pub options: Options,
    /// The level of zstd.
    pub level: i32,
    pub durability: Durability,
    pub observer: &'a dyn Observer,
}

impl PartWriter<'_> {
    pub(super) fn write_snapshot(&self, path: &Path, plaintext: &[u8]) -> Result<()> {
        let mut pending = self.create(path)?;
        let created = file::create(&mut pending, &self.recipients, &self.options);
        created
            .and_then(|created| created.copy_from(&mut Sequential(plaintext), Serial))
            .about(&Name::of(path))?;
        self.commit(pending, path)
    }

    pub(super) fn start_part(&self, id: PartId, path: PathBuf) -> Result<OpenPart> {
        let created = file::create(self.create(&path)?, &self.recipients, &self.options);
        let plaintext = created.and_then(NewEncryptedFile::writer).about(&Name::of(&path))?;
        let writer = archive::Writer::new(plaintext, self.level, self.options.threads);
        Ok(OpenPart { id: id.into(), path, writer, data_len: 0, weight: 0 })
    }

    pub(super) fn finish_part(&self, part: OpenPart) -> Result<Part> {
        let name = Name::of(&part.path);
        self.commit(part.writer.finish().about(&name)?, &part.path)?;
        let plaintext_len = History::read_info(&part.path)?.plaintext_len;
        let plaintext_len = plaintext_len.ok_or(HistoryError::PartUnlike).about(&name)?;
        Ok(Part { id: *part.id, plaintext_len, weight: part.weight })
    }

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

/// A part that is being written.
pub(super) struct OpenPart {
    pub id: std::sync::Arc<PartId>,
    path: PathBuf,
    writer: archive::Writer<PendingFile>,
    /// The approximate length of the tar so far.
    data_len: u64,
    weight: u64,
}

impl OpenPart {
    pub(super) fn is_full(&self) -> bool {
        self.data_len >= PART_LEN
    }

    /// Returns the hash of the very bytes that were stored, or `None` if the entry is too large.
    pub(super) fn add(
        &mut self,
        entry: &Entry,
        source: &mut SourceFile<'_>,
    ) -> Result<Option<Hash>> {
        let extents = source.extents();
        let mut hasher = ContentHasher::default();
        let fits = self.writer.add(entry, &extents, |buffer, offset| {
            source.read(buffer, offset);
            hasher.add(offset, buffer);
        });
        if !fits.about(&Name::of(&self.path))? {
            return Ok(None);
        }
        self.data_len += weight_of(extents.iter().map(|extent| extent.end - extent.start).sum());
        self.weight = self.weight.saturating_add(weight_of(entry.size));
        Ok(Some(hasher.finish(entry.size)))
    }
}
