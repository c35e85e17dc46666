//! Reading the headers of a ustar, pax or GNU tar, within fixed limits.

use std::ops::Range;

use tar::{GnuExtSparseHeader, GnuSparseHeader, Header};

use super::decompress::TarStream;
use super::entry::{Entry, EntryKind, MAX_EXTENTS};
use super::pax;
use crate::failure::{ArchiveError as Error, ArchiveResult as Result};
use crate::os::{Owner, Time};

pub(super) const BLOCK_LEN: usize = 512;
/// The most that all the headers before an entry's own may take.
pub(super) const MAX_EXTENSIONS_LEN: usize = 8 << 20;
const TOO_MANY_EXTENTS: Error = Error::Limit("a sparse file with over a million runs of data");

/// An entry whose data comes next.
pub(super) struct Member {
    pub entry: Entry,
    /// Where in the file that data belongs, in order.
    pub extents: Vec<Range<u64>>,
    /// The tar offset of the next entry.
    pub end: u64,
}

/// `None` at the tar's end.
pub(super) fn read_member(stream: &mut TarStream<'_>) -> Result<Option<Member>> {
    let start = stream.offset;
    Reading { stream, start }.member().map_err(|error| match error {
        Error::Cut if stream.offset < BLOCK_LEN as u64 => Error::NotAnArchive,
        error => error,
    })
}

/// What the headers before an entry's own have said.
#[derive(Default)]
struct Extensions {
    records: Vec<u8>,
    long_name: Option<Vec<u8>>,
    long_link: Option<Vec<u8>>,
}

/// What is known of a file's holes.
#[derive(Default)]
struct Sparse {
    size: Option<u64>,
    name: Option<Vec<u8>>,
    /// Each extent's offset, and then its length.
    numbers: Vec<u64>,
    has_map_in_data: bool,
}

struct Reading<'s, 'a> {
    stream: &'s mut TarStream<'a>,
    start: u64,
}

impl Reading<'_, '_> {
    fn check<T>(&self, value: Option<T>) -> Result<T> {
        value.ok_or(Error::Malformed(self.start))
    }

    /// Takes whole blocks, and returns their first `len` bytes.
    fn bytes(&mut self, len: usize) -> Result<Vec<u8>> {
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
            let block = self.bytes(BLOCK_LEN)?;
            if block == [0; BLOCK_LEN] && self.stream.offset - self.start == BLOCK_LEN as u64 {
                return Ok(None);
            }
            let header = Header::from_byte_slice(&block);
            // A volume's label has no size at all.
            let len = header.entry_size().ok().or((header.as_old().size == [0; 12]).then_some(0));
            let Some(len) = len.filter(|_| checksum_holds(header)) else {
                let is_first = self.stream.offset == BLOCK_LEN as u64;
                return Err(if is_first {
                    Error::NotAnArchive
                } else {
                    Error::Malformed(self.start)
                });
            };
            let flag = header.as_old().linkflag[0];
            if !b"xXgLKV".contains(&flag) {
                return self.complete(header, len, extensions).map(Some);
            } else if len.saturating_add(self.stream.offset - self.start)
                > MAX_EXTENSIONS_LEN as u64
            {
                return Err(Error::Limit("an entry with over 8 MiB of pax records"));
            }
            let bytes = self.bytes(len as usize)?;
            let name = || bytes.split(|byte| *byte == 0).next().map(Vec::from);
            match flag {
                // As in GNU tar, only the last of several counts.
                b'x' | b'X' => extensions.records = bytes,
                b'L' => extensions.long_name = name(),
                b'K' => extensions.long_link = name(),
                // Global records and a volume's label describe no file, and may be the last thing.
                _ if extensions.records.is_empty() => self.start = self.stream.offset,
                _ => {}
            }
        }
    }

    fn complete(
        &mut self,
        header: &Header,
        mut len: u64,
        extensions: Extensions,
    ) -> Result<Member> {
        let (mut entry, mut sparse) = (plain_entry(header), Sparse::default());
        entry.path = extensions.long_name.unwrap_or(entry.path);
        entry.link = extensions.long_link.unwrap_or(entry.link);
        let mut records = &extensions.records[..];
        while !records.is_empty() {
            let record = pax::take_record(&mut records);
            self.check(
                record
                    .and_then(|(key, value)| apply(key, value, &mut entry, &mut len, &mut sparse)),
            )?;
        }
        entry.path = sparse.name.take().unwrap_or(entry.path);
        if entry.kind == EntryKind::File && entry.path.ends_with(b"/") && len == 0 {
            entry.kind = EntryKind::Directory;
        }
        entry
            .path
            .truncate(entry.path.iter().rposition(|byte| *byte != b'/').map_or(1, |at| at + 1));
        if entry.has_overlong_name() {
            return Err(Error::Limit("a name of over 32 KiB, or over 1,024 levels deep"));
        }

        let flag = header.as_old().linkflag[0];
        if flag == b'S' {
            self.read_old_map(header, &mut sparse)?;
        }
        // GNU tar finds no data after these two, whatever size they state.
        let len = if b"15".contains(&flag) { 0 } else { len };
        let data_end = self.check(self.stream.offset.checked_add(len))?;
        let end = self.check(data_end.checked_next_multiple_of(BLOCK_LEN as u64))?;
        if entry.kind != EntryKind::File {
            return Ok(Member { entry, extents: Vec::new(), end });
        } else if sparse.has_map_in_data {
            sparse.numbers = self.read_map(data_end)?;
        } else if sparse.size.is_none() {
            sparse.numbers = vec![0, len];
        }
        if sparse.numbers.len() > 2 * MAX_EXTENTS {
            return Err(TOO_MANY_EXTENTS);
        }
        (entry.size, entry.link) = (sparse.size.unwrap_or(len), Vec::new());
        let stored = self.check(data_end.checked_sub(self.stream.offset))?;
        Ok(Member {
            extents: self.check(extents(&sparse.numbers, stored, entry.size))?,
            entry,
            end,
        })
    }

    /// GNU's first sparse format has its map in the header, and in blocks after that.
    fn read_old_map(&mut self, header: &Header, sparse: &mut Sparse) -> Result<()> {
        let numbers = |pairs: &[GnuSparseHeader]| -> Option<Vec<u64>> {
            let pairs = pairs.iter().take_while(|pair| !pair.is_empty());
            pairs.flat_map(|pair| [pair.offset().ok(), pair.length().ok()]).collect()
        };
        let header = self.check(header.as_gnu())?;
        sparse.size = Some(self.check(header.real_size().ok())?);
        sparse.numbers = self.check(numbers(&header.sparse))?;
        let (mut more, mut goes_on) = (GnuExtSparseHeader::new(), header.is_extended());
        while goes_on {
            if sparse.numbers.len() > 2 * MAX_EXTENTS {
                return Err(TOO_MANY_EXTENTS);
            }
            more.as_mut_bytes().copy_from_slice(&self.bytes(BLOCK_LEN)?);
            sparse.numbers.extend(self.check(numbers(more.sparse()))?);
            goes_on = more.is_extended();
        }
        Ok(())
    }

    /// Format 1.0 starts the data with lines: the number of extents, and then two for each.
    fn read_map(&mut self, data_end: u64) -> Result<Vec<u64>> {
        let (mut count, mut numbers, mut digits) = (None, Vec::new(), Vec::new());
        let is_whole = |count, numbers: &Vec<u64>| count == Some(numbers.len() as u64 / 2);
        while !is_whole(count, &numbers) {
            self.check((self.stream.offset < data_end && digits.len() < 20).then_some(()))?;
            for byte in self.bytes(BLOCK_LEN)? {
                match byte {
                    _ if is_whole(count, &numbers) => break,
                    b'\n' => {
                        match (count, self.check(pax::number(&std::mem::take(&mut digits)))?) {
                            (None, number) if number > MAX_EXTENTS as u64 => {
                                return Err(TOO_MANY_EXTENTS);
                            }
                            (None, number) => count = Some(number),
                            (_, number) => numbers.push(number),
                        }
                    }
                    digit => digits.push(digit),
                }
            }
        }
        Ok(numbers)
    }
}

/// Some old tars summed the bytes as signed numbers.
fn checksum_holds(header: &Header) -> bool {
    let mut blanked = header.clone();
    blanked.as_old_mut().cksum.fill(b' ');
    let sum =
        |value: fn(u8) -> i64| blanked.as_bytes().iter().map(|byte| value(*byte)).sum::<i64>();
    let Ok(stated) = header.cksum().map(i64::from) else { return false };
    stated == sum(i64::from) || stated == sum(|byte| byte.cast_signed().into())
}

/// What a header says by itself. Some writers leave fields blank, and those count as zero.
fn plain_entry(header: &Header) -> Entry {
    let id = |id: std::io::Result<u64>| id.ok().and_then(|id| id.try_into().ok()).unwrap_or(0);
    let [user, group] = [header.username_bytes(), header.groupname_bytes()]
        .map(|name| name.unwrap_or_default().into());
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

/// Takes in one pax record. `None` if its value is malformed.
fn apply(
    key: &[u8],
    value: &[u8],
    entry: &mut Entry,
    len: &mut u64,
    sparse: &mut Sparse,
) -> Option<()> {
    match key {
        _ if key.starts_with(pax::ATTRIBUTE) => {
            entry
                .attributes
                .push((pax::attribute_name(&key[pax::ATTRIBUTE.len()..]), value.into()));
        }
        _ if key.starts_with(pax::ACL) => entry.attributes.push((key.into(), value.into())),
        _ if value.is_empty() => {}
        b"path" => entry.path = value.into(),
        b"linkpath" => entry.link = value.into(),
        b"uname" => entry.owner.user = value.into(),
        b"gname" => entry.owner.group = value.into(),
        b"uid" => entry.owner.uid = pax::number(value)?.try_into().ok()?,
        b"gid" => entry.owner.gid = pax::number(value)?.try_into().ok()?,
        b"mtime" => entry.modified = pax::parse_time(value).unwrap_or(entry.modified),
        b"size" => *len = pax::number(value)?,
        b"GNU.sparse.name" => sparse.name = Some(value.into()),
        b"GNU.sparse.major" => {
            sparse.has_map_in_data = pax::number(value).filter(|major| *major <= 1)? == 1
        }
        b"GNU.sparse.size" | b"GNU.sparse.realsize" => sparse.size = Some(pax::number(value)?),
        b"GNU.sparse.offset" | b"GNU.sparse.numbytes" | b"GNU.sparse.map" => {
            for digits in value.split(|byte| *byte == b',') {
                sparse.numbers.push(pax::number(digits)?);
            }
        }
        _ => {}
    }
    Some(())
}

/// `None` unless the extents are in order, lie within `size`, and together hold `stored` bytes.
fn extents(numbers: &[u64], stored: u64, size: u64) -> Option<Vec<Range<u64>>> {
    let (pairs, []) = numbers.as_chunks() else { return None };
    let (mut extents, mut end, mut total) = (Vec::new(), 0, 0);
    for &[offset, len] in pairs {
        end = offset.checked_add(len).filter(|next| offset >= end && *next <= size)?;
        total += len;
        extents.push(offset..end);
    }
    (total == stored).then_some(extents)
}
