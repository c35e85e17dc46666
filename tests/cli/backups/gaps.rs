//! Files that a backup cannot read or cannot trust, damage that heals, and what `prune` keeps for them.

use std::os::unix::net::UnixListener;

use super::{
    BACKUP, assert_restores, files, json_lines, parts, snapshots, with_clock, with_history,
    with_tree,
};
use crate::archives::{AS_A_USER, noise};
use crate::sandbox::Sandbox;
use crate::strace::{Paused, has_strace, injecting};

const PRUNE: &str = "prune -k k h --keep-last 1";

#[test]
fn prune_keeps_the_last_good_copy_and_restore_names_it() {
    let sandbox = with_history();
    if !sandbox.can(&format!("{AS_A_USER} true")) {
        return;
    }
    let good = snapshots(&sandbox).remove(0);
    for night in 2..5 {
        sandbox
            .sh(&format!("chmod 0 t/sub; echo {night} > t/notes; {AS_A_USER} aegis-enc {BACKUP}"))
            .exits(10);
        sandbox.run(PRUNE).ok().says("last good copy");
    }
    let run = sandbox.sh(&format!("{AS_A_USER} aegis-enc {BACKUP} --json")).exits(10);
    assert!(run.json()["snapshot"].is_null() && run.json()["complete"] == false);
    let advice = format!("--at {} has the last good copy", &good[2..34]);
    sandbox.run("restore -k k h -C all").exits(1).says(&advice);
    sandbox.run("restore -k k h -c t/sub/large").exits(1).says(&advice);
    sandbox.sh(&format!("chmod 700 t/sub; aegis-enc {BACKUP}; aegis-enc {PRUNE}")).ok();
    assert_eq!(snapshots(&sandbox).len(), 1);
}

#[test]
fn a_mount_that_is_absent_makes_every_snapshot_incomplete() {
    let sandbox = with_tree();
    if !sandbox.can(&format!(
        "mkdir -p t/sub/disk; unshare -m mount -t tmpfs none t/sub/disk; {AS_A_USER} true"
    )) {
        return;
    }
    let mounted = format!(
        "unshare -m sh -ec 'mount -t tmpfs none t/sub/disk; echo photo > t/sub/disk/photo; aegis-enc {BACKUP}'"
    );
    sandbox.sh(&mounted).ok().silently();
    // The disk fails before it goes, and then a program writes into its mount point.
    sandbox.sh(&format!("chmod 0 t/sub; {AS_A_USER} aegis-enc {BACKUP}")).exits(10);
    for change in ["chmod 755 t/sub", "touch t/sub/disk/stray"] {
        sandbox
            .sh(&format!("{change}; aegis-enc {BACKUP}"))
            .exits(10)
            .says("used to be mounted here");
        sandbox.run(PRUNE).ok();
    }
    sandbox.run("restore -k k h -c t/sub/disk/photo --at 000001").ok().prints("photo\n");
    let bound = format!(
        "unshare -m sh -ec 'mount --bind t/empty t/sub/disk; touch t/empty/a; aegis-enc {BACKUP}'"
    );
    sandbox.sh(&format!("{bound}; aegis-enc {BACKUP}")).exits(10);
    sandbox.sh(&format!("{bound}; mv t/empty/a t/sub/disk; aegis-enc {BACKUP}")).ok();
    for remedy in ["--start-over", "--exclude disk"] {
        sandbox.sh(&format!("rm -f t/sub/disk/*; {mounted}")).ok();
        sandbox.run(BACKUP).exits(10);
        sandbox.run(&format!("{BACKUP} {remedy}")).ok().silently();
    }
}

#[test]
fn a_file_that_changes_is_read_again_and_one_that_only_grows_is_not_torn() {
    for len in [300_000, 3_000_000] {
        let Some(sandbox) = Some(with_tree()).filter(has_strace) else { return };
        let old = noise(1, len);
        let grown = [&old[..], b"more"].concat();
        let rewritten_and_grown = noise(2, len + 4);
        for (new, stored) in [
            (&noise(3, len), &noise(3, len)),
            (&grown, &old),
            (&rewritten_and_grown, &rewritten_and_grown),
        ] {
            sandbox.write("t/db", &old);
            // The first read only looks for bytes past the end, so the pause comes with the second.
            let paused = Paused::at_nth_on_file(
                &sandbox,
                "/^preadv",
                2,
                "t/db",
                &format!("{BACKUP} -j 1 --full"),
            )
            .unwrap();
            sandbox.write("t/db", new);
            paused.resume().ok().silently();
            sandbox.run("restore -k k h -c t/db").ok().silently().prints(stored);
        }
        sandbox.run("verify -k k h").ok();
    }
}

#[test]
fn a_file_that_keeps_changing_is_stored_and_marked() {
    let Some(sandbox) = Some(with_history()).filter(has_strace) else { return };
    let script = format!(
        "while :; do printf x | dd of=t/sub/large conv=notrunc status=none; done & trap 'kill $!' EXIT; sleep .2
        {} -P $PWD/t/sub/large aegis-enc {BACKUP}",
        injecting("/^preadv:delay_exit=400000")
    );
    sandbox.sh(&script).exits(10).says("may mix two versions");
    sandbox.run(PRUNE).ok().says("last good copy");
    sandbox.run("restore -k k h -C out").ok().says("warning: kept changing").says("--at 000001");
    assert!(sandbox.read("out/t/sub/large").starts_with(b"x"));
    sandbox.run(BACKUP).ok().silently();
    assert_restores(&sandbox, "k");
}

#[test]
fn a_file_is_read_again_until_ten_minutes_have_passed() {
    let Some(sandbox) =
        Some(with_history()).filter(|sandbox| has_strace(sandbox) && sandbox.can("type faketime"))
    else {
        return;
    };
    let is_read = |clock: &str| {
        let trace = format!(
            "strace -f -qq -o trace -e trace=/^preadv -P $PWD/t/notes env {}",
            with_clock(clock)
        );
        sandbox.sh(&format!("{trace} aegis-enc {BACKUP}")).ok();
        (sandbox.sh("grep -c pread trace || true").stdout() != "0\n", snapshots(&sandbox).len())
    };
    assert_eq!(["+5m", "+11m", "+12m"].map(is_read), [(true, 1), (true, 2), (false, 2)]);
}

#[test]
fn an_edit_that_leaves_no_trace_on_exfat_is_stored_unless_times_are_trusted() {
    let Some(sandbox) = Sandbox::on("exfat", 64) else { return };
    let night = |text: &str, options: &str| {
        sandbox.sh(&format!("mkdir -p t; echo {text} > t/vault; touch -d 2024-01-01 t/vault; aegis-enc {BACKUP} {options}")).ok();
        sandbox.run("restore -k k h -c t/vault").ok().stdout()
    };
    assert_eq!(
        [night("1", ""), night("2", ""), night("3", "--trust-times")],
        ["1\n", "2\n", "2\n"]
    );
}

#[test]
fn a_socket_is_left_out_in_silence() {
    let sandbox = with_tree();
    let _socket = UnixListener::bind(sandbox.path("t/socket")).unwrap();
    sandbox.run(&format!("{BACKUP} --strict")).ok().silently();
    sandbox.run("verify -k k h --against t").ok().prints("");
}

#[test]
fn the_night_before_a_mass_change_is_kept_and_a_move_is_none() {
    let sandbox = Sandbox::new();
    let night =
        |change: &str| sandbox.sh(&format!("{change}; aegis-enc {BACKUP}; aegis-enc {PRUNE}")).ok();
    night("mkdir t; for n in $(seq 30); do echo good $n > t/$n; done").silently();
    night("mkdir t/moved; mv t/[0-9]* t/moved").silently();
    let spoil = "for file in t/moved/*; do echo $RANDOM >> $file; done";
    night(spoil).says("warning: 30 of the last snapshot's 30 files");
    night(spoil).never_says("warning");
    night("touch t/other");
    let verdicts = json_lines(&sandbox.run(&format!("{PRUNE} --json -n")).ok());
    let reasons: Vec<String> =
        verdicts.iter().map(|verdict| verdict["reasons"].to_string()).collect();
    assert_eq!(
        reasons,
        [r#"["before-mass-change"]"#, r#"["mass-change"]"#, r#"["newest","last"]"#]
    );
    sandbox.run("restore -k k h --at 000002 -c t/moved/7").ok().prints("good 7\n");
}

#[test]
fn verify_marks_damage_and_the_next_backup_heals_it() {
    let sandbox = with_tree();
    sandbox.write("t/big", noise(3, 3 << 20));
    sandbox.run(BACKUP).ok();
    let flip_all = || parts(&sandbox).iter().for_each(|part| sandbox.flip_byte(part, 100_000));
    flip_all();
    sandbox.run("verify -k k h").exits(4).says("marked as damaged");
    assert_eq!(files(&sandbox, ".damaged").len(), 2);
    flip_all();
    sandbox.run("verify -k k h").ok();
    assert!(files(&sandbox, ".damaged").is_empty());

    flip_all();
    sandbox.run("verify -k k h/*").exits(4);
    sandbox.run(BACKUP).ok().says("has been marked as damaged");
    assert_restores(&sandbox, "k");
    sandbox.sh(&format!("aegis-enc {PRUNE}; aegis-enc verify -k k h")).ok();
    assert_eq!(files(&sandbox, "").len(), 3);
}

#[test]
fn damage_that_costs_no_file_is_not_said_to_cost_any() {
    let sandbox = with_history();
    sandbox.sh(&format!("echo appended >> {}", parts(&sandbox)[0])).ok();
    sandbox
        .run("restore -k k h -C out")
        .exits(4)
        .says("every file that was asked for is intact")
        .never_says("0 files");
    assert!(sandbox.tree("out/t") == sandbox.tree("t"));
}

#[test]
fn a_read_error_costs_only_its_frames_and_parity_repairs_it() {
    for (parity, status, restored) in [("none", 4, 4..12), ("10", 0, 12..13)] {
        let Some(sandbox) = Some(Sandbox::new()).filter(has_strace) else { return };
        (0..12).for_each(|number| sandbox.write(format!("t/{number}"), noise(number, 1 << 20)));
        sandbox.run(&format!("{BACKUP} --parity {parity}")).ok();
        let failing = format!(
            "{} -P $PWD/{}",
            injecting("read,readv:error=EIO:when=30..31"),
            parts(&sandbox)[0]
        );
        sandbox
            .sh(&format!("{failing} aegis-enc restore -j 1 -k k h -C out"))
            .exits(status)
            .says("cannot read some of it");
        assert!(restored.contains(&sandbox.tree("out/t").len()), "parity {parity}");
    }
}

#[test]
fn prune_does_not_remove_the_sound_copy_of_what_is_damaged() {
    let sandbox = with_history();
    sandbox.sh(&format!("rm t/sub/large; aegis-enc {BACKUP}; aegis-enc {BACKUP}")).ok();
    sandbox.flip_byte(&parts(&sandbox)[1], 100_000);
    sandbox.refuses(&format!("{PRUNE} -n"), 4, "has a copy of some of its contents");
    sandbox.run(PRUNE).exits(4).says("nothing was removed");
    sandbox.run("restore -k k h --at 000001 -c t/sub/other").ok().prints(noise(2, 200_000));
    sandbox.sh(&format!("aegis-enc {BACKUP}; aegis-enc {PRUNE}")).ok();
    assert_restores(&sandbox, "k");
}

#[test]
fn verify_fails_a_path_that_restore_would_refuse() {
    for path in ["../notes", "t/link/notes", "."] {
        let sandbox = with_history();
        let snapshot = &snapshots(&sandbox)[0];
        let lines = zstd::decode_all(
            &sandbox.run(&format!("decrypt -k k -c {snapshot}")).ok().output.stdout[..],
        )
        .unwrap();
        let forged = String::from_utf8(lines).unwrap().replace("t/nothing", path);
        sandbox.write("forged", zstd::encode_all(forged.as_bytes(), 1).unwrap());
        sandbox.run(&format!("encrypt -k k -f -o {snapshot} forged")).ok();
        sandbox.run("restore -k k h -C out").exits(1);
        sandbox.run("verify -k k h").exits(4).says("a restore would refuse");
    }
}
