//! The command that a hint suggests is run, and must do the job.

use crate::archives::noise;
use crate::pty::Pty;
use crate::sandbox::{CHEAP, Run, Sandbox};
use crate::ssh_keys::add_sample_key;

/// The last command that the run's messages quote.
fn suggested(run: &Run) -> String {
    let stderr = run.stderr();
    stderr.split('`').rfind(|text| text.starts_with("aegis-enc ")).expect(&stderr).into()
}

fn with_archive(options: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for number in 0..12 {
        sandbox.write(format!("t/{number}"), noise(number, 1 << 20));
    }
    sandbox.run(&format!("pack -k k {options} -o a t")).ok();
    sandbox
}

#[test]
fn parity_is_added_for_the_same_secrets() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.run(&format!("encrypt -k k -k other --passphrase-file pw {CHEAP} f")).ok();
    let slots = || sandbox.run("inspect --json f.aegis").ok().json()["slots"].clone();
    let (before, rekey) = (slots(), suggested(&sandbox.refuses("repair f.aegis", 1, "no parity")));
    sandbox.sh("echo typo > typo; aegis-enc keygen -o third").ok();
    for secrets in [
        "-k k --passphrase-file pw",
        "-k k -k k --passphrase-file pw",
        "-k k -k third --passphrase-file pw",
        "-k k -k other --passphrase-file typo",
    ] {
        sandbox.sh_refuses(&format!("{rekey} {secrets} f.aegis"), 2, "it is also for 1");
    }
    sandbox.refuses("rekey -k k --same-secrets --new-key k f.aegis", 2, "cannot be used with");
    Pty::sh(&sandbox, &format!("{rekey} -k k -k other -p f.aegis"))
        .answer("Passphrase: ", "open sesame")
        .exits(0);
    assert_eq!(slots(), before);
    for command in ["repair", "verify -k k", "verify -k other", "verify --passphrase-file pw"] {
        sandbox.run(&format!("{command} f.aegis")).ok();
    }
}

#[test]
fn rekey_says_that_a_key_is_needed_before_any_prompt() {
    let sandbox = Sandbox::with_ciphertext(100);
    for (options, code) in [("", 2), ("-k other", 3)] {
        assert!(
            !Pty::run(&sandbox, &format!("rekey {options} f.aegis"))
                .exits(code)
                .contains("assphrase: ")
        );
    }
}

#[test]
fn an_archive_leads_to_unpack() {
    let sandbox = with_archive("");
    Pty::run(&sandbox, "decrypt -k k a -o plain").expect("`aegis-enc unpack` restores").exits(0);
    sandbox.flip_byte("a", 6 << 20);
    for (command, code) in [("verify", 4), ("decrypt -o cut", 4), ("decrypt --salvage -o zeros", 6)]
    {
        let salvage =
            suggested(&sandbox.run(&format!("{command} -k k a")).exits(code).never_says("frame"));
        sandbox.sh(&format!("rm -rf out; {salvage} -k k a -C out")).exits(6);
        assert!(sandbox.read("out/t/9") == noise(9, 1 << 20));
    }
    sandbox.flip_byte("a", 200);
    sandbox
        .sh("mv a t.tar.zst.aegis; aegis-enc verify -k k t.tar.zst.aegis")
        .exits(4)
        .says("unpack --salvage");
    sandbox
        .sh("aegis-enc backup -k k t --to h; aegis-enc decrypt -k k h")
        .exits(1)
        .says("`aegis-enc restore` gives back");
}

#[test]
fn an_appended_byte_costs_nothing() {
    let sandbox = with_archive("--parity 5");
    sandbox.sh("printf x >> a").ok();
    sandbox.refuses("repair a", 4, "can still be had").never_says("beyond repair");
    let salvage =
        suggested(&sandbox.refuses("verify -k k a", 4, "appended").never_says("beyond repair"));
    sandbox.sh(&format!("{salvage} -k k a -C out")).exits(6);
    assert!(sandbox.tree("out/t") == sandbox.tree("t"));
}

#[test]
fn a_few_of_a_kind_are_shown_and_the_hint_once() {
    let sandbox = with_archive("");
    let stderr = sandbox.refuses("unpack -k k a", 1, "and 7 more: already exists").stderr();
    assert_eq!((stderr.lines().count(), stderr.matches("hint:").count()), (7, 1), "{stderr}");
    assert_eq!(
        sandbox.refuses("unpack -v -k k a", 1, "hint").stderr().matches("already exists").count(),
        12
    );
}

#[test]
fn a_mistaken_command_or_option_gets_no_wild_guess() {
    let sandbox = Sandbox::with_ciphertext(100);
    sandbox.refuses("diff f.aegis", 2, "hint").never_says("decrypt diff");
    sandbox
        .refuses("encrypt --sparse pw", 2, "--sparse is an option of decrypt")
        .never_says("--passphrase");
    sandbox.sh("mkdir m; cp f.aegis m").ok();
    let decrypt = suggested(&sandbox.refuses("unpack -k k m", 1, "directory"));
    sandbox.sh(&format!("{decrypt} -k k m && test -e m/f")).ok();
}

#[test]
fn a_name_can_be_pasted_from_list() {
    let sandbox = Sandbox::new();
    let script = r#"set -e; mkdir t; for name in $'a\nb' $'c\xff\\d' $'e\xe2\x80\xaef' 'g\nh'; do echo x > "t/$name"; done
        aegis-enc pack -k k -o a t; aegis-enc backup -k k t --to h
        aegis-enc list -k k a | tail -n +2 | while IFS= read -r name; do
            aegis-enc unpack -k k -c a "$name"; aegis-enc unpack -k k -c h "$name"
        done"#;
    sandbox.sh(script).ok().prints("x\n".repeat(8));
}

#[test]
fn a_lost_signature_is_mentioned() {
    let sandbox = Sandbox::with_plaintext(100);
    add_sample_key(&sandbox, "id", "ed25519");
    for command in ["encrypt", "pack"] {
        let write = format!("aegis-enc {command} -k k -f -o out f");
        sandbox.sh(&format!("{write} --sign id && {write} --sign id")).ok().silently();
        sandbox.sh(&write).ok().says("was signed, and no longer is");
    }
}

#[test]
fn a_long_public_key_stays_off_the_terminal() {
    let sandbox = Sandbox::new();
    let shown = Pty::run(&sandbox, "keygen --type pq -o 'my key'").exits(0);
    assert!(shown.len() < 300, "{shown}");
    assert!(sandbox.sh(shown.split('`').nth(1).unwrap()).ok().stdout().starts_with("age1pq1"));
}

#[test]
fn an_incomplete_archive_finds_a_free_name() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir t; touch t/a t/b; chmod 0 t/b; echo mine > a.partial").ok();
    if sandbox.can(&format!("{} true", crate::archives::AS_A_USER)) {
        sandbox
            .sh(&format!("{} aegis-enc pack -k k -f -o a t", crate::archives::AS_A_USER))
            .exits(1)
            .says("a.partial-2: wrote");
        assert_eq!(sandbox.read("a.partial"), b"mine\n");
        sandbox.run("list -k k a.partial-2").ok().prints("t/\nt/a\n");
    }
}

#[test]
fn a_stalled_pipe_with_a_bad_start_says_what_it_waits_for() {
    let sandbox = Sandbox::with_ciphertext(100);
    sandbox.flip_byte("f.aegis", 30);
    for writer in ["cat f.aegis", "echo some other text"] {
        let script = format!(
            ": > log; {{ {writer}; until grep -q 'waiting for' log; do sleep 0.05; done; }} | aegis-enc decrypt -k k 2> log"
        );
        sandbox.sh(&script).exits(4);
    }
    sandbox
        .sh("echo text | aegis-enc encrypt -k k -a | { sleep 0.3; cat; } | aegis-enc decrypt -k k")
        .ok()
        .silently();
}

#[test]
fn a_key_for_a_file_that_has_only_a_passphrase_is_named_as_the_mistake() {
    let sandbox = Sandbox::with_plaintext(10);
    sandbox.run("encrypt --passphrase-file pw --kdf-memory 32K f").ok();
    sandbox.refuses("verify -k k f.aegis", 3, "needs a passphrase").says("leave out -k");
}
