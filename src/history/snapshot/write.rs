//! Writing a snapshot's plaintext, in memory.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};

use base16ct::lower::encode_string as hex;
use serde::Serialize;
use zstd::stream::write::Encoder;

use super::header::{SnapshotHeader, Totals};
use super::item::{Item, ItemKind, PartNumber, Piece};
use super::lines::{
    AttributeFields, BodyLine, FirstLine, LastLine, LineType, PartFields, SourceFields, Text,
};
use super::series::Digest;
use super::{MAX_ITEMS, MAX_LINE_LEN, MAX_PIECES, MAX_TOTAL_LEN, Part, VERSION};
use crate::failure::{ArchiveError as Error, ArchiveResult as Result};

/// Most of a snapshot is hashes and times, so a higher level gains next to nothing.
const LEVEL: i32 = 1;

/// The first line holds totals, so it is written last, and is then put in front of the others.
pub(crate) struct SnapshotWriter {
    body: LineWriter,
    /// The parts that the lines so far need, with their names.
    needed_parts: BTreeMap<PartNumber, String>,
    item_count: usize,
    piece_count: usize,
    /// The totals of the items so far, without `added`.
    pub totals: Totals,
}

impl SnapshotWriter {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            body: LineWriter::new(0)?,
            needed_parts: BTreeMap::new(),
            item_count: 0,
            piece_count: 0,
            totals: Totals::default(),
        })
    }

    /// `pieces` and `parts` are the tables that the item's numbers refer to.
    pub(crate) fn add(&mut self, item: &Item, pieces: &[Piece], parts: &[Part]) -> Result<()> {
        self.item_count += 1;
        self.piece_count += item.piece_list().map_or(0, |list| list.numbers.len());
        if self.item_count > MAX_ITEMS || self.piece_count > MAX_PIECES {
            return Err(Error::SnapshotLimit);
        }
        self.totals.count(item);
        let location = item.whole().map(|whole| (whole.part, whole.digest));
        self.write_body_line(item_line(item), location, parts)?;
        for piece in item.piece_list().iter().flat_map(|list| list.pieces(pieces)) {
            let stored = piece.stored();
            let line = BodyLine {
                line_type: if stored.is_some() { LineType::Piece } else { LineType::Hole },
                size: Some(piece.len()),
                offset: stored.map(|piece| piece.offset),
                ..BodyLine::default()
            };
            self.write_body_line(line, stored.map(|piece| (piece.part, piece.digest)), parts)?;
        }
        Ok(())
    }

    /// Writes `line`, with the part and hash of `location` if there is one.
    fn write_body_line(
        &mut self,
        line: BodyLine<'_>,
        location: Option<(PartNumber, Digest)>,
        parts: &[Part],
    ) -> Result<()> {
        let Some((part, digest)) = location else { return self.body.write(&line) };
        let name =
            self.needed_parts.entry(part).or_insert_with(|| parts[part as usize].id.to_string());
        let mut digits = [0; 2 * size_of::<Digest>()];
        let hash = base16ct::lower::encode_str(&digest, &mut digits).ok().map(Text::plain);
        self.body.write(&BodyLine { part: Some(Text::plain(name)), hash, ..line })
    }

    pub(crate) fn needed_parts(&self) -> impl Iterator<Item = PartNumber> {
        self.needed_parts.keys().copied()
    }

    /// Returns the plaintext of a snapshot of the current version. `header` must have an origin.
    pub(crate) fn finish(mut self, header: &SnapshotHeader, parts: &[Part]) -> Result<Vec<u8>> {
        let mut last_line = LastLine { parts: Vec::new() };
        for (number, name) in self.needed_parts {
            let Part { plaintext_len, weight, checksum, .. } = parts[number as usize];
            let checksum = checksum.map(|checksum| hex(&checksum));
            last_line.parts.push(PartFields { name, length: plaintext_len, weight, checksum });
        }
        self.body.write(&last_line)?;
        let mut first = LineWriter::new(self.body.len)?;
        write_first_line(header, &mut first)?;
        let mut plaintext = self.body.finish()?;
        plaintext.splice(..0, first.finish()?);
        Ok(plaintext)
    }
}

fn write_first_line(header: &SnapshotHeader, output: &mut LineWriter) -> Result<()> {
    let origin = header.origin.as_ref().expect("a new snapshot has an origin");
    let mut sources = Vec::new();
    for source in &header.sources {
        let absolute = Text::of(&source.absolute);
        sources.push(SourceFields { absolute, path: Text::of(&source.stored) });
    }
    let adopts: Vec<String> = header.adopts.iter().map(ToString::to_string).collect();
    output.write(&FirstLine {
        version: VERSION,
        id: header.id.to_string(),
        sources,
        series: Some(Text::plain(&origin.series.to_hex())),
        host: Some(Text::of(&origin.host)),
        rank: Some(header.rank),
        adopts: (!adopts.is_empty()).then_some(adopts),
        mass_change: flag(header.is_mass_change),
        totals: Some(header.totals),
        keys_salt: hex(&header.keys.salt),
        keys_digest: hex(&header.keys.all),
        keys: Some(header.keys.public_keys.iter().map(|digest| hex(digest)).collect()),
    })
}

/// A flag is written only if it is set.
fn flag(is_set: bool) -> Option<bool> {
    is_set.then_some(true)
}

fn unless_empty(name: &[u8]) -> Option<Text<'_>> {
    (!name.is_empty()).then(|| Text::of(name))
}

/// The item's line, without a part or a hash.
fn item_line(item: &Item) -> BodyLine<'_> {
    let path = Some(Text::of(&item.path));
    let mut line = BodyLine { path, target: item.target().map(Text::of), ..BodyLine::default() };
    match &item.kind {
        ItemKind::File(file) => {
            line.ctime = Some((file.changed.seconds, file.changed.nanoseconds));
            line.inode = Some(file.inode);
            line.recheck = flag(file.needs_recheck);
            line.size = Some(item.size);
            line.member = item.whole().and_then(|whole| whole.member.as_deref()).map(Text::of);
        }
        ItemKind::Directory { is_mount_point } => {
            line.line_type = LineType::Directory;
            line.mount = flag(*is_mount_point);
        }
        ItemKind::Symlink(_) => line.line_type = LineType::Symlink,
        ItemKind::HardLink(_) => line.line_type = LineType::HardLink,
        ItemKind::Unreadable(gap) => {
            line.line_type = LineType::Unreadable;
            line.mount = flag(gap.was_mount_point);
            line.torn = flag(gap.is_torn);
            return line;
        }
    }
    let attributes: Vec<(Text<'_>, Text<'_>)> =
        item.attributes.pairs().map(|(name, value)| (Text::of(name), Text::of(value))).collect();
    BodyLine {
        mode: Some(item.mode),
        uid: Some(item.owner.uid),
        gid: Some(item.owner.gid),
        user: unless_empty(&item.owner.user),
        group: unless_empty(&item.owner.group),
        attributes: (!attributes.is_empty()).then_some(AttributeFields(attributes)),
        mtime: Some((item.modified.seconds, item.modified.nanoseconds)),
        ..line
    }
}

/// Writes lines into one zstd frame.
struct LineWriter {
    output: BufWriter<Encoder<'static, Vec<u8>>>,
    line: Vec<u8>,
    /// The length of all the snapshot's lines so far.
    len: u64,
}

impl LineWriter {
    fn new(len: u64) -> Result<Self> {
        let mut encoder = Encoder::new(Vec::new(), LEVEL).map_err(write_error)?;
        // A state file holds these bytes unencrypted, so no tag would show damage there.
        encoder.include_checksum(true).map_err(write_error)?;
        Ok(Self { output: BufWriter::with_capacity(128 << 10, encoder), line: Vec::new(), len })
    }

    fn write(&mut self, fields: &impl Serialize) -> Result<()> {
        self.line.clear();
        serde_json::to_writer(&mut self.line, fields).map_err(|error| write_error(error.into()))?;
        self.line.push(b'\n');
        self.len += self.line.len() as u64;
        if self.line.len() as u64 > MAX_LINE_LEN || self.len > MAX_TOTAL_LEN {
            return Err(Error::SnapshotLimit);
        }
        self.output.write_all(&self.line).map_err(write_error)
    }

    fn finish(self) -> Result<Vec<u8>> {
        let encoder = self.output.into_inner().map_err(|error| write_error(error.into_error()))?;
        encoder.finish().map_err(write_error)
    }
}

fn write_error(error: std::io::Error) -> Error {
    crate::error::Error::write(error).into()
}
