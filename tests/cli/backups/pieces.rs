//! Large files, interrupted runs and programs' output.

use std::os::unix::fs::MetadataExt;

use super::{BACKUP, add_key_pair, assert_restores, history_len, parts, snapshots, with_tree};
use crate::archives::noise;
use crate::sandbox::Sandbox;
use crate::strace::{has_strace, injecting};

const LEN: usize = 12 << 20;

fn with_image() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("t/image", noise(1, LEN));
    sandbox.run(BACKUP).ok().silently();
    sandbox
}

#[test]
fn only_the_pieces_around_an_edit_are_stored() {
    let sandbox = with_image();
    let old = noise(1, LEN);
    for (name, edited) in [
        ("t/image", [&old[..5 << 20], b"inserted", &old[5 << 20..]].concat()),
        ("t/image", [&old[..1 << 20], &old[(1 << 20) + 9000..], b"appended"].concat()),
        ("t/copy", [b"prefix", &old[..]].concat()),
    ] {
        let before = history_len(&sandbox);
        sandbox.write(name, edited);
        sandbox.run(&format!("{BACKUP} -n")).ok().never_says("warning");
        sandbox.run(BACKUP).ok().silently();
        assert!(history_len(&sandbox) - before < LEN as u64 / 2, "{name}");
        assert_restores(&sandbox, "k");
    }
    sandbox.run("verify -k k h").ok();
    sandbox.run("restore -k k h -j 1 --at 000001 -c").ok().prints(old);
    assert!(
        !sandbox
            .sh(&format!("mv t/copy t/moved; aegis-enc {BACKUP} -n"))
            .ok()
            .stdout()
            .contains("pack")
    );
}

#[test]
fn holes_zeros_and_repeats_come_back_as_they_were() {
    let sandbox = Sandbox::new();
    sandbox.write("block", noise(1, 3 << 20));
    sandbox.sh("mkdir t; cat block block block > t/repeats; head -c 5M /dev/zero > t/zeros; truncate -s 9M t/hole
        truncate -s 4M t/mixed; cat block >> t/mixed; truncate -s 20M t/mixed; echo x >> t/mixed; truncate -s 30M t/mixed").ok();
    sandbox.run(BACKUP).ok().silently();
    assert!(history_len(&sandbox) < 9 << 20);
    assert_restores(&sandbox, "k");
    let blocks = |path: &str| sandbox.path(path).metadata().unwrap().blocks();
    assert!(blocks("out/t/mixed") <= blocks("t/mixed") + 2048);
    sandbox.run("restore -k k h -c t/mixed").ok().prints(sandbox.read("t/mixed"));
}

#[test]
fn every_part_has_a_padme_length() {
    let sandbox = with_image();
    sandbox.sh(&format!("echo small > t/small; aegis-enc {BACKUP}")).ok();
    for part in parts(&sandbox) {
        let len = sandbox.run(&format!("inspect --json {part}")).ok().json()["plaintext_size"]
            .as_u64()
            .unwrap();
        assert!(len.ilog2() - len.trailing_zeros() <= len.ilog2().ilog2() + 1, "{len}");
    }
}

#[test]
fn a_lost_piece_is_never_released_and_salvage_gives_the_rest() {
    let sandbox = with_image();
    sandbox.flip_byte(&parts(&sandbox)[0], 6 << 20);
    let printed = sandbox.run("restore -k k h -c").exits(4).says("t/image: lost").output.stdout;
    assert!(printed.len() < 6 << 20 && noise(1, LEN).starts_with(&printed));
    sandbox.run("restore -k k h t/image -c --salvage").exits(6);
    sandbox.run("restore -k k h t/image --exec touch started").exits(4);
    sandbox.run("restore -k k h -C out --salvage").exits(6).says("t/image.partial");
    assert!(!sandbox.has("out/t/image") && !sandbox.has("started"));
    let remains = sandbox.read("out/t/image.partial");
    let differing = remains.iter().zip(noise(1, LEN)).filter(|(got, wanted)| *got != wanted);
    assert!(
        remains.len() == LEN
            && differing.clone().count() <= 2 << 20
            && differing.clone().all(|(got, _)| *got == 0)
    );
}

#[test]
fn verify_fails_a_piece_whose_marker_misstates_its_length() {
    /// The last byte of the frame's length in the part's first marker.
    const LENGTH_END: usize = 45;
    let sandbox = with_image();
    let part = &parts(&sandbox)[0];
    let mut plaintext = sandbox.run(&format!("decrypt -k k -c {part}")).ok().output.stdout;
    plaintext[LENGTH_END] ^= 1;
    sandbox.write("changed", plaintext);
    sandbox.run(&format!("encrypt -k k changed -f -o {part}")).ok();
    sandbox.run("restore -k k h -c").exits(4).says("t/image: lost");
    sandbox.run("verify -k k h").exits(4).says("t/image: lost");
}

#[test]
fn nothing_of_a_swapped_part_is_printed() {
    for len in [10, 2 << 20] {
        let sandbox = Sandbox::new();
        for seed in [1, 2] {
            sandbox.write("t/f", noise(seed, len));
            sandbox.run(BACKUP).ok();
        }
        sandbox.sh(&format!("cp {}", parts(&sandbox).join(" "))).ok();
        sandbox.run("restore -k k h -c").exits(4).prints("");
        sandbox.run("verify -k k h").exits(4).says("t/f: lost");
    }
}

#[test]
fn data_that_stays_is_not_copied_every_other_night() {
    let sandbox = Sandbox::new();
    sandbox.write("t/still", noise(0, 500_000));
    for night in 1..=8 {
        sandbox.write("t/busy", noise(night, 600_000));
        sandbox.run(BACKUP).ok().silently();
    }
    assert!(history_len(&sandbox) < 8 * 640_000 + 2 * 530_000);
}

#[test]
fn a_run_reuses_the_parts_of_one_that_was_killed() {
    for (secrets, key) in [("-k k", "k"), ("-R me.pub", "me.key")] {
        let Some(sandbox) = Some(with_tree()).filter(has_strace) else { return };
        add_key_pair(&sandbox);
        sandbox.write("t/image", noise(1, 3 << 20));
        // The state, and then the two parts, get their names before the snapshot does.
        let backup = format!("aegis-enc backup {secrets} t --to h");
        sandbox.sh(&format!("{} {backup} || true", injecting("linkat:signal=KILL:when=4"))).ok();
        assert_eq!((parts(&sandbox).len(), snapshots(&sandbox).len()), (2, 0));
        sandbox.sh(&backup).ok().silently();
        assert_eq!((parts(&sandbox).len(), snapshots(&sandbox).len()), (2, 1));
        assert_restores(&sandbox, key);
    }
}

#[test]
fn a_run_with_other_keys_reuses_no_unfinished_part() {
    let Some(sandbox) = Some(with_tree()).filter(has_strace) else { return };
    sandbox
        .sh(&format!("{} aegis-enc {BACKUP} || true", injecting("linkat:signal=KILL:when=3")))
        .ok();
    assert_eq!(parts(&sandbox).len(), 1);
    sandbox.run("backup -k other t --to h").ok();
    assert_restores(&sandbox, "other");
}

#[test]
fn a_run_that_fills_the_disk_removes_its_own_parts() {
    let Some(disk) = Sandbox::on("tmpfs", 8) else { return };
    let sandbox = with_tree();
    let backup = format!("backup -k k t --to {:?}", disk.path("h"));
    sandbox.run(&backup).ok();
    let before = disk.tree("h");
    sandbox.write("t/zz-image", noise(1, 9 << 20));
    sandbox.write("t/new", noise(3, 500_000));
    sandbox.run(&backup).exits(1).says("No space left");
    if has_strace(&sandbox) {
        // This time both parts fit, and only the snapshot does not.
        sandbox.write("t/zz-image", noise(1, 2 << 20));
        let full = injecting("linkat:error=ENOSPC:when=3+");
        sandbox.sh(&format!("{full} aegis-enc {backup}")).exits(1).says("removed its own 2 parts");
    }
    assert!(disk.tree("h") == before);
}

#[test]
fn the_start_of_a_file_that_fails_is_stored_once() {
    let Some(sandbox) = Some(with_tree()).filter(has_strace) else { return };
    sandbox.write("t/image", noise(1, LEN));
    let failing = format!("{} -P $PWD/t/image", injecting("/^preadv:error=EIO:when=40+"));
    for night in 0..3 {
        sandbox.sh(&format!("echo {night} > t/notes; {failing} aegis-enc {BACKUP}")).exits(10);
        sandbox.run("prune -k k h --keep-last 1").ok();
    }
    sandbox.run("restore -k k h -c t/image").exits(1).prints("");
    assert!((4 << 20..7 << 20).contains(&history_len(&sandbox)));
    sandbox.run(BACKUP).ok();
    assert!(history_len(&sandbox) < LEN as u64 + (3 << 20));
    assert_restores(&sandbox, "k");
}

#[test]
fn a_programs_output_is_stored_only_if_it_succeeds() {
    let sandbox = Sandbox::new();
    sandbox.write("dump", noise(1, LEN));
    let backup = "backup -k k --to h --name shop.sql";
    sandbox.run(&format!("{backup} --exec cat dump")).ok().silently();
    sandbox.run(&format!("{backup} --exec sh -c 'echo first; cat dump'")).ok().silently();
    assert!(history_len(&sandbox) < LEN as u64 + (4 << 20));
    sandbox.refuses(&format!("{backup} --exec sh -c 'echo half; exit 3'"), 1, "status: 3");
    sandbox.refuses(&format!("{backup} --exec true"), 1, "--start-over");
    sandbox.refuses(&format!("{backup} -n --exec touch started"), 0, "");
    sandbox.refuses(
        "backup -k other --to h --name shop.sql --exec touch started",
        3,
        "does not open",
    );
    sandbox.refuses("backup -k k --to h --name other.sql --exec echo", 1, "is not given");
    for name in ["../x", "/x", "."] {
        sandbox.refuses(
            &format!("backup -k k --to h --name {name} --exec echo"),
            2,
            "plain file name",
        );
    }

    sandbox.run("restore -k k h shop.sql --at 000001 --exec cmp - dump").ok().silently();
    sandbox.run("restore -k k h --exec head -c 1").exits(1).says("without reading all");
    sandbox.run("restore -k k h -C out").ok();
    assert_eq!(sandbox.mode("out/shop.sql"), 0o600);
    sandbox.run(&format!("{backup} --start-over --exec true")).ok();
    sandbox.run("restore -k k h --exec wc -c").ok().prints("0\n");
}
