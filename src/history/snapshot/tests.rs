//! A snapshot's lines, and the hash of a file.

use crate::archive::{ContentHasher, Error};
use crate::fuzzing;
use crate::history::snapshot::Snapshot;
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
    assert_eq!(
        base16ct::lower::encode_string(&hasher.finish(12_289)),
        "2ed1b05d112a4e912eca2c77bcc3ba7cca1d1e8c18c8429e3327e3787494d3a5"
    );
}

const ID: &str = "000042-20261222T031500Z-9f3c1a7e";

fn lines() -> String {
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
fn each_broken_rule_is_damage_at_its_line() {
    let snapshot = Snapshot::parse_lines(lines().as_bytes()).unwrap();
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
        ("]}\n", "]}", 2),
    ] {
        let parsed = Snapshot::parse_lines(lines().replacen(sound, broken, 1).as_bytes());
        assert_eq!(parsed, Err(Error::Snapshot(line)), "{broken}");
    }
    let newer = lines().replace(r#""version":1,"id""#, r#""version":2,"name""#);
    assert_eq!(Snapshot::parse_lines(newer.as_bytes()), Err(Error::NewerSnapshot(2)));
}

#[test]
fn no_cut_is_a_snapshot_and_no_change_breaks_the_fuzz_target() {
    let sound = lines().into_bytes();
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
