//! Writing entries as a pax tar.

use std::io::Write;
use std::ops::Range;

use tar::{EntryType, Header};
use unicode_normalization::is_nfc;

use super::compress::{FrameCompressor, Padding};
use super::entry::{Entry, EntryKind};
use super::index::entry_record;
use super::pax::{self, push_record};
use super::tar_reader::{BLOCK_LEN, MAX_EXTENSIONS_LEN};
use crate::error::Result;
use crate::file;

/// The largest numbers that a header's short and long fields hold.
const MAX_SHORT_FIELD_VALUE: u64 = 0o7777777;
const MAX_LONG_FIELD_VALUE: u64 = 0o77777777777;

pub(crate) struct Writer<W> {
    frames: FrameCompressor<W>,
}

impl<W: Write> Writer<W> {
    pub(crate) fn new(output: file::Writer<W>, level: i32, threads: usize) -> Self {
        Self { frames: FrameCompressor::new(output, level, threads) }
    }

    /// Adds an entry. If the entry exceeds the reader's limits, adds nothing and returns false.
    ///
    /// `extents` are the runs of a file that hold data, and the rest is holes. `read` must fill its
    /// buffer from the offset that it is given.
    pub(crate) fn add(
        &mut self,
        entry: &Entry,
        extents: &[Range<u64>],
        mut read: impl FnMut(&mut [u8], u64),
    ) -> Result<bool> {
        if entry.has_overlong_name() {
            return Ok(false);
        }
        let Some(headers) = headers(entry, extents) else { return Ok(false) };
        self.frames.start_entry(&entry_record(entry, self.frames.tar_offset()))?;
        self.write_all(&headers)?;
        for mut extent in extents.iter().cloned() {
            while !extent.is_empty() {
                let buffer = self.frames.next_buffer(extent.end - extent.start)?;
                let len = buffer.len();
                read(buffer, extent.start);
                self.frames.advance(len);
                extent.start += len as u64;
            }
        }
        let padding = self.frames.tar_offset().wrapping_neg() % BLOCK_LEN as u64;
        self.write_all(&[0; BLOCK_LEN][..padding as usize])?;
        Ok(true)
    }

    fn write_all(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let buffer = self.frames.next_buffer(bytes.len() as u64)?;
            let len = buffer.len();
            buffer.copy_from_slice(&bytes[..len]);
            self.frames.advance(len);
            bytes = &bytes[len..];
        }
        Ok(())
    }

    /// Adds a member of `len` bytes that a `MemberEncoder` has compressed into `frame`. Returns the
    /// offset by which a `MemberDecoder` finds it.
    pub(crate) fn add_frame(&mut self, name: &[u8], len: usize, frame: &[u8]) -> Result<u64> {
        let record = entry_record(&frame_member(name, len), self.frames.tar_offset());
        self.frames.add_compressed(record, member_tar_len(len), frame)
    }

    pub(crate) fn finish(self) -> Result<W> {
        self.finish_with(Padding::None)
    }

    /// Like [`Self::finish`], but rounds the plaintext's length up, so that it tells less about the
    /// sizes of the members.
    pub(crate) fn finish_padded(self) -> Result<W> {
        self.finish_with(Padding::Padme)
    }

    fn finish_with(mut self, padding: Padding) -> Result<W> {
        self.write_all(&[0; 2 * BLOCK_LEN])?;
        self.frames.finish(padding)
    }
}

/// The entry of a member that has a zstd frame to itself.
pub(super) fn frame_member(name: &[u8], len: usize) -> Entry {
    Entry { path: name.into(), size: len as u64, mode: 0o600, ..Entry::default() }
}

/// The length of a member with a plain header and `len` bytes of data.
pub(super) fn member_tar_len(len: usize) -> usize {
    BLOCK_LEN + len.next_multiple_of(BLOCK_LEN)
}

/// The bytes that precede an entry's data, or `None` if they exceed the reader's limit. A pax
/// header is added only for values that ustar cannot represent.
pub(super) fn headers(entry: &Entry, extents: &[Range<u64>]) -> Option<Vec<u8>> {
    let mut header = Header::new_ustar();
    let mut records = Vec::new();
    let data_len: u64 = extents.iter().map(|extent| extent.end - extent.start).sum();
    let map = if data_len < entry.size { sparse_map(extents, entry.size) } else { Vec::new() };
    set_names(entry, !map.is_empty(), &mut header, &mut records);

    // A number that is too large for its field goes into a pax record, and the field gets zero.
    let mut field_value = |key: &str, number: u64, max: u64| {
        if number <= max {
            return number;
        }
        push_record(&mut records, key, number.to_string());
        0
    };
    header.set_size(field_value("size", map.len() as u64 + data_len, MAX_LONG_FIELD_VALUE));
    header.set_uid(field_value("uid", entry.owner.uid.into(), MAX_SHORT_FIELD_VALUE));
    header.set_gid(field_value("gid", entry.owner.gid.into(), MAX_SHORT_FIELD_VALUE));
    let seconds = entry.modified.seconds.clamp(0, MAX_LONG_FIELD_VALUE as i64);
    if seconds != entry.modified.seconds || entry.modified.nanoseconds > 0 {
        push_record(&mut records, "mtime", pax::format_time(entry.modified));
    }
    header.set_mtime(seconds as u64);
    header.set_mode(entry.mode);
    header.set_entry_type(EntryType::new(entry.kind as u8));
    header.set_cksum();
    for (name, value) in &entry.attributes {
        push_record(&mut records, pax::attribute_key(name), value);
    }

    let extension = if records.is_empty() { Vec::new() } else { pax_header(records) };
    if extension.len() > MAX_EXTENSIONS_LEN {
        return None;
    }
    Some([&extension, &header.as_bytes()[..], &map].concat())
}

fn set_names(entry: &Entry, is_sparse: bool, header: &mut Header, records: &mut Vec<u8>) {
    let fields = header.as_ustar_mut().expect("it was made as one");
    let mut pax_names: Vec<(&str, &[u8])> = Vec::new();
    let slash: &[u8] = if entry.kind == EntryKind::Directory { b"/" } else { b"" };
    let path = [&entry.path, slash].concat();
    if is_sparse {
        // A tar program that does not support sparse files unpacks the map and the data under this
        // name.
        fill_field(&mut fields.name, b"GNUSparseFile.0/contents");
        push_record(records, "GNU.sparse.major", "1");
        push_record(records, "GNU.sparse.minor", "0");
        push_record(records, "GNU.sparse.realsize", entry.size.to_string());
        pax_names.push(("GNU.sparse.name", &path));
    } else if !fill_field(&mut fields.name, &path) {
        // ustar can split a longer path at a slash, into the `prefix` and `name` fields.
        let start = &entry.path[..entry.path.len().min(fields.prefix.len() + 1)];
        match memchr::memrchr(b'/', start)
            .filter(|slash_at| *slash_at > 0 && path.len() - slash_at <= fields.name.len() + 1)
        {
            Some(slash_at) => {
                fill_field(&mut fields.prefix, &path[..slash_at]);
                fill_field(&mut fields.name, &path[slash_at + 1..]);
            }
            None => pax_names.push(("path", &path)),
        }
    }
    // An owner's name must leave room for a zero after it.
    for (key, field, name) in [
        ("linkpath", &mut fields.linkname[..], &entry.link),
        ("uname", &mut fields.uname[..31], &entry.owner.user),
        ("gname", &mut fields.gname[..31], &entry.owner.group),
    ] {
        if !fill_field(field, name) {
            pax_names.push((key, name));
        }
    }
    // Without this record, bsdtar refuses a name that is not UTF-8, and normalises one that is not
    // in NFC.
    if pax_names.iter().any(|(_, name)| !str::from_utf8(name).is_ok_and(is_nfc)) {
        push_record(records, "hdrcharset", "BINARY");
    }
    for (key, name) in pax_names {
        push_record(records, key, name);
    }
}

/// Copies as much of `name` as fits, and says whether all of it did.
fn fill_field(field: &mut [u8], name: &[u8]) -> bool {
    let len = name.len().min(field.len());
    field.fill(0);
    field[..len].copy_from_slice(&name[..len]);
    len == name.len()
}

fn pax_header(records: Vec<u8>) -> Vec<u8> {
    let mut header = Header::new_ustar();
    fill_field(&mut header.as_old_mut().name, b"PaxHeader");
    header.set_entry_type(EntryType::XHeader);
    header.set_mode(0o600);
    header.set_size(records.len() as u64);
    header.set_cksum();
    padded([&header.as_bytes()[..], &records].concat())
}

/// GNU's sparse format 1.0. An empty last extent gives the file its length.
fn sparse_map(extents: &[Range<u64>], size: u64) -> Vec<u8> {
    let mut map = format!("{}\n", extents.len() + 1);
    for extent in extents {
        map += &format!("{}\n{}\n", extent.start, extent.end - extent.start);
    }
    map += &format!("{size}\n0\n");
    padded(map.into())
}

fn padded(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.resize(bytes.len().next_multiple_of(BLOCK_LEN), 0);
    bytes
}
