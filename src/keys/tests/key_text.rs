//! One key as text.

use bech32::{Bech32, Bech32m, Hrp};

use super::{public_texts, secret_texts};
use crate::error::{Error, KeyError, KeyFormat};
use crate::fuzzing::with_bech32_checksum_fixed;
use crate::keys::{PublicKey, SecretKey};
use crate::testing::fixtures::{keyring, new_key};

const ALPHABET: &str = "qpzry9x8gf2tvdw0s3jn54khce6mua7l";
const HEX: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";
const BASE64: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";

fn secret_error(text: &str) -> Option<Error> {
    SecretKey::parse(text).err()
}

fn public_error(text: &str) -> Option<Error> {
    PublicKey::parse(text).err()
}

/// The commonest slips at every `step`th character after the prefix, in lower case.
fn slips(text: &str, step: usize) -> Vec<String> {
    let text = text.to_lowercase();
    let mut slips = Vec::new();
    for at in (text.rfind('1').unwrap() + 1..text.len()).step_by(step) {
        let before = &text[..at];
        let this = &text[at..=at];
        let after = &text[at + 1..];
        slips
            .extend(ALPHABET.chars().chain("bio é".chars()).map(|c| format!("{before}{c}{after}")));
        slips.extend([
            before.into(),
            [before, after].concat(),
            [before, this, this, after].concat(),
        ]);
        slips.extend(after.get(..1).map(|next| [before, next, this, &after[1..]].concat()));
    }
    slips.retain(|slip| *slip != text);
    slips
}

#[test]
fn keys_are_read_in_either_case_and_written_in_one() {
    for (kind, text) in secret_texts() {
        for typed in [&text, &text.to_lowercase()] {
            let key = SecretKey::parse(typed).unwrap();
            assert_eq!((key.0.slot_type().name, &*key.0.text()), (kind.name(), &text));
        }
        assert_eq!(secret_error(&text.replacen('A', "a", 1)), Some(Error::Key(KeyError::Mistyped)));
    }
    for text in public_texts() {
        for typed in [text, &text.to_uppercase()] {
            assert_eq!(PublicKey::parse(typed).unwrap().to_string(), text);
        }
        assert_eq!(public_error(&text.replacen('a', "A", 1)), Some(Error::Key(KeyError::Mistyped)));
    }
}

#[test]
fn new_keys_differ_and_survive_being_written_down() {
    for (kind, _) in secret_texts() {
        let key = new_key(kind);
        assert_ne!(key.0.text(), new_key(kind).0.text());
        let copy = SecretKey::parse(&key.0.text()).unwrap();
        assert_eq!((copy.0.slot_type().name, copy.0.text()), (kind.name(), key.0.text()));
    }
}

#[test]
fn a_symmetric_key_may_be_hex_or_base64() {
    for text in [HEX, &HEX.to_uppercase(), BASE64] {
        let key = SecretKey::parse(text).unwrap();
        assert_eq!(key.0.slot_type().name, "symmetric");
        assert!(key.0.slot_secret(&[]).unwrap().unwrap().bytes().iter().copied().eq(0..32));
    }
}

#[test]
fn hex_or_base64_that_is_not_exactly_32_bytes_is_no_key() {
    for text in [
        &HEX[..63],
        &HEX[..32],
        &format!("{HEX}20"),
        &HEX.replace("1f", "1g"),
        &HEX.replace("1f", "+f"),
        &HEX.replace("1f", "é"),
        &BASE64[..43],
        &BASE64[4..],
        &BASE64.replace('=', "g"),
        &BASE64.replace("8=", "9="),
        "correct horse battery staple 123",
    ] {
        assert_eq!(secret_error(text), Some(Error::Key(KeyError::NotSecret)), "{text}");
    }
}

#[test]
fn every_slip_in_a_key_is_caught() {
    for slip in secret_texts().iter().flat_map(|(_, text)| slips(text, 1)) {
        assert_eq!(secret_error(&slip), Some(Error::Key(KeyError::Mistyped)), "{slip}");
    }
    let [x25519, post_quantum] = public_texts();
    for slip in [slips(x25519, 1), slips(post_quantum, 61)].concat() {
        assert_eq!(public_error(&slip), Some(Error::Key(KeyError::Mistyped)), "{slip}");
    }
}

#[test]
fn a_good_checksum_does_not_excuse_the_wrong_length_prefix_or_padding() {
    let prefix = Hrp::parse("aegis-secret-key-").unwrap();
    let encode = |prefix, len| bech32::encode::<Bech32>(prefix, &vec![0; len]).unwrap();
    let sound = encode(prefix, 32);
    assert_eq!(secret_error(&sound), None);
    let last_digit = sound.len() - 7;
    for text in [
        encode(prefix, 31),
        encode(prefix, 33),
        encode(Hrp::parse("aegis-secret-key-pq-").unwrap(), 32),
        bech32::encode::<Bech32m>(prefix, &[0; 32]).unwrap(),
        with_bech32_checksum_fixed(&format!("{}pqqqqqq", &sound[..last_digit])).unwrap(),
    ] {
        assert_eq!(secret_error(&text), Some(Error::Key(KeyError::Mistyped)), "{text}");
    }
}

#[test]
fn a_key_of_the_wrong_kind_is_named() {
    for text in secret_texts().iter().map(|(_, text)| text.as_str()).chain([HEX, BASE64]) {
        assert_eq!(public_error(text), Some(Error::Key(KeyError::IsSecret)));
    }
    for text in public_texts() {
        assert_eq!(secret_error(text), Some(Error::Key(KeyError::IsPublic)));
    }
    let plugin = bech32::encode::<Bech32>(Hrp::parse("age1yubikey").unwrap(), &[2; 33]).unwrap();
    assert_eq!(PublicKey::parse(&plugin), Err(Error::Key(KeyError::NeedsPlugin)));
    for (text, expected) in [
        (
            "PuTTY-User-Key-File-3: ssh-ed25519",
            Error::Key(KeyError::InOtherFormat(KeyFormat::Putty)),
        ),
        ("-----BEGIN PGP PUBLIC KEY BLOCK-----", Error::Key(KeyError::IsForeign("a PGP key"))),
        ("-----BEGIN PGP PRIVATE KEY BLOCK-----", Error::Key(KeyError::IsForeign("a PGP key"))),
    ] {
        assert_eq!(
            [secret_error(text), public_error(text)],
            [Some(expected.clone()), Some(expected)],
            "{text}"
        );
    }
    assert_eq!(public_error("friend.pub"), Some(Error::Key(KeyError::NotPublic)));
}

#[test]
fn debug_and_error_text_do_not_depend_on_the_secret() {
    for (kind, _) in secret_texts() {
        let shown = |key: SecretKey| {
            let as_public = key.0.text().parse::<PublicKey>().unwrap_err();
            let mistyped = format!("{}Q", *key.0.text()).parse::<SecretKey>().unwrap_err();
            let keyring = keyring(&key);
            format!("{key:#?} {keyring:?} {as_public} {as_public:?} {mistyped} {mistyped:?}")
        };
        assert_eq!(shown(new_key(kind)), shown(new_key(kind)));
    }
}
