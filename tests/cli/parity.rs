//! `--parity` and `repair`.

use crate::sandbox::{Sandbox, pattern};
use crate::ssh_keys::add_sample_key;
use crate::strace::{Paused, has_strace, injecting};

const LEN: usize = 3 << 20;
/// How many blocks that can lose at 5%.
const LIMIT: usize = 39;

/// With `f.aegis` at 5%, a copy of that as `whole`, and no `f`.
fn with_parity() -> Sandbox {
    let sandbox = Sandbox::with_plaintext(LEN);
    sandbox.sh("aegis-enc encrypt -k k --parity 5% --rm f && cp f.aegis whole").ok().silently();
    sandbox
}

fn overwrite(sandbox: &Sandbox, name: &str, first: usize, blocks: usize) {
    sandbox
        .sh(&format!("dd if=/dev/urandom of={name} bs=4K seek={first} count={blocks} conv=notrunc"))
        .ok();
}

#[test]
fn a_damaged_file_is_read_exactly_and_says_how_to_mend_it() {
    let sandbox = with_parity();
    sandbox.refuses("repair f.aegis", 0, "").silently();
    sandbox.refuses(
        "repair --check -v f.aegis",
        0,
        "intact; each stretch of it can lose 39 blocks",
    );
    sandbox.run("verify -k k f.aegis").ok().silently();
    overwrite(&sandbox, "f.aegis", 0, LIMIT);
    let findings =
        "39 blocks (156 KiB) damaged; the worst stretch has lost 156 KiB, and can lose 156 KiB";
    for read in [
        "aegis-enc decrypt -k k -c f.aegis",
        "cat f.aegis | aegis-enc decrypt -k k",
        "aegis-enc decrypt -k k f.aegis --exec cat",
    ] {
        sandbox
            .sh(read)
            .ok()
            .says(findings)
            .says("exactly")
            .says("hint: `aegis-enc repair ")
            .prints(pattern(LEN));
    }
    sandbox.run("decrypt -k k -c --offset 5 --length 9 f.aegis").ok().prints(&pattern(14)[5..]);
    sandbox.run("decrypt -k k -c --strict f.aegis").exits(1);
    assert_eq!(sandbox.run("inspect --json f.aegis").ok().json()["parity"], 5);
    for check in ["verify -k k f.aegis", "repair --check f.aegis", "repair --check < f.aegis"] {
        sandbox.refuses(check, 8, findings).says("can repair all of it");
    }

    sandbox.sh("chmod 604 f.aegis; touch -d @1234567890.5 f.aegis; chown 5:6 f.aegis || true").ok();
    let details = || sandbox.sh("stat -c '%a %y %u %g' f.aegis").stdout();
    let before = details();
    sandbox.run("repair f.aegis").ok().says(findings).says("repaired");
    assert!(sandbox.read("f.aegis") == sandbox.read("whole") && details() == before);
}

#[test]
fn damage_to_the_parity_alone_is_noticed_too() {
    let sandbox = with_parity();
    let blocks = sandbox.read("whole").len() / 4096;
    overwrite(&sandbox, "f.aegis", blocks - 9, 2);
    sandbox.sh("head -c -5000 whole > cut.aegis").ok();
    for name in ["f.aegis", "cut.aegis"] {
        sandbox.run(&format!("decrypt -k k -c {name}")).ok().says("2 blocks");
        sandbox.refuses(&format!("verify -k k {name}"), 8, "2 blocks");
    }
    sandbox.run("repair --recursive .").ok().says("2 files");
    assert!(sandbox.read("cut.aegis") == sandbox.read("whole"));
}

#[test]
fn beyond_repair_nothing_changes_and_salvage_gets_the_rest() {
    let sandbox = with_parity();
    overwrite(&sandbox, "f.aegis", 100, LIMIT + 1);
    for command in
        ["repair", "repair --check", "verify -k k", "decrypt -k k", "rekey -k k --new-key other"]
    {
        sandbox.refuses(&format!("{command} f.aegis"), 4, "--salvage");
    }
    let mut expected = pattern(LEN);
    expected[6 << 16..9 << 16].fill(0);
    sandbox
        .run("decrypt -k k -c --salvage f.aegis")
        .exits(6)
        .says("cannot repair all")
        .prints(expected);
    overwrite(&sandbox, "f.aegis", 0, 1);
    sandbox.refuses("decrypt -k k f.aegis", 4, "its header is lost");

    sandbox
        .sh("echo more | cat whole - > long.aegis; cp whole fair.aegis; aegis-enc encrypt -k k pw")
        .ok();
    for command in ["repair", "repair --check", "verify -k k", "decrypt -k k", "inspect"] {
        sandbox.refuses(&format!("{command} long.aegis"), 4, "appended");
    }
    sandbox.run("decrypt -k k -c --salvage long.aegis").exits(6).prints(pattern(LEN));
    sandbox.refuses("repair --check pw.aegis", 1, "it has no parity");
    sandbox.refuses("repair pw", 4, "not an aegis-enc file");
    overwrite(&sandbox, "fair.aegis", 7, 1);
    sandbox.refuses("repair --check fair.aegis pw.aegis", 1, "2 failed");
}

#[test]
fn the_option_is_checked() {
    let sandbox = Sandbox::with_plaintext(100);
    for value in ["0", "51", "2.5", "none", "5 -a"] {
        sandbox.refuses(&format!("encrypt -k k --parity {value} f"), 2, "--parity");
    }
    sandbox.run("encrypt -k k -a f").ok();
    sandbox.refuses(
        "rekey -k k --new-key k --parity 5 f.aegis",
        2,
        "--parity cannot be used with armor",
    );
}

#[test]
fn rekey_keeps_changes_or_drops_the_parity_and_leaves_the_damage_behind() {
    let sandbox = with_parity();
    overwrite(&sandbox, "f.aegis", 3, 2);
    for (option, percent) in [
        ("", Some(5)),
        ("--parity 50", Some(50)),
        ("--parity none", None),
        ("", None),
        ("--parity 1", Some(1)),
    ] {
        let rekey = sandbox.run(&format!("rekey -k k --new-key k {option} f.aegis")).ok();
        assert_eq!(rekey.stderr().contains("2 blocks"), percent == Some(5));
        assert_eq!(sandbox.run("inspect --json f.aegis").ok().json()["parity"].as_u64(), percent);
        sandbox.run("decrypt -k k -c f.aegis").ok().silently().prints(pattern(LEN));
    }
}

#[test]
fn a_mirror_is_rewritten_when_its_parity_changes_or_is_cut() {
    let sandbox = Sandbox::new();
    sandbox.write("tree/f", pattern(9000));
    sandbox.sh("touch -d yesterday tree/f").ok();
    let update = |option: &str, written| {
        let run = sandbox
            .run(&format!("encrypt -k k {option} --update --recursive tree --output-dir out"));
        run.ok().says(&format!(": {written} file"));
    };
    for (option, written) in
        [("", 1), ("--parity 5", 1), ("--parity 5", 0), ("", 1), ("--parity 9", 1)]
    {
        update(option, written);
    }
    sandbox.sh("truncate -s -1 out/tree/f.aegis; touch -r tree/f out/tree/f.aegis").ok();
    update("--parity 9", 1);
}

#[test]
fn a_signed_archive_heals() {
    let sandbox = Sandbox::new();
    add_sample_key(&sandbox, "me", "ed25519");
    sandbox.sh("mkdir t; head -c 17M /dev/urandom > t/large; echo small > t/small; aegis-enc pack -k k --sign me --parity 5 -o a t").ok();
    overwrite(&sandbox, "a", 0, 128);
    for (top, unpack) in [("file", "aegis-enc unpack a"), ("pipe", "cat a | aegis-enc unpack -")] {
        sandbox.sh(&format!("{unpack} -k k --signer me.pub -C {top}")).ok().says("128 blocks");
        assert!(sandbox.tree(&format!("{top}/t")) == sandbox.tree("t"));
    }
    sandbox.run("list -k k --signer me.pub a").ok().prints("t/\nt/large\nt/small\n");
}

/// btrfs has a checksum for each sector, and gives EIO for one that was changed behind its back.
#[test]
fn sectors_that_give_eio_are_repaired() {
    let source = with_parity();
    if !source
        .can("truncate -s 200M image; mkdir disk; mkfs.btrfs -q image && mount -o loop image disk")
    {
        return;
    }
    source.sh("cp whole disk/f.aegis; umount disk").ok();
    let (mut image, whole) = (source.read("image"), source.read("whole"));
    for block in [0, 1, 77, 400, whole.len() / 4096 - 1] {
        let at = memchr::memmem::find(&image, &whole[block * 4096..][..4096]).unwrap();
        image[at + 1000] ^= 1;
    }
    source.write("image", image);
    let run = source.sh("mount -o loop image disk; trap 'umount disk' EXIT
        if cat disk/f.aegis > /dev/null; then exit 1; fi
        aegis-enc decrypt -k k -c disk/f.aegis && aegis-enc repair disk/f.aegis && cmp disk/f.aegis whole");
    run.ok().says("Input/output error").says("5 blocks").says("repaired").prints(pattern(LEN));
}

#[test]
fn a_repair_that_is_killed_or_overtaken_loses_nothing() {
    for file_system in ["ext4", "exfat"] {
        let Some(sandbox) = Sandbox::on(file_system, 64).filter(has_strace) else { continue };
        sandbox.write("f", pattern(LEN));
        sandbox.sh("aegis-enc encrypt -k k --parity 5 f && cp f.aegis whole").ok();
        overwrite(&sandbox, "f.aegis", 0, 3);
        let (whole, damaged) = (sandbox.read("whole"), sandbox.read("f.aegis"));
        for fault in ["writev:signal=KILL:when=9", "fsync:error=EIO", "/^rename:error=EIO"] {
            assert!(
                !sandbox
                    .sh(&format!("{} aegis-enc repair f.aegis", injecting(fault)))
                    .output
                    .status
                    .success()
            );
            assert!(sandbox.read("f.aegis") == damaged, "{file_system}, {fault}");
        }
        let paused = Paused::after(&sandbox, "fsync", 1, "repair f.aegis").unwrap();
        sandbox.run("repair f.aegis").ok();
        assert!(sandbox.read("f.aegis") == whole);
        sandbox.run("encrypt -k other -f f").ok();
        paused.resume().exits(1).says("changed");
        sandbox.run("verify -k other f.aegis").ok();
    }
}

#[test]
fn small_files_that_are_cut_or_mixed_give_what_can_be_told_to_be_theirs() {
    let sandbox = Sandbox::with_plaintext(6000);
    let script = "echo tiny > t; aegis-enc encrypt -k k --parity 5 f t
        head -c 4000 t.aegis > cut.aegis
        dd if=t.aegis of=f.aegis bs=4K count=2 conv=notrunc";
    sandbox.sh(script).ok();
    // Each file has two blocks there, but only one of the two has this length.
    let read = sandbox.run("decrypt -k k -c f.aegis");
    read.ok().says("2 of them overwritten").prints(pattern(6000));

    sandbox.sh("cat cut.aegis | aegis-enc repair --check").exits(4);
    sandbox.refuses("decrypt -k k -c cut.aegis", 4, "too few of its first blocks");
    sandbox.run("decrypt -k k -c --salvage cut.aegis").exits(6).prints(b"tiny\n");
}

#[test]
fn a_newer_file_written_over_the_start_is_never_repaired_away() {
    let sandbox = with_parity();
    let overwrite = |options: &str| {
        let new = format!("echo new | aegis-enc encrypt -k k -f -o new {options}");
        sandbox.sh(&format!("{new}; cp whole f.aegis; dd if=new of=f.aegis conv=notrunc")).ok();
    };
    overwrite("--parity 5");
    for command in ["repair", "repair --check", "verify -k k", "decrypt -k k -c"] {
        sandbox.refuses(&format!("{command} f.aegis"), 4, "head -c 12288").prints("");
    }
    sandbox.sh_refuses("cat f.aegis | aegis-enc decrypt -k k", 4, "written whole over").prints("");
    sandbox.sh("head -c 12288 f.aegis | aegis-enc decrypt -k k").ok().prints("new\n");
    sandbox.run("decrypt -k k --salvage -c f.aegis").exits(6).prints(pattern(LEN));

    for options in ["", "--armor"] {
        overwrite(options);
        sandbox.refuses("repair f.aegis", 4, "starts as another encrypted file");
        sandbox
            .sh("head -c 64 /dev/zero | dd of=f.aegis conv=notrunc; aegis-enc repair f.aegis")
            .ok();
        assert!(sandbox.read("f.aegis") == sandbox.read("whole"));
    }
}
