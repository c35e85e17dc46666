//! Key marks, and a mirror whose keys change.

use hkdf::Hkdf;
use sha2::Sha256;

use crate::sandbox::{CHEAP, Sandbox};
use crate::ssh_keys::add_sample_key;

const UPDATE: &str = "encrypt --recursive --update t --output-dir m";
const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples");

/// With the tree `t`, and for each of three people a key and its `.pub` under a comment.
fn with_team() -> Sandbox {
    let sandbox = Sandbox::new();
    let script = "set -e; mkdir t; for name in a b c; do echo $name > t/$name; done; touch -d 2020-01-01 t/*
        for who in ann bob cy; do
            aegis-enc keygen -q --type x25519 -o $who; { echo \"# $who, laptop\"; aegis-enc pubkey $who; } > $who.pub
        done";
    sandbox.sh(script).ok();
    sandbox
}

fn marked_for(sandbox: &Sandbox, list: &str, file: &str) -> usize {
    sandbox.run(&format!("inspect --json -R {list} {file}")).ok().json()["marked_for"]
        .as_array()
        .unwrap()
        .len()
}

#[test]
fn a_swapped_key_has_every_output_written_again() {
    let sandbox = with_team();
    sandbox.run(&format!("{UPDATE} -R ann.pub -R bob.pub")).ok();
    sandbox.refuses(&format!("{UPDATE} -R bob.pub -k ann"), 0, "3 skipped").never_says("keys");
    // One output has no marks, and the only other that is left is out of date.
    sandbox.sh("aegis-enc encrypt -f --preserve -R ann.pub -R bob.pub t/a -o m/t/a.aegis; rm m/t/b.aegis; echo more >> t/c").ok();
    sandbox
        .run(&format!("{UPDATE} -R ann.pub -R cy.pub"))
        .ok()
        .says("does not show the keys")
        .says("3 files encrypted");
    sandbox.run("verify -k cy --recursive m").ok();
    sandbox.run("verify -k bob --recursive m").exits(3).says("3 failed");
}

#[test]
fn unmarked_outputs_are_written_again_once() {
    let sandbox = with_team();
    sandbox.run("encrypt -R ann.pub --preserve --recursive t --output-dir m").ok();
    sandbox.run(&format!("{UPDATE} -R ann.pub --strict")).ok().says("3 files encrypted");
    sandbox.refuses(&format!("{UPDATE} -R ann.pub"), 0, "3 skipped").never_says("keys");
}

#[test]
fn a_new_signer_has_every_output_written_again_under_any_secret() {
    let sandbox = with_team();
    add_sample_key(&sandbox, "old", "ed25519");
    add_sample_key(&sandbox, "new", "p256");
    let passphrase = format!("--passphrase-file pw {CHEAP}");
    for (write, read) in
        [("-R ann.pub", "-k ann"), ("-k k", "-k k"), (&passphrase, "--passphrase-file pw")]
    {
        sandbox.sh(&format!("rm -rf m; aegis-enc {UPDATE} {write} --sign old")).ok();
        sandbox.refuses(&format!("{UPDATE} {write} --sign old"), 0, "3 skipped");
        sandbox.run(&format!("{UPDATE} {write} --sign new")).ok().says("3 files encrypted");
        sandbox.run(&format!("verify {read} --signer new.pub --recursive m")).ok();
    }
}

#[test]
fn rekey_says_which_keys_it_has_removed_added_and_kept() {
    let sandbox = with_team();
    let rekey = |file: &str, people: &str| {
        let list = format!("--new-recipients-file <(cat {people})");
        sandbox.run(&format!("rekey -k ann {list} {file}")).ok()
    };
    let team = "-R ann.pub -R bob.pub";
    sandbox.sh(&format!("aegis-enc {UPDATE} {team}; aegis-enc encrypt {team} pw")).ok();
    rekey("m/t/a.aegis", "*.pub").says("added 1 key").says("kept 2 keys").never_says("removed");
    rekey("m/t/b.aegis", "ann.pub cy.pub").says("removed 1 key").says("added 1 key");
    rekey("pw.aegis", "*.pub").says("cannot tell").never_says("removed");
}

#[test]
fn only_mirrors_are_marked_and_rekey_keeps_each_file_as_it_was() {
    let sandbox = with_team();
    sandbox.sh(&format!("aegis-enc {UPDATE} -R ann.pub; aegis-enc encrypt -R ann.pub pw; aegis-enc pack -R ann.pub -o a t")).ok();
    let files = ["m/t/a.aegis", "pw.aegis", "a"];
    assert_eq!(files.map(|file| marked_for(&sandbox, "ann.pub", file)), [1, 0, 0]);
    sandbox
        .run("rekey -k ann --new-recipients-file bob.pub --preserve --recursive m pw.aegis a")
        .ok();
    assert_eq!(files.map(|file| marked_for(&sandbox, "bob.pub", file)), [1, 0, 0]);
    sandbox.refuses(&format!("{UPDATE} -R bob.pub"), 0, "3 skipped");
}

#[test]
fn inspect_names_the_keys_by_their_comments_and_counts_the_rest() {
    let sandbox = with_team();
    sandbox.sh(&format!("aegis-enc {UPDATE} -k k -R ann.pub -R bob.pub -R cy.pub")).ok();
    sandbox.sh("{ cat ann.pub; echo \"$(aegis-enc pubkey bob) # Bob\"; } > team").ok();
    let shown = sandbox.run("inspect -R team m/t/a.aegis").ok().stdout();
    let lines = "marked for  ann, laptop\n              Bob\n              (1 slot for other keys, 1 unmarked)\n";
    assert!(shown.contains(lines), "{shown}");
    let key = sandbox.run("pubkey cy").ok().stdout();
    assert_eq!(
        sandbox.run("inspect --json -R cy.pub m/t/a.aegis").ok().json()["marked_for"][0],
        key.trim()
    );
}

#[test]
fn a_swapped_second_secret_never_splits_a_mirror() {
    let sandbox = with_team();
    sandbox
        .sh(&format!("aegis-enc keygen -o new; aegis-enc {UPDATE} -k k -k other; echo more >> t/b"))
        .ok();
    sandbox.refuses(&format!("{UPDATE} -k k -k new"), 3, "the key given does not open");
    // This is what a forced run leaves if it is killed after its first file.
    sandbox.run("encrypt -f --preserve -k k -k new t/a -o m/t/a.aegis").ok();
    sandbox.run(&format!("{UPDATE} -k k -k new")).ok().says("2 files encrypted");
    sandbox.run("verify -k new --recursive m").ok();

    let with = |file| format!("-k k --passphrase-file {file} {CHEAP}");
    sandbox
        .sh(&format!(
            "echo changed > pw2; touch -d 2020-01-01 t/*; aegis-enc {UPDATE} -f {}",
            with("pw")
        ))
        .ok();
    sandbox.run(&format!("encrypt -f --preserve {} t/a -o m/t/a.aegis", with("pw2"))).ok();
    sandbox.refuses(
        &format!("{UPDATE} {}", with("pw2")),
        3,
        "b.aegis: the passphrase given does not open",
    );
}

#[test]
fn a_mark_is_as_the_format_page_says() {
    let sandbox = with_team();
    sandbox.run(&format!("{UPDATE} -R ann.pub")).ok();
    let (_, key) = bech32::decode(sandbox.run("pubkey ann").ok().stdout().trim()).unwrap();
    let file = sandbox.read("m/t/a.aegis");
    // The header's start, the slot's type and length, and its parameters come before the salt.
    let salt = &file[15 + 3 + 32..][..32];
    let (hkdf, mut rest) = (Hkdf::<Sha256>::new(None, &salt[..20]), [0; 12]);
    hkdf.expand(b"aegis-enc v1 marked", &mut rest[..4]).unwrap();
    hkdf.expand(&[b"aegis-enc v1 mark\x03", &key[..]].concat(), &mut rest[4..]).unwrap();
    assert_eq!(salt[20..], rest);
}

#[test]
fn a_signers_mark_is_as_the_format_page_says_in_new_and_frozen_files() {
    let sandbox = Sandbox::new();
    let public = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/public-keys/x25519.txt");
    let options = format!("-R '{public}' --sign '{SAMPLES}/v2/ed25519' --update");
    sandbox.run(&format!("encrypt {options} pw")).ok();
    let (_, key) = bech32::decode(std::fs::read_to_string(public).unwrap().trim()).unwrap();
    let signer: aegis_enc::VerifyingKey =
        std::fs::read_to_string(format!("{SAMPLES}/v2/ed25519.pub")).unwrap().parse().unwrap();
    let fingerprint = signer.fingerprint();
    let info = [b"aegis-enc v2 signer mark", fingerprint.as_bytes(), b"\x03", &key].concat();
    let frozen = format!("{SAMPLES}/marks/signed.aegis");
    for file in ["pw.aegis", &frozen] {
        let bytes = sandbox.read(file);
        let salt = &bytes[15 + 3 + 32..][..32];
        let mut mark = [0; 8];
        Hkdf::<Sha256>::new(None, &salt[..12]).expand(&info, &mut mark).unwrap();
        assert_eq!(salt[12..20], mark);
        sandbox.run(&format!("verify -k '{SAMPLES}/x25519.key' '{file}'")).ok();
    }
}

#[test]
fn the_frozen_marks_still_name_their_keys() {
    let sandbox = Sandbox::empty();
    for (file, keys) in [("classic", 4), ("pq", 2)] {
        let marks = format!("'{SAMPLES}/marks'");
        assert_eq!(
            marked_for(&sandbox, &format!("{marks}/keys.txt"), &format!("{marks}/{file}.aegis")),
            keys
        );
    }
}
