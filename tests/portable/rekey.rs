//! `rekey`.

use crate::sandbox::{CHEAP, CHUNK, FRAME, HEADER, Sandbox, pattern};

#[test]
fn rekey_keeps_the_form_and_replaces_every_secret() {
    let sandbox = Sandbox::with_plaintext(3 << 20);
    let encrypt =
        format!("encrypt -k k --passphrase-file pw {CHEAP} --cipher aegis-128l --chunk-size 8K f");
    sandbox.run(&encrypt).ok();
    sandbox.run("keygen --type pq -o pq").ok();
    let public_key = sandbox.run("pubkey pq").ok().stdout();
    let rekey = format!("rekey -k k --new-recipient {public_key} f.aegis");
    sandbox.run(&rekey).ok().says("removed 2 keys");

    let claims = sandbox.run("inspect --json f.aegis").json();
    assert_eq!((&claims["cipher"], &claims["chunk_size"]), (&"aegis-128l".into(), &8192.into()));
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
fn a_wrong_key_a_repeated_name_or_damage_leaves_the_old_file() {
    let sandbox = Sandbox::with_ciphertext(3 * CHUNK);
    let rekey = "rekey -k k --new-key other f.aegis";
    sandbox.refuses("rekey -k other --new-passphrase-file pw --kdf-memory 32K f.aegis", 3, "wrong");
    sandbox.refuses(&format!("{rekey} ./f.aegis"), 1, "given twice");
    sandbox.flip_byte("f.aegis", HEADER + 2 * FRAME);
    sandbox.refuses(rekey, 4, "damaged: plaintext bytes 8192-");
}

#[test]
fn a_run_can_be_repeated() {
    let sandbox = Sandbox::with_ciphertext(100);
    let rekey = format!("rekey -k k --new-passphrase-file pw {CHEAP} --recursive .");
    let old = sandbox.read("f.aegis");
    sandbox.run(&rekey).ok();
    sandbox.write("g.aegis", old);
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
fn a_skipped_file_with_other_slots_gets_a_warning() {
    let sandbox = Sandbox::with_plaintext(100);
    sandbox.run(&format!("encrypt -k other --passphrase-file pw {CHEAP} f")).ok();
    sandbox.refuses("rekey -q -k k --new-key other f.aegis", 0, "not just the new ones");
}

#[test]
fn a_misplaced_new_secret_is_sent_to_an_option_that_rekey_has() {
    let sandbox = Sandbox::with_ciphertext(100);
    sandbox.run("keygen --type x25519 -o pair").ok();
    let public_key = sandbox.run("pubkey pair").ok().stdout();
    sandbox.write("public", &public_key);
    let key_file = String::from_utf8(sandbox.read("pair")).unwrap();
    sandbox.write("pair.line", key_file.lines().find(|line| !line.starts_with('#')).unwrap());
    for (mistake, code, hint) in [
        ("--new-key public", 1, "go with --new-recipient or --new-recipients-file"),
        ("--new-key pw", 1, "use --new-passphrase-file"),
        (&format!("--new-key {public_key}"), 1, "a public key with --new-recipient"),
        ("--new-recipient public", 2, "--new-recipients-file takes a file"),
        ("--new-recipients-file pair", 1, "with --new-key"),
        ("--new-passphrase-file pair.line", 1, "with --new-key"),
    ] {
        sandbox.refuses(&format!("rekey -k k {mistake} f.aegis"), code, hint);
    }
}
