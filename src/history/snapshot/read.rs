//! Reading a snapshot's plaintext. Anyone with a public key can write one, so every field is checked.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use serde::Deserialize;

use super::lines::{FirstLine, ItemLine, LastLine, Text, VersionLine};
use super::{
    Contents, Item, ItemKind, KeyDigest, MAX_ITEMS, MAX_LINE_LEN, MAX_TOTAL_LEN, Part, PartId,
    RunId, Snapshot, SnapshotHeader, SourcePath, VERSION,
};
use crate::archive::{ContentHasher, exceeds_name_limits};
use crate::failure::{ArchiveError as Error, ArchiveResult as Result};
use crate::os::{Owner, Time};

impl Snapshot {
    pub(crate) fn parse(plaintext: &[u8]) -> Result<Self> {
        let decoder = zstd::Decoder::with_buffer(plaintext).or(Err(Error::Snapshot(1)))?;
        Self::parse_lines(BufReader::with_capacity(128 << 10, decoder))
    }

    pub(crate) fn parse_lines(input: impl BufRead) -> Result<Self> {
        let mut lines = Lines { input, line: Vec::new(), number: 0, len: 0 };
        lines.advance()?;
        let VersionLine { version } = lines.parse()?;
        if version > VERSION {
            return Err(Error::NewerSnapshot(version));
        }
        let head = parse_header(lines.parse()?).ok_or(lines.malformed())?;

        let mut interner = Interner::default();
        let mut items = Vec::new();
        while lines.advance()? == Position::BeforeLast {
            if items.len() == MAX_ITEMS {
                return Err(Error::SnapshotLimit);
            }
            items.push(interner.item(lines.parse()?).ok_or(lines.malformed())?);
        }
        let parts = interner.parts(lines.parse()?).ok_or(lines.malformed())?;
        if let Some(index) = first_dangling_link(&items) {
            return Err(Error::Snapshot(index as u64 + 2));
        }
        Ok(Self { head, items, parts })
    }
}

struct Lines<R> {
    input: R,
    line: Vec<u8>,
    number: u64,
    /// The length of all the lines so far.
    len: u64,
}

#[derive(PartialEq, Eq)]
enum Position {
    BeforeLast,
    Last,
}

impl<R: BufRead> Lines<R> {
    fn advance(&mut self) -> Result<Position> {
        self.line.clear();
        self.number += 1;
        let read = (&mut self.input).take(MAX_LINE_LEN + 1).read_until(b'\n', &mut self.line);
        self.len += read.or(Err(self.malformed()))? as u64;
        if self.line.len() as u64 > MAX_LINE_LEN || self.len > MAX_TOTAL_LEN {
            return Err(Error::SnapshotLimit);
        } else if !self.line.starts_with(b"{") || !self.line.ends_with(b"\n") {
            return Err(self.malformed());
        }
        match self.input.fill_buf() {
            Ok([]) => Ok(Position::Last),
            Ok(_) => Ok(Position::BeforeLast),
            Err(_) => Err(self.malformed()),
        }
    }

    fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        let text = str::from_utf8(&self.line).or(Err(self.malformed()))?;
        serde_json::from_str(text).or(Err(self.malformed()))
    }

    fn malformed(&self) -> Error {
        Error::Snapshot(self.number)
    }
}

fn parse_header(line: FirstLine<'_>) -> Option<SnapshotHeader> {
    let mut sources = Vec::new();
    for source in line.sources {
        sources
            .push(SourcePath { absolute: source.absolute.bytes()?, stored: source.path.bytes()? });
    }
    let keys = KeyDigest { salt: from_hex(&line.keys_salt)?, digest: from_hex(&line.keys_digest)? };
    (line.version == VERSION).then_some(SnapshotHeader {
        id: RunId::parse(&line.id)?,
        sources,
        keys,
    })
}

fn from_hex(digits: &str) -> Option<[u8; 32]> {
    base16ct::lower::decode(digits, &mut [0; 32]).ok()?.try_into().ok()
}

fn time((seconds, nanoseconds): (i64, u32)) -> Option<Time> {
    (nanoseconds < 1_000_000_000).then_some(Time { seconds, nanoseconds })
}

/// Interns the owners and part IDs that many items share, so that each is in memory only once.
#[derive(Default)]
struct Interner {
    owners: HashSet<Arc<Owner>>,
    parts: HashMap<String, Arc<PartId>>,
}

impl Interner {
    fn item(&mut self, line: ItemLine<'_>) -> Option<Item> {
        let path = line.path.bytes().filter(|path| !path.is_empty())?;
        if line.kind == ItemKind::Unreadable {
            return Some(Item::unreadable(&path));
        }
        let or_empty =
            |text: &Option<Text<'_>>| text.as_ref().map_or(Some(Vec::new()), Text::bytes);
        let owner = Owner {
            uid: line.uid?,
            gid: line.gid?,
            user: or_empty(&line.user)?,
            group: or_empty(&line.group)?,
        };
        let is_link = matches!(line.kind, ItemKind::Symlink | ItemKind::HardLink);
        let link = if is_link { line.target.as_ref()?.bytes()? } else { Vec::new() };
        if exceeds_name_limits([&path, &link, &owner.user, &owner.group]) {
            return None;
        }
        let mut attributes = Vec::new();
        for (name, value) in &line.attributes {
            attributes.push((name.bytes()?, value.bytes()?));
        }
        let is_file = line.kind == ItemKind::File;
        Some(Item {
            path: path.into(),
            kind: line.kind,
            link: link.into(),
            size: if is_file { line.size.filter(|size| *size <= i64::MAX as u64)? } else { 0 },
            mode: line.mode.filter(|mode| *mode <= 0o7777)?,
            modified: time(line.mtime?)?,
            owner: self.owner(owner),
            attributes: attributes.into(),
            contents: if is_file { Some(self.contents(&line)?) } else { None },
        })
    }

    fn owner(&mut self, owner: Owner) -> Arc<Owner> {
        if let Some(known) = self.owners.get(&owner) {
            return Arc::clone(known);
        }
        let owner = Arc::new(owner);
        self.owners.insert(Arc::clone(&owner));
        owner
    }

    fn contents(&mut self, line: &ItemLine<'_>) -> Option<Contents> {
        let mut contents = Contents {
            hash: from_hex(line.hash.as_ref()?.as_str()?)?,
            part: None,
            member: None,
            inode: line.inode?,
            changed: time(line.ctime?)?,
            needs_recheck: line.recheck,
        };
        if line.size == Some(0) {
            let is_empty =
                line.part.is_none() && contents.hash == ContentHasher::default().finish(0);
            return is_empty.then_some(contents);
        }
        let name = line.part.as_ref()?.as_str()?;
        if !self.parts.contains_key(name) {
            self.parts.insert(name.into(), PartId::parse(name)?.into());
        }
        contents.part = Some(Arc::clone(&self.parts[name]));
        if let Some(member) = &line.member {
            contents.member = Some(member.bytes()?.into());
        }
        Some(contents)
    }

    /// The last line must list the parts that the items name, each once, and no others.
    fn parts(&self, line: LastLine) -> Option<Vec<Part>> {
        let mut parts = BTreeMap::new();
        for fields in &line.parts {
            let id = **self.parts.get(&fields.name)?;
            parts.insert(id, Part { id, plaintext_len: fields.length, weight: fields.weight });
        }
        (parts.len() == line.parts.len() && parts.len() == self.parts.len())
            .then(|| parts.into_values().collect())
    }
}

/// The first hard link that does not lead to a file or symbolic link before it.
fn first_dangling_link(items: &[Item]) -> Option<usize> {
    let links = items.iter().filter(|item| item.kind == ItemKind::HardLink);
    let mut may_be_linked: HashMap<&[u8], bool> = links.map(|link| (&*link.link, false)).collect();
    for (index, item) in items.iter().enumerate() {
        if item.kind == ItemKind::HardLink && !may_be_linked[&*item.link] {
            return Some(index);
        }
        if item.kind != ItemKind::Unreadable
            && let Some(is_linkable) = may_be_linked.get_mut(&*item.path)
        {
            *is_linkable = item.kind != ItemKind::Directory;
        }
    }
    None
}
