//! The runs that `backup` refuses, each with the remedy that its hint names.

use super::{
    BACKUP, add_key_pair, assert_restores, history_len, parts, snapshots, with_history, with_tree,
};
use crate::archives::AS_A_USER;
use crate::pty::Pty;
use crate::sandbox::{CHEAP, Sandbox};
use crate::ssh_keys::add_sample_key;
use crate::strace::{Paused, has_strace};

#[test]
fn a_remote_place_does_not_become_a_local_folder() {
    let sandbox = with_tree();
    for place in ["me@vault.invalid:backups", "sftp:vault:/srv/h", "s3://bucket/h"] {
        sandbox.refuses(&format!("backup -k k t --to {place}"), 2, "put ./ before it");
    }
    for local in ["./a:b", "a:b", r"'C:\a'"] {
        sandbox.run(&format!("backup -k k t --to {local}")).ok();
    }
    sandbox.refuses("backup -k k t --to k/h", 1, "Not a directory");
}

#[test]
fn an_absent_history_is_not_begun_again() {
    for secrets in ["-k k", "-R me.pub", "-R me.pub --state state"] {
        let sandbox = with_tree();
        add_key_pair(&sandbox);
        sandbox
            .sh(&format!("aegis-enc backup {secrets} t --to usb/h; mv usb away; mkdir usb"))
            .ok();
        for spelling in ["usb/h", "./usb/h/", "$PWD/t/../usb/h"] {
            sandbox.refuses(
                &format!("backup {secrets} t --to {spelling}"),
                1,
                "is its disk mounted?",
            );
        }
        sandbox.sh("mkdir usb/h").ok();
        sandbox.refuses(&format!("backup {secrets} t --to usb/h"), 1, "--start-over");
        sandbox.run(&format!("backup {secrets} t --to usb/h --start-over")).ok().silently();
        sandbox.run(&format!("backup {secrets} t --to usb/h")).ok().silently();
    }
}

#[test]
fn a_key_that_is_left_out_is_refused() {
    let passphrase = &*format!("--passphrase-file pw {CHEAP}");
    for (kept, left_out, instead, message) in [
        ("-k k", passphrase, "", "1 passphrase"),
        ("-k k", "-k other", "", "1 symmetric key"),
        ("-k k", "-R me.pub", "", "1 X25519"),
        ("-k k", "-R me.pub", "-R you.pub", "1 public key"),
        ("-R me.pub", "-R you.pub", "", "1 X25519"),
        ("-R me.pub", "-k k", "", "1 symmetric key"),
    ] {
        let sandbox = with_tree();
        add_key_pair(&sandbox);
        sandbox
            .sh("aegis-enc keygen -q --type x25519 -o you.key; aegis-enc pubkey you.key > you.pub")
            .ok();
        let backup = format!("backup t --to h {kept}");
        sandbox.run(&format!("{backup} {left_out}")).ok();
        sandbox.write("t/new", "new");
        sandbox.refuses(&format!("{backup} {instead}"), 3, message).says("--start-over");
        sandbox.run(&format!("{backup} {left_out}")).ok().silently();
        sandbox.run(&format!("{backup} {instead} --start-over")).ok();
        sandbox.run(&format!("{backup} {instead}")).ok().silently();
    }
}

#[test]
fn the_signature_and_the_parity_are_kept_up() {
    let sandbox = with_tree();
    add_sample_key(&sandbox, "id", "ed25519");
    sandbox.run(&format!("{BACKUP} --sign id --parity 10")).ok();
    sandbox.write("t/new", "new");
    sandbox.refuses(BACKUP, 2, "give --sign KEY, or give --start-over");
    sandbox.run(&format!("{BACKUP} --sign id")).ok().silently();
    sandbox.run("repair --check h").ok();
    let parity = || {
        sandbox.run(&format!("inspect --json {}", snapshots(&sandbox).pop().unwrap())).ok().json()["parity"].clone()
    };
    sandbox.run(&format!("{BACKUP} --start-over")).ok();
    assert_eq!(parity(), 10);
    sandbox.run(&format!("{BACKUP} --parity none")).ok().silently();
    sandbox.sh(&format!("echo again > t/new; aegis-enc {BACKUP}")).ok().silently();
    assert!(parity().is_null());
}

#[test]
fn a_renamed_source_and_a_rekey_cost_no_space() {
    let sandbox = with_history();
    let before = history_len(&sandbox);
    sandbox.sh("mv t u").ok();
    sandbox.refuses("backup -k k u --to h", 1, "--start-over");
    sandbox.run("backup -k k u --to h --start-over").ok().silently();
    sandbox.run("rekey -k k --new-key other h").ok();
    sandbox.sh("mv u t; aegis-enc backup -k other t --to h --start-over").ok().silently();
    assert!(parts(&sandbox).len() == 1 && history_len(&sandbox) < before + 10_000);
    assert_restores(&sandbox, "other --quiet");
}

#[test]
fn a_rekey_that_swaps_a_public_key_is_noticed() {
    let sandbox = with_tree();
    add_key_pair(&sandbox);
    let backup = "aegis-enc backup -k k -R me.pub t --to h";
    sandbox.sh(&format!("{backup}; aegis-enc keygen -q --type x25519 -o you.key; aegis-enc rekey -k k --new-key k --new-key you.key h")).ok();
    sandbox.sh(backup).ok().says("warning: it has been rekeyed");
    assert_restores(&sandbox, "me.key");
}

#[test]
fn the_history_is_locked_before_the_prompt_and_during_a_rekey() {
    let sandbox = with_tree();
    sandbox.run(&format!("backup -k k --passphrase-file pw {CHEAP} --parity 5 t --to usb/h")).ok();
    let waiting =
        Pty::run(&sandbox, &format!("backup -k k -p {CHEAP} t --to usb/h")).expect("Passphrase: ");
    for command in [
        "backup -k k -p t --to usb/h",
        "prune -k k usb/h --keep-last 1",
        "rekey -k k --new-key other usb/h",
        "rekey -k k --new-key other --recursive usb",
        "repair usb/h/*.snapshot.aegis",
    ] {
        sandbox.refuses(command, 1, "is at work in it");
    }
    drop(waiting);
    if has_strace(&sandbox) {
        sandbox.run("backup -k k t --to h").ok();
        let paused =
            Paused::after(&sandbox, "fsync", 1, "rekey -j 1 -k k --new-key other h").unwrap();
        sandbox.refuses(BACKUP, 1, "is at work in it");
        paused.resume().ok();
    }
}

#[test]
fn only_a_writer_without_a_secret_needs_a_state() {
    let sandbox = with_tree();
    add_key_pair(&sandbox);
    let nowhere = "XDG_STATE_HOME=$PWD/k/state exec aegis-enc";
    sandbox.sh_refuses(&format!("{nowhere} backup -R me.pub t --to h"), 2, "--state FILE");
    sandbox.sh(&format!("{nowhere} {BACKUP} --strict")).ok().says("going on without a state");
    if sandbox.can(&format!("mkdir home; chown nobody home; {AS_A_USER} true")) {
        sandbox
            .sh(&format!("XDG_STATE_HOME=$PWD/home/state aegis-enc {BACKUP}"))
            .ok()
            .says("another user owns it");
        assert!(!sandbox.has("home/state"));
    }
}

#[test]
fn the_default_state_is_private_and_is_left_out() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir -p t/state; echo notes > t/notes").ok();
    let run = |arguments: &str| {
        sandbox.sh(&format!("XDG_STATE_HOME=$PWD/t/state aegis-enc {arguments}")).ok()
    };
    run(&format!("{BACKUP} -n"));
    assert!(!sandbox.has("t/state/aegis-enc") && !sandbox.has("h"));
    run(BACKUP).silently();
    run(BACKUP).silently();
    run("list -k k h").prints("t/\nt/notes\nt/state/\n");
    run("verify -k k h --against t").prints("");
    assert_eq!(snapshots(&sandbox).len(), 1);
    sandbox.sh("stat -c %a t/state/aegis-enc t/state/aegis-enc/*").ok().prints("700\n600\n");
}

#[test]
fn a_stale_or_damaged_state_drops_nothing_in_silence() {
    let sandbox = with_tree();
    add_key_pair(&sandbox);
    let backup = "backup -R me.pub --state state t --to h";
    sandbox
        .sh(&format!("aegis-enc {backup}; cp state stale; aegis-enc {backup} -k k --start-over; cp stale state"))
        .ok();
    sandbox.refuses(backup, 3, "1 symmetric key");
    sandbox
        .sh(&format!("rm -r h; truncate -s 25 state; aegis-enc {backup}"))
        .ok()
        .says("warning: it cannot be read as a state");
}
