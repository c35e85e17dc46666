//! The files that count as a source's contents, for a backup, a mirror and their proof.

use std::thread;
use std::time::Duration;

use crate::sandbox::Sandbox;
use crate::strace::{Paused, with_strace};

const MIRROR: &str = "aegis-enc encrypt -k k --recursive --update --delete t -C m";

#[test]
fn a_mirror_keeps_the_last_copy_of_a_file_that_was_encrypted_in_place() {
    let sandbox = Sandbox::new();
    let script =
        format!("mkdir t; cp pw k t; {MIRROR}; aegis-enc encrypt -k k --rm t/pw; {MIRROR}");
    sandbox.sh(&script).ok();
    sandbox.run("decrypt -k k -c m/t/pw.aegis").ok().prints("open sesame\n");
}

#[test]
fn a_mirror_sees_an_edit_that_keeps_the_size_and_time() {
    let sandbox = Sandbox::new();
    for text in ["old", "new"] {
        sandbox
            .sh(&format!("mkdir -p t; echo {text} > t/f; touch -d 2020-01-01 t/f; {MIRROR}"))
            .ok();
        // The change time must be able to show the order.
        thread::sleep(Duration::from_millis(20));
    }
    sandbox.run("decrypt -k k -c m/t/f.aegis").ok().prints("new\n");
    sandbox.sh_refuses(MIRROR, 0, "1 skipped");
}

#[test]
fn a_source_that_is_a_link_is_followed_among_others() {
    let sandbox = Sandbox::new();
    sandbox.write("disk/photos/only", "cat");
    sandbox.sh("ln -s disk/photos photos; aegis-enc backup -k k pw photos --to h").ok();
    sandbox.run("restore -k k h -c photos/only").ok().prints("cat");
    sandbox.run("verify -k k h --strict --against pw --against photos").ok();
    sandbox.sh("rm -r disk").ok();
    sandbox.refuses("pack -k k pw photos -o a", 1, "photos: cannot open");
}

#[test]
fn a_link_that_is_asked_for_is_not_printed_as_an_empty_file() {
    let sandbox = Sandbox::new();
    sandbox.write("t/real", "rows");
    sandbox.sh("ln -s real t/current; aegis-enc backup -k k t --to h").ok();
    sandbox.run("pack -k k t -o a").ok();
    for reader in ["unpack -k k -c a", "restore -k k -c h"] {
        sandbox.refuses(
            &format!("{reader} ./t/current"),
            1,
            "t/current: is a symbolic link to real",
        );
        sandbox.run(&format!("{reader} t")).ok().prints("rows");
    }
}

#[test]
fn a_file_is_read_to_its_end_whatever_size_it_states() {
    let sandbox = Sandbox::new();
    for file in ["/proc/version", "/sys/devices/system/cpu/possible"] {
        let contents = sandbox.read(file);
        let script = format!(
            "rm -rf h $XDG_STATE_HOME/*; aegis-enc backup -k k {file} --to h; aegis-enc pack -k k {file} -fo a"
        );
        sandbox.sh(&script).ok().silently();
        for backup in ["a", "h"] {
            sandbox.run(&format!("unpack -k k -c {backup}")).ok().prints(&contents);
            sandbox.run(&format!("verify -k k {backup} --against {file}")).ok();
        }
    }
}

#[test]
fn a_file_that_is_rewritten_while_it_is_packed_spoils_no_archive() {
    let Some(sandbox) = with_strace(1000) else { return };
    let paused = Paused::at_file(&sandbox, "preadv", "f", "pack -j1 -k k f -o a").unwrap();
    sandbox.write("f", "short and new");
    paused.resume().ok().silently();
    sandbox.run("unpack -k k -c a").ok().prints("short and new");

    sandbox.write("f", vec![1; 9 << 20]);
    let paused = Paused::at_file(&sandbox, "preadv", "f", "pack -j1 -k k f -fo a").unwrap();
    sandbox.write("f", vec![2; 9 << 20]);
    paused.resume().exits(1).says("may mix two versions");
    sandbox.run("unpack -k k -c a").ok().prints("short and new");
}

#[test]
fn the_proof_finds_a_source_however_it_is_spelled() {
    let sandbox = Sandbox::new();
    sandbox.write("up/s/f", "text");
    sandbox.sh("ln -s up/s link").ok();
    let spellings =
        [(".", "up/s"), (".", "$PWD/up/s"), ("up", "s"), ("up/s", "."), ("up/s", "../s")];
    for (directory, source) in spellings {
        let make = format!(
            "top=$PWD; rm -rf h $XDG_STATE_HOME/*; cd {directory}; export AEGIS_ENC_KEY_FILE=$top/k
            aegis-enc backup {source} --to $top/h; aegis-enc pack {source} -fo $top/a"
        );
        sandbox.sh(&make).ok();
        for (directory, source) in spellings.into_iter().chain([(".", "link")]) {
            let verify = format!("aegis-enc verify -k $top/k $top/$backup --against {source}");
            sandbox
                .sh(&format!("top=$PWD; cd {directory}; for backup in h a; do {verify}; done"))
                .ok();
        }
    }
}

#[test]
fn the_proof_stays_on_one_file_system_and_warns_of_a_key_in_the_source() {
    let Some(sandbox) = Sandbox::on("tmpfs", 16) else { return };
    let script = "mkdir -p s/mnt; cp k s; mount -t tmpfs none s/mnt; trap 'umount s/mnt' EXIT
        cp pw s/mnt; aegis-enc backup -k k --one-file-system s --to h
        aegis-enc verify -k s/k h --against s --one-file-system";
    sandbox.sh(script).ok().says("s/k: warning: it opens the backup");
}

#[test]
fn a_tree_that_is_too_deep_gets_one_message() {
    let sandbox = Sandbox::new();
    let deep = "d/".repeat(1023);
    sandbox.sh(&format!("mkdir -p {deep}d/{{x,y}}/z; touch {deep}d/{{f,x/f,y/z/f}}")).ok();
    let said = sandbox.run("pack -k k d").exits(1).stderr();
    assert_eq!(said.matches("1,024 levels").count(), 1, "{said}");
}

#[test]
fn a_shortage_of_memory_is_an_error_and_no_abort() {
    let sandbox = Sandbox::with_plaintext(9 << 20);
    let mut failures = 0;
    for mib in (24..90).step_by(3) {
        let run = sandbox.sh(&format!("ulimit -v {}; aegis-enc pack -j2 -k k f -fo a", mib << 10));
        // With too little, the system cannot even load the program.
        if run.output.status.code() == Some(1) {
            run.says("out of memory");
            failures += 1;
        } else {
            assert!(run.output.status.success() || failures == 0, "{mib} MiB: {}", run.stderr());
            run.never_says("memory allocation");
        }
    }
    assert!(failures > 0);
}
