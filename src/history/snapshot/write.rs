//! Writing a snapshot's plaintext, in memory.

use std::io::{BufWriter, Write};

use base16ct::lower::encode_string as hex;
use serde::Serialize;
use zstd::stream::write::Encoder;

use super::lines::{FirstLine, ItemLine, LastLine, PartFields, SourceFields, Text};
use super::{
    Item, ItemKind, MAX_ITEMS, MAX_LINE_LEN, MAX_TOTAL_LEN, Part, SnapshotHeader, VERSION,
};
use crate::failure::{ArchiveError as Error, ArchiveResult as Result};

/// Most of a snapshot is hashes and times, so a higher level gains next to nothing.
const LEVEL: i32 = 1;

pub(crate) struct SnapshotWriter {
    output: BufWriter<Encoder<'static, Vec<u8>>>,
    line: Vec<u8>,
    items: usize,
    len: u64,
}

impl SnapshotWriter {
    pub(crate) fn new(head: &SnapshotHeader) -> Result<Self> {
        let mut encoder = Encoder::new(Vec::new(), LEVEL).map_err(write_error)?;
        // A state file holds these bytes unencrypted, so no tag would show damage there.
        encoder.include_checksum(true).map_err(write_error)?;
        let output = BufWriter::with_capacity(128 << 10, encoder);
        let mut writer = Self { output, line: Vec::new(), items: 0, len: 0 };
        let mut sources = Vec::new();
        for source in &head.sources {
            sources.push(SourceFields {
                absolute: Text::of(&source.absolute),
                path: Text::of(&source.stored),
            });
        }
        let keys_salt = hex(&head.keys.salt);
        let keys_digest = hex(&head.keys.digest);
        writer.write_line(&FirstLine {
            version: VERSION,
            id: head.id.to_string(),
            sources,
            keys_salt,
            keys_digest,
        })?;
        Ok(writer)
    }

    pub(crate) fn add(&mut self, item: &Item) -> Result<()> {
        self.items += 1;
        if self.items > MAX_ITEMS {
            return Err(Error::SnapshotLimit);
        }
        let readable = (item.kind != ItemKind::Unreadable).then_some(item);
        let contents = item.contents.as_ref();
        let is_link = matches!(item.kind, ItemKind::Symlink | ItemKind::HardLink);
        let unless_empty = |name| (!<[u8]>::is_empty(name)).then(|| Text::of(name));
        self.write_line(&ItemLine {
            path: Text::of(&item.path),
            kind: item.kind,
            target: is_link.then(|| Text::of(&item.link)),
            mode: readable.map(|item| item.mode),
            uid: readable.map(|item| item.owner.uid),
            gid: readable.map(|item| item.owner.gid),
            user: unless_empty(&item.owner.user),
            group: unless_empty(&item.owner.group),
            attributes: item
                .attributes
                .iter()
                .map(|(name, value)| (Text::of(name), Text::of(value)))
                .collect(),
            mtime: readable.map(|item| (item.modified.seconds, item.modified.nanoseconds)),
            ctime: contents.map(|file| (file.changed.seconds, file.changed.nanoseconds)),
            inode: contents.map(|file| file.inode),
            recheck: contents.is_some_and(|file| file.needs_recheck),
            size: contents.map(|_| item.size),
            part: item.stored_at().map(|(part, _)| Text::Plain(part.to_string().into())),
            member: contents.and_then(|file| file.member.as_deref()).map(Text::of),
            hash: contents.map(|file| Text::Plain(hex(&file.hash).into())),
        })
    }

    pub(crate) fn finish(mut self, parts: &[Part]) -> Result<Vec<u8>> {
        let fields = |part: &Part| PartFields {
            name: part.id.to_string(),
            length: part.plaintext_len,
            weight: part.weight,
        };
        self.write_line(&LastLine { parts: parts.iter().map(fields).collect() })?;
        let encoder = self.output.into_inner().map_err(|error| write_error(error.into_error()))?;
        encoder.finish().map_err(write_error)
    }

    fn write_line(&mut self, fields: &impl Serialize) -> Result<()> {
        self.line.clear();
        serde_json::to_writer(&mut self.line, fields).map_err(|error| write_error(error.into()))?;
        self.line.push(b'\n');
        self.len += self.line.len() as u64;
        if self.line.len() as u64 > MAX_LINE_LEN || self.len > MAX_TOTAL_LEN {
            return Err(Error::SnapshotLimit);
        }
        self.output.write_all(&self.line).map_err(write_error)
    }
}

fn write_error(error: std::io::Error) -> Error {
    crate::error::Error::write(error).into()
}
