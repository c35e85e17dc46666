//! The archive's bytes, its limits, and indexes that lie.

use tar::{Builder, EntryType, Header};

use crate::archive::{self, Entry, Error, ReadMode};
use crate::file::{self, Options};
use crate::fuzzing::archive::{InMemory, archive, entries, with_index};
use crate::key_list::parse_key_file;
use crate::keys::{Recipients, SecretKey};
use crate::os::{Owner, Time};
use crate::testing::fixtures::{KeyKind, keyring, new_key, open, sample};
use crate::testing::random::Random;

const MIB: u64 = 1 << 20;

fn read(bytes: &[u8], can_seek: bool, paths: &[&[u8]]) -> Result<Vec<Entry>, Error> {
    entries(&mut InMemory::new(bytes, can_seek, 0..0), ReadMode::Unpack, paths)
}

fn header(flag: u8, name: &str, size: u64) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.set_path(name).unwrap();
    header.set_entry_type(EntryType::new(flag));
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().into()
}

fn padded(bytes: &[u8]) -> Vec<u8> {
    [bytes, &vec![0; bytes.len().wrapping_neg() % 512]].concat()
}

/// A tar of one file, after these pax records.
fn with_pax(records: &[(&str, &str)], data: &[u8]) -> Vec<u8> {
    let mut builder = Builder::new(Vec::new());
    builder
        .append_pax_extensions(records.iter().map(|(key, value)| (*key, value.as_bytes())))
        .unwrap();
    [builder.get_ref().clone(), header(b'0', "a", data.len() as u64), padded(data), vec![0; 1024]]
        .concat()
}

/// An index's record of an empty file, by the specification.
fn record(name: &str, tar_offset: u64) -> Vec<u8> {
    [
        &b"0"[..],
        &tar_offset.to_be_bytes(),
        &[0; 32],
        &[0, name.len() as u8],
        name.as_bytes(),
        &[0; 6],
    ]
    .concat()
}

const FIRST_FRAME: &[u8] = b"F\0\0\0\0\0\0\0\0";

/// Packs `entries` and returns the archive's plaintext. The files hold seeded noise if `is_noise`
/// is set, and zeros otherwise.
fn pack(entries: &[Entry], is_noise: bool, threads: usize) -> Vec<u8> {
    let key = new_key(KeyKind::Symmetric);
    let mut recipients = Recipients::default();
    recipients.add(key.0.recipient()).unwrap();
    let sink =
        file::create(Vec::new(), &recipients, &Options::default()).unwrap().writer().unwrap();
    let mut writer = archive::Writer::new(sink, 1, threads);
    let mut random = Random(1);
    for entry in entries {
        let fill = |buffer: &mut [u8], _| match is_noise {
            true => buffer.copy_from_slice(&random.bytes(buffer.len())),
            false => buffer.fill(0),
        };
        assert!(writer.add(entry, std::slice::from_ref(&(0..entry.size)), fill).unwrap());
    }
    open(&writer.finish().unwrap(), &keyring(&key)).unwrap()
}

fn file(name: impl Into<Vec<u8>>, size: u64) -> Entry {
    Entry { path: name.into(), size, ..Entry::default() }
}

#[test]
fn whatever_ustar_cannot_say_comes_back() {
    let time =
        |seconds, nanoseconds| Entry { modified: Time { seconds, nanoseconds }, ..file("t", 1) };
    let owner = Owner { uid: u32::MAX, gid: 1 << 21, user: vec![b'u'; 32], group: vec![0xff; 300] };
    let attributes =
        vec![(b"user.a=%41 \n".into(), b"\n\0=".into()), (b"user.b".into(), Vec::new())];
    let mut written =
        vec![time(-1, 1), time(-2, 0), time(0, 999_999_999), time(i64::MAX, 5), time(i64::MIN, 5)];
    written.push(Entry { owner, attributes, mode: 0o7777, ..file(b"\xff\n".repeat(99), 3) });
    // These cross the widths of ustar's fields, and of a pax record's own length.
    for len in (85..=105).chain(150..=160).chain(985..=995).chain([32_000]) {
        written.extend([
            file("n".repeat(len), 0),
            file(format!("{}/{}", "d".repeat(len), "n".repeat(100)), 0),
        ]);
    }
    let bytes = pack(&written, true, 1);
    assert!(read(&bytes, true, &[]) == Ok(written) && archive(&bytes));
}

#[test]
fn a_file_of_over_8_gib_keeps_its_size() {
    let written = [file("huge", (8 << 30) + 1), file("after", 1)];
    assert_eq!(read(&pack(&written, false, 2), true, &[]).unwrap(), written);
}

#[test]
fn the_bytes_do_not_depend_on_the_threads_and_an_index_may_have_many_blocks() {
    let mut written: Vec<Entry> =
        (0..9000).map(|number| file(format!("{number:0250}"), number % 700)).collect();
    written.push(file("large", 9 * MIB));
    let bytes = pack(&written, true, 1);
    assert!(bytes == pack(&written, true, 5));
    assert!(memchr::memmem::find_iter(&bytes, b"AEGISI").count() > 2);
    assert!(read(&bytes, true, &[]).as_ref() == Ok(&written) && read(&bytes, false, &[]).is_ok());
    assert_eq!(read(&bytes, true, &[&written[8000].path]).unwrap(), written[8000..8001]);
}

#[test]
fn an_index_that_disagrees_with_the_tar_is_damage_from_a_file_and_from_a_pipe() {
    let tar = [header(b'0', "a", 0), header(b'0', "b", 0), vec![0; 1024]].concat();
    let a = record("a", 0);
    let b = record("b", 512);
    let valid = [FIRST_FRAME, &a, &b].concat();
    assert!(archive(&with_index(&tar, &valid)));
    let mut lies = vec![
        [FIRST_FRAME, &a].concat(),
        [FIRST_FRAME, &b].concat(),
        [FIRST_FRAME, &b, &a].concat(),
        [&valid[..], &record("c", 1024)].concat(),
        [&a[..], &b].concat(),
    ];
    lies.extend((0..valid.len()).map(|len| valid[..len].to_vec()));
    lies.extend(
        (0..valid.len()).map(|at| [&valid[..at], &[valid[at] ^ 1], &valid[at + 1..]].concat()),
    );
    for lie in lies {
        for can_seek in [true, false] {
            let result = read(&with_index(&tar, &lie), can_seek, &[]);
            assert!(
                matches!(result, Err(Error::Disagreement | Error::Index)),
                "{lie:?}: {result:?}"
            );
        }
    }
    // An entry that is selected by itself is also checked before it is reported.
    let renamed = with_index(&tar, &[FIRST_FRAME, &a, &record("c", 512)].concat());
    assert_eq!(read(&renamed, true, &[b"c"]), Err(Error::Disagreement));
}

#[test]
fn claims_past_a_limit_are_refused_before_their_bytes_are_read() {
    let sparse = [("GNU.sparse.major", "1"), ("GNU.sparse.realsize", "9")];
    let mut huge_index = with_index(&[0; 1024], &[]);
    let at = memchr::memmem::find(&huge_index, b"AEGISI").unwrap();
    huge_index[at - 1] = 0x7f;
    for (bytes, limit) in [
        (header(b'x', "pax", 1 << 60), "pax records"),
        (header(b'L', "long", 9 * MIB), "pax records"),
        (header(b'x', "pax", 0).repeat(20_000), "pax records"),
        (with_pax(&[("path", &"n".repeat(40_000))], b""), "a name"),
        (with_pax(&[("path", &"d/".repeat(1025))], b""), "levels deep"),
        (with_pax(&sparse, b"99999999999\n"), "runs of data"),
        (vec![0x28, 0xb5, 0x2f, 0xfd, 0, 21 << 3, 1, 0, 0], "zstd window"),
        (huge_index, "index block"),
    ] {
        for can_seek in [true, false] {
            let error = read(&bytes, can_seek, &[]).unwrap_err();
            assert!(
                matches!(error, Error::Limit(what) if what.contains(limit)),
                "{limit}: {error}"
            );
        }
    }
}

#[test]
fn a_tar_that_is_cut_or_malformed_is_never_taken_for_whole() {
    let tar = with_pax(&[("mtime", "1.5")], &[7; 700]);
    let compressed = zstd::bulk::compress(&tar, 1).unwrap();
    assert!(archive(&tar) && archive(&compressed));
    // A tar that lacks only its end blocks is read, with a warning that tests/cli checks.
    let entries_len = tar.len() - 1024;
    assert_eq!(read(&tar[..entries_len], false, &[]).unwrap().len(), 1);
    for cut in (0..tar.len() - 512)
        .filter(|len| *len != entries_len)
        .map(|len| &tar[..len])
        .chain((0..compressed.len()).map(|len| &compressed[..len]))
    {
        assert!(
            matches!(read(cut, false, &[]), Err(Error::Cut | Error::NotAnArchive)),
            "{}",
            cut.len()
        );
    }
    assert_eq!(read(&header(b'0', "a", 1 << 62), false, &[]), Err(Error::Cut));
    for records in [
        &[("size", "18446744073709551615")][..],
        &[("size", "-1")],
        &[("GNU.sparse.size", "9"), ("GNU.sparse.map", "8,3")],
        &[("GNU.sparse.size", "9"), ("GNU.sparse.map", "4,2,0,1")],
        &[("GNU.sparse.size", "9"), ("GNU.sparse.map", "0,2")],
        &[("GNU.sparse.size", "9"), ("GNU.sparse.map", "18446744073709551615,3")],
    ] {
        assert_eq!(
            read(&with_pax(records, b"abc"), false, &[]),
            Err(Error::Malformed(0)),
            "{records:?}"
        );
    }
}

#[test]
fn the_frozen_archive_is_read_alike_in_every_way() {
    let key = parse_key_file(&sample("symmetric.key"), SecretKey::parse).unwrap();
    assert!(archive(&open(&sample("archive/tree.tar.zst.aegis"), &keyring(&key[0])).unwrap()));
}

#[test]
fn an_unknown_skippable_frame_is_passed_over_before_and_after_the_trailer() {
    let tar = [header(b'0', "a", 0), vec![0; 1024]].concat();
    let valid = with_index(&tar, &[FIRST_FRAME, &record("a", 0)].concat());
    let unknown = b"\x5a\x2a\x4d\x18\x0e\0\0\0AEGISX\0\0\0\0\0\0\0\0";
    let (body, trailer) = valid.split_at(valid.len() - 30);
    let moved =
        [&trailer[..14], &((body.len() + unknown.len()) as u64).to_be_bytes(), &trailer[22..]]
            .concat();
    for bytes in [[body, unknown, &moved].concat(), [body, trailer, unknown].concat()] {
        for can_seek in [true, false] {
            assert_eq!(read(&bytes, can_seek, &[]).unwrap().len(), 1);
        }
    }
}

#[test]
fn the_index_is_read_as_the_format_page_says() {
    let end = vec![0; 1024];
    let global = [header(b'g', "global", 0), header(b'0', "a", 0), end.clone()].concat();
    let fifo = [header(b'6', "a", 0), end.clone()].concat();
    let fifo_record = [&b"6"[..], &record("a", 0)[1..]].concat();
    for can_seek in [true, false] {
        let entries = |tar: &[u8], records: &[&[u8]]| {
            read(&with_index(tar, &records.concat()), can_seek, &[]).map(|entries| entries.len())
        };
        assert_eq!(entries(&global, &[FIRST_FRAME, &record("a", 0)]), Ok(1));
        assert!(entries(&global, &[FIRST_FRAME, &record("a", 512)]).is_err());
        assert!(entries(&fifo, &[FIRST_FRAME, &fifo_record]).is_err());
        assert_eq!(entries(&end, &[]), Ok(0));
    }
    assert!(read(&with_pax(&[("uid", "4294967296")], b""), false, &[]).is_err());
    assert_eq!(read(&with_pax(&[("path", "//")], b""), false, &[]).unwrap()[0].path, b"/");
    let old = read(&with_pax(&[("mtime", "-1.25")], b""), false, &[]).unwrap();
    assert_eq!(old[0].modified, Time { seconds: -2, nanoseconds: 750_000_000 });
}
