//! The fuzz targets get past their parsers on sound input, and so can find something.

use super::fixtures::{as_people_save, sample};
use crate::fuzzing;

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
    for name in ["last-frame-missing", "other-key", "costly"] {
        assert!(!fuzzing::file(&sample(&format!("{name}.aegis"))), "{name}");
    }
}

#[test]
fn key_text_target() {
    let public = [include_str!("public-keys/x25519.txt"), include_str!("public-keys/pq.txt")];
    let secret = ["symmetric.key", "x25519.key", "pq.key"].map(sample);
    for text in public.map(Vec::from).into_iter().chain(secret).chain([vec![b'a'; 64]]) {
        assert!(fuzzing::key_text(&text));
        assert!(!fuzzing::key_text(&text[..30]));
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
