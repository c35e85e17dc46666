//! The fuzz target for archives. The input is plaintext, so the fuzzer does not have to get past a
//! tag.

use std::io::{Cursor, Read, Seek, SeekFrom};
use std::ops::Range;

use crate::archive::{self, Entry, Event, Plaintext, ReadMode, Selection};
use crate::error::{Damage, Error, Result};

/// However it is read, an archive that unpacks gives the same entries. `data` is tried as it is, as
/// a tar with its checksums corrected, and as the records of an index.
pub fn archive(data: &[u8]) -> bool {
    let mut tar = data.to_vec();
    let (blocks, _) = tar.as_chunks_mut::<512>();
    for block in blocks.iter_mut().filter(|block| block[257..262] == *b"ustar") {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        *block = *header.as_bytes();
    }
    let mut one_file = tar::Builder::new(Vec::new());
    one_file.append_data(&mut tar::Header::new_gnu(), "a", &[][..]).unwrap();
    let indexed = with_index(&one_file.into_inner().unwrap(), data);
    [data, &tar, &indexed].map(is_read_alike).contains(&true)
}

fn is_read_alike(bytes: &[u8]) -> bool {
    let read = |can_seek, damage, read_mode, paths| {
        entries(&mut InMemory::new(bytes, can_seek, damage), read_mode, paths)
    };
    let middle = bytes.len() as u64 / 2;
    for can_seek in [false, true] {
        let _ = read(can_seek, middle..middle + 9, ReadMode::Salvage, &[]);
        let _ = read(can_seek, 0..0, ReadMode::Unpack, &[b"a"]);
    }
    let [streamed, unpacked] =
        [false, true].map(|can_seek| read(can_seek, 0..0, ReadMode::Unpack, &[]));
    let listed = read(true, 0..0, ReadMode::List, &[]);
    let Ok(streamed) = streamed else { return false };
    let Ok(mut unpacked) = unpacked else { return false };
    assert_eq!(streamed, unpacked);
    let mut listed = listed.unwrap();
    for entry in listed.iter_mut().chain(&mut unpacked) {
        entry.attributes.clear();
    }
    assert_eq!(listed, unpacked);
    true
}

/// Reads the archive and returns its entries. Each entry's data must come in order, and lie within
/// the entry's size.
pub(crate) fn entries(
    plaintext: &mut InMemory<'_>,
    read_mode: ReadMode,
    paths: &[&[u8]],
) -> Result<Vec<Entry>, archive::Error> {
    let mut entries = Vec::new();
    let mut room = 0..0;
    archive::read(
        plaintext,
        &mut Selection::new(paths, None, archive::Parents::Wanted),
        read_mode,
        &mut |event| {
            match event {
                Event::Start(entry) => {
                    room = 0..entry.size;
                    entries.push(entry);
                }
                Event::Data(offset, bytes) => {
                    assert!(offset >= room.start && offset + bytes.len() as u64 <= room.end);
                    room.start = offset + bytes.len() as u64;
                }
                _ => {}
            }
            Ok(())
        },
    )
    .map(|()| entries)
}

/// An archive of one frame, put together by the specification alone.
pub(crate) fn with_index(tar: &[u8], records: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut push = |kind: u8, fields: &[u64], inside: &[u8], after: &[u8]| {
        let offset = bytes.len() as u64;
        let fields: Vec<u8> =
            [offset].iter().chain(fields).flat_map(|field| field.to_be_bytes()).collect();
        let rest = [&b"AEGIS"[..], &[kind], &fields, inside].concat();
        bytes.extend(
            [&[0x5a, 0x2a, 0x4d, 0x18], &(rest.len() as u32).to_le_bytes()[..], &rest, after]
                .concat(),
        );
        offset
    };
    let [frame, block] = [tar, records].map(|bytes| zstd::bulk::compress(bytes, 1).unwrap());
    push(b'F', &[0, 0, frame.len() as u64], &[], &frame);
    let index_offset = push(b'I', &[], &block, &[]);
    push(b'T', &[index_offset], &[], &[]);
    bytes
}

pub(crate) struct InMemory<'a> {
    bytes: Cursor<&'a [u8]>,
    can_seek: bool,
    damage: Range<u64>,
}

impl<'a> InMemory<'a> {
    pub(crate) fn new(bytes: &'a [u8], can_seek: bool, damage: Range<u64>) -> Self {
        Self { bytes: Cursor::new(bytes), can_seek, damage }
    }
}

impl Plaintext for InMemory<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        if self.damage.contains(&self.position()) {
            return Err(Damage::Frames {
                frames: 0..=0,
                bytes: self.damage.start..=self.damage.end - 1,
            }
            .into());
        }
        let sound =
            self.damage.start.checked_sub(self.position()).filter(|_| !self.damage.is_empty());
        (&mut self.bytes).take(sound.unwrap_or(u64::MAX)).read(buffer).map_err(Error::read)
    }

    fn position(&self) -> u64 {
        self.bytes.position()
    }

    fn can_seek(&mut self) -> bool {
        self.can_seek
    }

    fn seek(&mut self, target: SeekFrom) -> Result<u64> {
        assert!(self.can_seek);
        self.bytes.seek(target).map_err(Error::read)
    }

    fn pass_damage(&mut self) -> bool {
        self.bytes.set_position(self.damage.end);
        true
    }
}
