//! The files that `backup` stores, and the runs that it refuses.

use super::{
    BACKUP, add_key_pair, assert_restores, newest_part_holds, parts, snapshots, with_history,
    with_tree,
};
use crate::archives::{AS_A_USER, noise};
use crate::sandbox::{CHEAP, Sandbox};
use crate::ssh_keys::add_sample_key;
use crate::strace::{Paused, has_strace};

const BLIND: &str = "backup -R me.pub --state state t --to h";

#[test]
fn an_unchanged_tree_writes_nothing() {
    let sandbox = with_history();
    let before = sandbox.tree("h");
    sandbox.run(BACKUP).ok().silently();
    assert!(sandbox.tree("h") == before);
    assert_restores(&sandbox, "k");
}

#[test]
fn only_new_contents_are_stored() {
    let sandbox = with_history();
    sandbox.sh("mv t/sub t/moved; chmod 600 t/moved/large; cp t/moved/other t/copy; echo more >> t/notes").ok();
    sandbox.run(&format!("{BACKUP} -n")).ok();
    assert_eq!(snapshots(&sandbox).len(), 1);
    sandbox.run(&format!("{BACKUP} -v")).ok().says("3 new, 1 changed, 2 gone").never_says("t/link");
    assert_eq!(newest_part_holds(&sandbox, "k"), "t/notes\n");
    assert_restores(&sandbox, "k");
    assert_eq!(sandbox.mode("out/t/moved/large"), 0o600);
}

#[test]
fn an_edit_that_keeps_the_size_and_time_is_stored() {
    let sandbox = with_history();
    sandbox.sh("touch -r t/notes stamp; echo NOTES > t/notes; touch -r stamp t/notes").ok();
    sandbox.run(BACKUP).ok();
    assert_restores(&sandbox, "k");
}

#[test]
fn what_a_lost_or_cut_part_held_is_stored_again() {
    for harm in ["rm", "truncate -s -100"] {
        let sandbox = with_history();
        sandbox.sh(&format!("{harm} {}", parts(&sandbox)[0])).ok();
        sandbox.run(BACKUP).ok().says("warning").says("stored again");
        assert_restores(&sandbox, "k");
    }
}

#[test]
fn a_part_that_is_mostly_unused_is_stored_again_silently() {
    let sandbox = with_history();
    sandbox.sh("rm t/sub/large").ok();
    sandbox.run(BACKUP).ok().silently();
    sandbox.run(BACKUP).ok().silently();
    sandbox.run("prune -k k h --keep-last 1").ok();
    assert_eq!(parts(&sandbox).len(), 1);
    assert_eq!(newest_part_holds(&sandbox, "k"), "t/notes\nt/sub/other\n");
}

#[test]
fn full_heals_damage_that_no_header_shows() {
    let sandbox = with_history();
    sandbox.flip_byte(&parts(&sandbox)[0], 100_000);
    if sandbox.can(&format!("{AS_A_USER} true")) {
        let read_only =
            format!("chmod 555 h; trap 'chmod 755 h' EXIT; {AS_A_USER} aegis-enc verify -k k h");
        sandbox.sh(&read_only).exits(4).says("backup --full");
    }
    sandbox.run(&format!("{BACKUP} --full")).ok();
    assert_restores(&sandbox, "k");
}

#[test]
fn new_keys_or_parity_store_everything_again() {
    let sandbox = with_history();
    sandbox.run(&format!("{BACKUP} -k other")).ok().says("keys or the signer have changed");
    assert_restores(&sandbox, "other");
    sandbox.run(&format!("{BACKUP} -k other --parity 5")).ok().says("less parity");
    sandbox.flip_byte(parts(&sandbox).last().unwrap(), 100_000);
    sandbox.run("verify -k k h --at 000003").exits(8);
    sandbox.run("verify -k k h --against t").exits(8).prints("");

    // This snapshot needs only parts with parity, and has none itself.
    sandbox
        .sh(&format!(
            "aegis-enc repair h/000003*; touch t/notes; aegis-enc {BACKUP} -k other --parity none"
        ))
        .ok();
    sandbox.run(&format!("{BACKUP} -k other --parity 5")).ok();
    assert_eq!(snapshots(&sandbox).len(), 5);
}

#[test]
fn a_wrong_secret_writes_nothing() {
    let sandbox = with_history();
    sandbox.refuses("backup -k other t --to h", 3, "--start-over");
    sandbox.flip_byte(&snapshots(&sandbox)[0], 20);
    sandbox.refuses("backup -k other t --to h", 3, "--start-over");
    sandbox.run("backup -k other t --to h --start-over").ok();
    assert_restores(&sandbox, "other");
}

#[test]
fn a_history_shares_one_argon2_salt() {
    let sandbox = with_tree();
    let backup = format!("aegis-enc backup --passphrase-file pw {CHEAP} t --to h");
    sandbox.sh(&format!("{backup} && echo more >> t/notes && {backup}")).ok();
    sandbox.sh(&format!("{backup}2")).ok();
    let (history, other) = (sandbox.tree("h"), sandbox.tree("h2"));
    let has = |file: &Option<Vec<u8>>, salt: &[u8]| {
        file.as_ref().unwrap()[..200].windows(32).any(|bytes| bytes == salt)
    };
    let is_shared = |salt: &[u8]| {
        history.values().all(|file| has(file, salt)) && !other.values().any(|file| has(file, salt))
    };
    assert!(
        history.len() == 4
            && history.values().flatten().next().unwrap()[..200].windows(32).any(is_shared)
    );
    sandbox.write("pw", "open sesam\n");
    sandbox.sh_refuses(&backup, 3, "passphrase given does not open");
}

#[test]
fn a_source_that_is_lost_writes_no_snapshot() {
    let sandbox = with_tree();
    sandbox.write("single", "one file");
    sandbox.run("backup -k k t single --to h").ok();
    sandbox.refuses(BACKUP, 1, "is not given");
    sandbox.sh("rm single; mkdir single").ok();
    sandbox.refuses("backup -k k t single --to h", 1, "no file left");
    sandbox.sh("echo x > single/x; mv t away; mkdir t; touch t/.DS_Store").ok();
    sandbox.refuses("backup -k k t single --to h", 1, "no file left");
    sandbox.flip_byte(&snapshots(&sandbox)[0], 200);
    sandbox.refuses("backup -k k t single --to h", 1, "cannot say whether");
    sandbox.sh("rm -r t").ok();
    sandbox.refuses("backup -k k t single --to h", 1, "cannot open");
    sandbox.run("backup -k k single --to h --start-over").ok();
}

#[test]
fn an_unreadable_file_makes_the_snapshot_incomplete() {
    let sandbox = with_tree();
    if !sandbox.can(&format!("{AS_A_USER} true")) {
        return;
    }
    sandbox
        .sh(&format!("chmod 0 t/sub t/notes; {AS_A_USER} aegis-enc {BACKUP}"))
        .exits(10)
        .says("incomplete");
    assert_eq!(sandbox.run("list -k k h --snapshots --json").ok().json()["complete"], false);
    sandbox.run("unpack -k k h -C out t/sub/large").exits(1).says("could not be read when");
    sandbox.run("unpack -k k h -C all").exits(1).says("t/notes: could not be read");
    sandbox.run("unpack -k k h -C rest --exclude sub/ --exclude notes").ok();
    sandbox.run("verify -k k h --against t --exclude sub/ --exclude notes").ok();
    sandbox.sh("chmod 700 t/sub t/notes").ok();
    sandbox
        .run("verify -k k h --against t")
        .exits(9)
        .prints("missing t/notes\nmissing t/sub/large\nmissing t/sub/other\n");
    sandbox.run(BACKUP).ok();
    assert_restores(&sandbox, "k");
}

#[test]
fn a_public_key_builds_on_its_state() {
    let sandbox = with_tree();
    add_key_pair(&sandbox);
    sandbox.refuses("backup -R me.pub t --to h --state h/state", 2, "history's own directory");
    sandbox.run(BLIND).ok().silently();
    assert_eq!(sandbox.mode("state"), 0o600);
    sandbox.sh(&format!("cp state stale; echo more >> t/notes; aegis-enc {BLIND}")).ok().silently();
    assert_eq!(newest_part_holds(&sandbox, "me.key"), "t/notes\n");
    sandbox.sh(&format!("cp stale state; aegis-enc {BLIND}")).ok().says("has a newer snapshot");
    assert_restores(&sandbox, "me.key");
    for (harm, warning) in [
        ("rm state", "it is missing"),
        ("truncate -s -9 state", "it is damaged"),
        ("aegis-enc rekey -q -k me.key --new-key me.key --recursive h", "rekeyed"),
        (
            "printf x | dd conv=notrunc status=none bs=1 seek=250 of=$(ls h/*.snapshot.* | tail -1)",
            "damaged",
        ),
    ] {
        sandbox.sh(&format!("{harm}; aegis-enc {BLIND}")).ok().says(warning);
        assert_eq!(newest_part_holds(&sandbox, "me.key").lines().count(), 3, "{harm}");
        assert_restores(&sandbox, "me.key --quiet --trust-unsigned");
    }
}

#[test]
fn the_history_and_state_are_left_out_and_nothing_else_silently() {
    let sandbox = with_tree();
    add_key_pair(&sandbox);
    let backup = "backup -R me.pub --state t/notes t --to t/h";
    sandbox.run(backup).ok().says("it was not a state");
    sandbox.run("unpack -k me.key t/h -c t/notes.old-*").ok().prints("notes\n");
    sandbox.run(backup).ok().silently();
    sandbox.run("verify -k me.key t/h --against t").ok().says("the backup itself");
    let before = sandbox.tree("t/h");
    sandbox.run(backup).ok().silently();
    assert!(sandbox.tree("t/h") == before);
    sandbox.write("t/h/letter", "not ours");
    sandbox.run("verify -k me.key t/h --against t").exits(9).prints("missing t/h/letter\n");
    sandbox.run(backup).ok().silently();
    sandbox.run("unpack -k me.key t/h -c t/h").ok().prints("not ours");
}

#[test]
fn a_signed_history_builds_only_on_its_own_snapshots() {
    let sandbox = with_history();
    add_sample_key(&sandbox, "id", "ed25519");
    sandbox.run(&format!("{BACKUP} --sign id")).ok().says("keys or the signer have changed");
    sandbox.run("unpack -k k h --signer id.pub -C signed").ok();
    sandbox.refuses("unpack -k k h --signer id.pub --at 000001 -C old", 7, "not signed");
    sandbox.refuses("prune -k k h --keep-last 1", 2, "--signer");
    sandbox.refuses("prune -k k h --keep-last 1 --signer id.pub", 7, "nothing was removed");
}

#[test]
fn one_run_holds_the_history_and_checks_its_parts_again_at_the_end() {
    let Some(sandbox) = Some(with_history()).filter(has_strace) else { return };
    sandbox.write("t/new", noise(3, 5000));
    let paused = Paused::at_file(&sandbox, "/^preadv", "t/new", &format!("{BACKUP} -j 1")).unwrap();
    sandbox.refuses(BACKUP, 1, "is at work in it");
    sandbox.refuses("prune -k k h --keep-last 1", 1, "is at work in it");
    std::fs::remove_file(sandbox.path(&parts(&sandbox)[0])).unwrap();
    paused.resume().exits(1).says("lost during this run");
    assert_eq!(snapshots(&sandbox).len(), 1);
}

#[test]
fn histories_work_on_every_file_system_that_lacks_links_and_modes() {
    for name in ["exfat", "fat"] {
        let Some(sandbox) = Sandbox::on(name, 64) else { continue };
        sandbox.write("t/a", "first");
        sandbox.write("t/b", noise(1, 50_000));
        sandbox.run(BACKUP).ok();
        sandbox.write("t/a", "FIRST");
        sandbox.sh(&format!("aegis-enc {BACKUP} && aegis-enc prune -k k h --keep-last 1")).ok();
        sandbox.run("verify -k k h --against t").ok();
        sandbox.run("unpack -k k h -c t/a").ok().prints("FIRST");
    }
}
