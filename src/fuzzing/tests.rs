//! The fuzz targets get past their parsers on sound input, and so can find something.

use crate::fuzzing;
use crate::keys::sshsig;
use crate::testing::fixtures::{as_people_save, sample, signing_key};

#[test]
fn header_target() {
    for name in ["passphrase", "symmetric", "x25519", "pq", "three-slots", "header-damaged"] {
        assert!(fuzzing::header(&sample(&format!("{name}.aegis"))), "{name}");
    }
    assert!(!fuzzing::header(&sample("symmetric.aegis")[..100]));
}

#[test]
fn file_target() {
    for name in ["aegis-128", "aegis-256x4", "armored", "empty", "passphrase", "pq", "x25519"] {
        assert!(fuzzing::file(&sample(&format!("{name}.aegis"))), "{name}");
    }
    assert!(fuzzing::file(&sample("v2/signed-ed25519.aegis")));
    for name in
        ["v2/forged-frame", "last-frame-missing", "other-key", "costly", "archive/tree.tar.zst"]
    {
        assert!(!fuzzing::file(&sample(&format!("{name}.aegis"))), "{name}");
    }
}

#[test]
fn key_text_target() {
    let public = [
        include_str!("../../tests/public-keys/x25519.txt"),
        include_str!("../../tests/public-keys/pq.txt"),
    ];
    let secret = ["symmetric.key", "x25519.key", "pq.key"].map(sample);
    for text in public.map(Vec::from).into_iter().chain(secret).chain([vec![b'a'; 64]]) {
        assert!(fuzzing::key_text(&text));
        assert!(!fuzzing::key_text(&text[..30]));
    }
}

#[test]
fn ssh_text_stanzas_and_signature_targets() {
    for name in ["ed25519", "rsa", "rsa.pub", "p256.pub"] {
        let text = sample(&format!("v2/{name}"));
        assert!(fuzzing::key_text(&text) && !fuzzing::key_text(&text[..60]), "{name}");
    }
    assert!(fuzzing::stanzas(b"-> a b\naGk\n-> c\n\n") && !fuzzing::stanzas(b"-> a b\n"));
    for name in ["ed25519", "rsa", "p256", "p384"] {
        let blob = sshsig::sign(&signing_key(name), b"message").unwrap();
        assert!(fuzzing::signature(&blob) && !fuzzing::signature(&blob[1..]), "{name}");
    }
}

#[test]
fn passphrase_text_target() {
    for saved in as_people_save("Zoe\u{308} opens the gate\n") {
        assert!(fuzzing::passphrase_text(&saved));
    }
    assert!(!fuzzing::passphrase_text(&sample("symmetric.key")));
}

#[test]
fn armor_target() {
    for saved in as_people_save(&String::from_utf8(sample("armored.aegis")).unwrap()) {
        assert!(fuzzing::armor(&saved));
    }
    assert!(fuzzing::armor(b"AAAA\n-----END AEGIS ENCRYPTED FILE-----"));
    assert!(!fuzzing::armor(&sample("symmetric.aegis")));
}
