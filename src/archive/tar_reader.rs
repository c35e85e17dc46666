//! Reading the headers of a ustar, pax or GNU tar, within fixed limits.

use std::ops::Range;

use tar::{GnuExtSparseHeader, GnuSparseHeader, Header};

use super::decompress::TarStream;
use super::entry::{Entry, EntryKind, MAX_EXTENTS};
use super::pax;
use crate::failure::{ArchiveError as Error, ArchiveResult as Result};
use crate::os::{Owner, Time};

pub(super) const BLOCK_LEN: usize = 512;
/// The limit on the total length of the extension headers before one entry.
pub(super) const MAX_EXTENSIONS_LEN: usize = 8 << 20;
/// The type flags of headers that are not entries: pax records (`x`, `X`), global pax records
/// (`g`), and GNU's long name (`L`), long link target (`K`) and volume label (`V`).
const EXTENSION_FLAGS: &[u8] = b"xXgLKV";
const TOO_MANY_EXTENTS: Error = Error::Limit("a sparse file with over a million runs of data");

/// An entry whose headers have been read, and whose data comes next in the stream.
pub(super) struct Member {
    pub entry: Entry,
    /// The ranges of the file that the data fills, in order.
    pub extents: Vec<Range<u64>>,
    /// The tar offset of the next entry.
    pub end: u64,
}

/// `None` at the tar's end.
pub(super) fn read_member(stream: &mut TarStream<'_>) -> Result<Option<Member>> {
    let start = stream.offset;
    HeaderReader { stream, start }.member().map_err(|error| match error {
        Error::Cut if stream.offset < BLOCK_LEN as u64 => Error::NotAnArchive,
        error => error,
    })
}

/// The contents of the pax and GNU extension headers that precede an entry's main header.
#[derive(Default)]
struct Extensions {
    records: Vec<u8>,
    long_name: Option<Vec<u8>>,
    long_link: Option<Vec<u8>>,
}

/// The layout of a sparse file, as far as it has been read.
#[derive(Default)]
struct SparseLayout {
    size: Option<u64>,
    name: Option<Vec<u8>>,
    /// Each extent's offset, and then its length.
    numbers: Vec<u64>,
    has_map_in_data: bool,
}

struct HeaderReader<'s, 'a> {
    stream: &'s mut TarStream<'a>,
    start: u64,
}

impl HeaderReader<'_, '_> {
    /// Turns `None` into the error for a malformed entry.
    fn require<T>(&self, value: Option<T>) -> Result<T> {
        value.ok_or(Error::Malformed(self.start))
    }

    /// Reads as many whole blocks as `len` bytes need, and returns the first `len` bytes.
    fn read_padded(&mut self, len: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.stream.take(len.next_multiple_of(BLOCK_LEN) as u64, |piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        })?;
        bytes.truncate(len);
        Ok(bytes)
    }

    fn member(&mut self) -> Result<Option<Member>> {
        let mut extensions = Extensions::default();
        loop {
            let block = self.read_padded(BLOCK_LEN)?;
            if block == [0; BLOCK_LEN] && self.stream.offset - self.start == BLOCK_LEN as u64 {
                return Ok(None);
            }
            let header = Header::from_byte_slice(&block);
            let len = match header.entry_size() {
                Ok(len) => Some(len),
                // A volume label has no size at all.
                Err(_) if header.as_old().size == [0; 12] => Some(0),
                Err(_) => None,
            };
            let Some(len) = len.filter(|_| has_valid_checksum(header)) else {
                let is_first_header = self.stream.offset == BLOCK_LEN as u64;
                if is_first_header {
                    return Err(Error::NotAnArchive);
                }
                return Err(Error::Malformed(self.start));
            };
            let flag = header.as_old().linkflag[0];
            if !EXTENSION_FLAGS.contains(&flag) {
                return self.build_member(header, len, extensions).map(Some);
            }
            let extensions_len = len.saturating_add(self.stream.offset - self.start);
            if extensions_len > MAX_EXTENSIONS_LEN as u64 {
                return Err(Error::Limit("an entry with over 8 MiB of pax records"));
            }
            let bytes = self.read_padded(len as usize)?;
            let name = || bytes.split(|byte| *byte == 0).next().map(Vec::from);
            match flag {
                // As in GNU tar, only the last of several pax headers counts.
                b'x' | b'X' => extensions.records = bytes,
                b'L' => extensions.long_name = name(),
                b'K' => extensions.long_link = name(),
                // Global records and volume labels describe no file, so the tar may end right after
                // one.
                _ if extensions.records.is_empty() => self.start = self.stream.offset,
                _ => {}
            }
        }
    }

    fn build_member(
        &mut self,
        header: &Header,
        mut len: u64,
        extensions: Extensions,
    ) -> Result<Member> {
        let mut entry = plain_entry(header);
        let mut sparse = SparseLayout::default();
        entry.path = extensions.long_name.unwrap_or(entry.path);
        entry.link = extensions.long_link.unwrap_or(entry.link);
        let mut records = &extensions.records[..];
        while !records.is_empty() {
            let (key, value) = self.require(pax::take_record(&mut records))?;
            self.require(apply_pax_record(key, value, &mut entry, &mut len, &mut sparse))?;
        }
        entry.path = sparse.name.take().unwrap_or(entry.path);
        if entry.kind == EntryKind::File && entry.path.ends_with(b"/") && len == 0 {
            entry.kind = EntryKind::Directory;
        }
        while entry.path.len() > 1 && entry.path.ends_with(b"/") {
            entry.path.pop();
        }
        if entry.has_overlong_name() {
            return Err(Error::Limit("a name of over 32 KiB, or over 1,024 levels deep"));
        }

        let flag = header.as_old().linkflag[0];
        if flag == b'S' {
            self.read_old_sparse_map(header, &mut sparse)?;
        }
        // GNU tar assumes that hard links and directories have no data, whatever size they state.
        let len = if matches!(flag, b'1' | b'5') { 0 } else { len };
        let data_end = self.require(self.stream.offset.checked_add(len))?;
        let end = self.require(data_end.checked_next_multiple_of(BLOCK_LEN as u64))?;
        if entry.kind != EntryKind::File {
            return Ok(Member { entry, extents: Vec::new(), end });
        } else if sparse.has_map_in_data {
            sparse.numbers = self.read_sparse_map(data_end)?;
        } else if sparse.size.is_none() {
            sparse.numbers = vec![0, len];
        }
        if sparse.numbers.len() > 2 * MAX_EXTENTS {
            return Err(TOO_MANY_EXTENTS);
        }
        entry.size = sparse.size.unwrap_or(len);
        entry.link = Vec::new();
        let stored = self.require(data_end.checked_sub(self.stream.offset))?;
        let extents = self.require(extents(&sparse.numbers, stored, entry.size))?;
        Ok(Member { entry, extents, end })
    }

    /// GNU's first sparse format has its map in the header, and in blocks after that.
    fn read_old_sparse_map(&mut self, header: &Header, sparse: &mut SparseLayout) -> Result<()> {
        let numbers = |pairs: &[GnuSparseHeader]| -> Option<Vec<u64>> {
            let pairs = pairs.iter().take_while(|pair| !pair.is_empty());
            pairs.flat_map(|pair| [pair.offset().ok(), pair.length().ok()]).collect()
        };
        let header = self.require(header.as_gnu())?;
        sparse.size = Some(self.require(header.real_size().ok())?);
        sparse.numbers = self.require(numbers(&header.sparse))?;
        let mut block = GnuExtSparseHeader::new();
        let mut has_more_blocks = header.is_extended();
        while has_more_blocks {
            if sparse.numbers.len() > 2 * MAX_EXTENTS {
                return Err(TOO_MANY_EXTENTS);
            }
            block.as_mut_bytes().copy_from_slice(&self.read_padded(BLOCK_LEN)?);
            sparse.numbers.extend(self.require(numbers(block.sparse()))?);
            has_more_blocks = block.is_extended();
        }
        Ok(())
    }

    /// GNU's sparse format 1.0 starts the data with a map of one number per line: the count of
    /// extents, and then each extent's offset and length.
    fn read_sparse_map(&mut self, data_end: u64) -> Result<Vec<u64>> {
        let mut count = None;
        let mut numbers = Vec::new();
        let mut digits = Vec::new();
        let is_complete = |count, numbers: &Vec<u64>| count == Some(numbers.len() as u64 / 2);
        while !is_complete(count, &numbers) {
            if self.stream.offset >= data_end || digits.len() >= 20 {
                return Err(Error::Malformed(self.start));
            }
            for byte in self.read_padded(BLOCK_LEN)? {
                if is_complete(count, &numbers) {
                    break;
                }
                if byte != b'\n' {
                    digits.push(byte);
                    continue;
                }
                let number = self.require(pax::parse_number(&digits))?;
                digits.clear();
                if count.is_some() {
                    numbers.push(number);
                } else if number > MAX_EXTENTS as u64 {
                    return Err(TOO_MANY_EXTENTS);
                } else {
                    count = Some(number);
                }
            }
        }
        Ok(numbers)
    }
}

/// Some old tars summed the bytes as signed numbers.
fn has_valid_checksum(header: &Header) -> bool {
    let mut blanked = header.clone();
    blanked.as_old_mut().cksum.fill(b' ');
    let sum =
        |value: fn(u8) -> i64| blanked.as_bytes().iter().map(|byte| value(*byte)).sum::<i64>();
    let Ok(stated) = header.cksum().map(i64::from) else { return false };
    stated == sum(i64::from) || stated == sum(|byte| byte.cast_signed().into())
}

/// The entry that a header describes without any extensions. Some writers leave fields blank, and a
/// blank field counts as zero.
fn plain_entry(header: &Header) -> Entry {
    let id = |id: std::io::Result<u64>| id.ok().and_then(|id| id.try_into().ok()).unwrap_or(0);
    let user = header.username_bytes().unwrap_or_default().into();
    let group = header.groupname_bytes().unwrap_or_default().into();
    Entry {
        path: header.path_bytes().into(),
        kind: match header.as_old().linkflag[0] {
            0 | b'0' | b'7' | b'S' => EntryKind::File,
            b'1' => EntryKind::HardLink,
            b'2' => EntryKind::Symlink,
            b'5' | b'D' => EntryKind::Directory,
            _ => EntryKind::Special,
        },
        link: header.link_name_bytes().unwrap_or_default().into(),
        mode: header.mode().unwrap_or(0) & 0o7777,
        // GNU tar writes a time before 1970 in two's complement.
        modified: Time { seconds: header.mtime().unwrap_or(0).cast_signed(), nanoseconds: 0 },
        owner: Owner { uid: id(header.uid()), gid: id(header.gid()), user, group },
        ..Entry::default()
    }
}

/// Applies one pax record to the entry. Returns `None` if the record's value is malformed.
fn apply_pax_record(
    key: &[u8],
    value: &[u8],
    entry: &mut Entry,
    len: &mut u64,
    sparse: &mut SparseLayout,
) -> Option<()> {
    match key {
        _ if key.starts_with(pax::ATTRIBUTE_PREFIX) => {
            entry
                .attributes
                .push((pax::attribute_name(&key[pax::ATTRIBUTE_PREFIX.len()..]), value.into()));
        }
        _ if key.starts_with(pax::ACL_PREFIX) => entry.attributes.push((key.into(), value.into())),
        _ if value.is_empty() => {}
        b"path" => entry.path = value.into(),
        b"linkpath" => entry.link = value.into(),
        b"uname" => entry.owner.user = value.into(),
        b"gname" => entry.owner.group = value.into(),
        b"uid" => entry.owner.uid = pax::parse_number(value)?.try_into().ok()?,
        b"gid" => entry.owner.gid = pax::parse_number(value)?.try_into().ok()?,
        b"mtime" => entry.modified = pax::parse_time(value).unwrap_or(entry.modified),
        b"size" => *len = pax::parse_number(value)?,
        b"GNU.sparse.name" => sparse.name = Some(value.into()),
        b"GNU.sparse.major" => {
            sparse.has_map_in_data = pax::parse_number(value).filter(|major| *major <= 1)? == 1
        }
        b"GNU.sparse.size" | b"GNU.sparse.realsize" => {
            sparse.size = Some(pax::parse_number(value)?)
        }
        b"GNU.sparse.offset" | b"GNU.sparse.numbytes" | b"GNU.sparse.map" => {
            for digits in value.split(|byte| *byte == b',') {
                sparse.numbers.push(pax::parse_number(digits)?);
            }
        }
        _ => {}
    }
    Some(())
}

/// `None` unless the extents are in order, lie within `size`, and together hold `stored` bytes.
fn extents(numbers: &[u64], stored: u64, size: u64) -> Option<Vec<Range<u64>>> {
    let (pairs, []) = numbers.as_chunks() else { return None };
    let mut extents = Vec::new();
    let mut end = 0;
    let mut total = 0;
    for &[offset, len] in pairs {
        let next_end = offset.checked_add(len)?;
        if offset < end || next_end > size {
            return None;
        }
        end = next_end;
        total += len;
        extents.push(offset..end);
    }
    (total == stored).then_some(extents)
}
