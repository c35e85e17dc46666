//! Reading a snapshot's plaintext. Anyone with a public key can write one, so every field is checked.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader, Read};
use std::num::NonZeroU32;
use std::sync::Arc;

use super::attributes::Attributes;
use super::header::{KeyDigest, Origin, SnapshotHeader, Totals};
use super::item::{
    Contents, FileRecord, Gap, Hole, Item, ItemKind, MAX_PIECE_LEN, PartNumber, Piece, PieceList,
    PieceNumber, StoredPiece, WholeFile,
};
use super::line_reader::LineReader;
use super::lines::{BodyLine, FirstLine, LastLine, LineType, Text, VersionLine};
use super::names::{PartId, RunId};
use super::series::{Digest, Series};
use super::{MAX_ITEMS, MAX_PIECES, Part, Snapshot, SourcePath, VERSION};
use crate::archive::{ContentHasher, exceeds_name_limits, exceeds_twice_the_path_limits};
use crate::failure::{ArchiveError as Error, ArchiveResult as Result};
use crate::os::{Owner, Time};

/// Takes an entry's path and whether it is a directory, and says whether the entry is wanted.
pub(crate) type PathFilter<'a> = &'a mut dyn FnMut(&[u8], bool) -> bool;

fn decompressed(plaintext: impl Read, buffer_len: usize) -> Result<impl BufRead> {
    let decoder = zstd::Decoder::new(plaintext).or(Err(Error::Snapshot(1)))?;
    Ok(BufReader::with_capacity(buffer_len, decoder))
}

impl SnapshotHeader {
    /// Reads only the first line of a snapshot's plaintext.
    pub(crate) fn parse(plaintext: impl Read) -> Result<Self> {
        read_header(&mut LineReader::new(decompressed(plaintext, 4 << 10)?))
    }
}

impl Snapshot {
    /// Reads a whole snapshot. `legacy_series` keys the digests if the snapshot has version 1.
    ///
    /// With a `filter`, the result has only the items that pass it, and knows its parts only by
    /// name. That is many times faster, but not every line is checked.
    pub(crate) fn parse(
        plaintext: impl Read,
        legacy_series: &Series,
        filter: Option<PathFilter<'_>>,
    ) -> Result<Self> {
        Self::parse_lines(decompressed(plaintext, 128 << 10)?, legacy_series, filter)
    }

    pub(crate) fn parse_lines(
        input: impl BufRead,
        legacy_series: &Series,
        mut filter: Option<PathFilter<'_>>,
    ) -> Result<Self> {
        let mut lines = LineReader::new(input);
        let mut builder = Builder::new(read_header(&mut lines)?, legacy_series);
        let mut is_skipping = false;
        loop {
            lines.advance()?;
            if lines.is_at_last_line()? {
                break;
            }
            if let Some(filter) = &mut filter {
                if let Some((path, is_directory)) = glance_at_entry(&lines.line) {
                    is_skipping = !filter(path, is_directory);
                } else if let BodyLine { path: Some(path), line_type, .. } = lines.parse()?
                    && !matches!(line_type, LineType::Piece | LineType::Hole)
                {
                    is_skipping = !filter(path.bytes(), line_type == LineType::Directory);
                }
            }
            if !is_skipping {
                builder.add(&lines.parse()?).ok_or_else(|| lines.malformed())?;
            }
            if builder.snapshot.items.len() > MAX_ITEMS
                || builder.snapshot.pieces.len() > MAX_PIECES
            {
                return Err(Error::SnapshotLimit);
            }
        }
        let last_line: LastLine = lines.parse()?;
        builder.end_item().ok_or(lines.malformed())?;
        if filter.is_none() {
            builder.complete(&last_line).ok_or(lines.malformed())?;
            check_hard_links(&builder.snapshot.items)?;
        }
        Ok(builder.snapshot)
    }
}

/// The path of an entry and whether it is a directory, if the line starts as ours do and the path has
/// no escapes.
fn glance_at_entry(line: &[u8]) -> Option<(&[u8], bool)> {
    let rest = line.strip_prefix(br#"{"path":""#)?;
    let (path, rest) = rest.split_at(memchr::memchr2(b'"', b'\\', rest)?);
    match rest.strip_prefix(br#"","type":""#)? {
        [b'f', ..] | [b's', ..] => Some((path, false)),
        [b'd', ..] => Some((path, true)),
        _ => None,
    }
}

fn read_header(lines: &mut LineReader<impl BufRead>) -> Result<SnapshotHeader> {
    lines.advance()?;
    let VersionLine { version } = lines.parse()?;
    if version > VERSION {
        return Err(Error::NewerSnapshot(version));
    }
    parse_header(lines.parse()?).ok_or(lines.malformed())
}

fn parse_header(line: FirstLine<'_>) -> Option<SnapshotHeader> {
    let id = RunId::parse(&line.id)?;
    let mut sources = Vec::new();
    for source in &line.sources {
        let absolute = source.absolute.bytes().into();
        sources.push(SourcePath { absolute, stored: source.path.bytes().into() });
    }
    let salt = from_hex(&line.keys_salt)?;
    let mut header = SnapshotHeader {
        id,
        is_legacy: line.version == 1,
        sources,
        origin: None,
        rank: id.count,
        adopts: Default::default(),
        is_mass_change: false,
        totals: Totals::default(),
        keys: KeyDigest {
            salt,
            all: from_hex(&line.keys_digest)?,
            public_keys: Default::default(),
        },
    };
    if line.version != VERSION {
        return header.is_legacy.then_some(header);
    }
    let series = Series::from_hex(line.series?.as_str()?)?;
    header.origin = Some(Origin { series, host: line.host?.bytes().into() });
    header.rank = line.rank?;
    header.is_mass_change = line.mass_change.unwrap_or_default();
    header.totals = line.totals?;
    for id in line.adopts.unwrap_or_default() {
        header.adopts.insert(RunId::parse(&id)?);
    }
    for digest in line.keys? {
        header.keys.public_keys.insert(from_hex(&digest)?);
    }
    Some(header)
}

fn from_hex<const N: usize>(digits: &str) -> Option<[u8; N]> {
    base16ct::lower::decode(digits, &mut [0; N]).ok()?.try_into().ok()
}

fn time((seconds, nanoseconds): (i64, u32)) -> Option<Time> {
    (nanoseconds < 1_000_000_000).then_some(Time { seconds, nanoseconds })
}

fn bytes_or_empty<'a>(text: &'a Option<Text<'_>>) -> &'a [u8] {
    text.as_ref().map_or(&[], Text::bytes)
}

/// Builds a snapshot line by line. Each method returns `None` if its line breaks a rule.
struct Builder {
    snapshot: Snapshot,
    /// Many items share an owner, which is then in memory only once.
    owners: HashSet<Arc<Owner>>,
    part_numbers: HashMap<String, PartNumber>,
    /// The number of the first piece that belongs to the latest item.
    first_piece: usize,
}

impl Builder {
    fn new(header: SnapshotHeader, legacy_series: &Series) -> Self {
        let series = header.series().unwrap_or(legacy_series).clone();
        Self {
            snapshot: Snapshot {
                header,
                series,
                items: Vec::new(),
                pieces: Vec::new(),
                parts: Vec::new(),
            },
            owners: HashSet::new(),
            part_numbers: HashMap::new(),
            first_piece: 0,
        }
    }

    fn add(&mut self, line: &BodyLine<'_>) -> Option<()> {
        let piece = match line.line_type {
            LineType::Hole => Piece::Hole(Hole(line.size.filter(|size| *size > 0)?)),
            LineType::Piece => {
                let len = line.size.filter(|size| *size <= MAX_PIECE_LEN as u64)?;
                Piece::Stored(StoredPiece {
                    digest: self.digest(line)?,
                    len: NonZeroU32::new(len as u32)?,
                    part: self.part_number(line)?,
                    offset: line.offset?,
                })
            }
            _ => {
                self.end_item()?;
                let item = self.item(line)?;
                self.snapshot.items.push(item);
                return Some(());
            }
        };
        let may_have_pieces = self.snapshot.items.last()?.piece_list().is_some();
        (may_have_pieces && !self.snapshot.header.is_legacy)
            .then(|| self.snapshot.pieces.push(piece))
    }

    /// Gives the latest item the pieces that have followed it.
    fn end_item(&mut self) -> Option<()> {
        let Snapshot { items, pieces, .. } = &mut self.snapshot;
        let first = std::mem::replace(&mut self.first_piece, pieces.len());
        let list = || {
            PieceList::new((first as PieceNumber..pieces.len() as PieceNumber).collect(), pieces)
        };
        let Some(item) = items.last_mut() else { return Some(()) };
        match &mut item.kind {
            ItemKind::File(FileRecord { contents: Contents::Pieces(own), .. }) => {
                let mut missing_len = item.size;
                for piece in &pieces[first..] {
                    missing_len = missing_len.checked_sub(piece.len())?;
                }
                *own = list();
                (missing_len == 0).then_some(())
            }
            ItemKind::Unreadable(gap) => {
                gap.pieces = list();
                Some(())
            }
            _ => Some(()),
        }
    }

    fn item(&mut self, line: &BodyLine<'_>) -> Option<Item> {
        let path = line.path.as_ref()?.bytes();
        if path.is_empty() {
            return None;
        }
        let is_mount_point = line.mount.unwrap_or_default();
        let target = || Some(line.target.as_ref()?.bytes().into());
        let kind = match line.line_type {
            LineType::File => ItemKind::File(self.file(line)?),
            LineType::Directory => ItemKind::Directory { is_mount_point },
            LineType::Symlink => ItemKind::Symlink(target()?),
            LineType::HardLink => ItemKind::HardLink(target()?),
            // A path is unreadable if it is too long to store, so it may be a little over the limits.
            _ if exceeds_twice_the_path_limits(path) => return None,
            _ => {
                let is_torn = line.torn.unwrap_or_default();
                let gap = Gap { was_mount_point: is_mount_point, is_torn, ..Gap::default() };
                return Some(Item::unreadable(path, gap));
            }
        };
        let mut attributes = Vec::new();
        for (name, value) in line.attributes.iter().flat_map(|fields| &fields.0) {
            attributes.push((name.bytes().into(), value.bytes().into()));
        }
        let item = Item {
            path: path.into(),
            kind,
            size: if line.line_type == LineType::File { line.size? } else { 0 },
            mode: line.mode.filter(|mode| *mode <= 0o7777)?,
            modified: time(line.mtime?)?,
            owner: self.owner(line)?,
            attributes: Attributes::new(&attributes),
        };
        let names = [path, item.target().unwrap_or_default(), &item.owner.user, &item.owner.group];
        (!exceeds_name_limits(names)).then_some(item)
    }

    fn owner(&mut self, line: &BodyLine<'_>) -> Option<Arc<Owner>> {
        let ids = (line.uid?, line.gid?);
        let user = bytes_or_empty(&line.user);
        let group = bytes_or_empty(&line.group);
        if let Some(Item { owner, .. }) = self.snapshot.items.last()
            && (owner.uid, owner.gid) == ids
            && owner.user == user
            && owner.group == group
        {
            return Some(Arc::clone(owner));
        }
        let owner = Owner { uid: ids.0, gid: ids.1, user: user.into(), group: group.into() };
        if !self.owners.contains(&owner) {
            self.owners.insert(Arc::new(owner.clone()));
        }
        self.owners.get(&owner).cloned()
    }

    fn file(&mut self, line: &BodyLine<'_>) -> Option<FileRecord> {
        let size = line.size.filter(|size| *size <= i64::MAX as u64)?;
        let contents = match (size, &line.part, &line.hash) {
            (0, None, _) if self.snapshot.header.is_legacy => {
                let of_nothing = self.snapshot.series.digest(&ContentHasher::default().finish(0));
                (self.digest(line)? == of_nothing).then_some(Contents::Empty)?
            }
            (0, None, None) => Contents::Empty,
            (0, ..) => return None,
            (_, None, None) => Contents::Pieces(PieceList::default()),
            _ => Contents::Whole(WholeFile {
                digest: self.digest(line)?,
                part: self.part_number(line)?,
                member: line.member.as_ref().map(|member| member.bytes().into()),
            }),
        };
        Some(FileRecord {
            contents,
            inode: line.inode?,
            changed: time(line.ctime?)?,
            needs_recheck: line.recheck.unwrap_or_default(),
        })
    }

    fn digest(&self, line: &BodyLine<'_>) -> Option<Digest> {
        let digits = line.hash.as_ref()?.as_str()?;
        if self.snapshot.header.is_legacy {
            Some(self.snapshot.series.digest(&from_hex(digits)?))
        } else {
            from_hex(digits)
        }
    }

    fn part_number(&mut self, line: &BodyLine<'_>) -> Option<PartNumber> {
        let name = line.part.as_ref()?.as_str()?;
        if let Some(number) = self.part_numbers.get(name) {
            return Some(*number);
        }
        let number = self.snapshot.parts.len() as PartNumber;
        self.snapshot.parts.push(Part::named(PartId::parse(name)?));
        self.part_numbers.insert(name.into(), number);
        Some(number)
    }

    /// The last line must list the parts that the other lines name, each once, and no others.
    fn complete(&mut self, line: &LastLine) -> Option<()> {
        let Snapshot { header, items, parts, .. } = &mut self.snapshot;
        for fields in &line.parts {
            let part = &mut parts[self.part_numbers.remove(&fields.name)? as usize];
            part.plaintext_len = fields.length;
            part.weight = fields.weight;
            if let Some(digits) = &fields.checksum {
                part.checksum = Some(from_hex(digits)?);
            }
        }
        if header.is_legacy {
            for item in items {
                header.totals.count(item);
            }
            for part in parts.iter().filter(|part| part.id.run == header.id) {
                header.totals.added = header.totals.added.saturating_add(part.plaintext_len);
            }
        }
        self.part_numbers.is_empty().then_some(())
    }
}

/// Fails at the first hard link that does not lead to a file or symbolic link before it.
fn check_hard_links(items: &[Item]) -> Result<()> {
    let mut may_be_linked: HashMap<&[u8], bool> = HashMap::new();
    for item in items {
        if let ItemKind::HardLink(target) = &item.kind {
            may_be_linked.insert(target, false);
        }
    }
    if may_be_linked.is_empty() {
        return Ok(());
    }
    let mut line_number = 2;
    for item in items {
        if matches!(&item.kind, ItemKind::HardLink(target) if !may_be_linked[&**target]) {
            return Err(Error::Snapshot(line_number));
        }
        if item.gap().is_none()
            && let Some(is_linkable) = may_be_linked.get_mut(&*item.path)
        {
            *is_linkable = !item.is_directory();
        }
        line_number += 1 + item.piece_list().map_or(0, |list| list.numbers.len() as u64);
    }
    Ok(())
}
