//! A snapshot's lines, and the hash of a file.

use crate::archive::{ContentHasher, Error};
use crate::fuzzing;
use crate::history::snapshot::{Series, Snapshot};
use crate::testing::random::Random;

/// The hash, word for word as the format page has it.
fn plain_hash(contents: &[u8]) -> [u8; 32] {
    let mut data = Vec::new();
    let mut runs = Vec::<[u64; 2]>::new();
    for (index, block) in
        contents.chunks(4096).enumerate().filter(|(_, block)| block.iter().any(|byte| *byte != 0))
    {
        let [start, end] = [index * 4096, index * 4096 + block.len()].map(|offset| offset as u64);
        data.extend(block);
        match runs.last_mut() {
            Some([_, last_end]) if *last_end == start => *last_end = end,
            _ => runs.push([start, end]),
        }
    }
    let runs: Vec<u8> =
        runs.as_flattened().iter().flat_map(|offset| offset.to_be_bytes()).collect();
    let size = (contents.len() as u64).to_be_bytes();
    blake3::hash(
        &[&blake3::hash(&data).as_bytes()[..], blake3::hash(&runs).as_bytes(), &size].concat(),
    )
    .into()
}

#[test]
fn the_hash_is_the_plain_one_however_holes_and_pieces_fall() {
    let mut random = Random(26);
    for _ in 0..300 {
        let mut contents = Vec::new();
        let mut hasher = ContentHasher::default();
        for _ in 0..random.within(0..8) {
            let len = random.pick(&[1, 100, 4095, 4096, 4097, 8192, 20_000]);
            let kind = random.within(0..3);
            let piece = if kind == 0 { random.bytes(len) } else { vec![0; len] };
            if kind < 2 {
                hasher.add(contents.len() as u64, &piece);
            }
            contents.extend(piece);
        }
        assert_eq!(hasher.finish(contents.len() as u64), plain_hash(&contents));
    }
}

/// This answer is from a separate reader, written from the format page.
#[test]
fn the_hash_is_the_format_pages_example() {
    let mut hasher = ContentHasher::default();
    hasher.add(4096, b"a");
    hasher.add(12_288, b"b");
    let plain = hasher.finish(12_289);
    assert_eq!(
        base16ct::lower::encode_string(&plain),
        "2ed1b05d112a4e912eca2c77bcc3ba7cca1d1e8c18c8429e3327e3787494d3a5"
    );
    assert_eq!(
        base16ct::lower::encode_string(&series().digest(&plain)),
        "94c3828c750652424b58dd3a98272440"
    );
}

const ID: &str = "000042-20261222T031500Z-9f3c1a7e";

fn series() -> Series {
    Series::from_hex(&"01".repeat(32)).unwrap()
}

fn parse(lines: &str) -> Result<Snapshot, Error> {
    Snapshot::parse_lines(lines.as_bytes(), &series(), None)
}

fn current_lines() -> String {
    let hex = "ab".repeat(32);
    let short = &hex[..32];
    let part = format!("{ID}.1.tar.zst.aegis");
    let details = r#""mode":420,"uid":0,"gid":0,"mtime":[-1,5],"ctime":[0,0],"inode":7"#;
    let totals = r#"{"files":3,"size":9003,"added":99,"unreadable":1}"#;
    format!(
        r#"{{"version":2,"id":"{ID}","sources":[],"series":"{hex}","host":"h","rank":5,"totals":{totals},"keys_salt":"{hex}","keys_digest":"{hex}","keys":[]}}
{{"path":"t","type":"directory",{details},"mount":true,"attributes":[["a","b"]]}}
{{"path":"t/a","type":"file",{details},"size":3,"part":"{part}","hash":"{short}"}}
{{"path":"t/big","type":"file",{details},"size":9000}}
{{"type":"piece","size":1000,"part":"{part}","offset":46,"hash":"{short}"}}
{{"type":"hole","size":8000}}
{{"path":"t/empty","type":"file",{details},"size":0}}
{{"path":"t/b","type":"unreadable","torn":null}}
{{"type":"hole","size":12}}
{{"parts":[{{"name":"{part}","length":99,"weight":515,"checksum":"{short}"}}]}}
"#
    )
}

#[test]
fn each_broken_rule_of_version_2_is_damage() {
    let snapshot = parse(&current_lines()).unwrap();
    assert!(snapshot.items.len() == 5 && snapshot.pieces.len() == 3);
    let many_attributes = format!("[{}[", r#"["",""],"#.repeat(65_536));
    let long_path = format!(r#""path":"{}b""#, "t/".repeat(2048));
    for (sound, broken, line) in [
        (r#""series":"ab"#, r#""series":""#, 1),
        (r#""rank":5,"#, "", 1),
        (r#""keys":[]"#, r#""keys":["ab"]"#, 1),
        (r#":[["#, &*format!(":{many_attributes}"), 2),
        (r#""mount":true"#, r#""mount":1"#, 2),
        (r#""size":3,"part""#, r#""size":3,"other""#, 3),
        (r#""size":1000"#, r#""size":1048577"#, 5),
        (r#""size":1000"#, r#""size":0"#, 5),
        (r#""offset":46"#, r#""offset":4294967296"#, 5),
        (r#""size":8000"#, r#""size":7999"#, 7),
        (r#""size":8000"#, r#""size":18446744073709551615"#, 7),
        (r#""size":9000}"#, r#""size":0}"#, 5),
        (r#""path":"t/b""#, &long_path, 8),
        (r#""checksum":"ab"#, r#""checksum":""#, 10),
    ] {
        assert_eq!(
            parse(&current_lines().replacen(sound, broken, 1)),
            Err(Error::Snapshot(line)),
            "{sound}"
        );
    }
}

fn legacy_lines() -> String {
    let hex = "ab".repeat(32);
    let part = format!("{ID}.1.tar.zst.aegis");
    let details = r#""mode":420,"uid":0,"gid":0,"mtime":[-1,5]"#;
    format!(
        r#"{{"version":1,"id":"{ID}","sources":[{{"absolute":"/t","path":"t"}}],"keys_salt":"{hex}","keys_digest":"{hex}"}}
{{"path":"t","type":"directory",{details},"later":[1]}}
{{"path":"t/a","type":"file",{details},"ctime":[0,0],"inode":7,"size":3,"part":"{part}","hash":"{hex}"}}
{{"path":{{"hex":"742fff"}},"type":"hardlink",{details},"target":"t/a"}}
{{"path":"t/b","type":"unreadable"}}
{{"parts":[{{"name":"{part}","length":99,"weight":515}}]}}
"#
    )
}

#[test]
fn each_broken_rule_of_version_1_is_damage() {
    let snapshot = parse(&legacy_lines()).unwrap();
    assert!(!snapshot.is_complete() && *snapshot.items[2].path == *b"t/\xff");
    for (sound, broken, line) in [
        (r#""id":"000042"#, r#""id":"42"#, 1),
        (r#""path":"t/a""#, r#""path":"""#, 3),
        (r#""size":3"#, r#""size":3,"size":3"#, 3),
        (r#""size":3"#, r#""size":9223372036854775808"#, 3),
        (r#""size":3"#, r#""size":0"#, 3),
        (r#""part":"0"#, r#""part":"../0"#, 3),
        (r#""ctime":[0,0]"#, r#""ctime":[0,1000000000]"#, 3),
        (r#""target":"t/a""#, r#""target":"t""#, 4),
        (r#""target":"t/a""#, r#""target":"t/b""#, 4),
        (r#""name":"000042"#, r#""name":"000041"#, 6),
        (r#""type":"unreadable"}"#, "\"type\":\"unreadable\"}\n{\"type\":\"hole\",\"size\":1}", 6),
        ("]}\n", "]}", 2),
    ] {
        let parsed = parse(&legacy_lines().replacen(sound, broken, 1));
        assert_eq!(parsed, Err(Error::Snapshot(line)), "{broken}");
    }
    let newer = legacy_lines().replace(r#""version":1,"id""#, r#""version":3,"name""#);
    assert_eq!(parse(&newer), Err(Error::NewerSnapshot(3)));
}

#[test]
fn no_cut_is_a_snapshot_and_no_change_breaks_the_fuzz_target() {
    for lines in [legacy_lines(), current_lines()] {
        fuzz_around(lines.into_bytes());
    }
}

fn fuzz_around(sound: Vec<u8>) {
    let mut random = Random(1);
    assert!(
        fuzzing::snapshot::snapshot(&sound)
            && fuzzing::snapshot::snapshot(&zstd::bulk::compress(&sound, 1).unwrap())
    );
    assert!((0..sound.len()).all(|len| !fuzzing::snapshot::snapshot(&sound[..len])));
    for _ in 0..2000 {
        let mut changed = sound.clone();
        changed[random.within(0..sound.len())] = random.pick(b"0179-\"/{}[],\n\\\xff");
        fuzzing::snapshot::snapshot(&changed);
    }
}
