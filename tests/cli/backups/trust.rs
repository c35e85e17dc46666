//! Planted and renamed snapshots, several machines, and wrong clocks.

use super::{
    BACKUP, add_key_pair, json_lines, parts, snapshots, with_clock, with_history, with_tree,
};
use crate::sandbox::Sandbox;
use crate::ssh_keys::add_sample_key;

/// A command prefix for a machine with a state of its own.
fn on(machine: &str) -> String {
    format!("XDG_STATE_HOME=$PWD/state-of-{machine} aegis-enc")
}

fn with_planted_snapshots(options: &str) -> Sandbox {
    let sandbox = with_tree();
    add_key_pair(&sandbox);
    add_sample_key(&sandbox, "id", "ed25519");
    sandbox.sh(&format!(
        "aegis-enc backup -k me.key {options} t --to h
        for day in 1 2; do echo planted $day > t/notes; {} backup -R me.pub t --to h --start-over; done
        echo real > t/notes",
        on("stranger")
    )).ok();
    sandbox
}

#[test]
fn a_planted_snapshot_is_not_restored_or_built_on_and_displaces_nothing() {
    let sandbox = with_planted_snapshots("");
    let real = &snapshots(&sandbox)[0][2..34];
    for reader in ["restore -c", "list", "list --changes", "verify --against t"] {
        sandbox.refuses(&format!("{reader} -k me.key h"), 2, &format!("--at {real}"));
    }
    sandbox.run("restore -k me.key h -c t/notes --trust-unsigned").ok().prints("planted 2\n");
    assert!(
        sandbox
            .run("list -k me.key h --snapshots")
            .ok()
            .stdout()
            .ends_with("series 2, untrusted\n")
    );
    sandbox.run("list -k me.key h --find notes").ok().says("could have written 2 snapshots");
    sandbox
        .run("prune -k me.key h --keep-last 1")
        .ok()
        .says("keeping 1 of 1")
        .says("keeping 1 of 2");
    sandbox.run(&format!("restore -k me.key h -c t/notes --at {real}")).ok().prints("notes\n");

    sandbox.run("backup -k me.key t --to h").ok().silently();
    sandbox.run("prune -k me.key h --drop 000003").ok();
    sandbox.sh(&format!("{} restore -k me.key h -c t/notes", on("new"))).ok().prints("real\n");
}

#[test]
fn a_signature_is_trusted_without_a_state() {
    let sandbox = with_planted_snapshots("--sign id");
    let new = on("new");
    sandbox.sh(&format!("{new} restore -k me.key h -c --signer id.pub")).exits(7).prints("");
    sandbox.sh(&format!("{new} backup -k me.key --sign id t --to h")).ok().silently();
    sandbox
        .sh(&format!("{} restore -k me.key h -c t/notes --signer id.pub", on("reader")))
        .ok()
        .prints("real\n");
    sandbox.refuses("prune -k me.key h --signer id.pub --keep-last 1", 7, "nothing was removed");
    sandbox.run("prune -k me.key h --signer id.pub --keep-last 1 --drop 000002 --drop 000003").ok();
    assert_eq!(snapshots(&sandbox).len(), 1);
}

#[test]
fn a_key_pair_that_has_lost_its_state_stores_everything_unless_told_to_trust() {
    let sandbox = with_tree();
    add_key_pair(&sandbox);
    let backup = "backup -k me.key t --to h";
    sandbox.run(backup).ok();
    sandbox.sh(&format!("{} {backup} --trust-unsigned", on("second"))).ok().silently();
    sandbox.sh(&format!("{} {backup}", on("second"))).ok().silently();
    assert_eq!(parts(&sandbox).len(), 1);
    sandbox
        .sh(&format!("{} {backup}", on("third")))
        .ok()
        .says("--state")
        .says("--sign")
        .says("--trust-unsigned");
    assert_eq!(parts(&sandbox).len(), 2);
}

#[test]
fn two_machines_share_contents_and_keep_their_own_snapshots() {
    let sandbox = with_tree();
    let night = |machine: &str, options: &str| {
        sandbox.sh(&format!("echo {machine} > t/notes; {} {BACKUP} {options}", on(machine))).ok()
    };
    night("laptop", "--host laptop").silently();
    night("desktop", "--host desktop").says("builds on one of laptop").says("--host NAME");
    night("laptop", "").silently();
    night("desktop", "").silently();
    assert_eq!(parts(&sandbox).len(), 2);
    sandbox.run("prune -k k h --keep-last 1").ok().says("on laptop").says("on desktop");
    sandbox.run("restore -k k h -c t/notes").ok().prints("desktop\n").says("on desktop");
    sandbox.run("restore -k k h -c t/notes --host laptop").ok().prints("laptop\n");
    sandbox.refuses("restore -k k h --host phone", 1, "no snapshot that fits");
    let listed = json_lines(&sandbox.run("list -k k h --snapshots --json").ok());
    assert!(
        listed.len() == 2
            && listed[0]["host"] == "laptop"
            && listed[0]["sources"][0].as_str().unwrap().ends_with("/t")
    );
}

#[test]
fn a_wrong_clock_changes_neither_the_newest_nor_a_day() {
    let Some(sandbox) = Some(with_tree()).filter(|sandbox| sandbox.can("type faketime")) else {
        return;
    };
    for (year, text) in [(2026, "good"), (2099, "future"), (2000, "reset")] {
        sandbox.write("t/notes", text);
        sandbox
            .sh(&format!("{} aegis-enc {BACKUP}", with_clock(&format!("@{year}-03-01 03:15:20"))))
            .ok()
            .silently();
        sandbox.run("restore -k k h -c t/notes").ok().prints(text);
    }
    for when in [
        "2026-03-01",
        "20260301",
        "2026-03-01T03",
        "2026-03-01T03:15",
        "2026-03-01T03:15Z",
        "today",
        "yesterday",
    ] {
        sandbox
            .sh(&format!("TZ=UTC aegis-enc restore -k k h -c t/notes --at {when}"))
            .ok()
            .prints("good");
    }
    sandbox
        .sh("TZ=UTC aegis-enc restore -k k h -c t/notes --at 2026-03-01T03:15:19")
        .ok()
        .prints("reset");
    sandbox.refuses("list -k k h --at 1772334920", 2, "no snapshot's ID starts with");
}

#[test]
fn a_renamed_snapshot_gets_a_warning_and_stops_prune() {
    let sandbox = with_history();
    sandbox.sh(&format!("echo more > t/notes; aegis-enc {BACKUP}")).ok();
    let newest = snapshots(&sandbox).pop().unwrap();
    for renamed in [newest.to_lowercase(), newest.replace(".aegis", "-conflict.aegis")] {
        sandbox.sh(&format!("mv {newest} {renamed}")).ok();
        for reader in ["list", "verify", "restore -c"] {
            sandbox
                .run(&format!("{reader} --strict -k k h"))
                .exits(1)
                .says(&format!("rename it to {}", &newest[2..]));
        }
        sandbox.refuses("prune -k k h --keep-last 9", 1, "nothing was removed");
        sandbox
            .sh(&format!(
                "cp {renamed} {newest}; aegis-enc prune --strict -k k h --keep-last 9; rm {renamed}"
            ))
            .ok();
    }
}

#[test]
fn a_history_that_is_replaced_whole_is_refused_where_the_state_knows_better() {
    let sandbox = with_planted_snapshots("");
    sandbox.sh("rm h/000001*").ok();
    sandbox.refuses("restore -k me.key h -c", 2, "--at 000003");
}
