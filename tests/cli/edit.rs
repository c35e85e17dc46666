//! `edit`, with scripts for editors.

use std::path::Path;

use crate::pty::Pty;
use crate::sandbox::{CHEAP, Run, Sandbox, wait_until};
use crate::ssh_keys::add_sample_key;
use crate::strace::{has_strace, injecting};

const ADD: &str = "echo more >> \"$1\"";

fn with_notes(options: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let pairs = "for name in ann bob eve; do aegis-enc keygen -q --type x25519 -o $name; aegis-enc pubkey $name > $name.pub; done";
    sandbox.sh(&format!("{pairs}; echo one | aegis-enc encrypt {options} -o notes.txt.aegis")).ok();
    sandbox
}

/// The editor also leaves a swap file, and notes in `where` which file it was given.
fn with_editor(sandbox: &Sandbox, script: &str, arguments: &str) -> String {
    sandbox.write("my editor", format!("echo \"$1\" > where; cp \"$1\" \"$1.swp\"\n{script}\n"));
    format!("export EDITOR='sh \"my editor\"' HOME=$PWD; exec {arguments}")
}

fn edit(sandbox: &Sandbox, script: &str, options: &str) -> Run {
    let run = sandbox.sh(&with_editor(
        sandbox,
        script,
        &format!("aegis-enc edit {options} notes.txt.aegis"),
    ));
    assert_tidy(sandbox);
    run
}

#[track_caller]
fn assert_tidy(sandbox: &Sandbox) {
    if sandbox.has("where") {
        let path = String::from_utf8(sandbox.read("where")).unwrap();
        assert!(
            path.ends_with("/notes.txt\n") && !Path::new(&path).parent().unwrap().exists(),
            "{path}"
        );
    }
}

/// Requires that the file is as it was, and that the edit is in the one other file.
#[track_caller]
fn assert_rescued(sandbox: &Sandbox, old: &[u8]) {
    assert!(sandbox.read("notes.txt.aegis") == old);
    sandbox
        .sh("aegis-enc decrypt -k k -c *edited-*.aegis && rm *edited-*.aegis")
        .ok()
        .prints("one\nmore\n");
    assert_tidy(sandbox);
}

#[test]
fn a_file_is_made_and_edited_in_a_private_directory_in_memory() {
    let sandbox = with_notes("-k k");
    sandbox.sh("rm notes.txt.aegis").ok();
    edit(&sandbox, "true", "-k k").exits(1).says("--wait");
    assert!(!sandbox.has("notes.txt.aegis"));
    let look = "stat -c %a \"$1\" \"${1%/*}\"; stat -fc %T \"$1\"";
    edit(&sandbox, &format!("{look}; {ADD}"), "-k k").ok().silently().prints("600\n700\ntmpfs\n");
    edit(&sandbox, "sed -i s/more/less/ \"$1\"", "-k k").ok().silently();
    sandbox.run("decrypt -k k -c notes.txt.aegis").ok().prints("less\n");
    let old = sandbox.read("notes.txt.aegis");
    edit(&sandbox, "sleep 2.1; touch \"$1\"", "-k k").ok().says("unchanged");
    sandbox
        .sh("VISUAL=true EDITOR=false aegis-enc edit -k k notes.txt.aegis")
        .exits(1)
        .says("--wait");
    assert!(sandbox.read("notes.txt.aegis") == old);
}

#[test]
fn what_rekey_keeps_is_kept() {
    for options in ["--parity 7 --cipher aegis-128l --chunk-size 4K", "-a"] {
        let sandbox = with_notes(&format!("-k k --passphrase-file pw {CHEAP} {options}"));
        if options == "-a" {
            sandbox.sh("{ echo Dear all; cat notes.txt.aegis; echo Yours; } > mail; mv mail notes.txt.aegis").ok();
        }
        let facts = "stat -c %a notes.txt.aegis; grep -acE '^(Dear all|Yours)$' notes.txt.aegis || true; aegis-enc inspect --json notes.txt.aegis";
        let before = sandbox.sh(&format!("chmod 640 notes.txt.aegis; {facts}")).ok().stdout();
        edit(&sandbox, "echo two > \"$1\"", "-k k --passphrase-file pw").ok();
        assert_eq!(sandbox.sh(facts).ok().stdout(), before);
        sandbox.run("decrypt --passphrase-file pw -c notes.txt.aegis").ok().prints("two\n");
    }
}

#[test]
fn nobody_is_locked_out_without_force() {
    let sandbox = with_notes("-R ann.pub -R bob.pub");
    let refuses = |options: &str, message: &str| {
        sandbox.sh_refuses(
            &format!("EDITOR=false aegis-enc edit {options} notes.txt.aegis"),
            2,
            message,
        );
    };
    refuses("-k ann", "would lock out 1");
    refuses("-k ann -k eve", "would lock out 1");
    refuses("-k ann -R ann.pub", "would lock out 1");
    refuses("-k ann -R bob.pub -R eve.pub", "would lock out 1");
    sandbox.sh("rm notes.txt.aegis").ok();
    edit(&sandbox, ADD, "-R ann.pub -R bob.pub").ok();
    edit(&sandbox, ADD, "-k ann -R ann.pub -R bob.pub").ok();
    refuses("-k ann -R ann.pub -R eve.pub", "would lock out 1");
    sandbox.run("decrypt -k bob -c notes.txt.aegis").ok().prints("more\nmore\n");
    edit(&sandbox, ADD, "-k ann --force").ok();
    sandbox.refuses("verify -k bob notes.txt.aegis", 3, "wrong");
}

#[test]
fn a_key_that_does_not_open_the_file_neither_gains_nor_takes_a_place() {
    let sandbox = with_notes("-R ann.pub");
    edit(&sandbox, ADD, "-k ann -k eve").ok();
    sandbox.run("rekey --same-secrets -k eve -k ann notes.txt.aegis").ok();
    sandbox.refuses("verify -k eve notes.txt.aegis", 3, "wrong");
    sandbox.sh("cat ann.pub bob.pub > team").ok();
    sandbox.sh_refuses("AEGIS_ENC_KEY_FILE=ann AEGIS_ENC_RECIPIENTS_FILE=team EDITOR=false aegis-enc edit notes.txt.aegis", 2, "more keys");
    add_sample_key(&sandbox, "locked", "protected");
    let secrets = "-k ann -k locked --key-passphrase-file pw";
    edit(&sandbox, ADD, "-k ann -R team").ok();
    edit(&sandbox, ADD, secrets).exits(2).says("would lock out 1");
    sandbox.refuses(
        &format!("rekey --same-secrets {secrets} notes.txt.aegis"),
        2,
        "it is also for 1",
    );
    edit(&sandbox, ADD, "-k ann -R ann.pub -R locked.pub").ok();
    edit(&sandbox, ADD, secrets).ok();
    sandbox.run("verify -k locked --key-passphrase-file pw notes.txt.aegis").ok();
}

#[test]
fn a_signature_is_replaced_as_rekey_would() {
    let sandbox = with_notes("-k k");
    add_sample_key(&sandbox, "id", "ed25519");
    edit(&sandbox, ADD, "-k k --sign id").exits(2);
    edit(&sandbox, ADD, "-k k --sign id --trust-unsigned").ok();
    edit(&sandbox, ADD, "-k k").exits(2).says("--drop-signature");
    edit(&sandbox, ADD, "-k k --sign id --signer id.pub").ok();
    sandbox.run("decrypt -k k --signer id.pub -c notes.txt.aegis").ok().prints("one\nmore\nmore\n");
}

#[test]
fn a_saved_edit_is_never_lost() {
    let sandbox = with_notes("-k k");
    let old = sandbox.read("notes.txt.aegis");
    edit(&sandbox, "exit 3", "-k k").exits(1).never_says("kept");
    edit(&sandbox, "rm \"$1\"", "-k k").exits(1);
    edit(&sandbox, &format!("{ADD}; exit 3"), "-k k")
        .exits(1)
        .says("kept, encrypted, in notes.txt.edited-");
    assert_rescued(&sandbox, &old);
    let rival =
        "echo rival | aegis-enc encrypt -k k -f -o notes.txt.aegis; cp notes.txt.aegis rival";
    edit(&sandbox, &format!("{ADD}; {rival}"), "-k k").exits(1).says("while you were editing");
    assert_rescued(&sandbox, &sandbox.read("rival"));
    sandbox.write("notes.txt.aegis", &old);
    if has_strace(&sandbox) {
        let arguments = format!(
            "{} aegis-enc edit -k k notes.txt.aegis",
            injecting("?renameat,renameat2:error=EROFS")
        );
        sandbox.sh(&with_editor(&sandbox, ADD, &arguments)).exits(1);
        assert_rescued(&sandbox, &old);
    }
    sandbox.sh("mkdir d; cp notes.txt.aegis d").ok();
    sandbox
        .sh(&with_editor(
            &sandbox,
            &format!("{ADD}; rm -r d"),
            "aegis-enc edit -k k d/notes.txt.aegis",
        ))
        .exits(1);
    assert_rescued(&sandbox, &old);
}

#[test]
fn a_signal_keeps_the_edit_and_removes_the_plaintext() {
    let sandbox = with_notes("-k k");
    let old = sandbox.read("notes.txt.aegis");
    for (signal, number) in [("TERM", 15), ("HUP", 1), ("USR1", 10), ("ABRT", 6)] {
        let script = format!("{ADD}; kill -{signal} $(cat pid); exec sleep 100");
        let arguments = "bash -c 'echo $$ > pid; exec aegis-enc edit -k k notes.txt.aegis'";
        sandbox
            .sh(&format!("({}); exit $?", with_editor(&sandbox, &script, arguments)))
            .exits(128 + number);
        assert_rescued(&sandbox, &old);
    }
}

#[test]
fn ctrl_c_belongs_to_the_editor() {
    let sandbox = with_notes("-k k");
    let script = format!("trap '{ADD}; exit 0' INT; touch ready; while true; do sleep 0.05; done");
    let mut pty =
        Pty::sh(&sandbox, &with_editor(&sandbox, &script, "aegis-enc edit -k k notes.txt.aegis"));
    wait_until("the editor", || sandbox.has("ready"));
    pty.press("\x03");
    pty.expect("saved").exits(0);
    sandbox.run("decrypt -k k -c notes.txt.aegis").ok().prints("one\nmore\n");
    assert_tidy(&sandbox);
}
