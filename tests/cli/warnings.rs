//! A run that may not have done what was meant says so, and `--strict` fails it.

use crate::sandbox::{CHEAP, Sandbox};

/// Runs `prepare` and then the program twice, to see the warning with and without `--strict`.
#[track_caller]
fn assert_warns(sandbox: &Sandbox, prepare: &str, arguments: &str, warning: &str) {
    for (option, code) in [("", 0), ("--strict", 1)] {
        let script = format!("{prepare}\naegis-enc -q {option} {arguments}");
        sandbox.sh(&script).exits(code).says("warning: ").says(warning);
    }
}

#[test]
fn a_walk_that_matches_nothing_or_skips_links() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir empty t; cp pw t; ln -s pw t/link; mkfifo t/fifo").ok();
    for command in ["verify -k k", "decrypt -k k", "inspect", "rekey -k k --new-key other"] {
        assert_warns(
            &sandbox,
            "",
            &format!("{command} --recursive empty"),
            "no file named *.aegis",
        );
    }
    assert_warns(&sandbox, "", "encrypt -k k --recursive empty", "no file to encrypt");
    assert_warns(
        &sandbox,
        "",
        "encrypt -k k -f --recursive t",
        "skipped 2 symbolic links or special",
    );
    sandbox.run("encrypt -k k --skip-existing --recursive t").says(
        "4 skipped, 0 failed; skipped 1 with an output already and 2 as links or special files",
    );
}

#[test]
fn skipping_a_stale_output_or_one_under_another_secret() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.run(&format!("encrypt -k k --passphrase-file pw {CHEAP} f")).ok();
    sandbox.write("typo", "open sesamy");
    let resume = |secrets| format!("encrypt --skip-existing {secrets} f");
    sandbox.run(&resume("--strict -k k --passphrase-file pw")).ok().silently();
    // With nothing to write, it does not ask for a passphrase just to try it.
    sandbox.run(&resume("--strict")).ok().silently();
    assert_warns(&sandbox, "", &resume("-k other"), "the key given does not open");
    assert_warns(
        &sandbox,
        "",
        &resume("-k k --passphrase-file typo"),
        "the passphrase given does not",
    );
    assert_warns(
        &sandbox,
        "touch -d '1 hour ago' f.aegis",
        &resume("-k k"),
        "newer than its output",
    );
    assert_warns(&sandbox, "echo stub > f.aegis", &resume("-k k"), "cannot be opened");
}

#[test]
fn replacing_a_file_with_less() {
    let sandbox = Sandbox::new();
    let [one, two] = ["encrypt -f -o out -k k", "encrypt -f -o out -k k -k other"];
    assert_warns(&sandbox, &format!("aegis-enc {two} pw"), &format!("{one} pw"), "fewer keys");
}

#[test]
fn a_key_on_a_file_system_without_modes() {
    if let Some(sandbox) = Sandbox::on("exfat", 16) {
        assert_warns(&sandbox, "rm -f new", "keygen -o new", "its file system has no modes");
    }
}

#[test]
fn strict_changes_no_other_exit_code() {
    let sandbox = Sandbox::with_ciphertext(100);
    sandbox.sh("mkdir empty").ok();
    sandbox.run("verify --strict -k k f.aegis").ok().silently();
    sandbox.run("verify --strict -k other --recursive empty f.aegis").exits(3).says("warning");
}

#[test]
fn readers_take_the_suffix_in_any_case() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir t; aegis-enc encrypt -k k -o t/A.AEGIS pw").ok();
    sandbox.run("rekey -k k --new-key other --recursive t").ok().says("1 file rekeyed");
    sandbox.run("verify -k k --recursive t").exits(3);
    sandbox.run("decrypt -k other --recursive t").ok();
    assert_eq!(sandbox.read("t/A"), sandbox.read("pw"));
}
