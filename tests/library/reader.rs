//! A `Reader` behaves like a cursor over the plaintext, except that it never hides damage.

use std::cell::Cell;
use std::io::{self, Cursor, Read, Seek, SeekFrom};

use aegis_enc::ErrorKind;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{CHUNK, CIPHERS, FRAME, HEADER, both_ends, kind, plaintext, seal, seeded};

/// Often at the edge of a chunk.
fn distance() -> impl Strategy<Value = usize> {
    let near_edge =
        (0..6_usize, 0..3_usize).prop_map(|(n, off)| (n * CHUNK + off).saturating_sub(1));
    prop_oneof![near_edge, 0..6 * CHUNK, 0..40_usize]
}

fn target() -> impl Strategy<Value = SeekFrom> {
    let signed =
        || (distance(), prop_oneof![Just(1), Just(-1)]).prop_map(|(n, sign)| n as i64 * sign);
    prop_oneof![
        4 => distance().prop_map(|n| SeekFrom::Start(n as u64)),
        4 => signed().prop_map(SeekFrom::Current),
        4 => signed().prop_map(SeekFrom::End),
        1 => Just(SeekFrom::Start(u64::MAX)),
    ]
}

fn read_up_to(reader: impl Read, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(len as u64).read_to_end(&mut bytes).map(|_| bytes)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn seeks_and_reads_agree_with_a_cursor(
        len in distance(),
        cipher in proptest::sample::select(&CIPHERS[..]),
        bytes_before_file in distance(),
        steps in vec((target(), distance()), 1..20),
    ) {
        let (encryptor, decryptor) = both_ends();
        let file = seal(&encryptor.cipher(cipher), len);
        let mut input = Cursor::new([vec![0; bytes_before_file], file].concat());
        input.set_position(bytes_before_file as u64);
        let (mut reader, mut model) = (decryptor.reader(input)?, Cursor::new(plaintext(len)));
        for (target, len) in steps {
            let landed = reader.seek(target).map_err(|error| error.kind());
            prop_assert_eq!(landed, model.seek(target).map_err(|error| error.kind()));
            prop_assert!(read_up_to(&mut reader, len)? == read_up_to(&mut model, len)?);
            prop_assert_eq!(reader.stream_position()?, model.position());
        }
    }
}

#[test]
fn damage_fails_every_read_until_a_seek_leaves_it() {
    let (encryptor, decryptor) = both_ends();
    let mut file = seal(&encryptor, 3 * CHUNK);
    file[HEADER + FRAME] ^= 1;
    let mut reader = decryptor.reader(Cursor::new(file)).unwrap();
    assert_eq!(read_up_to(&mut reader, CHUNK).unwrap(), plaintext(CHUNK));
    for _ in 0..3 {
        let error = reader.read(&mut [0]).unwrap_err();
        assert_eq!((error.kind(), kind(error)), (io::ErrorKind::InvalidData, ErrorKind::Damaged));
    }
    reader.seek(SeekFrom::Current(CHUNK as i64 - 1)).unwrap();
    assert_eq!(reader.read(&mut [0]).map_err(kind), Err(ErrorKind::Damaged));
    reader.seek(SeekFrom::Current(1)).unwrap();
    assert_eq!(read_up_to(reader, usize::MAX).unwrap(), plaintext(3 * CHUNK)[2 * CHUNK..]);
}

#[test]
fn a_truncated_file_has_no_end_to_seek_to_or_read_past() {
    let (encryptor, decryptor) = both_ends();
    let file = seal(&encryptor, 2 * CHUNK + 9);
    for cut in [FRAME, FRAME + 1, FRAME + 32, 2 * FRAME, 2 * FRAME + 40] {
        let mut reader = decryptor.reader(Cursor::new(&file[..HEADER + cut])).unwrap();
        assert_eq!(reader.seek(SeekFrom::End(0)).map_err(kind), Err(ErrorKind::Damaged));
        assert_eq!(read_up_to(&mut reader, 9).unwrap(), plaintext(9));
        for position in [2 * CHUNK as u64, 9 * CHUNK as u64, u64::MAX] {
            reader.seek(SeekFrom::Start(position)).unwrap();
            assert_eq!(reader.read(&mut [0]).map_err(kind), Err(ErrorKind::Damaged));
        }
    }
}

/// Gives a few bytes at a time, and fails before each read once `calm_len` bytes have passed.
struct Faltering<'a> {
    rest: &'a [u8],
    calm_len: usize,
    error: io::ErrorKind,
    has_just_failed: bool,
}

impl Read for Faltering<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.has_just_failed = self.calm_len == 0 && !self.has_just_failed;
        if self.has_just_failed {
            return Err(self.error.into());
        }
        let wanted = buffer.len().min(if self.calm_len > 0 { self.calm_len } else { 999 });
        let len = self.rest.read(&mut buffer[..wanted])?;
        self.calm_len = self.calm_len.saturating_sub(len);
        Ok(len)
    }
}

#[test]
fn a_read_error_never_turns_into_the_end() {
    let (encryptor, decryptor) = both_ends();
    let file = seal(&encryptor, CHUNK + 9);
    for calm_len in [HEADER, HEADER + 9, HEADER + FRAME, file.len()] {
        let error = io::ErrorKind::ConnectionReset;
        let input = Faltering { rest: &file, calm_len, error, has_just_failed: false };
        let mut reader = decryptor.reader(input).unwrap();
        assert_eq!(read_up_to(&mut reader, usize::MAX).unwrap_err().kind(), error);
        for _ in 0..2 {
            assert_eq!(reader.read(&mut [0]).map_err(kind), Err(ErrorKind::Io));
        }
    }
}

#[test]
fn a_read_that_would_block_or_times_out_can_be_tried_again() {
    let (encryptor, decryptor) = both_ends();
    // Parity reads two stripes of 16 MiB to find a header, so only a longer file has reads after it.
    for (encryptor, len, calm_len) in [
        (encryptor.clone(), 5 * CHUNK + 9, HEADER),
        (encryptor.clone().armor(true), 5 * CHUNK + 9, 1000),
        (encryptor.parity(5).unwrap(), 50 << 20, 34 << 20),
    ] {
        let file = seal(&encryptor, len);
        for error in [io::ErrorKind::WouldBlock, io::ErrorKind::TimedOut] {
            let input = Faltering { rest: &file, calm_len, error, has_just_failed: false };
            let mut reader = decryptor.reader(input).unwrap();
            let mut opened = Vec::new();
            let mut failures = 0;
            while let Err(failure) = reader.read_to_end(&mut opened) {
                assert_eq!(failure.kind(), error);
                failures += 1;
            }
            assert!(failures > 10 && opened == plaintext(len), "{failures} failures");
        }
    }
}

/// Counts the bytes that are read.
struct Counting<'a>(Cursor<Vec<u8>>, &'a Cell<usize>);

impl Read for Counting<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|len| self.1.set(self.1.get() + len))
    }
}

impl Seek for Counting<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.0.seek(target)
    }
}

#[test]
fn seeks_within_a_frame_read_it_once() {
    let (encryptor, decryptor) = both_ends();
    let read_len = Cell::new(0);
    let input = Counting(Cursor::new(seal(&encryptor, 9 * CHUNK + 1000)), &read_len);
    let mut reader = decryptor.reader(input).unwrap();
    for distance in 1..1000 {
        reader.seek(SeekFrom::End(-distance)).unwrap();
        reader.read_exact(&mut [0]).unwrap();
    }
    for position in (0..CHUNK as u64).rev() {
        reader.seek(SeekFrom::Start(position)).unwrap();
        reader.read_exact(&mut [0]).unwrap();
    }
    assert!(read_len.get() <= HEADER + 3 * FRAME, "{} bytes", read_len.get());
}

#[test]
fn a_read_after_a_seek_takes_two_frames_at_most() {
    let (encryptor, decryptor) = both_ends();
    let mut input = Cursor::new(seal(&encryptor, 100 * CHUNK));
    let mut reader = decryptor.reader(&mut input).unwrap();
    reader.seek(SeekFrom::Start(50 * CHUNK as u64)).unwrap();
    reader.read_exact(&mut [0]).unwrap();
    drop(reader);
    assert!(input.position() <= (HEADER + 52 * FRAME) as u64);
}

#[test]
fn armor_refuses_a_seek_and_reads_on() {
    let (encryptor, decryptor) = both_ends();
    let mut reader = decryptor.reader(Cursor::new(seal(&encryptor.armor(true), 9))).unwrap();
    assert_eq!(reader.seek(SeekFrom::Start(1)).unwrap_err().kind(), io::ErrorKind::Unsupported);
    assert_eq!(read_up_to(reader, usize::MAX).unwrap(), plaintext(9));
}
