//! `rekey`.

use crate::sandbox::{CHEAP, CHUNK, FRAME, HEADER, Sandbox, pattern};

#[test]
fn it_keeps_the_form_and_replaces_every_secret() {
    let sandbox = Sandbox::with_plaintext(3 << 20);
    let encrypt =
        format!("encrypt -k k --passphrase-file pw {CHEAP} --cipher aegis-128l --chunk-size 8K f");
    sandbox
        .sh(&format!(
            "aegis-enc {encrypt} && chmod 640 f.aegis && aegis-enc keygen --type pq -o pq"
        ))
        .ok();
    sandbox
        .run("rekey -k k --new-recipient $(aegis-enc pubkey pq) f.aegis")
        .ok()
        .says("removed 2 keys");

    let claims = sandbox.run("inspect --json f.aegis").json();
    assert_eq!((&claims["cipher"], &claims["chunk_size"]), (&"aegis-128l".into(), &8192.into()));
    assert_eq!(sandbox.mode("f.aegis"), 0o640);
    sandbox.refuses("verify -k k --passphrase-file pw f.aegis", 3, "1 post-quantum key");
    sandbox.run("decrypt -k pq -c f.aegis").ok().prints(pattern(3 << 20));
}

#[test]
fn an_old_secret_with_the_old_header_is_worth_nothing() {
    let sandbox = Sandbox::with_ciphertext(2 * CHUNK);
    let old = sandbox.read("f.aegis");
    sandbox.run("rekey -k k --new-key other f.aegis").ok();
    sandbox.write("spliced", [&old[..HEADER], &sandbox.read("f.aegis")[HEADER..]].concat());
    sandbox
        .refuses("decrypt -k k --salvage -o out spliced", 4, "nothing could be salvaged")
        .says("bytes 0-8191");
}

#[test]
fn any_failure_leaves_the_old_file() {
    let sandbox = Sandbox::with_ciphertext(3 * CHUNK);
    let rekey = "rekey -k k --new-key other f.aegis";
    sandbox.refuses("rekey -k other --new-passphrase-file pw --kdf-memory 32K f.aegis", 3, "wrong");
    sandbox.sh_refuses(&format!("ulimit -f 5; aegis-enc {rekey}"), 1, "File too large");
    sandbox.refuses(&format!("{rekey} ./f.aegis"), 1, "given twice");
    sandbox.sh("ln -s f.aegis link").ok();
    sandbox.refuses("rekey -k k --new-key other link", 1, "link or special file");
    sandbox.flip_byte("f.aegis", HEADER + 2 * FRAME);
    sandbox.refuses(rekey, 4, "damaged: plaintext bytes 8192-");
}

#[test]
fn a_run_can_be_repeated() {
    let sandbox = Sandbox::with_ciphertext(100);
    let rekey = format!("rekey -k k --new-passphrase-file pw {CHEAP} --recursive .");
    sandbox.sh(&format!("cp f.aegis saved && aegis-enc {rekey} && mv saved g.aegis")).ok();
    let done = sandbox.read("f.aegis");
    sandbox
        .run(&format!("{rekey} -v"))
        .ok()
        .says("a new secret opens it already")
        .says("1 file rekeyed");
    assert_eq!(sandbox.read("f.aegis"), done);
    sandbox.run("verify --passphrase-file pw f.aegis g.aegis").ok();
}

#[test]
fn hard_links_keep_the_old_secrets_and_it_says_so() {
    let sandbox = Sandbox::with_ciphertext(100);
    sandbox
        .sh("ln f.aegis link && aegis-enc rekey -q -k k --new-key other f.aegis")
        .ok()
        .says("hard links");
    sandbox.run("verify -k k link").ok();
    let help = sandbox.run("rekey -h").ok().stdout();
    assert!(help.contains("hard links keep the old secrets") && help.contains("vouches"));
}

#[test]
fn a_skipped_file_with_other_slots_gets_a_warning() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.run(&format!("encrypt -k other --passphrase-file pw {CHEAP} f")).ok();
    sandbox.refuses("rekey -q -k k --new-key other f.aegis", 0, "not just the new ones");
}

#[test]
fn a_misplaced_new_secret_is_sent_to_an_option_that_rekey_has() {
    let sandbox = Sandbox::with_ciphertext(100);
    sandbox.sh("aegis-enc keygen --type x25519 -o pair && aegis-enc pubkey pair > public").ok();
    sandbox.sh("grep -v '#' pair > pair.line").ok();
    for (mistake, code, hint) in [
        ("--new-key public", 1, "go with --new-recipient or --new-recipients-file"),
        ("--new-key pw", 1, "use --new-passphrase-file"),
        ("--new-key $(cat public)", 1, "a public key with --new-recipient"),
        ("--new-recipient public", 2, "--new-recipients-file takes a file"),
        ("--new-recipients-file pair", 1, "with --new-key"),
        ("--new-passphrase-file pair.line", 1, "with --new-key"),
    ] {
        sandbox.refuses(&format!("rekey -k k {mistake} f.aegis"), code, hint);
    }
}
