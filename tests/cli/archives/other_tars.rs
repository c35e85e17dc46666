//! GNU tar and bsdtar restore what we write, and we what they write.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, PermissionsExt, lchown, symlink};

use proptest::prelude::Rng;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};

use super::description::{EVERYTHING, Kept, describe_only};
use super::{assert_same, describe, has_its_tar, noise, plain_tar, seeded};
use crate::attributes::{can_set_attribute, set_attribute};
use crate::sandbox::Sandbox;

const BASICS: Kept = Kept { nanoseconds: false, attributes: false };
const GNU_TAR: &str = "tar --xattrs --warning=no-unknown-keyword --warning=no-timestamp";

fn sandbox() -> Option<Sandbox> {
    Some(Sandbox::new())
        .filter(|it| it.can("test $UID = 0") && can_set_attribute(&it.path("k"), "user.a", b"b"))
}

/// Makes the tree `t`. A `modest` one has only what ustar can hold.
pub fn grow_tree(sandbox: &Sandbox, seed: u8, is_modest: bool) {
    let mut random = seeded(seed);
    let mut below = |limit: usize| random.next_u32() as usize % limit;
    let (long, decomposed) = ("long ".repeat(30), "e\u{301}".repeat(50));
    let raw = [&[0xff; 120][..], b"\n\\=%"].concat();
    let stems = [
        b"a",
        &b"-b c"[..],
        "é".as_bytes(),
        b"\xfe\x1b\n",
        long.as_bytes(),
        decomposed.as_bytes(),
        &raw,
    ];
    let stems = &stems[..if is_modest { 4 } else { 7 }];
    let (mut directories, mut files, mut links) = (vec![sandbox.path("t")], Vec::new(), Vec::new());
    fs::create_dir(&directories[0]).unwrap();
    for number in 0..80 {
        let name = [stems[below(stems.len())], number.to_string().as_bytes()].concat();
        let path = directories[below(directories.len())].join(OsStr::from_bytes(&name));
        match below(10) {
            0 | 1 => directories.push(fs::create_dir(&path).map(|()| path).unwrap()),
            2 => links.push(
                symlink(OsStr::from_bytes(&[b"../", stems[below(stems.len())]].concat()), &path)
                    .map(|()| path)
                    .unwrap(),
            ),
            3 if !files.is_empty() => fs::hard_link(&files[below(files.len())], path).unwrap(),
            4 => {
                let (file, len) = (File::create(&path).unwrap(), below(8 << 20) + 5000);
                (0..below(40)).for_each(|_| file.write_all_at(b"data", below(len) as u64).unwrap());
                files.push(
                    file.set_len((len - below(2) * (len % 4096)) as u64).map(|()| path).unwrap(),
                );
            }
            _ => files.push(
                fs::write(&path, noise(number, [0, 1, 511, 512, 513, 300_000][below(6)]))
                    .map(|()| path)
                    .unwrap(),
            ),
        }
    }
    for path in files.iter().chain(&links).chain(&directories) {
        let id = [0, 1, 4711, 3_000_000][below(if is_modest { 3 } else { 4 })];
        lchown(path, Some(id), Some(id)).unwrap();
        if !path.is_symlink() {
            fs::set_permissions(path, Permissions::from_mode(below(0o10000) as u32)).unwrap();
        }
        if !path.is_symlink() && !is_modest && below(3) == 0 {
            let name = ["user.a", "user.b c", "user.é"][below(3)];
            set_attribute(path, name, &[b"\n=\0", &noise(seed, below(200))[..]].concat());
        }
        // bsdtar 3.6 gets a fraction before 1970 wrong.
        let (tv_sec, tv_nsec) =
            [(1_700_000_000, below(1_000_000_000)), (0, 0), (-86_400, 0), (9_000_000_000, 1)]
                [below(if is_modest { 2 } else { 4 })];
        let time = Timespec { tv_sec, tv_nsec: tv_nsec as i64 };
        utimensat(
            CWD,
            path,
            &Timestamps { last_access: time, last_modification: time },
            AtFlags::SYMLINK_NOFOLLOW,
        )
        .unwrap();
    }
}

fn blocks(sandbox: &Sandbox, path: &str) -> u64 {
    sandbox.sh(&format!("du -s {path} | cut -f1")).ok().stdout().trim().parse().unwrap()
}

/// Packs `tree`, which is in `parent`, and has each program restore it.
fn check_ours(sandbox: &Sandbox, parent: &str, tree: &str) {
    let (ours, source) =
        ("aegis-enc unpack -k k --same-owner --no-sync", format!("{parent}/{tree}"));
    sandbox
        .sh(&format!("here=$PWD; cd {parent}; aegis-enc pack -k $here/k -o $here/a {tree}"))
        .ok();
    let wanted = describe(sandbox, &source);
    sandbox.write("plain.tar", plain_tar(sandbox));
    let restorers = [
        format!("{ours} a"),
        format!("cat a | {ours} -j 1 -"),
        format!("{GNU_TAR} -xpf plain.tar"),
        "LC_ALL=C.UTF-8 bsdtar -xpf plain.tar".into(),
    ];
    for (index, restorer) in restorers.iter().filter(|it| has_its_tar(sandbox, it)).enumerate() {
        sandbox.sh(&format!("mkdir ours{index}; {restorer} -C ours{index}")).ok();
        let restored = format!("ours{index}/{tree}");
        assert_same(&wanted, &describe(sandbox, &restored), restorer);
        assert!(
            blocks(sandbox, &restored) < 2 * blocks(sandbox, &source),
            "{restorer} filled holes"
        );
    }
}

/// Each writer comes with the details that its format keeps.
fn check_theirs(sandbox: &Sandbox, parent: &str, tree: &str, writers: &[(&str, Kept)]) {
    for (index, (writer, kept)) in writers.iter().enumerate() {
        if !has_its_tar(sandbox, writer) {
            continue;
        }
        let write = format!("LC_ALL=C.UTF-8 {writer} -cf - -C {parent} {tree}");
        let mut archive: Vec<u8> = sandbox.sh(&write).ok().output.stdout;
        if index % 2 == 1 {
            archive = zstd::encode_all(&archive[..], zstd::DEFAULT_COMPRESSION_LEVEL).unwrap();
        }
        sandbox.write("theirs", archive);
        let unpack = format!("aegis-enc unpack -k k --same-owner --no-sync -C theirs{index} -");
        sandbox.sh(&format!("aegis-enc encrypt -k k -c theirs | {unpack}")).ok();
        let wanted = describe_only(sandbox, &format!("{parent}/{tree}"), *kept);
        let got = describe_only(sandbox, &format!("theirs{index}/{tree}"), *kept);
        assert_same(&wanted, &got, writer);
    }
}

#[test]
fn seeded_trees_come_back_exactly_whoever_packs_and_unpacks() {
    for seed in 0..3 {
        let Some(sandbox) = sandbox() else { return };
        grow_tree(&sandbox, seed, false);
        check_ours(&sandbox, ".", "t");
        let pax = |version| format!("tar --xattrs -H pax --sparse-version={version}");
        let writers = [
            ("tar -H gnu -S", BASICS),
            ("tar -H oldgnu", BASICS),
            (&pax("0.0"), EVERYTHING),
            (&pax("0.1"), EVERYTHING),
            (&pax("1.0"), EVERYTHING),
            // bsdtar 3.6 shortens the long names of sparse files under this option.
            ("bsdtar --format pax --no-read-sparse --options hdrcharset=BINARY", EVERYTHING),
        ];
        check_theirs(&sandbox, ".", "t", &writers);
    }
}

#[test]
fn ustar_and_bsdtars_other_formats_are_read_too() {
    let Some(sandbox) = sandbox() else { return };
    grow_tree(&sandbox, 9, true);
    let writers =
        ["tar -H ustar", "bsdtar --format ustar", "bsdtar --format gnutar", "bsdtar --format pax"];
    check_theirs(&sandbox, ".", "t", &writers.map(|it| (it, BASICS)));
}

#[test]
fn a_real_tree_comes_back_exactly() {
    let Some(sandbox) = sandbox().filter(|it| it.can("type bsdtar; test -d /usr/share/doc")) else {
        return;
    };
    check_ours(&sandbox, "/usr/share", "doc");
    check_theirs(
        &sandbox,
        "/usr/share",
        "doc",
        &[("tar", BASICS), ("bsdtar --format pax", EVERYTHING)],
    );
}
